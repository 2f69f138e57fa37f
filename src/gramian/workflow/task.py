"""Decide whether a target means classes or numbers, and which class is the positive one."""

import re

import numpy as np

from gramian.model.target import COMPARISONS, Target, parse_comparison
from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.svm import MAX_CLASSES
from gramian.tables.labels import LabelIndex, find_label, label_key, yes_or_no
from gramian.tables.table import Column
from gramian.tables.typing.spelling import looks_numeric
from gramian.workflow.settings import Settings

_FEW_VALUES = 10
_MOST_CODES = 100
_AMOUNT_NAME = re.compile(r"(?i)price|cost|amount|fee|fare|salary|wage|income|revenue|rent|charge")

# Words of a label that say that what is sought is there, or is not. A negation turns them round.
_PRESENT = re.compile(
    r"\+|pos(itive?)?|presen(t|ce)|cases?|patients?|disease[ds]?|ill|sick|affected|infected|abnormal"
    r"|unhealthy|malignant|cancer|tumou?r|dead|died|death|deceased|fraud\w*|spam|anomal\w+|faulty?"
    r"|defect\w*|fail\w*|churn\w*|default\w*|detected|reactive|event|relapsed?|recurrence"
)
_ABSENT = re.compile(
    r"-|neg(ative?)?|absen(t|ce)|controls?|ctrl|ctl|hc|healthy|normal|benign|unaffected|uninfected"
    r"|undetected|none|nil|alive|living|censored|ham|legit\w*|ok|placebo|sham"
)
_NEGATION = re.compile(r"no|not|non|without|never|free|didn")


def choose_target(column: Column, settings: Settings) -> tuple[Target, str]:
    """Return the target that `column` and the settings describe, and a sentence saying why."""
    values, counts = np.unique(column.values, return_counts=True)
    other_column = f"another column with {option('target')}"
    regression = option("task", "regression")
    if len(values) < 2:
        raise InputError(
            f"The target {column.name!r} has only one value, {column.texts()[0]!r}, so there is "
            f"nothing to learn. Name {other_column}."
        )
    if settings.positive is not None:
        reason = f"Classification, as {option('positive')} asks."
        return _two_classes(column, settings.positive), reason
    if column.kind != "number" and settings.task == "regression":
        raise InputError(
            f"For {regression} the target must hold numbers, but {column.name!r} holds text such "
            f"as {column.texts()[0]!r}. Leave that option out, or name {other_column}."
        )
    if settings.task == "regression":
        return Target(column.name), f"Regression, as {option('task')} asks."

    if settings.task == "classification":
        reason = f"Classification, as {option('task')} asks."
    elif column.kind != "number":
        reason = f"Classification, because {column.name} holds text."
    elif _look_like_classes(column, values, counts) and not _suits_a_line(values, counts, settings):
        reason = f"Classification, because {column.name} has only {len(values)} values."
        reason += f" {regression} treats them as numbers." if len(values) > 2 else ""
    else:
        reason = f"Regression, because {column.name} is a number with {len(values):,} values."
        if len(values) <= _FEW_VALUES:
            reason += f" {option('task', 'classification')} treats them as classes."
        return Target(column.name), reason

    if len(values) > MAX_CLASSES or (len(values) > _FEW_VALUES and counts.mean() < 2):
        raise InputError(
            f"The target {column.name!r} has {len(values):,} different values in "
            f"{counts.sum():,} rows: too many for classes (at most {MAX_CLASSES}, with several "
            f"rows each). Name {other_column}."
        )
    labels = _labels_present(column)
    if len(labels) == 2:
        return _two_classes(column, _likely_positive(labels, counts)), reason
    return _by_label(column, labels), reason


def _look_like_classes(column: Column, values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether numbers are codes: whole, and few or else about equally common, unlike a count."""
    if len(values) == 2:
        return True
    steps = np.diff(values)
    is_amount = _AMOUNT_NAME.search(column.name) and values[-1] > 2 * _FEW_VALUES
    if (values % 1).any() or column.notation.unit or is_amount:
        return False
    if len(values) <= _FEW_VALUES:
        return bool(counts.mean() >= 3)
    # Ages from 20 to 60, or doses in round steps, may be equally common too.
    consecutive = values[0] in (0, 1) and (steps == 1).all()
    with_gaps = np.ptp(steps) > 0 and (values % 5).any()
    even = counts.min() >= max(10, counts.mean() / 2)
    return bool((consecutive or with_gaps) and even and len(values) <= _MOST_CODES)


def _suits_a_line(values: np.ndarray, counts: np.ndarray, settings: Settings) -> bool:
    """Whether an equation is wanted of a few numbers that are ratings or counts, and no codes."""
    codes = (
        values[0] in (0, 1) and (np.diff(values) == 1).all() and counts.min() >= counts.mean() / 2
    )
    return settings.sets_the_descent or (
        settings.model == "linear" and len(values) > 2 and not codes
    )


def _likely_positive(labels: tuple[str, ...], counts: np.ndarray) -> str:
    """Return the label that says that something is present or, failing that, the rarer."""
    if {label.upper() for label in labels} == {"B", "M"}:  # benign and malignant
        return max(labels, key=str.upper)
    return labels[max((1, 0), key=lambda at: (_presence(labels[at], labels[1 - at]), -counts[at]))]


def _presence(label: str, other: str) -> int:
    """Return 1 if `label` says that something is there, -1 if that it is not, and 0 if neither."""
    if (answer := yes_or_no(label)) is not None:
        return 1 if answer else -1

    def words_of(text: str) -> set[str]:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
        return set(re.findall(r"[^\W\d_]+|[+-]$|^[+-](?=ve$)", spaced))

    words = words_of(label)
    own = words - words_of(other)
    negated = any(map(_NEGATION.fullmatch, own)) or re.fullmatch(
        f"(no|non|not){re.escape(other)}", label, re.IGNORECASE
    )
    # What both labels say, as in "healthy" and "not healthy", counts only when negated.
    telling = words if negated else own
    if any(map(_ABSENT.fullmatch, telling)):
        return 1 if negated else -1
    if negated:
        return -1
    return int(any(map(_PRESENT.fullmatch, telling)) or "yes" in own)


def _by_label(column: Column, labels: tuple[str, ...]) -> Target:
    """Predictions get the type of the user's column: as declared, or as pandas would read it."""
    dtype = column.notation.dtype
    if dtype in ("int", "float") and not all(map(looks_numeric, labels)):
        dtype = "str"  # a column of mixed types
    is_boolean = set(map(label_key, labels)) == {"true", "false"} and len(labels) == 2
    if dtype in ("", "bool"):
        whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in labels)
        dtype = "bool" if is_boolean else "int" if whole else ""
    return Target(column.name, labels, "label", column.kind == "number", dtype=dtype)


def _labels_present(column: Column) -> tuple[str, ...]:
    column = column.as_labels()
    return tuple(column.levels[int(code)] for code in np.unique(column.values))


def _two_classes(column: Column, positive: str) -> Target:
    # People write the whole condition, as in "quality>=6" or "=5".
    labels = _labels_present(column)
    if LabelIndex(labels).find(positive) < 0:
        name = re.escape(column.name)
        positive = re.sub(rf"^\s*({name}\s*(?=[<>=!]))?(==?\s*)?", "", positive, flags=re.I)
    comparison = parse_comparison(positive)
    # A text column may have a label that only looks like a rule, as ">50" does.
    if comparison is not None and column.kind == "number":
        sign, bound = comparison
        target = Target(column.name, (COMPARISONS[sign][1] + bound, sign + bound), "comparison")
        met = target.encode(column)
        if met.min() == met.max():
            raise InputError(
                f"{'Every' if met[0] else 'No'} row has {target.in_words(1)}, which leaves one "
                f"class. The values run from {column.values.min():g} to {column.values.max():g}."
            )
        return target
    chosen = _named_labels(labels, positive)
    others = [label for label in labels if label not in chosen]
    if not (chosen and others):
        raise InputError(
            f"{option('positive', positive)} leaves only one class of {column.name!r}."
        )
    if len(labels) == 2:
        return _by_label(column, (*others, *chosen))
    either = " or ".join(chosen)
    return Target(column.name, (f"not {either}", either), "rest", members=chosen)


def _named_labels(labels: tuple[str, ...], text: str) -> tuple[str, ...]:
    """Return the labels that `text` names: one, a list such as "a,b", or all but some ("!=a")."""
    if LabelIndex(labels).find(text) >= 0:
        return (labels[find_label(labels, text)],)
    named = {find_label(labels, part) for part in text.removeprefix("!=").split(",")}
    return tuple(label for at, label in enumerate(labels) if (at in named) != text.startswith("!="))


def require_two_classes(target: Target, **options: float | None) -> None:
    """Refuse the given options, which are about a positive class, if the target has none."""
    for name, value in options.items():
        if value is not None and len(target.labels) != 2:
            raise InputError(
                f"{option(name)} needs a model of two classes, but {target.name!r} has "
                f"{len(target.labels) or 'numbers and no'} classes. "
                f"Fitting with {option('positive')} makes two."
            )
