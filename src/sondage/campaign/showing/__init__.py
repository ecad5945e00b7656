"""What people are shown of a campaign: its words, and the values behind each figure."""
