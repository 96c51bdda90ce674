"""Holds a draft to the request's JSON schema. The engine enforces it on the model's own answers."""

import json
from typing import Any, NoReturn

import jsonschema_rs

from sherlock_infer.core.trace import Finding


def schema_findings(answer: str, schema: dict[str, Any]) -> list[Finding]:
    try:
        jsonschema_rs.validator_for(schema, retriever=_refuse).validate(json.loads(answer))
    except (ValueError, RecursionError, jsonschema_rs.ReferencingError) as error:
        cause = str(error).partition("\n")[0][:200]
        note = f"The answer is not JSON that fits the schema: {cause}"
        return [Finding(checker="schema", verdict="no", note=note)]
    return []


def _refuse(uri: str) -> NoReturn:
    raise ValueError("a $ref to another document is never fetched")
