"""Spreadsheets and instruments' tables, as plain values."""
