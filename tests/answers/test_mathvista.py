"""Agreement with MathVista's published verdicts. `pytest -s` prints the figures.

Where a response picks no option, the publisher takes the one nearest in spelling, so a refusal
is often marked right. We never guess, so agreement is also given on equal terms.
"""

import json
from pathlib import Path
from string import ascii_uppercase

import pytest

from sherlock_infer.evaluation import Row
from sherlock_infer.evaluation.scoring.benchmarks import find_benchmark
from tests.shared import DATA, needs_data

DOCS = Path(__file__).parents[2] / "docs" / "evaluation.md"


def our_verdict(record):
    row = Row(
        record["pid"],
        record["question"],
        answer=record["answer"],
        choices=dict(zip(ascii_uppercase, record["choices"] or (), strict=False)),
        extra={name: str(record[name]) for name in ("answer_type", "precision")},
    )
    return find_benchmark("mathvista").is_right(row, record["response"])


def publishers_guess(text, choices):
    return min(choices, key=lambda choice: edit_distance(text[:200], choice))


def edit_distance(first, second):
    row = range(len(second) + 1)
    for place, one in enumerate(first, start=1):
        above, row = row, [place]
        for column, other in enumerate(second):
            row.append(min(row[-1] + 1, above[column + 1] + 1, above[column] + (one != other)))
    return row[-1]


@needs_data
@pytest.mark.parametrize(
    ("model", "name"), [("bard", "Bard (development)"), ("gpt4", "GPT-4"), ("llava", "LLaVA")]
)
def test_agreement_with_the_published_verdicts_is_as_documented(model, name):
    with (DATA / "mathvista" / f"{model}.jsonl").open(encoding="utf-8") as file:
        records = [json.loads(line) for line in file]
    as_scored = with_their_guess = 0
    for record in records:
        verdict = our_verdict(record)
        as_scored += bool(verdict) == record["true_false"]
        if verdict is None and record["choices"]:
            verdict = publishers_guess(record["response"], record["choices"]) == record["answer"]
        with_their_guess += bool(verdict) == record["true_false"]
    print(f"{model}: {as_scored}, and {with_their_guess} with their guess, of {len(records)}")
    row = f"| {name} | {as_scored / len(records):.1%} | {with_their_guess / len(records):.1%} |"
    assert row in DOCS.read_text(encoding="utf-8")
