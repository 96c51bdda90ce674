"""OpenTelemetry spans: one for a request, with one inside it for each attempt and review."""

import time
from collections.abc import Mapping
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context

from sherlock_infer.core.events import AttemptFinished, Event, Reviewed
from sherlock_infer.core.trace import Attempt, Review


class Tracing:
    def __init__(self, endpoint: str) -> None:
        self.provider = TracerProvider(resource=Resource.create({"service.name": "sherlock-infer"}))
        exporter = OTLPSpanExporter(endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces")
        self.provider.add_span_processor(BatchSpanProcessor(exporter))

    def request(self, headers: Mapping[str, str]) -> "RequestSpan":
        return RequestSpan(self.provider, headers)


class RequestSpan:
    def __init__(self, provider: TracerProvider, headers: Mapping[str, str]) -> None:
        self.tracer = provider.get_tracer("sherlock_infer")
        self.span = self.tracer.start_span("sherlock.request", extract(headers), SpanKind.SERVER)

    def observe(self, event: Event) -> None:
        if isinstance(event, AttemptFinished):
            facts = event.attempt.model_dump(include={"round", "kind", "finish_reason"})
            self._add_step("sherlock.attempt", event.attempt, index=event.index, **facts)
        elif isinstance(event, Reviewed):
            verdict = event.review.verdict
            self._add_step("sherlock.review", event.review, index=event.index, verdict=verdict)

    def end(self, facts: Mapping[str, Any]) -> None:
        self.span.set_attributes(_prefixed(facts))
        if "error" in facts:
            self.span.set_status(StatusCode.ERROR)
        self.span.end()

    def _add_step(self, name: str, step: Attempt | Review, **facts: Any) -> None:
        attributes = _prefixed(facts) | {
            "gen_ai.usage.input_tokens": step.usage.prompt_tokens,
            "gen_ai.usage.output_tokens": step.usage.completion_tokens,
        }
        start = time.time_ns() - int(step.seconds * 1e9)
        parent = set_span_in_context(self.span)
        self.tracer.start_span(name, parent, attributes=attributes, start_time=start).end()


def _prefixed(facts: Mapping[str, Any]) -> dict[str, Any]:
    return {f"sherlock.{name}": value for name, value in facts.items()}
