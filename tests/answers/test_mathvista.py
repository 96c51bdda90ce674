"""Agreement with MathVista's published verdicts. `pytest -s` prints the figures.

Where a response picks no option, the publisher takes the one nearest in spelling, so a refusal
is often marked right. We never guess, so agreement is also given on equal terms.
"""

import json
from string import ascii_uppercase

import pytest

from sherlock_infer.evaluation import Row
from sherlock_infer.evaluation.scoring.benchmarks import find_benchmark
from tests.shared import DATA, needs_data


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
@pytest.mark.parametrize(("model", "least"), [("bard", 0.9), ("gpt4", 0.87), ("llava", 0.9)])
def test_agreement_with_the_published_verdicts(model, least):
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
    assert as_scored >= least * len(records)
    assert with_their_guess >= 0.9 * len(records)
