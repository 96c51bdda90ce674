"""What looks at an attempt and returns findings."""
