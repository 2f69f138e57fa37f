"""One file for each format, which opens it as a `RawTable` of untyped cells."""
