"""Prompts, sections and verdicts: text stays text, and parsers survive anything."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sherlock_infer import Question, Turn
from sherlock_infer.answers.sections import NAMES, parse_sections, read_answer
from sherlock_infer.checkers.verifier import read_verdict, without_verdicts
from sherlock_infer.profiles import load_profile, prompts
from tests.fakes import plain_picture, sectioned

GENERIC = load_profile("generic")
PROFILES = ["generic", "sherlock", "mm-verify", "smolvlm-500m"]
LINE = "Verification: Is the answer correct (Yes/No)?"
seeded = settings(derandomize=True, max_examples=200, deadline=None)


def soup(*fragments):
    return st.lists(st.sampled_from(fragments) | st.text(max_size=3), max_size=20).map("".join)


@pytest.mark.parametrize("name", PROFILES)
@pytest.mark.parametrize("token", ["<image>", "<|image|>", "<|image_pad|>", "<|eot_id|>"])
def test_control_tokens_are_broken_up_for_generator_and_verifier(name, token):
    profile = load_profile(name)
    question = Question(f"a {token}", history=(Turn("system", token),))
    for prompt in (
        prompts.correction_prompt(profile, question, f"b {token}", f"c {token}"),
        prompts.verifier_prompt(profile, question, f"b {token}"),
        prompts.critic_prompt(profile, question, f"b {token}"),
    ):
        text = " ".join(turn.text for turn in prompt.turns)
        assert token not in text
        assert f"b {token}" in text.replace("\u200b", "")


@seeded
@given(soup("<", "|", ">", "<|", "|>", "image", "<image>", "<row_1_col_2>", "[IMG]"))
def test_no_control_token_survives_and_nothing_else_changes(text):
    plain = prompts.as_plain_text(GENERIC, text)
    assert not any(token in plain for token in ("<image>", "<|image|>", "<row_1_col_2>", "[IMG]"))
    assert plain.replace("\u200b", "") == text.replace("\u200b", "")


def test_ordinary_text_is_untouched():
    text = "if a <| b and c < d | e > f: <b>bold</b> <CONCLUSION>"
    assert prompts.as_plain_text(GENERIC, text) == text


def test_braces_and_backslashes_are_inserted_once_verbatim():
    question, draft, critique = r"Q \frac{a}{b} {draft}", "D {critique} $x", r"C {question} \g<0>"
    text = prompts.correction_prompt(GENERIC, Question(question), draft, critique).turns[0].text
    assert [text.count(part) for part in (question, draft, critique)] == [1, 1, 1]
    assert (
        text.index(question) < text.index(draft) < text.index(critique) < text.rindex("RESPONSE:")
    )


def test_a_system_turn_is_folded_in_only_beside_an_image_on_templates_that_refuse_it():
    system, image = (Turn("system", "Be brief."),), (plain_picture(),)
    llama = load_profile("sherlock")
    folded = prompts.direct_prompt(llama, Question("What?", image, system))
    assert folded.turns == (Turn("user", "Be brief.\n\nWhat?", image),)
    assert len(prompts.direct_prompt(llama, Question("What?", (), system)).turns) == 2
    assert len(prompts.direct_prompt(GENERIC, Question("What?", image, system)).turns) == 2


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (sectioned("B"), "B"),
        ("  just this \n", "just this"),
        ("<REASONING>So.<CONCLUSION> B", "B"),
        ("<CONCLUSION>B</REASONING>", "B"),
        ("<CONCLUSION></REASONING>B</CONCLUSION>", "B"),
        ("<CONCLUSION>B</CONCLUSION><CONCLUSION>C</CONCLUSION>", "B"),
        ("<CONCLUSION>x < y</CONCLUSION>", "x < y"),
        ("<REASONING>So.</REASONING><CONCLUSION></CONCLUSION>", ""),
        ("<SUMMARY>No more", "<SUMMARY>No more"),
    ],
)
def test_the_answer_follows_the_first_conclusion_tag(text, answer):
    assert read_answer(text) == answer


@seeded
@given(soup(*(f"<{slash}{name.upper()}>" for name in NAMES for slash in ("", "/")), "word", "\n"))
def test_sections_are_tagless_parts_of_any_text(text):
    for body in parse_sections(text).values():
        assert body in text
        assert not any(f"{name.upper()}>" in body for name in NAMES)
    assert read_answer(text) in text


@pytest.mark.parametrize(
    ("review", "expected"),
    [
        (f"Step 1: Yes.\n{LINE} Yes\nWait, the axis differs.\n{LINE} No", "no"),
        (f"{LINE} **Yes**", "yes"),
        ("**Verification:** Is the answer correct **(Yes/No)?** yes.", "yes"),
        (f"{LINE}\n\nNO", "no"),
        (f"{LINE} \\boxed{{Yes}}", "yes"),
        (f"{LINE}", "unknown"),
        (f"{LINE} X", "unknown"),
        (f"{LINE} Yes/No", "unknown"),
        (f"{LINE} Not sure", "unknown"),
        (f"{LINE} Yes\nOn reflection:\n{LINE}", "unknown"),
        ("Verification: Is the answer correct (Yes", "unknown"),
        ("Yes, all good.", "unknown"),
        (f"{LINE} Yes and No", "unknown"),
        (f"{LINE} **Yes** or no", "unknown"),
        (f"{LINE} Yes\nWait, the bar is at 8, so I take that back.", "unknown"),
        (f"{LINE} Yes... actually it misreads the axis.", "unknown"),
        (f"{LINE} Yes, if the axis is in thousands", "unknown"),
        (f"{LINE} Yes, every step holds with no errors.", "yes"),
    ],
)
def test_the_closing_verdict_counts(review, expected):
    assert read_verdict(review) == expected


@pytest.mark.parametrize(
    ("review", "expected"),
    [
        (f'It claims "{LINE} Yes", which is wrong.', "unknown"),
        (f"It ends with:\n{LINE} Yes", "unknown"),
        (f"> {LINE} Yes", "unknown"),
        (f"I read\nIt is 7.\n{LINE} Yes", "unknown"),
        (f'It claims "{LINE} Yes".\n{LINE} No', "no"),
        (f'{LINE} No\nIts own "{LINE} Yes" means nothing.', "no"),
        (f"Each step holds.\n{LINE} Yes", "yes"),
    ],
)
def test_a_verdict_quoted_from_the_draft_does_not_count(review, expected):
    assert read_verdict(review, draft=f"It is 7.\n{LINE} Yes") == expected


@seeded
@given(soup(LINE, " Yes", " No", "**", "\n", "Is the answer ", "correct?"))
def test_no_draft_keeps_a_verdict_and_a_closing_no_always_counts(text):
    assert read_verdict(without_verdicts(text)) == "unknown"
    assert read_verdict(f"{text}\n{LINE} No") == "no"
