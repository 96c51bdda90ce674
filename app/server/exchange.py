"""One request's life: admitted, read, checked, queued, worked on, and answered or abandoned."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from sherlock_infer.app.server.admission import Admission, Reservation
from sherlock_infer.app.server.bodies import (
    BODY_COPIES,
    Body,
    client_disconnected,
    read_fields,
    validate,
)
from sherlock_infer.app.server.errors import JsonResponse, error_response
from sherlock_infer.app.server.job import Job
from sherlock_infer.app.server.messages import load_question
from sherlock_infer.app.server.middleware import RequestContext
from sherlock_infer.app.server.recording import Recorder
from sherlock_infer.app.server.settings import ServerSettings
from sherlock_infer.app.server.sse import EventStream
from sherlock_infer.app.server.telemetry.logs import unexpected
from sherlock_infer.app.server.telemetry.metrics import Metrics
from sherlock_infer.core.events import Event, Text
from sherlock_infer.core.question import Question
from sherlock_infer.core.trace import Trace
from sherlock_infer.engines import Session
from sherlock_infer.errors import ContextOverflow, DeadlineExceeded, SherlockError
from sherlock_infer.sherlock import Sherlock

if TYPE_CHECKING:
    from sherlock_infer.app.server.telemetry.spans import Tracing

_SEND_SECONDS = 60.0


@dataclass(frozen=True)
class Service:
    """What all requests share."""

    sherlock: Sherlock
    settings: ServerSettings
    admission: Admission
    metrics: Metrics
    tracing: "Tracing | None"
    recorder: Recorder | None


Parser = Callable[[dict[str, Any], Sherlock, str], Job]
"""From a body's fields and the request's id."""


@asynccontextmanager
async def admitted_body(
    request: Request, model: type[Body]
) -> AsyncIterator[tuple[Body, Callable[[int], None]]]:
    """For a request that needs no model: its body, and a way to count more bytes against it."""
    service: Service = request.app.state.service
    reservation = Reservation(lambda _: None, request.scope["context"].key)
    hold = partial(service.admission.hold, reservation)
    with service.admission.admit(reservation):
        limits = service.sherlock.limits
        fields = await read_fields(request, limits, lambda size: hold(size * BODY_COPIES))
        yield validate(model, fields), hold


class Exchange(Response):
    """A response that also reads its request: one task then owns the slot and sees a hang-up."""

    def __init__(self, request: Request, parse: Parser) -> None:
        super().__init__()
        self.request = request
        self.parse = parse
        self.service: Service = request.app.state.service
        self.context: RequestContext = request.scope["context"]
        self.reservation = Reservation(self._interrupt, self.context.key)
        self.arrived = time.monotonic()
        self.stream: EventStream | None = None
        self.has_output = False
        self._downloads: dict[str, bytes] = {}
        self._interruption: SherlockError | None = None
        self._watcher: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        tracing = self.service.tracing
        with self.service.admission.admit(self.reservation):
            self.span = tracing.request(self.request.headers) if tracing else None
            self._work = asyncio.create_task(self._answer(send))
            try:
                outcome = await self._outcome()
                async with asyncio.timeout(_SEND_SECONDS):  # A client may never read its reply.
                    await self._reply(outcome, send)
                if self.service.recorder and isinstance(outcome, list):
                    self.service.recorder.add(self.job, self._downloads, outcome[0])
            except TimeoutError:
                self.context.log_fields["error"] = client_disconnected().code
            finally:
                if self._watcher:
                    self._watcher.cancel()
                if self.stream:
                    self.stream.abandon()
                if self.span:
                    self.span.end({"id": self.context.id, **self.context.log_fields})
                vars(self).clear()  # Its cycles would keep the images until the next collection.

    async def _answer(self, send: Send) -> list[Trace]:
        sherlock, admission = self.service.sherlock, self.service.admission
        hold = partial(admission.hold, self.reservation)
        fields = await read_fields(self.request, sherlock.limits, lambda n: hold(n * BODY_COPIES))
        self._watcher = asyncio.create_task(self._watch_for_hang_up())
        self.job = job = self.parse(fields, sherlock, self.context.id)
        self.context.log_fields["mode"] = job.strategies[0].mode
        question = await self._load(job)
        if job.stream:
            self.stream = EventStream(send, self.service.settings.heartbeat_seconds)
        queued = time.monotonic()
        async with admission.slot(self.context.key, self._seconds_left()):
            self.service.metrics.queue_wait.observe(time.monotonic() - queued)
            return await self._run(question)

    async def _load(self, job: Job) -> Question:
        """Everything that can be refused is refused here, before the request waits its turn."""
        sherlock, limit = self.service.sherlock, self.service.settings.max_text_chars
        if sum(len(turn.text) for turn in job.turns) + len(job.options.draft or "") > limit:
            raise ContextOverflow(f"the text is over {limit} characters (--max-text-chars).")
        question = await load_question(
            job.turns,
            job.options.draft,
            job.options.pages,
            sherlock.media.keeping(self._downloads) if self.service.recorder else sherlock.media,
            lambda picture: self.service.admission.hold(self.reservation, picture.memory_bytes),
        )
        sherlock.check(question, job.strategies[0])
        return question

    async def _run(self, question: Question) -> list[Trace]:
        runs = [
            asyncio.ensure_future(
                self.service.sherlock.run(
                    question,
                    strategy,
                    session=Session(
                        self.context.caller, self.context.id + f"-{choice}" * (choice > 0)
                    ),
                    deadline=round(self._seconds_left(), 2),
                    on_event=partial(self._observe, choice),
                )
            )
            for choice, strategy in enumerate(self.job.strategies)
        ]
        try:
            return await asyncio.gather(*runs)
        except DeadlineExceeded as error:
            if self._seconds_allowed() < self.service.settings.deadline:
                error.code = "request_timeout"  # The client's own limit: no fault of the server's.
            raise
        finally:
            if unfinished := [run for run in runs if run.cancel()]:
                await asyncio.wait(unfinished)

    def _observe(self, choice: int, event: Event) -> None:
        frames = self.job.writer.observe(choice, event)
        if not self.has_output and isinstance(event, Text):
            self.has_output = True
            self.service.metrics.first_text.observe(time.monotonic() - self.arrived)
            if self.stream:
                self.stream.start()
        if self.stream:
            self.stream.write(frames)
        if self.span:
            self.span.observe(event)

    async def _outcome(self) -> list[Trace] | SherlockError:
        try:
            traces = await self._work
        except asyncio.CancelledError:
            if self._interruption is None:
                raise
            failure = self._interruption
        except SherlockError as error:
            failure = error.with_traceback(None)
        except Exception as error:
            failure = unexpected(error, self.context.id)
        else:
            for trace in traces:
                self.service.metrics.answered(trace, self.context.key)
            self.context.log_fields |= {
                "outcome": traces[0].outcome,
                "stop_reason": traces[0].stop_reason,
                "attempts": sum(len(trace.attempts) for trace in traces),
                "tokens": sum(trace.usage.total_tokens for trace in traces),
            }
            return traces
        self.context.log_fields["error"] = failure.code
        return failure

    async def _reply(self, outcome: list[Trace] | SherlockError, send: Send) -> None:
        if isinstance(outcome, list):
            if self.stream:
                return await self.stream.finish(self.job.writer.closing(outcome))
            response: Response = JsonResponse(self.job.writer.whole(outcome))
        elif self.stream and self.stream.started:
            return await self.stream.finish(self.job.writer.failure(outcome))
        else:
            # The OpenAI SDKs would otherwise pay for the same failure twice more.
            costly = self.has_output or isinstance(outcome, DeadlineExceeded)
            final = costly and outcome.code != "shutting_down"
            response = error_response(outcome, {"x-should-retry": "false"} if final else {})
        if self.stream:
            self.stream.abandon()
        return await response(self.request.scope, self.request.receive, send)

    async def _watch_for_hang_up(self) -> None:
        while (await self.request.receive())["type"] != "http.disconnect":
            pass
        self._interrupt(client_disconnected())

    def _interrupt(self, reason: SherlockError) -> None:
        if self._interruption is None:
            self._interruption = reason
            self._work.cancel()

    def _seconds_allowed(self) -> float:
        return min(self.service.settings.deadline, self.job.options.deadline or math.inf)

    def _seconds_left(self) -> float:
        return max(0, self.arrived + self._seconds_allowed() - time.monotonic())
