"""From a stage's examples and starting weights to its new weights."""
