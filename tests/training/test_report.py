from pathlib import Path
from types import SimpleNamespace

import pytest

from sherlock_infer.core.question import Prompt, Turn
from sherlock_infer.engines import Sampling, Session
from sherlock_infer.engines.calls import complete
from sherlock_infer.evaluation import Outcome
from tests.fakes import ScriptedEngine
from training.presets import load_settings
from training.report.guessing import GuessingEngine
from training.report.measures import Results, compare, measure
from training.report.pages import report_page
from training.report.verdict import verdict


def run(direct, corrected):
    """The first so many of 40 questions are right."""
    return SimpleNamespace(
        outcomes={
            arm: {
                str(n): Outcome(id=str(n), arm=arm, gold="", digest="", score=n < right)
                for n in range(40)
            }
            for arm, right in (("direct", direct), ("correct", corrected))
        }
    )


@pytest.mark.parametrize(
    ("plain", "last", "serve", "words"),
    [
        (12, 20, "iter2", "beats the base: +25.0 ("),
        (30, 20, "plain", "is worse than plain fine-tuning: -25.0 ("),
        (12, 13, "base", "cannot be told apart from the base: +7.5 ("),
        (2, 1, "base", "is worse than the base"),
    ],
)
def test_the_report_ends_with_what_to_serve(plain, last, serve, words):
    runs = {"base": run(10, 40), "plain": run(plain, 0), "sft": run(40, 40), "iter2": run(0, last)}
    results, settings = Results(gains=compare(runs, ["base", "plain"])), load_settings("smoke")
    for name, each in runs.items():
        (results.rivals if name in ("base", "plain") else results.stages)[name] = measure(each)
    results.serve, results.verdict = verdict(results, settings, Path("/my runs"))
    model = settings.base.model if serve == "base" else f"'/my runs/{serve}'"
    assert results.serve == serve and words in results.verdict
    assert report_page(results, settings).endswith(f"serve --model {model}`\n")


async def test_a_prompts_last_reply_is_the_next_stages_guess():
    guesses, engines = {}, [ScriptedEngine("One."), ScriptedEngine("Two.")]
    for engine in engines:
        for text in ("A?", str(id(engine))):
            prompt = Prompt((Turn("user", text),), guess="usual")
            reply = await complete(GuessingEngine(engine, guesses), prompt, Sampling(9), Session())
    assert reply.text == "Two." and [x.guess for x, _, _ in engines[1].calls] == ["One.", "usual"]
