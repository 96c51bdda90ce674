"""From a dataset to the examples that each stage trains on."""
