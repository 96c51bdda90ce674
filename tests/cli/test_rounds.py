import unicodedata
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sherlock_infer.app import wording
from sherlock_infer.app.cli import rounds
from sherlock_infer.core import strategy, trace
from tests.fakes import ScriptedEngine, scripted

quick = settings(derandomize=True, max_examples=100, deadline=None)
sentences = st.lists(st.sampled_from(["the", "bar", "is", "42", "\n", "tall."])).map(" ".join)


def words_without(diff, style):
    dropped = {i for span in diff.spans if span.style == style for i in range(span.start, span.end)}
    return "".join(" " if i in dropped else letter for i, letter in enumerate(diff.plain)).split()


@quick
@given(sentences, sentences)
def test_a_diff_holds_both_texts(old, new):
    diff = rounds.word_diff(old, new)
    assert words_without(diff, "red strike") == new.split()
    assert words_without(diff, "green underline") == old.split()


@quick
@given(st.text(st.characters(max_codepoint=0xFF)))
def test_no_control_character_reaches_the_terminal(text):
    shown = rounds.sectioned(text, draft=text[::-1]).plain
    assert {letter for letter in shown if unicodedata.category(letter) == "Cc"} <= {"\n", "\t"}


def test_text_before_the_first_section_is_shown():
    assert rounds.sectioned("Well.<CONCLUSION>4").plain == "Well.\nConclusion: 4"


async def test_a_kept_first_answer_is_explained():
    result = await scripted(ScriptedEngine("North", "South")).ask(None, "Which?", mode="correct")
    shown = rounds.result_block(result).plain
    assert wording.NOTES["guarded"] in shown
    assert shown.endswith("(from round 0)\nNorth")


@pytest.mark.parametrize(
    ("table", "codes"),
    [
        (wording.MODES, strategy.Mode),
        (wording.KINDS, trace.AttemptKind),
        (wording.VERDICTS, trace.Verdict),
        (wording.FINISH_REASONS, trace.FinishReason),
        (wording.STOP_REASONS, trace.StopReason),
    ],
)
def test_every_code_has_words(table, codes):
    assert set(table) == set(get_args(codes))
