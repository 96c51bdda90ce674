"""Proposes a correction's next tokens from the draft that it is rewriting.

The model checks a proposal in one pass and keeps only what it would have written anyway.
"""

from collections import defaultdict

_FIRST_WINDOW, _WIDEST_WINDOW = 4, 64
_LONGEST_MATCH = 4


class DraftFollower:
    def __init__(self, draft: list[int]) -> None:
        self._draft = draft
        self._after: dict[int, list[int]] = defaultdict(list)
        for index, token in enumerate(draft):
            self._after[token].append(index + 1)
        self._position = 0
        """Where in the draft the reply was last seen."""
        self._seen = 0
        self._window = _FIRST_WINDOW

    def propose(self, reply: list[int]) -> list[int]:
        """The tokens that probably follow `reply`, which has grown since the last call."""
        new, self._seen = reply[self._seen :], len(reply)
        if new == self._draft[self._position : self._position + len(new)]:
            self._position += len(new)
            self._window = min(2 * self._window, _WIDEST_WINDOW)
        elif places := self._after.get(reply[-1]):
            # The best match, and among equals the nearest to where the reply left the draft.
            self._position = max(
                places, key=lambda place: (self._match(reply, place), -abs(place - self._position))
            )
            self._window = min(self._match(reply, self._position) + 1, _FIRST_WINDOW)
        else:
            self._window = 1
            return []
        return self._draft[self._position : self._position + self._window]

    def _match(self, reply: list[int], place: int) -> int:
        length, longest = 0, min(_LONGEST_MATCH, place, len(reply))
        while length < longest and reply[-1 - length] == self._draft[place - 1 - length]:
            length += 1
        return length
