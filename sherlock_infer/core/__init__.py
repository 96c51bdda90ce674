"""The types that every part shares: a question, a strategy, events and the trace."""
