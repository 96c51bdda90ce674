"""What the `text` checker says of an answer, given the lines of an image."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sherlock_infer import Attempt
from sherlock_infer.checkers.text import judge
from sherlock_infer.checkers.text.claims import claims_in
from sherlock_infer.checkers.text.printed import PrintedText
from tests.fakes import ScriptedReader

TICKET = ScriptedReader(
    "HARBOUR & HILL",
    "FERRIES LTD.",
    "Sailing 05/03/2024 14:30",
    "Booking KX-4471B  Plate WOB 2291",
    "Fare EUR1.234,50",
    "Deposit 45%",
    "Total $8.60",
    "Indian Ocean",
    "北京",
).lines


def verdict(question, answer, lines=TICKET):
    claims = claims_in(answer, question)
    return Attempt(findings=judge(claims, lines, question).findings).verdict("text")


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("What is the total?", "The total is $8.60.", "yes"),
        ("What is the total?", "8.6", "yes"),
        ("What is the total?", "The total is $8.90.", "no"),
        ("What is the total?", "860", "no"),
        ("What is the fare?", "It costs 1,234.50 euros.", "yes"),
        ("What is the fare?", "234.50", "no"),
        ("What share is the deposit?", "0.45", "yes"),
        ("When does it sail?", "March 5, 2024", "yes"),
        ("When does it sail?", "2024-03-05", "yes"),
        ("When does it sail?", "It sails on 06/03/2024.", "no"),
        ("At what time does it sail?", "14:30", "yes"),
        ("At what time does it sail?", "14:50", "no"),
        ("What is the booking reference?", "KX-4471B", "yes"),
        ("What is the booking reference?", "The booking reference is KX-4417B.", "no"),
        ("What is on the number plate?", "WOB 2291", "yes"),
        ("What is on the number plate?", "WOB 2297", "no"),
        ("Who runs the service?", "Harbour & Hill Ferries Ltd", "yes"),
        ("Who runs the service?", "Harbor & Hull", "no"),
        ("What is the company's name?", "Blue Star", "no"),
        ("Which places?", "Indian Ocean and 北京", "yes"),
        ("Which city?", "北京", "yes"),
        ("Which country?", "India", "unknown"),
        ("What is on the table?", "Lamp.", "unknown"),
        ("What is the name of the sea?", "I cannot read it.", "unknown"),
        (
            "Describe it.",
            "This is a ferry ticket with 2 stubs. It was paid in full. It cost $8.90.",
            "no",
        ),
        ("Describe it.", 'This is a ticket. It is headed "Harbour & Hill". It cost $8.60.', "yes"),
        ("Describe it.", "This is a ticket. It may be from the Baltic Sea. It is worn.", "unknown"),
    ],
)
def test_what_an_answer_quotes_is_looked_for(question, answer, expected):
    assert verdict(question, answer) == expected


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What is the sum of the fare and the total?", "1243.10"),
        ("How much more is the fare than the deposit?", "678.98"),
        ("What do both cost?", "8.60 + 1234.50 = 1243.10"),
        ("How many lines are there?", "There are 9 lines."),
        ("How many lines are there?", "Nine."),
        ("What colour is the logo?", "Turquoise."),
        ("What does the logo look like?", "Dark blue"),
        ("Is it paid?", "Yes, it is."),
        ("Which is it?\nA. 4471\nB. 9000", "B"),
        ("What is beside the bed?", "a lamp"),
    ],
)
def test_what_is_rightly_not_printed_needs_no_reading(question, answer):
    assert claims_in(answer, question) == []


@pytest.mark.parametrize(
    ("line", "question", "answer", "expected"),
    [
        ("STOP", "What shape is the sign?", "Octagon", "unknown"),
        ("Notausgang", "Translate what the sign says.", "Emergency exit", "unknown"),
        ("stock photo", "What is the name of this bird?", "Robin", "unknown"),
        ("25", "What does the sign say?", "Ромашка", "unknown"),
        ("Coffee 3.50", "How much do two coffees cost?", "$7.00", "unknown"),
        ("Total 45.20", "And with a 15% tip?", "$51.98", "unknown"),
        ("Gate 45", "When did the wall fall?", "1989", "unknown"),
        ("Total 45.20", "Can you read the total?", "Yes, the total is 46.70.", "no"),
        ("ABC 1234", "What is on the plate?", "XYZ 1234", "no"),
        ("MH12AB1234", "What is the registration?", "The registration is MH 12 AB 1234.", "yes"),
        ("Balance -1,250.00", "What is the balance?", "-1,250.00", "yes"),
        ("Balance -1,250.00", "What is the balance?", "1,250.00", "no"),
        ("Sales $45M", "What were the sales?", "$45 billion", "no"),
        ("Sales $1.2M", "What were the sales?", "$1,200,000", "yes"),
        ("Dose 500 mg", "What is the dose?", "500 g", "no"),
        ("Opens 9:30 AM", "When does it open?", "9:30 PM", "no"),
        ("Closes 17:30", "When does it close?", "5:30 PM", "yes"),
        ("May 3, 2024", "When is it?", "March 5, 2024", "no"),
        ("01/11/2018", "When is it?", "11/01/2018", "no"),
        ("2024年3月5日", "When is it?", "March 5, 2024", "yes"),
        ("ROAD CLOSED", "What does it say?", 'It says "Road closed" in white letters.', "yes"),
        ("NO SMOKING", "What does it say?", "No parking", "no"),
        ("J.K. ROWLING", "Who is the author?", "It was written by J.K. Rowling.", "yes"),
        ("(555) 123-4567", "What is the phone number?", "5551234567", "yes"),
        ("555.123.4567", "What is the phone number?", "(555) 123-4567", "yes"),
        ("1'234.50", "What is due?", "CHF 1'234.50", "yes"),
        ("1,850円", "合計は", "合計は1,580円です。", "no"),
        ("SPEED LIMIT 25", "What is the speed limit?", "15", "no"),
        ("ann@acme.com", "What is the email?", "ann@acme.org", "no"),
        ("Total 45.20", "Fill it in.", '{"confidence": 0.95, "name": "N/A"}', "unknown"),
    ],
)
def test_other_kinds_of_image(line, question, answer, expected):
    assert verdict(question, answer, ScriptedReader(line).lines) == expected


def test_text_may_wrap_over_many_lines():
    lines = ScriptedReader("ROAD", "WORK", "AHEAD", "EXPECT", "DELAYS", "SORRY").lines
    claims = claims_in("Road work ahead expect delays", "What does it say?")
    assert judge(claims, lines, "What does it say?").findings[0].regions == lines[:5]


def test_nothing_is_held_against_an_image_with_no_text_or_a_total_to_add_up():
    assert verdict("How tall is it?", "It is 324 m tall.", []) == "unknown"
    bars = ScriptedReader("North 42", "South 67").lines
    assert verdict("What is the total?", "109", bars) == "unknown"


def test_json_is_checked_by_field():
    answer = '{"total": 8.9, "paid": true, "booking": {"code": "KX-4471B"}}'
    findings = judge(claims_in(answer, "Fill it in."), TICKET, "Fill it in.").findings
    assert {each.field: each.verdict for each in findings} == {
        "/total": "no",
        "/booking/code": "yes",
    }


def test_a_long_transcript_keeps_the_rows_around_the_doubt():
    lines = ScriptedReader(*(f"row {n}" for n in range(100))).lines
    assert PrintedText(lines).transcript([lines[50]], 21) == "row 49\nrow 50\nrow 51"


def test_a_near_miss_is_shown_with_its_neighbours_and_the_label():
    filler = [f"Some other words on row {letter}" for letter in "abcdefghij"]
    lines = ScriptedReader("Tea 18.60", *filler, "Amount due 24.10").lines
    evidence = judge(claims_in("18.80", "What is due?"), lines, "What is due?").evidence
    assert "Tea 18.60" in evidence and "due 24.10" in evidence and filler[5] not in evidence


PIECES = [*'019 .,/:-"%{}[]\n²٣', "Mar", "RM", "Aa", "1,000", "answer is ", '{"a":', "é"]
texts = st.text(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(texts, texts, texts)
def test_any_text_can_be_judged(question, answer, line):
    assert verdict(question, answer, ScriptedReader(line).lines) in ("yes", "no", "unknown")


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.integers(2100, 10**9), st.integers(1, 9))
def test_a_price_is_printed_only_with_its_own_digits(cents, error):
    lines = ScriptedReader(f"Due RM{cents / 100:,.2f}").lines
    assert verdict("What is due?", f"{cents / 100:.2f}", lines) == "yes"
    assert verdict("What is due?", f"{(cents + error) / 100:.2f}", lines) == "no"
