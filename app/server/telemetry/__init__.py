"""Logs, metrics and spans. None holds what a client wrote."""
