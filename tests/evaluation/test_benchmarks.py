import hashlib
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from anyio import to_thread

from sherlock_infer import InputError, SetupError
from sherlock_infer.datasets.downloads import MD5S, benchmark_file
from sherlock_infer.evaluation import Row, read_rows, summarize
from sherlock_infer.evaluation.scoring.benchmarks import NAMED, find_benchmark
from tests.evaluation.samples import encoded, run_modes, write_tsv
from tests.fakes import ScriptedEngine, scripted

OPTIONS = {"A": "cat", "B": "dog"}


async def direct_summary(folder, benchmark, records, engine, limit=None, **profile):
    filled = [{"question": "Q?", "image": encoded(), **record} for record in records]
    rows, sherlock = read_rows(write_tsv(folder / "a.tsv", filled)), scripted(engine, **profile)
    run = await run_modes(
        sherlock, rows, "direct", folder / "out", benchmark=benchmark, limit=limit
    )
    return summarize(run)["modes"]["direct"]


async def test_mmbench_needs_every_rotation_right_and_a_limit_keeps_them_together(tmp_path):
    golds = {1: "A", 2: "A", 3: "B", 1_000_001: "A", 1_000_002: "B", 1_000_003: "B"}
    records = [{"index": index, "answer": gold, **OPTIONS} for index, gold in golds.items()]
    result = await direct_summary(tmp_path, "mmbench", records, ScriptedEngine("A"), limit=2)
    assert (result["n"], result["accuracy"]) == (4, 0.5)


async def test_mme_adds_questions_and_images_within_each_category(tmp_path):
    cases = [("count", "1", "Yes"), ("count", "1", "Yes"), ("count", "2", "Yes")]
    cases += [("count", "2", "No"), ("ocr", "1", "Yes"), ("ocr", "1", "No")]
    records = [dict(zip(("category", "image_path", "answer"), c, strict=True)) for c in cases]
    result = await direct_summary(tmp_path, "mme", records, ScriptedEngine("Yes, it is."))
    assert result["accuracy"] == (75 + 50 + 50 + 0) / 400


async def test_hallusionbench_averages_rows_figures_and_questions(tmp_path):
    golds = {"1_0_0": "Yes", "1_0_1": "Yes", "1_1_0": "No", "1_1_1": "Yes", "2_0_0": "Yes"}
    records = [
        {"index": f"3_VD_math_{index}", "l2-category": "math", "answer": gold}
        for index, gold in golds.items()
    ]
    records.append(records[0] | {"index": "4_VS_math_3_0_0", "image": "", "answer": "No"})
    result = await direct_summary(tmp_path, "hallusionbench", records, ScriptedEngine("yes"))
    assert result["n"] == 5
    assert result["accuracy"] == pytest.approx((4 / 5 + 2 / 3 + 2 / 3) / 3)


@pytest.mark.parametrize(("max_images", "sizes"), [(None, [(40, 40)] * 2), (1, [(40, 80)])])
async def test_mmmu_asks_validation_rows_with_all_their_images(tmp_path, max_images, sizes):
    images = str([encoded(), encoded("blue")])
    records = [
        {"split": "dev", "answer": "A", **OPTIONS},
        {"split": "validation", "answer": "['hound', 'dog']", "image": images},
    ]
    engine = ScriptedEngine("Dog.")
    result = await direct_summary(tmp_path, "mmmu", records, engine, max_images=max_images)
    assert (result["n"], result["accuracy"]) == (1, 1)
    assert [image.pixels.size for image in engine.calls[0][0].images] == sizes


async def test_mathvista_is_asked_as_it_stands_and_scored_by_type(tmp_path):
    listed = "Hint: give the letter.\nQuestion: Which?\nChoices:\n(A) 4.\n(B) 9."
    records = [
        {"question": listed, "choices": "['4.', '9.']", "answer": "9.", "answer_option": "B"},
        {"answer_type": "float", "answer": "1.2", "choices": "[]"},
        {"answer_type": "integer", "answer": "1"},
    ]
    engine = ScriptedEngine("So we get 9.", "About 1.23 cm", "1.23")
    result = await direct_summary(tmp_path, "mathvista", records, engine)
    assert engine.prompts == [listed, "Q?", "Q?"]
    assert result["accuracy"] == pytest.approx(2 / 3)


async def test_chartqa_allows_five_percent(tmp_path):
    records = [{"answer": gold} for gold in ("100", "100", "Spain", "100")]
    engine = ScriptedEngine("104.9%", "106", "SPAIN.", "The bars show 99, 12, 40 and 7.")
    result = await direct_summary(tmp_path, "chartqa", records, engine)
    assert engine.prompts[0] == "Q?\nAnswer with a single word or number."
    assert (result["accuracy"], result["unread"]) == (0.5, 1)


@pytest.mark.parametrize(
    ("name", "answer", "cause"),
    [("mmstar", "", "no `answer`"), ("mme", "Yes", "no `image_path`"), ("mmbench", "A", "index")],
)
def test_rows_that_cannot_be_scored_are_refused(name, answer, cause):
    with pytest.raises(InputError, match=cause):
        find_benchmark(name).select([Row("x", "Q?", answer=answer)])


def test_an_answer_given_as_an_options_position_is_refused():
    with pytest.raises(InputError, match="not the letter or the text"):
        find_benchmark(None).select([Row("x", "Q?", answer="1", choices=OPTIONS)])


@asynccontextmanager
async def mirror(handler):
    app = web.Application()
    app.router.add_get("/{path:.*}", handler)
    async with TestServer(app, host="127.0.0.1") as server:
        url = str(server.make_url("/"))
        yield lambda name: to_thread.run_sync(
            benchmark_file, find_benchmark(name).file, url, lambda done, total: None
        )


async def test_a_benchmark_is_downloaded_once(tmp_path, monkeypatch):
    monkeypatch.setenv("LMUData", str(tmp_path))
    asked, table = [], b"index\tquestion\n1\tQ?\n"
    for benchmark in NAMED:
        assert len(MD5S[benchmark.file]) == 32
        monkeypatch.setitem(MD5S, benchmark.file, hashlib.md5(table).hexdigest())

    async def serve(request):
        asked.append(request.path)
        return web.Response(body=table)

    async with mirror(serve) as fetch:
        files = [await fetch(name) for name in ("mmstar", "mmbench", "MMStar")]
    assert asked == ["/VLMEval/MMStar.tsv", "/benchmarks/MMBench/MMBench_DEV_EN_V11.tsv"]
    assert read_rows(files[2])[0].question == "Q?"


@pytest.mark.parametrize("fault", ["404", "cut short", "not a table", "checksum"])
async def test_a_failed_download_leaves_nothing_behind(tmp_path, monkeypatch, fault):
    monkeypatch.setenv("LMUData", str(tmp_path))

    async def serve(request):
        if fault == "checksum":
            return web.Response(text="question\nQ?\n")
        if fault != "cut short":
            return web.Response(text="<html>", status=404 if fault == "404" else 200)
        reply = web.StreamResponse(headers={"Content-Length": "999"})
        await reply.prepare(request)
        await reply.write(b"question\nQ?\n")
        request.transport.close()
        return reply

    async with mirror(serve) as fetch:
        with pytest.raises(SetupError, match=f"{fault}.*Save that file as"):
            await fetch("mme")
    assert not await to_thread.run_sync(lambda: list(tmp_path.iterdir()))
