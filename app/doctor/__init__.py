"""The checks behind `sherlock-infer doctor`."""
