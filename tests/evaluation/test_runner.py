from dataclasses import replace

import pytest

from sherlock_infer import EngineError, InputError, Strategy
from sherlock_infer.core.strategy import Options
from sherlock_infer.engines import EngineInfo
from sherlock_infer.errors import EngineUnavailable
from sherlock_infer.evaluation import evaluate, load_run, parse_arms, summarize
from sherlock_infer.evaluation.report import remarks
from sherlock_infer.profiles import Policy
from sherlock_infer.storage.journal import open_journal
from tests.evaluation.samples import is_correction, numbered_rows, png, run_modes
from tests.fakes import Reply, ScriptedEngine, scripted


def test_variants_override_the_common_options():
    arms = parse_arms("Correct:select=last, vote:samples=4:verified-only", Options(samples=2))
    assert list(arms) == ["direct", "correct:select=last", "vote:samples=4:verified-only"]
    _, correct, vote = (arm.strategy for arm in arms.values())
    assert (correct.select, correct.samples) == ("last", 2)
    assert (vote.samples, vote.verified_only) == (4, True)


@pytest.mark.parametrize("modes", ["fast", "vote:samples=0", "correct:colour=red"])
def test_a_bad_mode_is_refused(modes):
    with pytest.raises(InputError, match="--modes"):
        parse_arms(modes)


async def test_the_baseline_is_greedy_and_other_arms_are_seeded_by_question(tmp_path):
    seeds = []
    for folder in ("one", "two"):
        engine = ScriptedEngine("7")
        arms = {"sampled": Strategy(mode="direct")}
        await evaluate(scripted(engine, temperature=0.6), numbered_rows(2), arms, tmp_path / folder)
        assert [sampling.temperature for _, sampling, _ in engine.calls] == [0, 0.6, 0, 0.6]
        seeds.append([sampling.seed for _, sampling, _ in engine.calls[1::2]])
    assert seeds[0] == seeds[1]
    assert len(set(seeds[0])) == 2


async def test_arms_share_calls_and_each_pays_in_full(tmp_path):
    engine = ScriptedEngine(lambda p: Reply("7" if is_correction(p) else "5", delay=0.02))
    modes = "correct:select=last,correct:select=last:rounds=1"
    run = await run_modes(scripted(engine), numbered_rows(1), modes, tmp_path)
    direct, full, short = (outcomes["0"] for outcomes in run.outcomes.values())
    assert len(engine.calls) == 3
    assert (direct.score, full.score, full.attempt_scores) == (0, 1, [0, 1, 1])
    assert [each.trace.usage.total_tokens for each in (direct, full, short)] == [11, 33, 22]
    assert all(attempt.seconds >= 0.019 for attempt in short.trace.attempts)
    assert short.trace.seconds >= sum(attempt.seconds for attempt in short.trace.attempts)


async def test_a_vote_pays_for_the_image_that_the_baseline_encoded(tmp_path):
    engine = ScriptedEngine(Reply("7", delay=0.1), "7")
    run = await run_modes(scripted(engine), numbered_rows(1), "vote:samples=3", tmp_path)
    assert run.outcomes["vote:samples=3"]["0"].trace.seconds >= 0.099


async def test_failed_corrections_are_counted_said_and_retried(tmp_path):
    broken = ScriptedEngine(lambda p: EngineError("Down.") if is_correction(p) else "5")
    run = await run_modes(scripted(broken), numbered_rows(2), "correct:select=last", tmp_path)
    summary = summarize(run)
    assert summary["modes"]["correct:select=last"]["cut_short"] == 2
    assert "2 of 2 failed midway" in remarks.findings(summary)[-1]
    assert "tried again" in remarks.cautions(summary)[0]
    mended = ScriptedEngine(lambda p: "7" if is_correction(p) else "5")
    run = await run_modes(scripted(mended), numbered_rows(2), "correct:select=last", tmp_path)
    assert summarize(run)["modes"]["correct:select=last"]["accuracy"] == 1


async def test_a_rerun_adds_only_what_is_missing(tmp_path):
    rows, engine = numbered_rows(4), ScriptedEngine("7")
    await run_modes(scripted(engine), rows, "direct", tmp_path, limit=2)
    traces = tmp_path / "traces.jsonl"
    before = traces.read_bytes()
    traces.write_bytes(before + before[:50])  # As a kill in mid-write leaves it.
    await run_modes(scripted(engine), rows, "direct", tmp_path, concurrency=3)
    assert len(engine.calls) == 4
    await run_modes(scripted(engine), rows, "vote:samples=1", tmp_path)
    shorter = await run_modes(scripted(engine), rows, "direct", tmp_path, limit=1)
    assert len(engine.calls) == 8
    assert traces.read_bytes().startswith(before)
    assert len(traces.read_text().splitlines()) == 8
    assert [len(each) for each in load_run(tmp_path).outcomes.values()] == [4, 4]
    assert [len(each) for each in shorter.outcomes.values()] == [1, 1]


async def test_a_failed_row_counts_as_wrong_until_a_rerun_answers_it(tmp_path):
    engine = ScriptedEngine(EngineError("Out of memory."), "7", EngineUnavailable("Gone."), "7")
    rows = numbered_rows(3)
    with pytest.raises(EngineUnavailable):
        await run_modes(scripted(engine), rows, "direct", tmp_path)
    stored = load_run(tmp_path).outcomes["direct"].values()
    assert [(each.score, each.error) for each in stored] == [(0, "Out of memory."), (1, None)]
    run = await run_modes(scripted(engine), rows, "direct", tmp_path)
    assert [each.score for each in run.outcomes["direct"].values()] == [1, 1, 1]
    assert len(engine.calls) == 5


async def test_results_of_other_models_settings_or_data_are_never_mixed(tmp_path):
    image, out = tmp_path / "a.png", tmp_path / "out"
    image.write_bytes(png())
    row, sherlock = replace(numbered_rows(1)[0], images=(image,)), scripted(ScriptedEngine("7"))
    await run_modes(sherlock, [row], "correct,auto", out)
    other = ScriptedEngine("7")
    other.info = EngineInfo("other")
    calibrated = scripted(ScriptedEngine("7"), auto=Policy(then="vote"))
    for cause, model, rows, arms, benchmark in [
        ("model", scripted(other), [row], {}, None),
        ("max_edge", scripted(ScriptedEngine("7"), max_edge=64), [row], {}, None),
        ("rounds", sherlock, [row], {"correct": Strategy(mode="correct", rounds=1)}, None),
        ("policy", calibrated, [row], parse_arms("auto"), None),
        ("benchmark", sherlock, [row], {}, "chartqa"),
        ("changed", sherlock, [replace(row, answer="8")], {}, None),
        ("gone", sherlock, [replace(row, id="new")], {}, None),
    ]:
        with pytest.raises(InputError, match=cause):
            await evaluate(model, rows, arms, out, benchmark=benchmark)
    await run_modes(calibrated, [row], "correct", out)
    image.write_bytes(png("blue"))
    with pytest.raises(InputError, match="changed"):
        await run_modes(sherlock, [replace(row)], "correct", out)


async def test_two_runs_cannot_share_a_folder(tmp_path):
    with open_journal(tmp_path / "traces.jsonl"), pytest.raises(InputError, match="Another run"):
        await run_modes(scripted(ScriptedEngine("7")), numbered_rows(1), "direct", tmp_path)
