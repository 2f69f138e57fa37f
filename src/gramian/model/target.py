"""What a model predicts, and how a column of answers becomes the numbers it is trained on."""

import re
from dataclasses import dataclass

import numpy as np

from gramian.runtime.errors import InputError
from gramian.tables.labels import LabelIndex, yes_or_no
from gramian.tables.table import Column

# Each comparison, with its opposite.
COMPARISONS = {
    ">=": (np.greater_equal, "<"),
    "<=": (np.less_equal, ">"),
    ">": (np.greater, "<="),
    "<": (np.less, ">="),
}


def parse_comparison(text: str) -> tuple[str, str] | None:
    """Split a rule such as ">= 6,5" into (">=", "6.5"), or return None if it is no such rule."""
    match = re.fullmatch(r"\s*([<>]=?)\s*([-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*", text)
    return (match[1], match[2].replace(",", ".")) if match else None


@dataclass(frozen=True)
class Target:
    """The predicted column.

    Attributes
    ----------
    name : str
    labels : tuple of str
        The classes; empty for regression. Of two classes, the second is the positive one.
    rule : {"value", "label", "rest", "comparison"}
        How a cell becomes an answer: it is the number to predict; it is one of `labels`; it is
        positive if it is one of `members` and negative otherwise; or it is positive if it meets
        the positive label read as a comparison, such as ">=6".
    numeric_labels : bool
        Whether the labels stand for numbers, and are given back as numbers.
    members : tuple of str
        Under the rule "rest", the labels that make up the positive class.
    dtype : {"", "bool", "int", "float", "str"}
        The type in which labels are given back. If empty, `numeric_labels` decides.
    """

    name: str
    labels: tuple[str, ...] = ()
    rule: str = "value"
    numeric_labels: bool = False
    members: tuple[str, ...] = ()
    dtype: str = ""

    def encode(self, column: Column) -> np.ndarray:
        """Return the values, or the positions in `labels`, of a column with no missing cells."""
        if self.rule in ("value", "comparison") and column.kind != "number":
            raise InputError(
                f"The target {column.name!r} must hold numbers, but it holds text such as "
                f"{column.texts()[0]!r}."
            )
        if self.rule == "value":
            return column.values
        if self.rule == "comparison":
            sign, bound = parse_comparison(self.labels[1]) or ("", "")
            return COMPARISONS[sign][0](column.values, float(bound)).astype(np.intp)
        column = column.as_labels()
        decimal = column.notation.decimal
        if self.rule == "rest":
            # Where a member is there as spelled, its look-alikes (Bb for BB) are other labels.
            index = LabelIndex(self.members)
            spelled = {index.find(level) for level in column.levels if level in self.members}
            found = (
                (level in self.members) or index.find(level, decimal) not in (-1, *spelled)
                for level in column.levels
            )
            code_of_level = np.fromiter(found, np.intp)
        else:
            index = LabelIndex(self.labels, decimal)
            code_of_level = np.array([index.find(level, decimal) for level in column.levels])
        codes = code_of_level[column.values.astype(np.intp)]
        if codes.min() < 0:
            raise InputError(
                f"The target {column.name!r} holds the label {column.texts()[codes.argmin()]!r}, "
                f"which the model does not know. It knows: {', '.join(self.labels)}."
            )
        return codes

    @property
    def classes(self) -> np.ndarray:
        """The labels as an array, in the type that the user's column had."""
        if self.dtype == "bool":
            return np.array(list(map(yes_or_no, self.labels)))
        if self.dtype == "str" or not (self.dtype or self.numeric_labels):
            return np.array(self.labels, dtype=object)
        if self.dtype != "float" and all(re.fullmatch(r"-?\d+", label) for label in self.labels):
            return np.array([int(label) for label in self.labels])
        return np.array(self.labels, dtype=np.float64)

    def in_words(self, code: int) -> str:
        """Name a class together with its column, as in "quality >= 6" or "Survived = 1"."""
        if self.rule == "comparison":
            return f"{self.name} {' '.join(parse_comparison(self.labels[code]) or ())}"
        if self.rule == "rest" and code == 0:
            return f"{self.name} is {self.labels[0]}"
        return f"{self.name} = {self.labels[code]}"
