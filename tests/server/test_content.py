from hypothesis import given, settings
from hypothesis import strategies as st

from sherlock_infer.app.server.openai.content import Splitter
from sherlock_infer.core.events import AttemptFinished, AttemptStarted, Result, Text
from sherlock_infer.core.trace import Attempt, Trace
from sherlock_infer.method.calls import set_text

WORDS = st.text("ab <\n", max_size=4)


def content_of(pieces, may_go_live, stop=()):
    attempt = Attempt()
    set_text(attempt, "".join(pieces))
    result = Result(Trace.model_construct(attempts=[attempt], chosen=0))
    texts = [Text(0, piece) for piece in pieces]
    splitter = Splitter(may_go_live, None, stop)
    story = [AttemptStarted(0, 0, "answer"), *texts, AttemptFinished(0, attempt), result]
    deltas = [delta for event in story for delta in splitter.feed(event)]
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
