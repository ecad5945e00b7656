"""Adapters for the tools that laboratories already run."""
