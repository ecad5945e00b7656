"""The stored runs as a problem for the models and the strategy, at one moment."""
