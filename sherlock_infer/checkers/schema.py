"""The `schema` checker: whether an answer fits its JSON schema, and a Pydantic class's validators.

It sees every attempt, whatever the engine claims to enforce.
"""

from collections.abc import Iterator
from itertools import islice

import jsonschema_rs
from pydantic import ValidationError

from sherlock_infer.core.trace import Finding
from sherlock_infer.errors import SetupError
from sherlock_infer.schemas.accepting import ClassSchema, Schema, validator
from sherlock_infer.schemas.pointers import ABSENT, children, pointer_to
from sherlock_infer.schemas.reading import parsed

_MOST_FINDINGS, _LONGEST_NOTE = 32, 300
Problem = tuple[str, str]
"""A pointer, and what is wrong there."""


def schema_findings(answer: str, schema: Schema) -> list[Finding]:
    """Empty if it fits. A validator is the user's code, so call this off the event loop."""
    if parsed(answer) is ABSENT:
        problems = [("", "it is not JSON")]
    else:
        problems = list(islice(_against_schema(answer, schema), _MOST_FINDINGS))
    if not problems and isinstance(schema, ClassSchema):
        problems = list(islice(_against_class(answer, schema), _MOST_FINDINGS))
    return [
        Finding(
            checker="schema",
            verdict="no",
            field=pointer or None,
            note=f"{pointer or 'The answer'} does not fit the schema: {cause}"[:_LONGEST_NOTE],
        )
        for pointer, cause in problems
    ]


def _against_schema(answer: str, schema: Schema) -> Iterator[Problem]:
    # A class checks its own formats: Pydantic's `date-time` needs no time zone.
    checker = validator(schema, formats=not isinstance(schema, ClassSchema))
    try:
        yield from (
            each for error in checker.iter_errors(parsed(answer)) for each in _causes(error)
        )
    except (ValueError, RecursionError):
        yield "", "it is too large or too deep to validate"


def _causes(error: jsonschema_rs.ValidationError) -> Iterator[Problem]:
    """As near to the faulty value as the error allows, so that its neighbours are left alone."""
    kind, here = error.kind, error.instance_path
    branches = [
        errors
        for errors in getattr(kind, "context", [])
        if not any(each.instance_path == here and hasattr(each.kind, "types") for each in errors)
    ]
    if len(branches) == 1:  # The one alternative of the right type, as in "an address or null".
        yield from (cause for each in branches[0] for cause in _causes(each))
    elif isinstance(kind, jsonschema_rs.ValidationErrorKind.Required):
        yield pointer_to([*here, kind.property]), "it is missing"
    elif isinstance(kind, jsonschema_rs.ValidationErrorKind.AdditionalProperties):
        yield from ((pointer_to([*here, name]), "it has no such field") for name in kind.unexpected)
    else:
        yield pointer_to(here), error.message[-_LONGEST_NOTE // 2 :]


def _against_class(answer: str, schema: ClassSchema) -> Iterator[Problem]:
    try:
        schema.model.model_validate_json(answer)
    except ValidationError as error:
        for problem in error.errors():
            steps, value = [], parsed(answer)
            for step in map(str, problem["loc"]):  # A union adds steps that are not in the answer.
                if step in children(value):
                    steps.append(step)
                    value = children(value)[step]
            yield pointer_to(steps), problem["msg"].removeprefix("Value error, ")
    except Exception as error:
        raise SetupError(
            f"A validator of {schema.model.__name__} raised {type(error).__name__}. "
            "To reject an answer, raise ValueError."
        ) from error
