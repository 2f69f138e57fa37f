"""From a table's encoded columns to the numbers that an estimator takes.

There is one transformer for each type of column. A `Preprocessor` holds several, and puts their
outputs side by side.
"""

from gramian.preprocessing.category import Indicators, TargetMeans
from gramian.preprocessing.date import Cycles
from gramian.preprocessing.gaps import Gaps
from gramian.preprocessing.number import Numbers, SparseNumbers
from gramian.preprocessing.preprocessor import Preprocessor
from gramian.preprocessing.target import ClassTarget, ScaledTarget
from gramian.preprocessing.text import Words

__all__ = [
    "ClassTarget",
    "Cycles",
    "Gaps",
    "Indicators",
    "Numbers",
    "Preprocessor",
    "ScaledTarget",
    "SparseNumbers",
    "TargetMeans",
    "Words",
]
