import pytest

from sherlock_infer.core.trace import Trace
from tests.fakes import ScriptedEngine, scripted, sectioned, verdict
from tests.media.pictures import as_url, bytes_of, png_declaring
from tests.server.harness import HELLO, IMAGE, events, refusal


def verified_on_second_try():
    generator = ScriptedEngine(sectioned("A"), sectioned("B"))
    return scripted(generator, ScriptedEngine(verdict("No"), verdict("Yes")), sections=True)


async def test_the_result_has_every_attempt(serve):
    api = await serve(verified_on_second_try())
    response = await api.post("/v1/sherlock/verify", question="Which?", image=IMAGE, draft=None)
    trace = Trace(**response.json())
    assert (trace.answer, trace.chosen, trace.stop_reason) == ("B", 1, "verified")
    assert [attempt.review.verdict for attempt in trace.attempts] == ["no", "yes"]
    assert trace.id == f"sherlock-{response.headers['x-request-id']}"


async def test_the_stream_tells_the_rounds_in_order(serve):
    api = await serve(verified_on_second_try())
    *work, (name, result) = events(await api.post("/v1/sherlock/verify", question="?", stream=True))
    assert (name, result["object"], result["answer"]) == ("result", "sherlock.result", "B")
    assert all(name == data["type"] for name, data in work)
    steps = [name for name, _ in work if name != "text"]
    assert steps == ["attempt_started", "attempt_finished", "review"] * 2
    texts = [data for name, data in work if name == "text" and data["source"] == "attempt"]
    assert "".join(each["text"] for each in texts if each["index"] == 1) == result["text"]


async def test_multipart_takes_files_and_typed_fields(serve):
    api = await serve()
    fields = {"question": "Wie groß?", "rounds": "2", "early_stop": "off", "seed": ""}
    files = [("images", ("a.png", bytes_of(IMAGE))), ("images", (None, IMAGE))]
    result = (await api.http.post("/v1/sherlock/correct", data=fields, files=files)).json()
    assert (result["question"], len(result["attempts"])) == ("Wie groß?", 3)
    assert len(api.engine.calls[0][0].images) == 2
    half = {"image": ("a.png", bytes_of(IMAGE)[:80])}
    response = await api.http.post("/v1/sherlock/direct", data=fields, files=half)
    assert refusal(response)["param"] == "image"


async def test_a_draft_costs_nothing_and_history_is_kept(serve):
    api = await serve("5")
    messages = [*HELLO, {"role": "assistant", "content": "Hi"}, {"role": "user", "content": "2+3?"}]
    response = await api.post("/v1/sherlock/correct", messages=messages, draft="5", rounds=1)
    assert [each["kind"] for each in response.json()["attempts"]] == ["draft", "correction"]
    histories = [[turn.text for turn in prompt.turns[:2]] for prompt, _, _ in api.engine.calls]
    assert histories == [["hello", "Hi"]] * 2  # The correction, and the second opinion.


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("body", "param", "words"),
    [
        ({"round": 2}, "round", "Unknown field"),
        ({"rounds": -1}, "rounds", "greater than"),
        ({"select": "best"}, "select", "'guarded'"),
        ({"rounds": 17}, "rounds", "--max-rounds"),
        ({"samples": 33}, "samples", "--max-samples"),
        ({"images": ["not even base64"] * 9}, "images", "--max-images"),
        ({"image": as_url(png_declaring(40000, 40000))}, "image", "--max-megapixels"),
        ({"question": "x" * 1_000_001}, "messages", "--max-text-chars"),
        ({"images": [IMAGE, as_url(b"%PDF-1.4")]}, "images[1]", "PDF is damaged"),
        ({"image": __file__}, "image", "paths are not read"),
        ({"question": " "}, "question", "empty"),
        ({"messages": HELLO}, "messages", "not both"),
        ({"json_schema": {"maximum": 10**30}}, "json_schema", "schema cannot be used"),
        ({"verified_only": True}, None, "--verifier-backend"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_bad_input_is_refused_before_any_model_call(serve, body, param, words, stream):
    api = await serve()
    error = refusal(await api.post("/v1/sherlock/vote", **{"question": "?"} | body, stream=stream))
    assert (error["param"], error["type"]) == (param, "invalid_request_error")
    assert words in error["message"]
    assert api.engine.calls == []


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"", "application/json"),
        (b"[1]", "application/json"),
        (b'{"question": "\xff"}', "application/json"),
        (b"[" * 5000, "application/json"),
        (b"question=hello", "application/x-www-form-urlencoded"),
        (b"no parts", "multipart/form-data"),
        (b"no parts", "multipart/form-data; boundary=x"),
    ],
    ids=range(7),
)
async def test_a_malformed_body(serve, content, kind):
    api = await serve()
    headers = {"content-type": kind}
    response = await api.http.post("/v1/sherlock/direct", content=content, headers=headers)
    assert "body" in refusal(response)["message"]


async def test_unknown_places_answer_in_the_envelope(serve):
    api = await serve()
    assert "correct" in refusal(await api.post("/v1/sherlock/best", question="?"), 404)["message"]
    assert refusal(await api.post("/v1/completions"), 404)["code"] == "not_found"
    assert refusal(await api.http.get("/v1/responses"), 405)["code"] == "method_not_allowed"
