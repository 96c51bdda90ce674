"""How the terminal and the playground put a trace's codes into words."""

from sherlock_infer.core.strategy import Mode
from sherlock_infer.core.trace import AttemptKind, FinishReason, Outcome, StopReason, Verdict

MODES: dict[Mode, str] = {
    "auto": "Checks the answer against the image, and repairs it if need be.",
    "direct": "One attempt.",
    "correct": "One attempt, then rounds of self-correction.",
    "verify": "Corrects until the checkers accept the answer.",
    "critique": "A critic's comments guide each correction.",
    "vote": "Samples side by side; the most common answer wins.",
}
WITHOUT_VERIFIER: dict[Mode, str] = {
    "verify": "This server has no verifier model, so only its other checkers judge the answer. "
    "To add one, start it with --verifier-model or --verifier-backend.",
    "critique": "This mode needs a second model. "
    "Start the server with --verifier-model or --verifier-backend.",
}
KINDS: dict[AttemptKind, str] = {
    "answer": "first attempt",
    "draft": "your draft",
    "correction": "correction",
    "sample": "sample",
    "view": "another look",
    "second_opinion": "the question again, to settle a disagreement",
    "merged": "put together from the attempts above",
}
NAMES: dict[AttemptKind, str] = {"second_opinion": "Second opinion", "merged": "Merged answer"}
"""Of the attempts that belong to no round."""
VERDICTS: dict[Verdict, str] = {
    "yes": "Verdict: correct",
    "no": "Verdict: wrong",
    "unknown": "Review, with no verdict",
}
FINDINGS: dict[Verdict, str] = {"yes": "agrees", "no": "objects", "unknown": "cannot tell"}
CHECKERS = {
    "text": "the text in the image",
    "verifier": "the verifier",
    "schema": "the schema",
}
OUTCOMES: dict[Outcome, str] = {
    "corrected": "Corrected",
    "supported": "Supported",
    "disputed": "Disputed",
    "unchecked": "Not checked",
}
FINISH_REASONS: dict[FinishReason, str] = {
    "stop": "",
    "length": "cut off at the token limit",
    "repetition": "cut short, as it began to loop",
    "cancelled": "stopped before its end",
}
STOP_REASONS: dict[StopReason, str] = {
    "max_rounds": "no rounds were left",
    "converged": "a correction gave the same answer again",
    "verified": "the verifier passed the answer",
    "no_objection": "no checker objected to the answer",
    "confident": "the model was sure enough",
    "majority": "the vote was decided",
    "plurality": "one answer led the vote, without a majority",
    "tie": "the vote was tied",
    "no_agreement": "no two samples agreed",
    "nothing_to_compare": "other attempts could not confirm this kind of answer",
    "token_limit": "an attempt was cut off",
    "empty_response": "an attempt came back empty",
    "context_limit": "the next round would not fit the model's context",
    "deadline": "time ran out",
    "engine_error": "the model failed, so this is the best finished attempt",
    "verifier_error": "the verifier failed",
}
NOTES = {
    "single": "no further attempt was called for",
    "repeated": "same as round",
    "failed": "failed",
    "fresh": "asked again, with the text read from the image",
    "seconded": "Asked the plain question afresh, the model gave this answer.",
    "review": "Its confidence is too low to accept unseen: a person should review it.",
    "guarded": "A correction is taken only when something independent backs it.",
}
