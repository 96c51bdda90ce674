import asyncio

import pydantic
import pytest

from sherlock_infer.errors import ContextOverflow
from tests.fakes import Reply, ScriptedEngine, scripted, sectioned, verdict
from tests.server.harness import CHAT, HELLO, IMAGE, events, joined, refusal

PICTURE = {"type": "image_url", "image_url": {"url": IMAGE}}
TOOL = {"type": "function", "function": {"name": "search", "parameters": {}}}


def trained(*replies, **engine):
    return scripted(ScriptedEngine(*replies, **engine), sections=True, trained_to_correct=True)


async def test_models_follow_what_can_run(serve):
    alone, pair = await serve(), await serve(scripted(ScriptedEngine("a"), ScriptedEngine("b")))
    names = {model.id async for model in alone.sdk.models.list()}
    modes = ("direct", "correct", "verify", "vote", "auto")
    assert names == {"sherlock", "scripted", *(f"sherlock-{mode}" for mode in modes)}
    assert (await pair.sdk.models.retrieve("sherlock-critique")).id == "sherlock-critique"
    assert refusal(await alone.chat(model="sherlock-critique"))["code"] == "verifier_not_configured"
    assert refusal(await alone.chat(model="gpt-4o"), 404)["code"] == "model_not_found"
    for model, mode in [("scripted", "direct"), ("sherlock", "auto")]:
        assert (await alone.chat(model=model)).json()["sherlock"]["mode"] == mode


async def test_content_is_the_answer_and_reasoning_the_work(serve):
    generator = ScriptedEngine(sectioned("A"), sectioned("B"))
    verifier = ScriptedEngine(verdict("No", "Look again."), verdict("Yes"))
    api = await serve(scripted(generator, verifier, sections=True))
    reply = await api.sdk.chat.completions.create(
        model="sherlock-verify", messages=HELLO, extra_body={"sherlock": {"rounds": 2}}
    )
    message = reply.choices[0].message
    assert message.content == "B"
    assert message.reasoning == message.reasoning_content
    places = [message.reasoning.index(t) for t in (sectioned("A"), "Look again.", sectioned("B"))]
    assert places == sorted(places)
    assert reply.sherlock["verified"] is True
    assert reply.usage.total_tokens == reply.sherlock["usage"]["total_tokens"]


async def test_the_sdks_stream_helper_rebuilds_the_reply(serve):
    api = await serve(trained(sectioned("A"), sectioned("The B")))
    async with api.sdk.chat.completions.stream(model="sherlock", messages=HELLO) as stream:
        reply = await stream.get_final_completion()
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("The B", "stop")
    assert reply.choices[0].message.reasoning.startswith(sectioned("A"))


@pytest.mark.parametrize("include_usage", [False, True])
async def test_chunks_are_plain_and_usage_comes_only_when_asked(serve, include_usage):
    api = await serve(trained(sectioned("A")))
    response = await api.chat(stream=True, stream_options={"include_usage": include_usage})
    names, chunks = zip(*events(response), strict=True)
    assert set(names) == {None}
    assert response.text.endswith("data: [DONE]\n\n")
    deltas = [choice["delta"] for chunk in chunks for choice in chunk["choices"]]
    assert all(isinstance(value, str) for delta in deltas for value in delta.values())
    assert [bool(chunk.get("usage")) for chunk in chunks if not chunk["choices"]] == [
        True
    ] * include_usage
    assert not any(chunk.get("usage") for chunk in chunks[:-1])
    assert joined(response, "reasoning") == joined(response, "reasoning_content") != ""


@pytest.mark.parametrize("model", ["sherlock-direct", "sherlock"])
async def test_a_single_attempt_streams_its_content_live(serve, model):
    api = await serve(Reply("one " * 500, delay=0.05))
    stream = await api.sdk.chat.completions.create(model=model, messages=HELLO, stream=True)
    async with stream:
        async for chunk in stream:
            if chunk.choices[0].delta.content:
                break
        assert (chunk.choices[0].delta.content, api.engine.active) == ("one", 1)


async def test_a_votes_samples_are_told_one_after_another(serve):
    api = await serve("a a a", "b b b", "c c c")
    response = await api.chat(model="sherlock-vote", sherlock={"samples": 3}, stream=True)
    assert joined(response, "reasoning").split("\n")[::3] == ["a a a", "b b b", "c c c"]


@pytest.mark.parametrize("field", ["max_tokens", "max_completion_tokens"])
async def test_max_tokens_bounds_the_content_alone(serve, field):
    api = await serve(trained(sectioned("one two three", "Think. " * 50)))
    for limit, expected in [(16, ("one two three", "stop")), (2, ("one two", "length"))]:
        choice = (await api.chat(**{field: limit})).json()["choices"][0]
        assert (choice["message"]["content"], choice["finish_reason"]) == expected


async def test_max_tokens_bounds_each_plain_attempt(serve):
    api = await serve("one two three")
    choice = (await api.chat(max_tokens=2)).json()["choices"][0]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("one two", "length")
    assert (await api.chat(max_tokens=10**30)).status_code == 200
    assert api.engine.calls[-1][1].max_tokens < 2**31


@pytest.mark.parametrize("model", ["sherlock-direct", "sherlock-correct"])
async def test_stop_cuts_the_answer_and_never_the_reasoning(serve, model):
    for text in ("one two three", sectioned("one two three", "First, o th.")):
        api = await serve(text)
        whole = (await api.chat(model=model, stop="o th")).json()["choices"][0]["message"]
        streamed = await api.chat(model=model, stop=["o th", "never"], stream=True)
        assert whole["content"] == joined(streamed) == "one tw"


async def test_n_runs_apart_with_seeds_that_repeat(serve):
    api = await serve("a", "b", "c")
    reply = (await api.chat(n=3, seed=7, temperature=1, top_p=0)).json()
    assert [each["message"]["content"] for each in reply["choices"]] == ["a", "b", "c"]
    assert [each["sherlock"]["answer"] for each in reply["choices"]] == ["a", "b", "c"]
    assert reply["usage"]["completion_tokens"] == 3
    streamed = await api.chat(n=3, seed=7, temperature=1, stream=True)
    assert [joined(streamed, choice=index) for index in range(3)] == ["c"] * 3
    seeds = [sampling.seed for _, sampling, _ in api.engine.calls]
    assert seeds[:3] == seeds[3:]
    assert len(set(seeds)) == 3
    assert refusal(await api.chat(n=5, model="sherlock-vote"))["param"] == "n"


async def test_a_schema_is_enforced(serve):
    class Total(pydantic.BaseModel):
        total: int

    asked = {"model": "sherlock-direct", "messages": HELLO, "response_format": Total}
    able = await serve(trained(sectioned("Three"), '{"total": 3}', enforces_json=True))
    reply = await able.sdk.chat.completions.parse(**asked)
    assert reply.choices[0].message.parsed == Total(total=3)
    assert able.engine.calls[-1][1].json_schema["required"] == ["total"]


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": []},
        {"tools": [TOOL], "tool_choice": "auto", "parallel_tool_calls": True},
        {"stop": None, "ignore_eos": True, "stream_options": {"continuous_usage_stats": True}},
        {"frequency_penalty": 0.0, "logit_bias": {}, "logprobs": False, "n": 1, "store": False},
        {"user": "u", "metadata": {"a": "b"}, "response_format": {"type": "text"}},
        {"max_tokens": 32768, "chat_id": "local", "seed": -1},
    ],
)
async def test_clients_habits_are_answered(serve, fields):
    api = await serve()
    assert (await api.chat(**fields)).json()["choices"][0]["message"]["content"] == "42"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("tool_choice", "required"),
        ("tool_choice", TOOL),
        ("logprobs", True),
        ("presence_penalty", 0.5),
        ("logit_bias", {"5": 1}),
        ("modalities", ["text", "audio"]),
        ("reasoning_effort", "high"),
        ("store", True),
    ],
)
async def test_what_cannot_be_honoured_is_refused_by_name(serve, field, value):
    error = refusal(await (await serve()).chat(**{field: value}))
    assert (error["code"], error["param"]) == ("unsupported_parameter", field)


async def test_messages_as_clients_write_them(serve):
    api = await serve()
    parts = [{"type": "text", "text": ""}, "What is it?", {"type": "image_url", "image_url": IMAGE}]
    messages = [
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}, PICTURE]},
        {"role": "user", "content": "Search."},
        {"role": "assistant", "content": None, "tool_calls": [TOOL]},
        {"role": "tool", "content": "Nothing found.", "tool_call_id": "1"},
        {"role": "user", "content": parts, "name": "me"},
    ]
    assert (await api.chat(messages=messages)).status_code == 200
    assert [(turn.role, turn.text, len(turn.images)) for turn in api.engine.calls[0][0].turns] == [
        ("system", "Be brief.", 0),
        ("user", "Search.", 1),
        ("user", "Nothing found.", 0),
        ("user", "What is it?", 1),
    ]


async def test_images_between_texts_leave_markers(serve):
    api = await serve()
    for content in (["A:", PICTURE, "B:", PICTURE, "Which?"], [PICTURE, PICTURE, "Which?"]):
        await api.chat(messages=[{"role": "user", "content": content}])
    assert api.engine.prompts == ["A:\n(image 1)\nB:\n(image 2)\nWhich?", "Which?"]


@pytest.mark.parametrize(
    ("messages", "param"),
    [
        ([], "messages"),
        ([*HELLO, {"role": "assistant", "content": "The answer is"}], "messages"),
        ([{"role": "robot", "content": "?"}], "messages[0].role"),
        ([{"content": "?"}], "messages[0].role"),
        ([{"role": "user", "content": [{"text": "?"}]}], "messages[0].content[0].type"),
        ([{"role": "user", "content": ["?", {"type": "input_audio"}]}], "messages[0].content[1]"),
        ([{"role": "user", "content": [PICTURE | {"image_url": ""}]}], "messages[0].content[0]"),
    ],
)
async def test_bad_messages_are_named(serve, messages, param):
    assert refusal(await (await serve()).chat(messages=messages))["param"] == param


@pytest.mark.parametrize("stream", [False, True])
async def test_overflow_is_a_400_in_the_words_that_litellm_knows(serve, stream):
    error = refusal(await (await serve(ContextOverflow("too long"))).chat(stream=stream))
    assert error["code"] == "context_length_exceeded"
    assert "This model's maximum context length is" in error["message"]


async def test_concurrent_requests_keep_their_own_settings(serve):
    api = await serve(lambda prompt: Reply(f"{prompt.turns[-1].text} " * 40, delay=0.001))

    async def ask(number):
        messages = [{"role": "user", "content": str(number)}]
        body = {"messages": messages, "max_tokens": number, "temperature": number / 100}
        return joined(await api.post(CHAT, **body, stream=True))

    replies = await asyncio.gather(*map(ask, range(1, 33)))
    assert replies == [" ".join([str(number)] * number) for number in range(1, 33)]
    assert all(int(p.turns[0].text) / 100 == s.temperature for p, s, _ in api.engine.calls)


@pytest.mark.parametrize("stream", [False, True])
async def test_a_forced_function_is_answered_as_a_call(serve, stream):
    api = await serve(scripted(ScriptedEngine("Three.", '{"total": 3}')))
    function = {"name": "Total", "parameters": {"type": "object", "required": ["total"]}}
    asked = {"model": "sherlock", "messages": HELLO, "stop": ["3"]}
    asked |= {"tools": [{"type": "function", "function": function}]}
    asked |= {"tool_choice": {"type": "function", "function": {"name": "Total"}}}
    if stream:
        async with api.sdk.chat.completions.stream(**asked) as events:
            reply = await events.get_final_completion()
    else:
        reply = await api.sdk.chat.completions.create(**asked)
    (call,) = reply.choices[0].message.tool_calls
    assert (call.function.name, call.function.arguments) == ("Total", '{"total": 3}')


async def test_a_reply_that_never_fits_is_a_422_with_no_content(serve):
    api = await serve(scripted(ScriptedEngine("Three.")))
    body = {"messages": HELLO, "response_format": {"type": "json_object"}}
    reply = await api.post("/v1/chat/completions", **body)
    assert (reply.status_code, reply.json()["error"]["code"]) == (422, "schema_mismatch")
    streamed = await api.post("/v1/chat/completions", **body, model="sherlock-direct", stream=True)
    assert "schema_mismatch" in streamed.text
    assert '"content":"Three' not in streamed.text
