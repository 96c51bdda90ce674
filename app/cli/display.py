"""Shows a run in the terminal: finished rounds stay, and a live area shows the work in hand."""

import io
import re
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from sherlock_infer.app.cli import rounds
from sherlock_infer.core import events
from sherlock_infer.core.trace import Attempt

_ESCAPE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class RunDisplay:
    """Finished rounds go to standard output, and the live area to a stream that is a terminal."""

    def __init__(self, *, progress_only: bool = False) -> None:
        self._progress_only = progress_only
        self._out = Console(highlight=False)
        on_out = self._out.is_terminal and not progress_only
        self._screen = self._out if on_out else Console(file=sys.stderr)
        self._attempts: dict[int, Attempt] = {}
        self._parts: dict[int, str] = {}
        self._writing: dict[tuple[int, str], tuple[str, list[str]]] = {}
        self._held: list[Text] = []
        self._in_list = False
        self._bars: dict[str, str] = {}
        self._spinner = Spinner("dots", style="cyan")
        self._stack = ExitStack()
        self.wait_for("Starting")
        self._live = Live(
            console=self._screen,
            get_renderable=self._live_area,
            refresh_per_second=8,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def __enter__(self) -> Self:
        self._stack.callback(self._release)
        if self._screen.is_terminal:
            self._stack.enter_context(self._live)
            if sys.stderr.isatty():
                self._stack.enter_context(redirect_stderr(_Relay(self._on_stderr)))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def wait_for(self, what: str) -> None:
        self._status, self._since, self._bars = what, time.monotonic(), {}

    def show(self, event: events.Event) -> None:
        match event:
            case events.AttemptStarted(index, round, kind, part):
                self._parts[index] = part
                self._writing[index, "attempt"] = (rounds.title(index, round, kind, part), [])
            case events.Text(index, text, source):
                self._writing.setdefault((index, source), ("Review", []))[1].append(text)
            case events.AttemptFinished(index, attempt):
                del self._writing[index, "attempt"]
                self._attempts[index] = attempt
                # A diff without its colours would read as nonsense.
                coloured = self._out.color_system is not None and not self._out.no_color
                draft = self._attempts.get(index - 1) if coloured else None
                if attempt.text or attempt.error or attempt.finish_reason != "cancelled":
                    self._keep(rounds.attempt_block(index, attempt, draft, self._parts[index]))
            case events.Reviewed(index, review):
                self._writing.pop((index, "review"), None)
                self._keep(rounds.review_block(index, self._attempts[index], review))
            case events.Found(_, finding):
                self._keep(rounds.finding_line(finding), is_listed=True)
            case events.Result(trace):
                self._keep(rounds.result_block(trace))

    def _keep(self, block: Text, *, is_listed: bool = False) -> None:
        if not self._progress_only:
            self._held.append(Text("\n") + block if self._in_list and not is_listed else block)
        self._in_list = is_listed
        # The reader of a pipe may print to this terminal too, in the middle of the live area.
        if self._screen is self._out or not self._screen.is_terminal:
            self._live.refresh()
            self._release()

    def _release(self) -> None:
        while self._held:
            self._out.print(self._held.pop(0), soft_wrap=not self._out.is_terminal)

    def _live_area(self) -> RenderableType:
        """Runs in rich's thread, so it works on copies."""
        writing = list(self._writing.values())
        room = max(1, (self._screen.height - 3) // max(1, len(writing)) - 1)
        lines = [Text(bar, "dim", no_wrap=True) for bar in list(self._bars.values())]
        for title, pieces in writing:
            body = rounds.sectioned("".join(pieces)).wrap(self._screen, self._screen.width)
            lines += [Text(title, "bold cyan"), *list(body)[-room:]]
        elapsed = time.monotonic() - self._since
        self._spinner.text = Text(f"{self._status}, {elapsed:.0f} s (Ctrl-C cancels)", "dim")
        return Group(*lines[2 - self._screen.height :], self._spinner)

    def _on_stderr(self, written: str) -> None:
        """Libraries' progress bars, such as a download's, are drawn inside the live area."""
        text = _ESCAPE.sub("", written).strip()
        if text and written.startswith("\r"):
            self._bars[text.split()[0]] = text
        elif text:
            self._screen.print(rounds.escaped(text))


class _Relay(io.StringIO):
    def __init__(self, receive: Callable[[str], None]) -> None:
        super().__init__()
        self._receive = receive

    def write(self, text: str) -> int:
        self._receive(text)
        return len(text)

    def isatty(self) -> bool:
        return True
