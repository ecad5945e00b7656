"""One interface over a fitted model, in the user's units, with its checks and effects."""
