"""Extracts company, date and total from receipts with one schema, in `direct` and `auto`.

DATA has a row for each field of each receipt, with the field as its `category`. Run it again to
resume.
"""

import argparse
import asyncio
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from sherlock_infer import connect
from sherlock_infer.core.strategy import Options
from sherlock_infer.evaluation import Row, evaluate, parse_arms, read_rows, write_report
from sherlock_infer.schemas.reading import written

QUESTION = "Extract the company, date and total from this receipt."
_TYPES = {"company": "string", "date": "string", "total": "number"}
SCHEMA = {
    "type": "object",
    "properties": {name: {"type": kind} for name, kind in _TYPES.items()},
    "required": list(_TYPES),
    "additionalProperties": False,
}


def receipts(data: Path) -> list[Row]:
    by_image = defaultdict(list)
    for row in read_rows(data):
        by_image[row.images].append(row)
    return [
        replace(
            rows[0],
            question=QUESTION,
            category="",
            answer=written({row.category: row.answer for row in rows}),
        )
        for rows in by_image.values()
    ]


async def run(options: argparse.Namespace) -> None:
    rows, arms = receipts(options.data), parse_arms(options.modes, Options(json_schema=SCHEMA))
    async with connect(dtype=options.dtype, backend=options.backend or []) as sherlock:
        stored = await evaluate(sherlock, rows, arms, options.out, limit=options.limit)
    for name, arm in write_report(stored, rows)["modes"].items():
        fields = arm["fields"] | {"acceptance": arm["fields"]["acceptance"]["accepted_at"]}
        print(name, {key: arm[key] for key in ("n", "failed", "accuracy", "seconds")}, fields)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks fields", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path, help="a folder, as for `eval`")
    parser.add_argument("--modes", default="auto", help="`evidence` gathers traces to fit on")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--backend")
    asyncio.run(run(parser.parse_args(argv)))
