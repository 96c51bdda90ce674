"""How many records go into each split, where the user has not said."""

from training.settings import Settings

LABELLED, ONLINE = ("held_out", "a", "b"), ("iter1", "iter2")
FEWEST_LABELLED = 20

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.25, 1000
_TRIES_A_PAIR = 50


def given_sizes(settings: Settings) -> dict[str, int | None]:
    data = settings.data
    return dict(zip(LABELLED, (data.held_out, data.set_a, data.set_b), strict=True))


def labelled_sizes(settings: Settings, records: int, *, feeds_online: bool) -> dict[str, int]:
    """With `feeds_online` there are no unlabelled records, so some of these are left over."""
    data, tries = settings.data, settings.pairs.tries
    held_out = data.held_out or min(round(_HELD_OUT_SHARE * records), _MOST_HELD_OUT)
    left = records - held_out
    if feeds_online:
        left -= 2 * tries if tries else min(left // 3, most_tries(settings))
    a = data.set_a or (left - data.set_b if data.set_b else left // 2)
    b = data.set_b or left - a
    return {name: max(size, 1) for name, size in zip(LABELLED, (held_out, a, b), strict=True)}


def most_tries(settings: Settings) -> int:
    """For both online stages together. More would only be images that are never looked at."""
    return 2 * (settings.pairs.tries or _TRIES_A_PAIR * settings.pairs.online)
