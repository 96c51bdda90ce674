"""What differs for a JSON answer: asking for, repairing and judging each field by itself."""
