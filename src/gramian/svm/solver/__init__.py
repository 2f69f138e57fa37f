"""The solver of the one dual problem behind every SVM. `batch.solve` is its entry point."""
