"""Answer matching: one piece of code for scoring, voting, stopping and training.

Two answers are the same only if everything they commit to is the same. When in doubt they differ.
"""

from sherlock_infer.answers.matching import final_answer, group_answers, is_refusal, same_answer
from sherlock_infer.answers.scoring import is_right

__all__ = ["final_answer", "group_answers", "is_refusal", "is_right", "same_answer"]
