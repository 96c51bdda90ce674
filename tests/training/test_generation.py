import shutil

import pytest

from sherlock_infer import Sherlock
from sherlock_infer.checkers.custom import load_checkers
from sherlock_infer.errors import EngineError
from tests.fakes import Reply, ScriptedEngine, scripted, sectioned
from tests.training.builders import BAD, GOOD, example
from training.data.collection import Collection
from training.data.examples import Example, Unusable
from training.data.generation import Generator
from training.data.perturbation import cut_response
from training.presets import load_settings

SPOILT = cut_response(BAD, 3)[1]


def generator(folder, engine, *changes, judge=None):
    return Generator(scripted(engine), load_settings("cpu", changes), folder, judge)


async def test_an_offline_pair_continues_the_gold_prefix_on_a_noisy_image(tmp_path):
    engine, made = ScriptedEngine(SPOILT), example(tmp_path)
    pair = (await generator(tmp_path, engine, "pairs.cut=3").offline_pair(made)).pair
    ((prompt, sampling, _),) = engine.calls
    assert pair.chosen == GOOD and pair.rejected_suffix == SPOILT
    assert prompt.prefill == pair.rejected_prefix == pair.chosen_prefix
    assert prompt.turns[0].text == made.question and sampling.temperature == 0.7
    assert prompt.images != made.load(tmp_path).images


async def test_cuts_and_noise_are_drawn_for_each_example_from_the_seed(tmp_path):
    async def draws(*changes):
        make = generator(tmp_path, ScriptedEngine("worse"), *changes).offline_pair
        pairs = [(await make(example(tmp_path, n))).pair for n in range(24)]
        return [(pair.cut, pair.noise) for pair in pairs]

    cuts, noises = zip(*await draws(), strict=True)
    assert set(cuts) == {1, 2, 3, 4} and 0 <= min(noises) < 0.2 and 0.8 < max(noises) < 1
    assert await draws() == await draws() != await draws("seed=1")
    assert {cut for cut, _ in await draws("pairs.cut=1")} == {1}


async def test_an_online_pair_takes_the_last_correction_and_spoils_the_first_attempt(tmp_path):
    engine = ScriptedEngine(BAD, sectioned("4."), GOOD, GOOD, SPOILT)
    made = await generator(tmp_path, engine, "pairs.cut=3").online_pair(example(tmp_path))
    assert made.pair.chosen == GOOD and made.pair.rejected_prefix == cut_response(BAD, 3)[0]
    assert [(each.temperature, each.top_p) for _, each, _ in engine.calls] == [(0.7, 1)] * 5
    assert len({prompt.images for prompt, _, _ in engine.calls[:4]}) == 1


@pytest.mark.parametrize(
    ("replies", "reason"),
    [
        ([GOOD, BAD, GOOD, GOOD], "disagree"),
        ([GOOD, GOOD, Reply("<SUMMARY>", "length")], "out of tokens"),
        ([GOOD, GOOD, GOOD, GOOD, Reply("<REASONING>", "length")], "out of tokens"),
        ([GOOD, GOOD, GOOD, GOOD, cut_response(GOOD, 3)[1]], "are the same"),
        (["4", GOOD], "four sections"),
    ],
)
async def test_unfit_online_questions_are_dropped_with_their_reason(tmp_path, replies, reason):
    make = generator(tmp_path, ScriptedEngine(*replies), "pairs.cut=3").online_pair
    with pytest.raises(Unusable) as dropped:
        await make(example(tmp_path))
    assert reason in dropped.value.reason


async def test_a_judge_is_asked_only_about_answers_that_do_not_match(tmp_path):
    judge = ScriptedEngine("Grade: 1")
    engine = ScriptedEngine(BAD, sectioned("a quartet"), GOOD, GOOD, SPOILT)
    made = await generator(tmp_path, engine, judge=scripted(judge).generator).online_pair(
        example(tmp_path)
    )
    assert made.pair and len(judge.prompts) == 1 and "a quartet" in judge.prompts[0]


async def test_a_collection_resumes_after_a_fault_and_stops_at_its_target(tmp_path):
    questions = [example(tmp_path, n) for n in range(9)]
    engine = ScriptedEngine(BAD, Reply("<SUM", "length"), EngineError("down"), BAD)
    make = generator(tmp_path, engine).add_draft
    with pytest.raises(EngineError):
        await Collection(tmp_path, questions, 3).fill(make, 1, "")
    await Collection(tmp_path, questions, 3).fill(make, 1, "")
    made = Collection(tmp_path, questions, 3)
    assert [(each.id, each.draft) for each in made.kept] == [("0", BAD), ("2", BAD), ("3", BAD)]
    assert [each.id for each in made.dropped] == ["1"]
    assert len(engine.calls) == 5 and not made.untried


@pytest.mark.parametrize(
    ("check", "reason"),
    [(lambda answer: answer != "4", "contradicts"), (lambda answer: 1 / 0, "failed")],
)
async def test_a_correction_is_not_chosen_against_a_checker(tmp_path, check, reason):
    made = generator(tmp_path, ScriptedEngine(BAD, GOOD, GOOD, GOOD, SPOILT))
    made.sherlock.checkers = load_checkers([check])
    with pytest.raises(Unusable) as dropped:
        await made.online_pair(example(tmp_path))
    assert reason in dropped.value.reason


async def test_a_misread_number_is_not_chosen_however_often_it_is_repeated(tmp_path):
    shutil.copy("app/playground/examples/receipt.png", tmp_path)
    sherlock = Sherlock(scripted(ScriptedEngine(sectioned("$987.65"))).generator)
    row = Example(id="0", question="What is the total?", images=("receipt.png",))
    with pytest.raises(Unusable) as dropped:
        await Generator(sherlock, load_settings("smoke"), tmp_path).online_pair(row)
    assert dropped.value.reason == "the text checker contradicts it"


async def test_a_correction_that_does_not_fit_its_rows_schema_is_not_chosen(tmp_path):
    make = generator(tmp_path, ScriptedEngine(BAD, GOOD, GOOD, GOOD, SPOILT)).online_pair
    with pytest.raises(Unusable) as dropped:
        await make(example(tmp_path, json_schema={"type": "object"}))
    assert "schema" in dropped.value.reason
