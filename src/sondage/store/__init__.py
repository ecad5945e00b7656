"""Typed events, the log that keeps them, and the table of runs that is folded from it."""
