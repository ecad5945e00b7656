"""The HTTP service and its live page."""
