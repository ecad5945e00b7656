"""Tables in files. Plain values in and out."""
