"""Answer matching: one piece of code for scoring, voting, stopping and training."""


def same_answer(first: str, second: str, question: str = "") -> bool:
    """Whether two answers mean the same. `question` supplies any lettered options."""
    return first.strip().rstrip(".").casefold() == second.strip().rstrip(".").casefold()


def final_answer(text: str, question: str = "") -> str | None:
    """The short answer that a text commits to, or None for prose that has none."""
    return text.strip().rstrip(".") if len(text.split()) <= 8 else None
