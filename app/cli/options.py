"""Gives a command one option, and one SHERLOCK_* variable, for each field of a settings model."""

import functools
import inspect
import json
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from sherlock_infer.checkers.custom import imported
from sherlock_infer.core.validation import explained
from sherlock_infer.errors import InputError

Command = Callable[..., None]
PagesOption = Annotated[
    str | None, typer.Option(envvar="SHERLOCK_PAGES", help="Of a PDF or TIFF, such as 1-3,7.")
]

_SCHEMA_HELP = "A JSON schema that the answer must follow, or a Pydantic class as module:Name."


def expand(
    parameter: str, model: type[BaseModel], panel: str, omit: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Replace the command's `parameter` by the model's fields, and pass it the built model."""
    fields = {name: field for name, field in model.model_fields.items() if name not in omit}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_model(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in fields}
            command(**arguments, **{parameter: _build(model, given)})

        kept = [
            each.replace(kind=each.KEYWORD_ONLY)
            for each in inspect.signature(command).parameters.values()
            if each.name != parameter
        ]
        added = [_option(name, field, panel) for name, field in fields.items()]
        with_model.__signature__ = inspect.Signature(kept + added)  # type: ignore[attr-defined]
        with_model.__annotations__ = {each.name: each.annotation for each in kept + added}
        return with_model

    return decorate


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _repeats(field: FieldInfo) -> bool:
    return list in map(get_origin, (field.annotation, *get_args(field.annotation)))


def _option(name: str, field: FieldInfo, panel: str) -> inspect.Parameter:
    option = typer.Option(
        _flag(name),
        envvar=f"SHERLOCK_{name.upper()}",
        help=_SCHEMA_HELP if name == "json_schema" else field.description,
        metavar="FILE" if name == "json_schema" else None,
        rich_help_panel=panel,
        show_default=str(field.default) if field.default else False,
    )
    # None stands for "not given", so that the model can tell a default from a choice.
    kind = list[str] if _repeats(field) else str if name == "json_schema" else field.annotation
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _build(model: type[BaseModel], given: dict[str, Any]) -> BaseModel:
    values = {name: value for name, value in given.items() if value is not None}
    for name, value in values.items():
        if _repeats(model.model_fields[name]):
            values[name] = [item for entry in value for item in entry.split(",") if item]
    if "json_schema" in values:
        values["json_schema"] = _read_schema(values["json_schema"])
    with explained(InputError, name_of=_flag):
        return model(**values)


def _read_schema(source: str) -> Any:
    is_inline = source.lstrip().startswith("{")
    try:
        if not is_inline and ":" in source and not Path(source).exists():
            return imported(source, "--json-schema")
        schema = json.loads(source if is_inline else Path(source).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or f"it is not JSON ({error})"
        raise InputError(f"--json-schema {source[:200]}: {cause}.") from None
    for wrapper in ("json_schema", "schema"):  # As it is written in OpenAI's `response_format`.
        if isinstance(schema, dict) and isinstance(schema.get(wrapper), dict):
            schema = schema[wrapper]
    return schema
