"""Made-up responses and pairs, for the benchmarks of training."""

from training.data.examples import Pair
from training.data.perturbation import cut_response, seeded

WORDS = ["the", "red", "blue", "bar", "line", "is", "above", "below", "so", "total", "value"]


def made_up_pair(number: int, steps: int = 6) -> Pair:
    """The two responses share no wording, so the tree gains only what a pair's shape gives it."""
    cut, is_online = number % 4 + 1, number % 2
    chosen, rejected = (cut_response(_response(steps, number, side), cut) for side in (0, 1))
    return Pair(
        cut=cut,
        noise=0.5,
        chosen_prefix=chosen[0],
        chosen_suffix=chosen[1],
        rejected_prefix=rejected[0] if is_online else chosen[0],
        rejected_suffix=rejected[1],
    )


def _response(steps: int, *seed: int) -> str:
    random = seeded(*seed)

    def sentences(count: int) -> str:
        return " ".join(" ".join(random.choice(WORDS, 8)) + "." for _ in range(count))

    lengths = {"SUMMARY": 2, "CAPTION": 3, "REASONING": steps, "CONCLUSION": 1}
    return "\n".join(f"<{tag}>{sentences(count)}</{tag}>" for tag, count in lengths.items())
