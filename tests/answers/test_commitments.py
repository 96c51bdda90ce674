"""Two answers are the same only if everything they commit to is the same."""

import itertools
import json
import random
import re

import pytest

from sherlock_infer.answers import final_answer, group_answers, is_refusal, is_right, same_answer
from sherlock_infer.evaluation import Row, read_rows
from sherlock_infer.evaluation.scoring.benchmarks import CUSTOM

TOTAL = "What is the total amount on this receipt?"
DATE = "What is the date on this receipt? Give it exactly as printed."
COMPANY = "What is the name of the company that issued this receipt?"
REGION = "Which region sold the most?"
BOTH = "Which region sold the most bicycles, and how many?"
GENES = "Which genotype?\nA. XaXa\nB. XAXa\nC. XAXA"
PETS = "Which animal is it?\nA. Cat\nB. Dog\nC. Cannot be determined"

DIFFERENT = [
    # Scales, signs, currencies and units.
    ("$5M", "$5B"), ("€3.2bn", "€3.2m"), ("5K", "5"),
    ("$5 M", "$5 B"), ("5 lakh", "5 crore"), ("The version is 3.10.", "The version is 3.1."),
    ("$5 million", "$5"), ("5万", "5亿"),
    ("two hundred", "2"), ("(1,200)", "1,200"), ("($45.10)", "$45.10"), ("(5)", "5"),
    ("5%", "$5"), ("5%", "5 kg"), ("5%", "5 percentage points"), ("minus 5", "5"),
    ("negative 2.5", "2.5"), ("RM 5", "$5"), ("USD 5", "CAD 5"), ("HK$5", "US$5"),
    ("£5", "5 lb"), ("20°C", "20°F"), ("5 mW", "5 MW"), ("5 m", "5 m²"), ("5 km", "5 km/h"),
    ("5 Mb", "5 MB"), ("3 cats", "3 dogs"), ("1.234", "1,234"), ("0,125", "125"),
    # Identifiers.
    ("4111 1111 1111 1111", "4111 2222 3333 4444"), ("02134", "2134"), ("007", "7"),
    ("version 3.10", "version 3.1"), ("v2.10", "v2.1"), ("Python 3.10", "Python 3.1"),
    ("1.2.3", "1.2.30"), ("12A", "12"), ("12B", "12"), ("12A", "12C"), ("INV-001", "INV-1"),
    ("120/80", "90/60"), ("120/80", "1.5"), ("(555) 123-4567", "(555) 123-4568"),
    ("221 Baker Street", "221"), ("10.0.0.1", "10.0.0.10"), ("A+", "A-"),
    # Several parts, ranges and bounds.
    ("2 hours 30 minutes", "2 hours 45 minutes"), ("2 hours 30 minutes", "2"),
    ("3 cats and 2 dogs", "3 cats and 5 dogs"), ("3 cats and 2 dogs", "3 dogs and 2 cats"),
    ("5 ft 10 in", "5 ft 11 in"), ("5'10\"", "5'11\""), ("10-20", "10-30"), ("10 to 20", "10"),
    ("more than 5", "5"), ("at least 5", "at most 5"), ("(0, 1)", "[0, 1]"), ("(1,2)", "1.2"),
    ("x = 1, y = 2", "x = 3, y = 2"), (r"\boxed{3} and \boxed{5}", r"\boxed{4} and \boxed{5}"),
    ("It rose by 5.", "It fell by 5."), ("It rose by 5.", "It rose to 5."),
    ("It is in the box.", "It is on the box."),
    ("The answer is:\n- red\n- blue", "The answer is:\n- red\n- green"),
    ("There are 3 cats. There are 2 dogs.", "There are 4 cats. There are 2 dogs."),
    # Dates and times.
    ("01/02/2024", "2024-01-02"), ("01/02/2024", "1 February 2024"), ("01/02/2024", "02/01/2024"),
    ("March 2024", "March 1, 2024"), ("March 5", "March 5, 2024"), ("2:30 PM", "2:30 AM"),
    ("2:30", "14:30"), ("10:15", "10:15:30"), ("12 am", "12 pm"), ("9:00 UTC", "9:00 CET"),
    # JSON.
    ('{"total": 42, "tax": 3}', '{"total": 42, "tax": 9}'), ('{"a": true}', '{"a": 1}'),
    ('{"a": [1, {"b": 2}]}', '{"a": [1, {"b": 3}]}'), ("[1, 2]", "[2, 1]"),
    ('{"a": "9"}', '{"a": 9}'), ('{"id": "aB"}', '{"id": "ab"}'), ('{"a": null}', "{}"),
]  # fmt: skip
SAME = [
    ("$5M", "5 million dollars"), ("5k", "5,000"), ("(1,200)", "-1200"), ("minus 5", "-5"),
    ("RM29.30", "29.3"), ("EUR 5", "5 €"), ("£5", "5 pounds"), ("20 °C", "20 degrees Celsius"),
    ("0,125", "0.125"), ("1.234,56", "1234.56"), ("1 234,50", "1,234.5"), ("1'234.50", "1234.5"),
    ("12,34,567", "1234567"), ("1.234.567", "1,234,567"), ("1.200,00", "1,200.00"),
    ("4111 1111 1111 1111", "4111-1111-1111-1111"), ("10 to 20", "10\u201320"), ("(1,2)", "(1, 2)"),
    ("2 hours and 30 minutes", "2 h 30 min"), ("SDN. BHD.", "Sdn Bhd"),
    ("2024-03-05", "March 5, 2024"), ("5th of March 2024", "Mar. 5, 2024"),
    ("5. März 2024", "2024年3月5日"), ("5 de marzo de 2024", "05/MAR/2024"),
    ("25/12/2023", "2023-12-25"), ("01/02/2024", "1/2/2024"), ("2:30 P.M.", "14:30"),
    ("9 am", "9:00 A.M."), ("2024-03-05T14:30", "March 5, 2024 at 2:30 pm"),
    ('{"a": 9, "b": [1]}', '{ "b":[1.0],\n"a":9.0 }'), ('```json\n{"a": 1}\n```', '{"a":1}'),
    ("<think>So the answer is 4.</think> 5", "5"), ("The answer is 4? No.</think>5", "5"),
    ("<|begin_of_box|>Yes<|end_of_box|>", "Yes"),
    ("Of 4 bars, <|begin_of_box|>3<|end_of_box|> are red.", "3"),
]  # fmt: skip


@pytest.mark.parametrize("question", ["", "How many are there?", "What is the total and the tax?"])
def test_no_question_hides_a_difference_or_makes_one(question):
    def verdicts(first, second):
        both_ways = [(first, second, question), (second, first, question)]
        return {same_answer(*each) for each in both_ways}

    assert [pair for pair in DIFFERENT if verdicts(*pair) != {False}] == []
    assert [pair for pair in SAME if verdicts(*pair) != {True}] == []


def test_scoring_sees_the_same_differences():
    assert [pair for pair in DIFFERENT if is_right(*pair) or is_right(*pair[::-1])] == []
    assert [pair for pair in SAME if not is_right(*pair)] == []


@pytest.mark.parametrize(
    ("question", "first", "second", "same"),
    [
        ("Which version is installed?", "3.10", "3.1", False),
        (TOTAL, "3.10", "3.1", True),
        ("What fraction is shaded?", "2/4", "1/2", True),
        (REGION, "South", "The **South** region sold the most.", True),
        (REGION, "South", "South did not sell the most.", False),
        (REGION, "South", "North sold more than South.", False),
        (BOTH, "South sold 67.", "South sold the most bicycles with 67.", True),
        (BOTH, "South, 67", "The South region sold the most, with 67 bicycles.", True),
        (BOTH, "South sold 67.", "North sold 67.", False),
        (BOTH, "South sold 67.", "67", False),
        ("How many did North sell?", "North sold 42.", "42", True),
        ("How many did North sell?", "South sold 42.", "North sold 42.", False),
        ("Who won, Ann or Bob, and by how much?", "Ann won by 5.", "Bob won by 5.", False),
        ("Is the bed red or blue?", "The bed is red.", "Red", True),
        ("Is the red car or the blue car near?", "The red car is.", "The blue car is.", False),
        ("What is the gap between Ann and Bob?", "The gap between Ann and Bob is 5.", "5", True),
        ("Give the total and the tax.", "Total: 42, tax: 3", "Tax: 42, total: 3", False),
        ("Is there a dog, and how many?", "Yes, 3.", "Yes, 5.", False),
        ("What is on the coffee table?", "It is a coffee cup.", "It is a cup.", False),
        ("What is 5 m in cm?", "It is 500 cm.", "It is 500 m.", False),
        ("What follows 1, 2, 3?", "3, 4", "4", False),
        (GENES, "XaXa", "XAXa", False),
        (PETS, "B", "Dog", True),
        ("", "<think>It is 4", "<think>It is 5", False),
    ],
)
def test_the_question_says_what_a_sentence_only_repeats(question, first, second, same):
    assert same_answer(first, second, question) is same
    assert same_answer(second, first, question) is same


@pytest.mark.parametrize(
    ("question", "response", "answer", "gold"),
    [
        (TOTAL, "The total amount on this receipt is RM 109.70.", "RM 109.70", "109.70"),
        (TOTAL, "Total: $8.20", "$8.20", "8.2"),
        (TOTAL, "14.1.", "14.1", "14.1"),
        (DATE, "The date on this receipt is 11/01/2018.", "11/01/2018", "11/01/2018"),
        (DATE, "The date is 04-06-16.", "04-06-16", "04-06-16"),
        (DATE, "The date is 24 Mar 18 at 10:32 AM.", "24 Mar 18 at 10:32 AM", "24 MAR 18"),
        (COMPANY, f"The {COMPANY[12:-1]} is Gin Kee Bhd.", "Gin Kee Bhd", "GIN KEE BHD"),
        (COMPANY, 'The company is "Gin Kee Sdn Bhd".', "Gin Kee Sdn Bhd", "GIN KEE SDN BHD"),
        (COMPANY, "It was issued by Acme Co. (M) Bhd.", "Acme Co. (M) Bhd", "ACME CO (M) BHD"),
        (COMPANY, "The company is Tea & Pie Company.", "Tea & Pie Company", "TEA & PIE COMPANY"),
        ("What colour is the bed?", "The bed is red.", "red", "red"),
        ("What is left of the sofa?", "A table is left of the sofa.", "table", "table"),
        ("Where is the cat?", "The cat is on the bed.", "on the bed", "bed"),
        ("How many floor mats are there?", "There are 3 floor mats.", "3", "3"),
        ("", "There are 3 floor mats.", "3 floor mats", "3"),
        ("Which country?", "Mexico.", "Mexico", "mexico"),
        ("How many chairs?", "There are two chairs in the room.", "two", "2"),
        (TOTAL, "So, the total is 15% + 41% = 56%.", "56%", "56"),
        (TOTAL, "It is 12.50 (including GST).", "12.50 (including GST)", "12.5"),
        (DATE, "Tuesday, March 5, 2024", "Tuesday, March 5, 2024", "2024-03-05"),
        ("Which?\nA. C. elegans\nB. E. coli\nC. Yeast", "C. elegans", "A", "A"),
        (PETS, "Antwort: B", "B", "Dog"),
        (PETS, "正解はBです。", "B", "B"),
        (PETS, "La respuesta correcta es la B.", "B", "B"),
        (PETS, "정답은 B입니다.", "B", "B"),
        (PETS, "Cannot be determined.", "C", "C"),
        (GENES, "XAXa", "B", "XAXa"),
        (GENES, "She must be XAXa, as a carrier.", "B", "B"),
        ("", '```json\n{"total": 42}\n```', '{"total": 42}', "42"),
    ],
)  # fmt: skip
def test_a_sentence_gives_its_short_answer(question, response, answer, gold):
    assert final_answer(response, question) == answer
    assert is_right(response, gold, question)


@pytest.mark.parametrize(
    "question", [GENES, "Which? (A) (B) (C) (D) (E)", "Which?\nA. (A)\nB. (B)\nC. (C)"]
)
def test_letters_decide_where_texts_cannot(question):
    for response, gold in itertools.product("ABC", repeat=2):
        assert is_right(f"({response})", gold, question) is (response == gold)


@pytest.mark.parametrize(
    "text",
    [
        "I cannot tell whether there are 3 apples.",
        "I can't help.",
        "The photo is too blurry to tell if there are 3.",
        "I'm sorry, but I am unable to count the 3 apples.",
        "Sorry. I don't know. Please send 3 sharper photos.",
        "It is impossible to say if the answer is 3.",
        "<think>3?</think>The number cannot be determined.",
        "Ich kann nicht erkennen, ob es 3 sind.",
    ],
)
def test_a_refusal_is_no_answer(text):
    assert is_refusal(text)
    assert final_answer(text, "How many apples?") is None
    assert is_right(text, "3", "How many apples?") is None
    assert not same_answer(text, "3", "How many apples?")


@pytest.mark.parametrize(
    "text",
    [
        "I cannot be sure, but there are 3 apples.",
        "There are 3 apples. I cannot tell their kind.",
        "I can't see all of the bowl. The answer is 3.",
        "<think>I cannot tell.</think>3",
    ],
)
def test_a_doubt_beside_an_answer_is_no_refusal(text):
    assert not is_refusal(text)
    assert is_right(text, "3", "How many apples?")


@pytest.mark.parametrize("text", ["Hello! How can I help you?", "Hi there!", "You're welcome.", ""])
def test_small_talk_is_no_answer(text):
    assert final_answer(text, "Hello") is None


@pytest.mark.parametrize(
    ("answers", "groups"),
    [
        (["7", "5 cm", "5", "5.0 centimetres"], [[0], [1, 2, 3]]),
        (["5", "5 m", "5 cm", "5 cm"], [[0, 2, 3], [1]]),
        (["5", "5 m", "5 cm"], [[0], [1], [2]]),
        (["45", "45%", "0.45", "45"], [[0, 1, 3], [2]]),
        (['{"a": 1, "b": 3}', '{"a": 1, "b": 9}', '{"b": 9, "a": 1}'], [[0], [1, 2]]),
        ([], []),
    ],
)
def test_a_vote_never_joins_conflicting_answers(answers, groups):
    assert group_answers(answers) == groups
    for order in itertools.permutations(answers):
        assert sorted(map(len, group_answers(order))) == sorted(map(len, groups))


UNITS = ["kg", "g", "cm", "m", "%", "million", "billion", "hours", "euros", "apples", "MW", "mW"]
FORMS = [
    "{sign}{a} {unit}", "{sign}{a}.{b} {unit}", "{sign}${a},{c}.{b}", "{a}/{b}", "{a}-{b}", "0{a}",
    "{a}.{b}.{c}", "AB-{a}{c}", "{c} {c}{b} {a}", "20{b}-03-1{d}", "1{d}:3{d}", "{a}:{b}",
    "The total is {sign}{a} {unit}.", "{a} {unit} and {sign}{b} pears", "South sold {a} of {b}.",
    "The answer is ({sign}{a}, {b}).", '{{"total": {a}, "tax": [{{"rate": {sign}{b}}}]}}',
]  # fmt: skip


@pytest.mark.parametrize("question", ["", "How many?", "What is the total and the tax?"])
@pytest.mark.parametrize("form", FORMS)
def test_changing_any_digit_sign_or_unit_makes_another_answer(form, question):
    draw = random.Random(form + question)
    for _ in range(10):
        sizes = {"a": (1, 999), "b": (10, 99), "c": (100, 999), "d": (0, 9)}
        fields = {name: draw.randint(*size) for name, size in sizes.items()}
        fields |= {"sign": draw.choice(["", "-"]), "unit": draw.choice(UNITS)}
        answer = form.format(**fields)
        changed = {form.format(**fields | {"sign": sign}) for sign in ("", "-")}
        changed |= {form.format(**fields | {"unit": unit}) for unit in UNITS}
        for digit in re.finditer(r"\d", answer):
            other = draw.choice("0123456789".replace(digit[0], ""))
            changed.add(answer[: digit.start()] + other + answer[digit.end() :])
        assert [each for each in changed - {answer} if same_answer(answer, each, question)] == []


def test_changing_any_field_makes_another_answer():
    draw = random.Random(0)
    values = [0, 1, 1.5, True, False, None, "1", "a", "A", [], [1], {}, {"n": 1}]
    for _ in range(200):
        record = {name: draw.randrange(len(values)) for name in "abc"}
        name = draw.choice("abc")
        other = record | {name: (record[name] + draw.randrange(1, len(values))) % len(values)}
        first, second = ({"rows": [{k: values[v] for k, v in r.items()}]} for r in (record, other))
        assert same_answer(json.dumps(first), json.dumps(first, indent=2))
        assert not same_answer(json.dumps(first), json.dumps(second))


def test_a_semicolon_file_is_scored_with_its_decimal_commas(tmp_path):
    path = tmp_path / "questions.csv"
    path.write_text("question;answer\nWhat share?;0,125\nWhat total?;1.234,56\n", encoding="utf-8")
    share, total = read_rows(path)
    assert CUSTOM.is_right(share, "It is 0.125.")
    assert CUSTOM.is_right(total, "The total is 1,234.56.")
    assert CUSTOM.is_right(share, "125") is False
    assert not CUSTOM.is_open(total)


@pytest.mark.parametrize("texts", [("XaXa", "XAXa", "XAXA"), ("(A)", "(B)", "(C)")])
def test_a_row_has_one_right_option(texts):
    row = Row("1", "Which one?", answer=texts[1], choices=dict(zip("ABC", texts, strict=True)))
    CUSTOM.check(row)
    assert [CUSTOM.is_right(row, letter) for letter in "ABC"] == [False, True, False]


@pytest.mark.parametrize(
    ("question", "sentence", "short"),
    [
        ("Where is the cat relative to the dog?", "The {} is left of the {}.", "left"),
        ("Is the cat above or below the dog?", "The {} is above the {}.", "above"),
        ("How does the cat compare to the dog in size?", "The {} is larger than the {}.", "larger"),
    ],
)
def test_a_relation_that_is_turned_round_is_another_answer(question, sentence, short):
    straight, turned = sentence.format("cat", "dog"), sentence.format("dog", "cat")
    assert not same_answer(straight, turned, question)
    assert not same_answer(short, turned, question)
