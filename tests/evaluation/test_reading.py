import csv
import datetime
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sherlock_infer import InputError
from sherlock_infer.answers import is_right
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
        ("a.csv", "question,url\nWhy?,https://example.org/7\n", "rename `url`"),
        ("a.csv", "question,before,after\nWhy?,a.png,b.png\n", "`before` and `after` hold"),
        ("a.csv", "question,image,screenshot\nWhy?,a.png,b.png\n", "`image` and `screenshot`"),
        ("a.json", '{"train": [{"question": "A?"}], "test": [{"question": "B?"}]}', "train and"),
        ("a.json", '{"question": {"0": "A?", "1": "B?"}}', "not text"),
        ("a.jsonl", "", "no rows"),
        ("a.json", "[{]", "not valid JSON"),
        ("a.parquet", "question", "Parquet"),
        ("a.xlsx", "question", "not a readable workbook"),
        ("a.docx", "", "must end in"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text, name)


@pytest.mark.parametrize(
    ("header", "cells", "images"),
    [
        *(
            (name, "a.png", ["a.png"])
            for name in ("File Path", "path", "url", "Screenshot", "Beleg")
        ),
        ("image-url", "scan7", ["scan7"]),
        ("image,image2", "a.png,b.png", ["a.png", "b.png"]),
        ("img_10,img_2,img_3", "a.png,b.png,", ["b.png", "a.png"]),
        ("first_photo,second_photo", "a.png,b.png", ["a.png", "b.png"]),
        ("image,image_url,image_width", "a.png,https://example.org/a.png,640", ["a.png"]),
        ("image,photo", ",b.png", ["b.png"]),
        ("image,url", ",https://example.org/7", []),
        ("answer", "a.png", []),
    ],
)
def test_images_are_found_under_other_names(tmp_path, header, cells, images):
    [row] = read(tmp_path, f"question,{header}\nWhy?,{cells}\n")
    assert row.images == tuple(tmp_path / name for name in images)


def test_a_file_url_and_a_choice_of_pages(tmp_path):
    [row] = read(tmp_path, f'question,pdf,pages\nWhy?,{(tmp_path / "a b.pdf").as_uri()},"1-2,5"')
    assert (row.images, row.pages) == ((tmp_path / "a b.pdf",), "1-2,5")


def test_one_question_serves_a_table_of_files(tmp_path):
    (tmp_path / "a.csv").write_text("Scans of May\nid;file\n7;a.png\n")
    [row] = read_rows(tmp_path / "a.csv", "Total?")
    assert (row.id, row.question, row.images) == ("7", "Total?", (tmp_path / "a.png",))


@pytest.mark.parametrize("gap", [{"B": ""}, {"B": None}, {}])
def test_an_empty_option_leaves_the_others_their_letters(tmp_path, gap):
    record = {"question": "Which?", "A": "cat", **gap, "C": "dog", "D": "owl", "n": 4}
    [row] = read_rows(write_jsonl(tmp_path / "a.jsonl", [record]))
    assert row.prompt.startswith("Which?\nA. cat\nC. dog\nD. owl\nChoose")
    assert [is_right(each, "C", row.prompt) for each in ("C", "dog", "D")] == [True, True, False]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("key", ["data", "questions"])
def test_rows_inside_a_json_object(tmp_path, key, indent):
    value = {
        "version": 2,
        "sources": [{"name": "us"}],
        key: [{"question": "A?"}, {"Question": "B?"}],
    }
    rows = read(tmp_path, json.dumps(value, indent=indent), "a.json")
    assert [row.question for row in rows] == ["A?", "B?"]


def test_a_tsv_cell_may_begin_with_a_quotation(tmp_path):
    questions = [
        '"Exit" is in what colour?',
        '"Open" or "Closed"',
        '"Why is this unclosed?',
        "Who?",
    ]
    lines = [f'{each}\t"a, ""b"""' for each in questions]
    rows = read(tmp_path, "\n".join(["question\tanswer", *lines, "\t1"]), "a.tsv")
    assert [(row.question, row.answer) for row in rows[:4]] == [(q, 'a, "b"') for q in questions]
    assert "line 6" in rows[4].problem


def test_a_workbook_is_read_from_the_sheet_that_has_the_questions(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("May")
    rows = [
        ["Receipts"],
        [],
        [None, "ID", "Question", "Image", "Answer"],
        [None, 1, "Sum?", "a.png", 12],
    ]
    for cells in [*rows, [], [None, 2, "When?", None, datetime.date(2026, 5, 4)], [None, 3]]:
        sheet.append(cells)
    book.save(tmp_path / "a.xlsx")
    *good, bad = read_rows(tmp_path / "a.xlsx")
    assert [(row.id, row.images, row.answer) for row in good] == [
        ("1", (tmp_path / "a.png",), "12"),
        ("2", (), "2026-05-04"),
    ]
    assert "row 7: it has no `question`" in bad.problem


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
    records = [
        {"question": "A?", "answer": each} for each in (0, 2.0, False, ["x", "y"], {"a": None})
    ]
    rows = read(tmp_path, "\n" + json.dumps(records, indent=2), "a.json")
    assert [row.answer for row in rows] == ["0", "2", "False", "x<OR>y", '{"a": null}']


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
