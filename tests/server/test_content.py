import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sherlock_infer.app.server.openai.content import Splitter
from sherlock_infer.core.events import AttemptFinished, AttemptStarted, Result, Text
from sherlock_infer.core.trace import Attempt, Trace
from sherlock_infer.method.writing import set_text
from tests.fakes import ScriptedEngine, scripted
from tests.server.harness import joined

WORDS = st.text("ab <\n", max_size=4)


def content_of(pieces, may_go_live, stop=()):
    attempt = Attempt()
    set_text(attempt, "".join(pieces))
    result = Result(Trace.model_construct(attempts=[attempt], chosen=0))
    texts = [Text(0, piece) for piece in pieces]
    splitter = Splitter(may_go_live, 0, None, stop)
    events = [AttemptStarted(0, 0, "answer"), *texts, AttemptFinished(0, attempt), result]
    deltas = [delta for event in events for delta in splitter.feed(event)]
    return "".join(text for channel, text in deltas if channel == "content")


@settings(derandomize=True, max_examples=500, database=None, deadline=None)
@given(
    st.lists(WORDS, max_size=8),
    st.lists(st.sampled_from(["a", "ab", "b a", "\n", "<b"]), max_size=2),
)
def test_live_content_is_the_answer_however_it_was_cut(pieces, stop):
    answer = "".join(pieces).strip()
    expected = answer[
        : min([answer.index(each) for each in stop if each in answer] + [99])
    ].rstrip()
    assert content_of(pieces, True, stop) == content_of(pieces, False, stop) == expected


def test_sections_from_a_model_that_was_not_expected_to_write_them():
    assert content_of([" <SUM", "MARY>Hm.", "<CONCLUSION>", "B", "</CONCLUSION>"], True) == "B"


@pytest.mark.parametrize(
    "pieces",
    [
        ["<th", "ink>", "It is 4.", "</think>", " Yes"],
        ["<|begin", "_of_box|>", " Yes", "<|end_of", "_box|>"],
        ["[THINK]No?[/THINK]", "Yes"],
    ],
)
def test_thinking_and_box_tokens_are_never_content(pieces):
    assert content_of(pieces, True) == content_of(pieces, False) == "Yes"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("opening", ["<think>", ""])
async def test_thinking_is_reasoning_over_http(serve, stream, opening):
    api = await serve(scripted(ScriptedEngine(f"{opening}So the answer is 4.</think> 5")))
    await api.chat(model="sherlock-direct")  # From this it learns that no tag opens the thinking.
    response = await api.chat(model="sherlock-direct", stream=stream)
    fields = ("content", "reasoning_content")
    if stream:
        content, reasoning = (joined(response, name) for name in fields)
    else:
        content, reasoning = (response.json()["choices"][0]["message"][name] for name in fields)
    assert content == "5"
    assert reasoning.startswith("So the answer is 4.") and "think>" not in reasoning
