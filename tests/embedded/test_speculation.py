from hypothesis import given, settings
from hypothesis import strategies as st

from sherlock_infer.engines.embedded.speculation import DraftFollower


def passes_to_write(target, draft):
    """Each pass keeps the part of the proposal that holds, and one token more."""
    follower, length, passes = DraftFollower(draft), 1, 1
    while length < len(target):
        for token in follower.propose(target[:length]):
            if target[length : length + 1] != [token]:
                break
            length += 1
        length, passes = length + 1, passes + 1
    return passes


def test_the_window_grows_while_the_draft_is_copied():
    draft = list(range(200))
    assert passes_to_write(draft, draft) <= 7


def test_it_finds_its_place_again_after_a_rewritten_passage():
    draft = list(range(100))
    rewritten = [*draft[:40], *range(500, 510), *draft[55:]]
    assert passes_to_write(rewritten, draft) <= 10 + 12


def test_among_repeats_it_takes_the_place_that_matches_longest():
    follower = DraftFollower([1, 9, 2, 3, 9, 4, 5, 9, 6])
    assert follower.propose([7, 3, 9])[0] == 4


@settings(derandomize=True, max_examples=200)
@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=30)] * 2)
def test_it_never_needs_more_passes_than_tokens(target, draft):
    assert passes_to_write(target, draft) <= len(target)
