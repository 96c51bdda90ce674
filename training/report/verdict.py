"""The report's last word: whether the training paid, and which weights to serve."""

import shlex
from pathlib import Path

from sherlock_infer.evaluation import BASELINE
from training.report.measures import CORRECTED, Gain, Results
from training.settings import Settings


def verdict(results: Results, settings: Settings, out: Path) -> tuple[str, str]:
    """The checkpoint to serve, and why. The stages in between are no candidates: the best of
    many on one set of questions is partly luck."""
    if not results.stages:
        return "base", "No stage has finished yet."
    last = list(results.stages)[-1]
    mode = CORRECTED if last != "r0" and settings.control != "sft" else BASELINE
    gains, count = results.gains[last][mode], results.stages[last].direct.of
    how = ", with its corrections," if mode == CORRECTED else ""
    said = [
        f"On {count} held-out questions, the last checkpoint ({last}){how} "
        f"{_against(gains['base'], 'the base')}."
    ]
    if tile := settings.base.tile:
        said.append(f"Both saw one tile of {tile} pixels; the published base sees more.")
    candidates = {last: gains["base"]}
    if "plain" in gains:
        candidates["plain"] = results.gains["plain"][BASELINE]["base"]
        said += [
            f"The checkpoint {_against(gains['plain'], 'plain fine-tuning')}.",
            f"Plain fine-tuning {_against(candidates['plain'], 'the base')}.",
        ]
    better = [name for name, gain in candidates.items() if gain.is_clear and gain.share > 0]
    # Among equals, plain fine-tuning writes the fewest tokens.
    best = max(better, key=lambda name: (candidates[name].share, name == "plain"), default="base")
    model = settings.base.model if best == "base" else str(out / best)
    advice = "Keep serving the base" if best == "base" else f"Serve {best}"
    said.append(f"{advice}: `sherlock-infer serve --model {shlex.quote(model)}`")
    return best, " ".join(said)


def _against(gain: Gain, rival: str) -> str:
    verb = "beats" if gain.share > 0 else "is worse than"
    verb = verb if gain.is_clear else "cannot be told apart from"
    return f"{verb} {rival}: {gain} points, p = {gain.p_value:.2g}"
