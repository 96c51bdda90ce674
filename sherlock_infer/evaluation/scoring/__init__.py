"""How a response is scored: by a benchmark's rules, or by a judge."""
