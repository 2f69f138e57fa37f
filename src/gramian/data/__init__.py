"""Rows of data: their layout in memory, and which of them are duplicates."""
