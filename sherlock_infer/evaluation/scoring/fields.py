"""Scores a JSON answer value by value."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from sherlock_infer.answers import is_right
from sherlock_infer.answers.dates import TIME
from sherlock_infer.answers.notation import words
from sherlock_infer.datasets.rows import Row
from sherlock_infer.errors import InputError
from sherlock_infer.schemas.accepting import Schema, referred
from sherlock_infer.schemas.pointers import (
    ABSENT,
    children,
    field_name,
    leaves,
    pointer_to,
    with_value,
)
from sherlock_infer.schemas.questions import field_questions
from sherlock_infer.schemas.reading import MOST_FIELDS, json_within, parsed, written

_DEEPEST_COLUMN = 4


def with_labels(row: Row, schema: Schema | None) -> Row:
    """A row with no `answer` may have a column for each of the schema's fields.

    An empty cell means null where the field may be missing, and elsewhere that it has no label.
    """
    if row.answer or not schema:
        return row
    columns = row.extra | ({"category": row.category} if row.category else {})
    optional = {each.pointer for each in field_questions(schema) if each.may_be_missing}
    pointers = {"".join(words(at)): at for at in islice(_named(schema, schema, ""), MOST_FIELDS)}
    is_id_in_doubt = columns.pop("id", None) and "id" in pointers and "/id" not in columns
    labels: dict[str, Any] = {}
    for name, cell in columns.items():
        if (at := pointers.get("".join(words(name)))) and (cell or at in optional):
            value = parsed(cell) if isinstance(parsed(cell), dict | list) else cell or None
            labels = with_value(labels, at, value)
    if not any(labels.values()):
        return row
    if is_id_in_doubt:
        raise InputError(
            "The column `id` may name the row, or label the schema's field `id`. Call it `/id` "
            "if it is the label, or `index` if it names the row."
        )
    return replace(row, answer=written(labels))


def _named(part: Any, root: Schema, pointer: str) -> Iterator[str]:
    """The pointers of an object's properties, and of those of the objects in it."""
    if isinstance(part, dict) and pointer.count("/") < _DEEPEST_COLUMN:
        for other in (referred(part, root), *part.get("anyOf", ()), *part.get("allOf", ())):
            yield from _named(other, root, pointer)
        for name, inner in part.get("properties", {}).items():
            yield pointer + pointer_to([name])
            yield from _named(inner, root, pointer + pointer_to([name]))


def field_scores(response: str, gold: str) -> dict[str, bool]:
    """Empty unless the gold is a JSON object. A key that it leaves out is not scored."""
    wanted = parsed(gold)
    return (
        dict(_scores(parsed(json_within(response)), wanted, ""))
        if wanted and isinstance(wanted, dict)
        else {}
    )


def without_indices(pointer: str) -> str:
    """The items of a list count as one field: `/items/*/price`."""
    return re.sub(r"/\d+(?=/|$)", "/*", pointer)


def _scores(given: Any, wanted: Any, pointer: str) -> Iterator[tuple[str, bool]]:
    if not children(wanted):
        yield pointer, _is_same(given, wanted, field_name(pointer))
        return
    for step, part in children(wanted).items():
        yield from _scores(children(given).get(step, ABSENT), part, pointer + pointer_to([step]))
    if isinstance(wanted, list) and isinstance(given, list):  # An item too many is wrong.
        for index in range(len(wanted), len(given)):
            yield from ((at, False) for at, _ in leaves(given[index], f"{pointer}/{index}"))


def _is_same(given: Any, wanted: Any, name: str) -> bool:
    nothing: tuple[Any, ...] = (None, ABSENT, "", [], {})
    if given in nothing or wanted in nothing or children(given):
        return given in nothing and wanted in nothing
    ours, theirs = (each if isinstance(each, str) else written(each) for each in (given, wanted))
    if re.search(r"[^\W\d]{3}", theirs) and _as_name(ours) == _as_name(theirs):
        return True
    if not TIME.search(theirs):  # A date may be followed by its time.
        ours = TIME.sub("", ours).strip(" ,") or ours
    return bool(is_right(ours, theirs, name))


def _as_name(text: str) -> tuple[str, list[str]]:
    """Case, spaces and punctuation are no part of a name. Its figures are."""
    return "".join(words(text)), re.findall(r"(?:(?<!\w)-)?\d+(?:[.,]\d+)*", text)
