"""The specification, the event log and the campaign."""
