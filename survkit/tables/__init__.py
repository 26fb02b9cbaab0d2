"""Tables for a paper: their rows, their layout and their files."""
