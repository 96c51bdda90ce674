"""What each of the three APIs makes of a request, so that one exchange can serve them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Protocol

from pydantic import Field, StrictInt

from sherlock_infer.app.server.messages import Bounded, RawTurn
from sherlock_infer.core.events import Event
from sherlock_infer.core.strategy import Mode, Options, Strategy
from sherlock_infer.core.trace import Trace
from sherlock_infer.core.validation import explained
from sherlock_infer.errors import InputError, SherlockError

_MOST_TOKENS = 2**24


PagesField = Annotated[
    Annotated[str, Field(max_length=10_000)]
    | StrictInt
    | Annotated[list[StrictInt], Bounded]
    | None,
    Field(description="The pages to read of each PDF or TIFF, such as `1-3,7`. By default, all."),
]


class RequestOptions(Options, frozen=True):
    """The method's settings, and those that belong to one request."""

    draft: str | None = Field(None, description="A response to correct. It becomes attempt 0.")
    pages: PagesField = None
    deadline: float | None = Field(
        None, gt=0, description="Seconds until the best answer so far is returned."
    )

    def strategy_fields(self) -> dict[str, Any]:
        """Only those that were given: the method tells a default from a choice."""
        return self.model_dump(
            include=set(Options.model_fields), exclude_unset=True, exclude_none=True
        )


def strategy_of(mode: Mode, fields: dict[str, Any]) -> Strategy:
    """JSON's integers have no bound, but those that go on to a backend must have."""
    if "max_tokens" in fields:
        fields = fields | {"max_tokens": min(fields["max_tokens"], _MOST_TOKENS)}
    with explained(InputError):
        return Strategy(mode=mode, **fields)


class Writer(Protocol):
    """Words one reply. `choice` counts the runs that a request with `n` asks for."""

    def observe(self, choice: int, event: Event) -> bytes:
        """Sees every event, streamed or not, and returns the frames that it adds to a stream."""

    def whole(self, traces: Sequence[Trace]) -> dict[str, Any]:
        """The unstreamed reply."""

    def closing(self, traces: Sequence[Trace]) -> bytes: ...

    def failure(self, error: SherlockError) -> bytes:
        """Ends a stream whose status has already been sent."""


@dataclass
class Job:
    turns: list[RawTurn]
    options: RequestOptions
    strategies: list[Strategy]
    writer: Writer
    stream: bool
