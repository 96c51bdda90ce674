"""JSON answers and their schemas: accepting a schema, reading an answer, and validating it."""
