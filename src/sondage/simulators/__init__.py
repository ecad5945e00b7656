"""Instruments that stand in for a laboratory."""
