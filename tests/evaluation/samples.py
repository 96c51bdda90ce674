"""Small files and rows for the evaluation tests."""

import base64
import csv
import io
import json

from PIL import Image

from sherlock_infer.evaluation import Row, evaluate, parse_arms


def png(colour="red", size=(40, 40)):
    file = io.BytesIO()
    Image.new("RGB", size, colour).save(file, "PNG")
    return file.getvalue()


def encoded(colour="red"):
    return base64.b64encode(png(colour)).decode()


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_tsv(path, records):
    with path.open("w", newline="") as file:
        columns = list({name: None for record in records for name in record})
        writer = csv.DictWriter(file, columns, delimiter="\t")
        writer.writeheader()
        writer.writerows(records)
    return path


def numbered_rows(count, answer="7"):
    return [Row(str(n), f"How many in box {n}?", (png(),), answer) for n in range(count)]


def text_of(prompt):
    return prompt.turns[-1].text


def is_correction(prompt):
    return "EXAMPLE RESPONSE:" in text_of(prompt)


async def run_modes(sherlock, rows, modes, folder, **options):
    return await evaluate(sherlock, rows, parse_arms(modes), folder, **options)
