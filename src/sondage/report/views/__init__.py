"""Figures and the report. Plain values in and out."""
