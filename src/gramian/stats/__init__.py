"""Statistics that know nothing of any model: metrics, intervals, calibration and splitters."""
