"""Decides whether a PDF's text layer can stand in for OCR: it must explain what the page shows."""

from collections.abc import Sequence

from PIL import Image

from sherlock_infer.core.trace import Region

_MARK_CONTRAST, _VISIBLE_CONTRAST = 32, 16
_UNEXPLAINED_SHARE = 0.25
_UNEXPLAINED_MARKS = 4000
"""As many as about two lines of print make, and more than a logo does."""
_LEAST_WORDY = 0.5
_MARGIN = 2


def trusted_text(page: Image.Image, lines: Sequence[Region]) -> tuple[Region, ...] | None:
    """The lines that can be seen, or None for a page that needs OCR."""
    import numpy as np

    grey = np.asarray(page.convert("L"), np.int16)
    # Strokes have corners and slopes. Rules, frames and fills have next to none.
    marks = np.abs(np.diff(np.diff(grey, axis=0), axis=1)) > _MARK_CONTRAST
    everywhere, visible = np.count_nonzero(marks), []
    for line in lines:
        left, top, right, bottom = line.box
        if (under := grey[top:bottom, left:right]).size and np.ptp(under) > _VISIBLE_CONTRAST:
            visible.append(line)
            rows = slice(max(top - _MARGIN, 0), bottom + _MARGIN)
            marks[rows, max(left - _MARGIN, 0) : right + _MARGIN] = False
    letters = [each for line in visible for each in line.text if each not in " ._-"]
    if not letters or sum(map(str.isalnum, letters)) < _LEAST_WORDY * len(letters):
        return None if np.ptp(grey) > _VISIBLE_CONTRAST else ()
    allowed = min(_UNEXPLAINED_SHARE * everywhere, _UNEXPLAINED_MARKS)
    return tuple(visible) if np.count_nonzero(marks) <= allowed else None
