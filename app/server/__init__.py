"""The HTTP server. `exchange.py` follows one request from its first byte to its last."""
