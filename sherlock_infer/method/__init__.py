"""The Sherlock method. Start at `loop.py`."""
