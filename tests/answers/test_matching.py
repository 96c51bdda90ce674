import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sherlock_infer.answers import final_answer, is_right, same_answer
from sherlock_infer.answers.options import options_in

COLOURS = "Which colour is the door?\nA. Red\nB. Dark red\nC. Blue\nD. A shade of green"
seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Mexico.", "mexico"),
        ("**The Netherlands**", "Netherlands"),
        ("light-blue", "Light blue"),
        ("[Austria, Chile]", "Austria, Chile."),
        ("1,234.50", "1234.5"),
        ("1 234 567", "1234567"),
        ("14,1", "14.1"),
        ("twenty-one", "21"),
        ("\u22125", "-5"),
        ("-$3", "$-3"),
        ("$1,200", "1200 dollars"),
        ("45%", "45"),
        ("45 percent", "0.45"),
        ("14.1 million", "14,100,000"),
        ("14.1 million", "14.1"),
        ("5 cm", "5 centimetres"),
        ("5cm²", "5"),
        ("about 60°", r"$60^\circ$"),
        (".5", "1/2"),
        ("2½", "2.5"),
        (r"2\frac{1}{2}", "5/2"),
        (r"\boxed{\dfrac{3}{4}}", "75%"),
        (r"$\frac{\sqrt{3}}{2}$", "√3/2"),
        (r"\sqrt{8}", r"2\sqrt{2}"),
        (r"\frac{\pi}{2}", "0.5π"),
        (r"1.5 \times 10^{3}", "1500"),
        ("10²", "100"),
        (r"12 \text{ kg}", "12 kilograms"),
        ("x = 7", "7"),
        ("Adding both bars gives 9, so the answer is 9.", "Final answer: 9"),
        ("The answer is 3. No, wait: the answer is 4.", "4"),
    ],
)
def test_same(first, second):
    assert same_answer(first, second)
    assert same_answer(second, first)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("100", "101"),
        ("0.333", "1/3"),
        ("5", "-5"),
        ("1.5", "15"),
        ("45", "0.45"),
        ("5 cm", "5 m"),
        ("$5", "€5"),
        ("2 million", "2 billion"),
        ("12345678901234567", "12345678901234568"),
        ("2014-2015", "2015-2016"),
        ("2 or 3", "2"),
        ("65 and over", "65"),
        ("March 2021", "July 2021"),
        ("5 March", "5 April"),
        ("3:4", "3"),
        ("2x", "2"),
        ("2π", "2"),
        ("<5", "5"),
        ("1 2", "12"),
        ("x-y", "xy"),
        ("C++", "C"),
        ("not red", "red"),
        ("", "0"),
        (
            "A brown dog runs along the beach at dusk, beside 2 children.",
            "A white cat sleeps on the sofa all day long, under 2 pictures.",
        ),
    ],
)
def test_different(first, second):
    assert not same_answer(first, second)
    assert not same_answer(second, first)


@pytest.mark.parametrize(
    ("question", "text", "answer"),
    [
        (COLOURS, "(b)", "B"),
        (COLOURS, "C. Blue", "C"),
        (COLOURS, "dark red", "B"),
        (COLOURS, "A shade of green", "D"),
        (COLOURS, "A blue door stands in the middle of the wall.", "C"),
        (COLOURS, "It is painted a dark red, as far as the light shows.", "B"),
        (COLOURS, "The door is not red. It looks blue to me.", "C"),
        (COLOURS, "Option A is too bright, so the correct answer is **(C)**.", "C"),
        ("Pick one: (A) 0.5 (B) 2", r"So we get $\frac{1}{2}$.", "A"),
        ("Is the bar red?", "No, it is blue, like the other bars in the chart.", "no"),
        ("Is the bar red?", "Looking at it closely, the bar is not red.", "no"),
        ("Which region sold most?", "The answer is South.", "South"),
        ("Which is the tallest bar?", "The tallest bar is South.", "South"),
        ("Which region has the highest sales?", "South has the highest sales.", "South"),
        ("How many bars are above 50?", "There are three bars above 50 in the chart.", "three"),
        ("What is the value in 2016?", "In 2016 the value was 28, up from before.", "28"),
        ("Describe it.", "The chart has 4 bars. They rise from the left to the right.", None),
    ],
)
def test_final_answer(question, text, answer):
    assert final_answer(text, question) == answer


@pytest.mark.parametrize(
    ("response", "gold", "question", "verdict"),
    [
        ("Blue", "C", COLOURS, True),
        ("C", "Blue", COLOURS, True),
        ("A", "B", COLOURS, False),
        ("A or B", "A", COLOURS, None),
        ("The answer is A, B or C.", "A", COLOURS, None),
        ("Red or blue.", "A", COLOURS, None),
        ("I cannot see the door.", "A", COLOURS, None),
        ("Yes, there is.", "yes", "Is there a dog?", True),
        ("True", "Yes", "Is there a dog?", True),
        ("No doubt about it", "No", "Is there a dog?", None),
        ("Yes or no", "Yes", "Is there a dog?", None),
        ("We add 12 and 16.\nTherefore the total is 28.", "28", "What is the total?", True),
        ("It is 28, not 30.", "30", "What is the total?", False),
        ("2 or 3", "2", "How many?", False),
        ("2014-2015", "2014", "When?", False),
        ("A", "a", "Which label?", True),
        ("The trip will take 2 hours 30 minutes.", "2", "How long?", False),
        ("The bed is not red.", "red", "What colour is the bed?", False),
        ("It was paid before March 5, 2024.", "2024-03-05", "When?", False),
        ("The invoice dates from 01/02/2024.", "2024-01-02", "When?", False),
        ('{"total": 42, "tax": 3}', "42", "What is the total and the tax?", False),
    ],
)
def test_against_a_known_answer(response, gold, question, verdict):
    assert is_right(response, gold, question) is verdict


def test_tolerance_and_rounding_apply_only_when_asked_for():
    assert not is_right("105", "100")
    assert is_right("105", "100", tolerance=0.05)
    assert not is_right("105.1", "100", tolerance=0.05)
    assert not is_right("0.01", "0", tolerance=0.05)
    assert is_right("1.23", "1.2", decimals=1)
    assert not is_right("1.26", "1.2", decimals=1)


def test_a_capital_within_an_option_is_not_a_label():
    question = "Which one?\nA. Vitamin B. It is common\nB. Vitamin A. It is rare\nC. Zinc"
    assert options_in(question) == {
        "A": "Vitamin B. It is common",
        "B": "Vitamin A. It is rare",
        "C": "Zinc",
    }


@seeded
@given(st.integers(-(10**15), 10**15), st.sampled_from(["{}", "{:,}", "${}$", "{} kg", "{}.0"]))
def test_a_number_equals_only_itself(number, form):
    assert same_answer(form.format(number), str(number))
    assert not same_answer(form.format(number), str(number + 1))


PIECES = [
    *"019 .,/^()-%$√π{}\n²٣\u017f",
    *["A. ", "B. ", "(A)", "answer is ", r"\frac", r"\boxed{", "e9", "yes", "\u017fix", " \u212a"],
]
texts = st.text(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@seeded
@given(texts, texts, texts)
def test_any_text_is_compared_the_same_both_ways(first, second, question):
    assert same_answer(first, first, question)
    assert same_answer(first, second, question) == same_answer(second, first, question)
    assert is_right(first, second, question) in (True, False, None)


def test_a_long_response_is_read_at_its_ends():
    assert same_answer("Let me think. " * 100_000 + "The answer is 7.", "7")
    assert not same_answer("x" * 9000 + "a" + "x" * 9000, "x" * 9000 + "b" + "x" * 9000)
    assert not same_answer("9^9^9^9", "1")


@pytest.mark.parametrize(
    ("question", "first", "second", "same"),
    [
        ("Can you read the total?", "Yes, the total is 99.00.", "Yes, the total is 45.20.", False),
        ("Can you read the total?", "Yes, the total is 45.20.", "45.20", True),
        ("Can you see a dog?", "Yes, there is a dog.", "Yes", True),
        ("List them.", "Tea is 9. Finally, cake is 4.", "Tea is 3. Finally, cake is 4.", False),
        ("What is it?", "It says STOP. So be careful.", "It says YIELD. So be careful.", False),
        ("Solve both.", "1. Answer: 5\n2. Answer: 7", "1. Answer: 6\n2. Answer: 7", False),
        ("How many cats and dogs?", "3 cats. No dogs.", "3 cats. Many dogs.", False),
        ("", "ann.lee@example.com", "annlee@example.com", False),
        ("", "x = 5", "y = 5", False),
        ("", "(555) 123-4567", "555-123-4567", True),
        ("What is the price of tea?", "It costs $4.50.", "4.50", True),
    ],
)
def test_nothing_that_a_response_commits_to_is_dropped(question, first, second, same):
    assert same_answer(first, second, question) is same
