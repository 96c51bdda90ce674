import openai
import pytest

from sherlock_infer.errors import EngineError
from tests.fakes import Reply, ScriptedEngine, scripted, sectioned
from tests.server.harness import IMAGE, RESPONSES, events, refusal

PARTS = [{"type": "input_text", "text": "Which?"}, {"type": "input_image", "image_url": IMAGE}]


async def test_a_conversation_with_the_sdk(serve):
    api = await serve(sectioned("B"))
    asked = [{"role": "user", "content": PARTS}]
    first = await api.sdk.responses.create(model="sherlock", input=asked, instructions="Be brief.")
    assert (first.output_text, first.status, first.sherlock["answer"]) == ("B", "completed", "B")
    assert first.output[0].content[0].text == sectioned("B")
    again = [*asked, *first.output, {"role": "user", "content": "Why?"}]
    await api.sdk.responses.create(model="sherlock", input=again)
    opening, follow_up = (prompt for prompt, _, _ in api.engine.calls)
    assert [turn.text for turn in opening.turns] == ["Be brief.", "Which?"]
    assert [turn.text for turn in follow_up.turns] == ["Which?", "B", "Why?"]
    assert len(follow_up.images) == 1


@pytest.mark.parametrize("model", ["sherlock-direct", "sherlock-correct"])
@pytest.mark.parametrize("text", ["one two", sectioned("one two"), ""])
async def test_the_sdks_stream_helper_rebuilds_the_reply(serve, model, text):
    api = await serve(text)
    async with api.sdk.responses.stream(model=model, input="hello") as stream:
        seen = [event async for event in stream]
        final = await stream.get_final_response()
    deltas = [each.delta for each in seen if each.type == "response.output_text.delta"]
    assert "".join(deltas) == final.output_text == ("one two" if text else "")
    assert [each.sequence_number for each in seen] == list(range(len(seen)))
    assert [each.item.id for each in seen if each.type == "response.output_item.done"] == [
        item.id for item in final.output
    ]


async def test_a_cut_answer_is_incomplete(serve):
    api = await serve("one two three")
    name, data = events(await api.post(RESPONSES, input="?", max_output_tokens=2, stream=True))[-1]
    assert name == "response.incomplete"
    assert data["response"]["incomplete_details"] == {"reason": "max_output_tokens"}


async def test_a_schema_reaches_the_engine(serve):
    api = await serve(scripted(ScriptedEngine("3", enforces_json=True)))
    wanted = {"type": "json_schema", "name": "total", "schema": {"type": "integer"}}
    await api.sdk.responses.create(model="sherlock", input="?", text={"format": wanted})
    assert api.engine.calls[0][1].json_schema == {"type": "integer"}


async def test_a_failure_in_mid_stream_raises_in_the_sdk(serve):
    api = await serve(Reply("one", error=EngineError("It died.")))
    with pytest.raises(openai.APIError, match="It died"):
        async for _ in await api.sdk.responses.create(model="sherlock", input="?", stream=True):
            pass


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"background": True}, "background"),
        ({"reasoning": {"effort": "high"}}, "reasoning.effort"),
        ({"include": ["message.output_text.logprobs"]}, "include"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input[0]"),
        (
            {"input": [{"content": [{"type": "input_image", "file_id": "f"}]}]},
            "input[0].content[0]",
        ),
    ],
)
async def test_state_and_the_like_are_refused_by_name(serve, fields, param):
    api = await serve()
    assert refusal(await api.post(RESPONSES, **{"input": "?"} | fields))["param"] == param
