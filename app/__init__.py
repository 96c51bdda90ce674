"""The front doors: HTTP server, playground and command line."""
