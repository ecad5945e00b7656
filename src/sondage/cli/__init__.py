"""The `sondage` command."""
