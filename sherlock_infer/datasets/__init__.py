"""Files of questions, as rows."""
