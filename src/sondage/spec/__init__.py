"""What a campaign is, and its `campaign.toml`. It knows nothing of runs."""
