"""The operators that run on the processor."""
