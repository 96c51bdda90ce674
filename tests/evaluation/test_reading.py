import csv
import json

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sherlock_infer import InputError
from sherlock_infer.evaluation import read_rows
from tests.evaluation.samples import encoded, png, write_jsonl, write_tsv

CLEAN = 'id,question,image,answer\nq1,"Red, or blue?",a.png,red\nq2,How many?,b/c.png,007\n'
seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)


def read(folder, text, name="rows.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_rows(folder / name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "My questions,,,\n\n" + CLEAN.replace("\nq2", "\n,,,\n\nid,question,image,answer\nq2"),
        "sep=;\n ID ;Question;IMAGE;Answer;\n"
        "q1; Red, or blue? ;a.png;red;\nq2;How many?;b\\c.png;007",
        "answer\tid\timage\tquestion\nred\tq1\ta.png\tRed, or blue?\n007\tq2\tb/c.png\tHow many?\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert [(r.id, r.question, r.images, r.answer) for r in read(tmp_path, text)] == [
        ("q1", "Red, or blue?", (tmp_path / "a.png",), "red"),
        ("q2", "How many?", (tmp_path / "b/c.png",), "007"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "prompt,image\nWhy?,a.png\n", "`question` column"),
        ("a.csv", "question,Question\na,b\n", "2 columns"),
        ("a.csv", 'question,answer\n"Why?,1\nHow?,2\nWho?,3\n', "line 2: a quote is never closed"),
        ("a.csv", "question\nWhé?".encode("latin-1"), "UTF-8"),
        ("a.csv", "question,image_url\nWhy?,a.png\n", "rename `image_url`"),
        ("a.jsonl", "", "no rows"),
        ("a.json", "[{]", "not valid JSON"),
        ("a.parquet", "question", "Parquet"),
        ("a.xlsx", "", "must end in"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text, name)


def test_a_bad_row_is_named_and_the_rest_are_read(tmp_path):
    lines = ['{"id": 1, "question": "A?"}', "{oops", "[1]", '{"id": 1, "question": "B?"}']
    lines += ['{"id": 5}', '{"id": 6, "question": "\\ud800?"}']
    rows = read(tmp_path, "\n".join(lines), "a.jsonl")
    assert [row.id for row in rows] == ["1", "line 2", "line 3", "line 4", "5", "6"]
    assert [bool(row.problem) for row in rows] == [False, True, True, True, True, False]
    assert "line 4: its id, '1', is already taken" in rows[3].problem


def test_an_unquoted_comma_does_not_shift_the_answer(tmp_path):
    rows = read(tmp_path, "question,answer\nRed, or blue?,red\nWhy?,so\n")
    assert "more cells than the header" in rows[0].problem
    assert rows[1].answer == "so"


def test_json_values_become_text(tmp_path):
    records = [{"question": "A?", "answer": each} for each in (0, 2.0, False, ["x", "y"], None)]
    rows = read(tmp_path, "\n" + json.dumps(records, indent=2), "a.json")
    assert [row.answer for row in rows] == ["0", "2", "False", "x<OR>y", ""]


@pytest.mark.parametrize(
    "fields",
    [
        {"choices": ["cat", "dog"]},
        {"choices": "['cat', 'dog']"},
        {"choices": "cat | dog"},
        {"choices": ["A. cat", "B. dog"]},
        {"choices": {"a": "cat", "b": "dog"}},
        {"A": "cat", "B": "dog", "C": ""},
    ],
)
def test_choices_follow_the_hint_and_the_question(tmp_path, fields):
    record = {"question": "Which?", "hint": "It barks.", **fields}
    [row] = read_rows(write_jsonl(tmp_path / "a.jsonl", [record]))
    assert row.prompt.startswith("It barks.\nWhich?\nA. cat\nB. dog\nChoose")


def test_vlmevalkit_images(tmp_path):
    red, long = encoded(), "A" * 200_000
    (tmp_path / "images" / "set").mkdir(parents=True)
    cells = [{"image": 11}, {"image": red}, {"image": str([red, long])}, {"image_path": "x.jpg"}]
    records = [{"index": n, "question": "Q?", **cell} for n, cell in enumerate(cells, start=10)]
    rows = read_rows(write_tsv(tmp_path / "set.tsv", records))
    assert [row.id for row in rows] == ["10", "11", "12", "13"]
    assert [row.images for row in rows] == [
        (red,),
        (red,),
        (red, long),
        (tmp_path / "images/set/x.jpg",),
    ]


def test_parquet_with_embedded_images(tmp_path):
    record = {"question": "Q?", "image": {"bytes": png(), "path": "gone.png"}, "answer": 3}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([record]), tmp_path / "a.parquet")
    [row] = read_rows(tmp_path / "a.parquet")
    assert (row.images, row.answer) == ((png(),), "3")


@seeded
@given(
    st.lists(st.text(" ab,;\t\"'\né|", min_size=1).filter(str.strip), min_size=1),
    st.sampled_from(",;\t"),
)
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, questions, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "question"), *enumerate(questions)])
    assert [row.question for row in read_rows(path)] == [each.strip() for each in questions]


cells = st.recursive(
    st.none() | st.integers() | st.floats() | st.text("[]'\"a1,\0", max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["bytes", "path"]), inner)
    ),
    max_leaves=4,
)


@seeded
@given(
    st.dictionaries(
        st.sampled_from(["id", "index", "image", "image_path", "choices", "answer", "a"]), cells
    )
)
def test_any_record_is_a_row_or_a_named_problem(tmp_path_factory, fields):
    records = [{"id": "first", "question": "Q?"}, {"question": "Q?", **fields}]
    rows = read_rows(write_jsonl(tmp_path_factory.getbasetemp() / "any.jsonl", records))
    assert rows[1].digest
    assert rows[1].question == "Q?" or "line 2" in rows[1].problem
