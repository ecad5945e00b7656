"""A spreadsheet's rows as runs; drafts of a campaign; exports."""
