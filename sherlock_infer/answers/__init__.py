"""Answer matching: one piece of code for scoring, voting, stopping and training."""

from sherlock_infer.answers.matching import final_answer, is_right, same_answer

__all__ = ["final_answer", "is_right", "same_answer"]
