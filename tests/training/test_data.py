import json
import zipfile
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sherlock_infer.errors import InputError, SetupError
from sherlock_infer.profiles import load_profile
from sherlock_infer.storage.journal import read_journal
from tests.training.builders import GOOD
from training.data.examples import Dropped, Example
from training.data.records import read_examples
from training.data.splits import Splits
from training.presets import load_settings

NAMES = ("held_out", "a", "b", "iter1", "iter2")
SIZES = {"held_out": 2, "set_a": 2, "set_b": 2}


def record(number, image=None, question="<image>\nHow many?", response=GOOD):
    turns = [{"from": "human", "value": question}, {"from": "gpt", "value": response}]
    later = [{"from": "human", "value": "And now?"}, {"from": "gpt", "value": "Five."}]
    return {"id": number, "image": image or f"pics/{number}.png", "conversations": turns + later}


def dataset(folder, records, pictures=30):
    (folder / "pics").mkdir(exist_ok=True)
    for number in range(pictures):
        Image.new("RGB", (200, 100), (number, 0, 0)).save(folder / f"pics/{number}.png")
    lines = [each if isinstance(each, str) else json.dumps(each) for each in records]
    (file := folder / "train.jsonl").write_text("\n".join(lines))
    return file


def deal(file, *changes, name="out"):
    splits = Splits(file.parent / name)
    splits.make(
        load_settings("smoke", [f"data.source={file}", *changes]), load_profile("llama-vision")
    )
    return splits


def split(file, name="out", seed=0, tries=2, **fields):
    data = [f"data.{key}={value}" for key, value in (SIZES | fields).items()]
    return deal(file, f"seed={seed}", f"pairs.tries={tries}", *data, name=name)


def questions(file, pictures, answer="4", each=1):
    """A table as `eval` reads it."""
    lines = [f"Question {n}?,pics/{at}.png,{answer}" for at in pictures for n in range(each)]
    file.write_text("\n".join(["Question,Image,Answer", *lines]))
    return file


def sizes(splits):
    return [len(splits[name]) for name in NAMES]


def ids(splits):
    return [example.id for name in NAMES for example in splits[name]]


def test_llava_cot_and_both_kinds_of_sharegpt_read_the_same(tmp_path):
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "User", "content": "<image>How many?"},
        {"role": "assistant", "content": GOOD.replace("\n", "\r\n")},
    ]
    sharegpt = {"id": "0", "images": ["pics/0.png"], "conversations": record(0)["conversations"]}
    files = {
        "llava.jsonl": json.dumps(record(0)),
        "sharegpt.json": json.dumps([sharegpt], indent=2),
        "messages.json": json.dumps([{"id": 0, "images": ["pics\\0.png"], "messages": messages}]),
    }
    expected = Example(id="0", question="How many?", images=("pics/0.png",), response=GOOD)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        assert [x.example for x in read_examples(tmp_path / name)] == [expected], name


_JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3) | st.sampled_from(["human", "gpt", GOOD]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["from", "value"]), inner)
    ),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dictionaries(st.sampled_from(["id", "image", "conversations"]), _JSON))
def test_any_record_is_read_or_named(tmp_path_factory, changes):
    file = tmp_path_factory.getbasetemp() / "any.jsonl"
    file.write_text(json.dumps(record(0) | changes))
    (outcome,) = read_examples(file)
    assert outcome.reason if isinstance(outcome, Dropped) else outcome.example.id


def test_splits_are_seeded_and_share_no_picture(tmp_path):
    file = dataset(tmp_path, [record(n, f"pics/{n // 3}.png") for n in range(60)])
    splits = split(file, max_pixels=5000)
    pictures = [{example.images for example in splits[name]} for name in NAMES]
    assert len(set(ids(splits))) == 10
    assert len(set.union(*pictures)) == sum(map(len, pictures))
    assert ids(splits) == ids(split(file, "again")) != ids(split(file, "other", seed=1))
    assert ids(split(file, "more", tries=3))[:6] == ids(splits)[:6]
    assert splits["a"][0].load(splits.images).images[0].pixels.size == (100, 50)
    assert splits["a"][0].response and not splits["iter1"][0].response


def test_bad_records_are_counted_and_named(tmp_path):
    bad = [
        "{not json",
        record("loose", response="Four."),
        record("blind") | {"image": None},
        record("lost"),
        record("torn", "train.jsonl"),
        record("many") | {"image": ["pics/20.png", "pics/21.png"]},
    ]
    file = dataset(tmp_path, [*bad, *map(record, range(9))])
    with pytest.raises(InputError, match=r"has 3 further usable.*at least 4.*2 x unreadable image"):
        split(file)
    dropped = read_journal(tmp_path / "out/dropped.jsonl", Dropped)
    assert {each.id: each.reason for each in dropped} == {
        "line 1": "unreadable record",
        "loose": "the response is not the four sections",
        "blind": "no image path",
        "lost": "unreadable image",
        "torn": "unreadable image",
        "many": "more images than the model takes",
    }


def test_records_that_share_an_id_are_all_kept(tmp_path):
    file = dataset(tmp_path, [record("same", f"pics/{n}.png") for n in range(10)])
    assert len(set(ids(split(file)))) == 10


def test_only_sampled_images_are_taken_from_a_split_zip(tmp_path):
    file = dataset(tmp_path, map(record, range(30)))
    with zipfile.ZipFile(whole := tmp_path / "whole.zip", "w") as archive:
        for picture in (tmp_path / "pics").iterdir():
            archive.write(picture, f"images/pics/{picture.name}")
    content = whole.read_bytes()
    for number, at in enumerate(range(0, len(content), 1000)):
        (tmp_path / f"image.zip.part-a{chr(97 + number)}").write_bytes(content[at : at + 1000])
    zipped, plain = split(file, "zipped", images=str(tmp_path / "image.zip")), split(file)
    assert [zipped[name] for name in NAMES] == [plain[name] for name in NAMES]
    assert len(list(zipped.images.iterdir())) == 10
    (tmp_path / "image.zip.part-ab").unlink()
    with pytest.raises(SetupError, match="every part"):
        split(file, "short", images=str(tmp_path / "image.zip"))


def test_sizes_follow_from_a_file_of_short_answers(tmp_path):
    dataset(tmp_path, [], pictures=48)
    splits = deal(file := questions(tmp_path / "mine.csv", range(48)))
    assert sizes(splits) == [12, 12, 12, 6, 6]
    assert {(x.answer, x.response) for x in splits["a"]} == {("4", "")}
    assert not any(x.answer for x in splits["iter1"] + splits["iter2"])
    assert sizes(deal(file, "data.held_out=3", name="given")) == [3, 15, 15, 7, 8]


def test_a_pictures_questions_stay_together_and_none_is_lost(tmp_path):
    dataset(tmp_path, [], pictures=14)
    splits = deal(questions(tmp_path / "mine.csv", range(14), each=3))
    assert sum(sizes(splits)) == 42 and all(size and size % 3 == 0 for size in sizes(splits))


def test_unlabelled_questions_feed_the_online_stages_unless_their_picture_has_a_label(tmp_path):
    dataset(tmp_path, [], pictures=30)
    Image.open(tmp_path / "pics/3.png").save(tmp_path / "pics/30.png", "BMP")
    labelled = questions(tmp_path / "mine.csv", range(20))
    other = questions(tmp_path / "more.csv", [*range(18, 31), 29], answer="")
    splits = deal(labelled, f"data.unlabelled={other}")
    assert sizes(splits) == [5, 7, 8, 5, 5]
    reasons = Counter(each.reason for each in read_journal(splits.dropped, Dropped))
    assert reasons == {"its picture is in another split": 3, "it repeats another record": 1}

    before = ids(splits)[:20]
    questions(other, range(20, 24), answer="")
    assert sizes(deal(labelled, f"data.unlabelled={other}", "seed=9")) == [5, 7, 8, 2, 2]
    assert ids(splits)[:20] == before


def test_rows_with_no_answer_in_the_source_are_unlabelled(tmp_path):
    dataset(tmp_path, [], pictures=26)
    file = questions(tmp_path / "mine.csv", range(20))
    file.write_text(file.read_text() + "".join(f"\nWell?,pics/{n}.png," for n in range(20, 26)))
    splits = deal(file)
    assert sizes(splits) == [5, 7, 8, 3, 3] and splits["iter2"][0].question == "Well?"
    file.write_text(questions(file, range(24)).read_text() + "\nWell?,pics/25.png,")
    assert sizes(deal(file, name="one gap")) == [6, 6, 6, 3, 4]


@pytest.mark.parametrize(
    ("count", "changes", "message"),
    [
        (7, [], "has 7 usable labelled records, and the run needs at least 20"),
        (24, ["data.set_a=30"], r"has 24 usable labelled.*at least 37.*6 \+ 30 \+ 1"),
    ],
)
def test_too_little_data_is_said_with_the_numbers(tmp_path, count, changes, message):
    dataset(tmp_path, [])
    with pytest.raises(InputError, match=message):
        deal(questions(tmp_path / "mine.csv", range(count)), *changes)


def test_unlabelled_may_be_a_folder_of_images_or_of_tables(tmp_path):
    dataset(tmp_path, [], pictures=26)
    labelled = questions(tmp_path / "mine.csv", range(20))
    images = f"data.unlabelled={tmp_path / 'pics'}"
    with pytest.raises(InputError, match=r"set data\.question"):
        deal(labelled, images)
    splits = deal(labelled, images, "data.question=What colour?")
    assert sizes(splits)[3:] == [3, 3] and splits["iter1"][0].question == "What colour?"
    (more := tmp_path / "more").mkdir()
    for number in (24, 25):
        (more / f"{number}.csv").write_text(f"question,image\nWell?,../pics/{number}.png")
    assert set(ids(deal(labelled, f"data.unlabelled={more}"))[20:]) == {"24.csv: 1", "25.csv: 1"}
