"""Conclusions as words, figures and pages."""
