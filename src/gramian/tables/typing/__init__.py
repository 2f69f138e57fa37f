"""From the untyped cells of any format to columns of numbers, dates, categories or text."""
