"""The values and the words behind each figure."""
