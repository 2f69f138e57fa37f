"""What the first rows of a file show: its separator, where the table starts, its header."""
