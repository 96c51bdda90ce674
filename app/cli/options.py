"""Gives a command one option, and one SHERLOCK_* variable, for each field of a settings model."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from sherlock_infer.core.validation import explained
from sherlock_infer.errors import InputError

Command = Callable[..., None]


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
        help=field.description,
        rich_help_panel=panel,
        show_default=str(field.default) if field.default else False,
    )
    # None stands for "not given", so that the model can tell a default from a choice.
    kind = list[str] if _repeats(field) else field.annotation
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _build(model: type[BaseModel], given: dict[str, Any]) -> BaseModel:
    values = {name: value for name, value in given.items() if value is not None}
    for name, value in values.items():
        if _repeats(model.model_fields[name]):
            values[name] = [item for entry in value for item in entry.split(",") if item]
    with explained(InputError, name_of=_flag):
        return model(**values)
