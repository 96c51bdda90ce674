import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fakes import plain_picture, sectioned
from training.data.perturbation import cut_response, is_well_formed, seeded, with_noise

RESPONSE = sectioned("7", "It is 3.5 tall. Double it. That is 7 in all.")


@pytest.mark.parametrize(
    ("cut", "suffix_start"),
    [(1, "<SUMMARY>"), (2, "<CAPTION>"), (3, "<REASONING>"), (4, " That is")],
)
def test_each_cut_falls_where_the_method_puts_it(cut, suffix_start):
    assert cut_response(RESPONSE, cut)[1].startswith(suffix_start)


@pytest.mark.parametrize(
    ("reasoning", "prefix_end"),
    [
        ("Only one sentence.", "<REASONING>"),
        ("\n1. Read it\n2. Add up all of it\n", "Read it\n"),
        ("先看图。再相加。", "先看图。"),
    ],
)
def test_the_last_cut_copes_with_other_kinds_of_reasoning(reasoning, prefix_end):
    assert cut_response(sectioned("7", reasoning), 4)[0].endswith(prefix_end)


@settings(derandomize=True, deadline=None)
@given(st.text(" .!?\n\r1a<>/。", min_size=1).filter(str.strip))
def test_a_prefix_and_its_suffix_join_to_the_response(reasoning):
    response = sectioned("7", reasoning)
    pieces = [cut_response(response, cut) for cut in (1, 2, 3, 4)]
    assert {prefix + suffix for prefix, suffix in pieces} == {response}
    assert sorted(pieces, key=lambda piece: len(piece[0])) == pieces
    assert "</REASONING>" in pieces[-1][1]


@pytest.mark.parametrize(
    "broken",
    [
        RESPONSE.replace("</CAPTION>", ""),
        RESPONSE.replace("A chart.", " "),
        RESPONSE + "</CONCLUSION>",
        "Sure! " + RESPONSE,
        "7",
    ],
)
def test_malformed_responses_are_told_from_sound_ones(broken):
    assert is_well_formed(RESPONSE) and not is_well_formed(broken)


def test_noise_has_the_asked_spread_and_clips_instead_of_wrapping():
    def noisy(colour, seed=0):
        picture = with_noise(plain_picture(colour), 0.1, seeded(seed))
        return np.asarray(picture.pixels, dtype=float)

    assert noisy("grey").std() == pytest.approx(25.5, rel=0.03)
    assert noisy("white").min() > 100 and noisy("black").max() < 155
    assert (noisy("grey") == noisy("grey")).all() and (noisy("grey") != noisy("grey", 1)).any()
