"""The plain sentences that open a report and end a run in the terminal."""

import math

from gramian.report.wording import (
    count,
    in_a_sentence,
    listing,
    number,
    percent,
    score,
    with_interval,
)
from gramian.runtime.options import option
from gramian.workflow.results import Assessment, Details, Result, Screening

_INTERVAL = "95% interval "


def what_is_predicted(result: Result) -> str:
    """Name the target and, in words, the positive class."""
    target, data = result.model.target, result.data
    columns = count(data.features, "column")
    if not target.labels:
        return f"The model predicts the number {target.name} from {columns}."
    if len(target.labels) > 2:
        classes = len(target.labels)
        return f"The model predicts {target.name}, one of {classes} classes, from {columns}."
    return (
        f"The model tells rows with {target.in_words(1)} (the positive class, "
        f"{percent(data.class_counts[1] / data.rows)} of rows) from those with "
        f"{target.in_words(0)}, using {columns}."
    )


def how_well(result: Result) -> str:
    """Give the result on the test rows, with intervals."""
    test = result.test
    if test is None:
        return (
            f"With only {count(result.data.rows, 'row')} there is no test set: the model was "
            "fitted on all of them, and how well it predicts new rows is not known."
        )
    where = _where_tested(result, test)
    told = {name: with_interval(name, value) for name, value in test.scores.items()}
    first = {name: with_interval(name, value, _INTERVAL) for name, value in test.scores.items()}
    if "mae" in told:
        return f"{where}, it was off by {first['mae']} on average, and its R² was {told['r2']}."
    if "roc_auc" in told:
        return (
            f"{where}, it found {first['sensitivity']} of the positives and cleared "
            f"{told['specificity']} of the negatives. Its ROC AUC was {told['roc_auc']}."
        )
    text = f"{where}, it called {first['accuracy']} right."
    if test.actual.min() == test.actual.max():
        return text
    return f"{text} Averaged over the classes, it found {told['balanced_accuracy']} of each."


def _where_tested(result: Result, test: Assessment) -> str:
    split = result.split
    if split is None:
        return f"On these {count(test.rows, 'row')}"
    rows = count(split.test_rows, "row")
    return {
        "holdout": f"On {rows} that it had not seen",
        "cv": f"In cross-validation on all {rows}",
        "sites": f"With each {result.model.group} held out in turn",
        "time": f"On the latest {rows}, having learned from earlier ones",
    }[split.method]


def how_it_compares(test: Assessment) -> str:
    """Set the headline score beside those of guessing, a linear model and boosted trees."""
    headline = next(iter(test.scores))
    verdicts = {1: "better than", 0: "not clearly different from", -1: "worse than"}
    by_gain: dict[int, list[str]] = {}
    for key in "trivial", "linear", "trees":
        if baseline := test.baselines.get(key):
            name = f"{in_a_sentence(headline)} " * (key == "trivial")
            shown = f"{baseline.name} ({name}{score(headline, baseline.scores[headline])})"
            by_gain.setdefault(baseline.gain, []).append(shown)
    parts = [f"{verdicts[gain]} {listing(names)}" for gain, names in by_gain.items()]
    text = f"That is {', and '.join(parts)}."
    linear = test.baselines.get("linear")
    if linear is None or test.baselines["trivial"].gain <= 0:
        return text
    no_gain = linear.scores[headline] >= test.scores[headline].value and linear.gain <= 0
    return text + f" {linear.name.capitalize()} would do." * no_gain


def earlier_scores(result: Result) -> dict[str, float]:
    """Return, for a model evaluated on new rows, the scores of the test at its fit."""
    profile = result.model.profile
    return profile.scores if profile is not None and result.split is None else {}


def mean_risk(test: Assessment) -> str:
    """Set the mean probability of a positive beside the share of positives."""
    risk = percent(test.predictions.outputs[:, 1].mean())
    return f"The mean predicted risk is {risk}, against {percent(test.actual.mean())} observed."


def tested_thresholds(result: Result) -> str:
    """Give the thresholds of the tested models, unless they are the saved one."""
    tested = sorted(result.tested_thresholds)
    if set(tested) <= {result.model.threshold}:
        return ""
    span = " to ".join(dict.fromkeys(f"{tested[end]:.3g}" for end in (0, -1)))
    return f"The test used {span}, picked in the same way without the rows being tested."


def what_was_kept(details: Details) -> str:
    """Say which of the models that were tried make up the saved one."""
    kept = sorted((m for m in details.members if m.weight), key=lambda member: -member.weight)
    dropped = listing([member.name for member in details.members if not member.weight])
    if not kept:
        return ""
    shares = listing([f"{member.name} ({member.weight:.0%})" for member in kept])
    text = (
        f"The model is a blend of {shares}." if kept[1:] else f"The model is {kept[0].name} alone."
    )
    return text + (f" Adding {dropped} did not help." if dropped else "")


def in_practice(screening: Screening) -> str:
    """Say what 1000 rows would bring at the stated prevalence."""
    missed, alarms = screening.missed, screening.false_alarms
    if math.isnan(missed.value + alarms.value):
        return "Figures per 1000 rows need test rows of both classes."
    return (
        f"Where {screening.prevalence * 100:g}% are positive, every 1000 rows would bring about "
        f"{_noun(missed.value, 'missed case')} ({per_thousand(missed.low)} to "
        f"{per_thousand(missed.high)}) and {_noun(alarms.value, 'false alarm')} "
        f"({per_thousand(alarms.low)} to {per_thousand(alarms.high)}); "
        f"{with_interval('precision', screening.precision)} of positive calls would be right."
    )


def _noun(rows: float, noun: str) -> str:
    return f"{per_thousand(rows)} {noun}{'' if per_thousand(rows) == '1' else 's'}"


def per_thousand(rows: float) -> str:
    """Write an expected number of rows."""
    return number(round(rows, 1 if rows < 10 else 0))


def opening(result: Result) -> list[str]:
    """Return the sentences that sum up a result."""
    sentences = [what_is_predicted(result), how_well(result)]
    # Among rows of one class, guessing that class cannot be beaten.
    if result.test is not None and result.test.actual.min() < result.test.actual.max():
        sentences.append(how_it_compares(result.test))
    if result.screening is not None:
        sentences.append(in_practice(result.screening))
    return sentences


def how_split(result: Result) -> str:
    """Say which rows were held out, and what was kept together."""
    split, test = result.split, result.test
    if split is None or test is None:
        return "Every row was used."
    together = ""
    if split.rule == "groups":
        together = f" Rows with the same {result.model.group} stayed on one side of every split."
    elif split.method == "time":
        together = ""
    elif result.data.duplicate_rows and split.rule == "plain":
        together = " Repeats are the nature of this data, so they were split like other rows."
    elif result.data.duplicate_rows or test.independent_rows < test.rows:
        together = " Copies of a row stayed on one side of every split."
    rows = count(split.test_rows, "row")
    if split.method == "time":
        periods = f" in {split.folds} periods, each" * (split.folds > 1)
        return (
            f"The test is on {rows} from {split.time} {split.tested_from} on,{periods} by a model "
            f"of earlier rows. Choices were made on forward-chained folds.{together} "
            f"{option('time', False)} splits the rows at random instead."
        )
    if split.method == "sites":
        return (
            f"Each of the {split.folds} values of {result.model.group} was tested in turn, by a "
            "model that made all its choices on the others."
        )
    if split.method == "cv":
        repeats = f", repeated {split.repeats} times" * (split.repeats > 1)
        return (
            f"Every row was tested, by nested {split.folds}-fold cross-validation{repeats}: each "
            f"fold's model made all its choices on the other folds.{together}"
        )
    balance = ", with the classes in proportion" if result.model.target.labels else ""
    return (
        f"{rows} were set aside at random for the test{balance}, and {split.train_rows:,} were "
        f"left to learn from.{together}"
    )


def how_saved(result: Result) -> str:
    """Say which rows the saved model learned from."""
    rows = count(result.data.rows, "row")
    if result.learned_rows is None:
        return f"The saved model is refitted on all {rows}."
    return f"The saved model is fitted on {result.learned_rows:,} of the {rows}."


def how_widened(result: Result) -> str:
    """Say what the intervals allow for, besides the number of rows."""
    return {
        "cv": "They are widened because the folds' models share training rows.",
        "sites": f"They are widened by how much the score differs between one {result.model.group} "
        "and another.",
        "time": "They are widened by how much the score differs between periods of the test.",
    }.get(result.split.method if result.split else "", "")


def left_out(reasons: dict[str, str], most: int = 12) -> str:
    """List the columns that were not used, together where the reason is the same."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        by_reason.setdefault(reason, []).append(name)
    parts = []
    for reason, names in by_reason.items():
        shown = names[:most] + [f"{len(names) - most:,} more"] * (len(names) > most)
        why = reason.replace("it ", "each ", 1) if names[1:] and reason[:3] == "it " else reason
        parts.append(f"{listing(shown)} ({why})")
    return "; ".join(parts) + "."


def references(result: Result, most: int = 12) -> str:
    """Name the level that each category's coefficients are measured against, if there are any."""
    features = result.model.schema.features
    levels = [f"{feature.name}={feature.levels[0]}" for feature in features if feature.levels]
    if not levels:
        return ""
    shown = levels[:most] + ["the first level of each other"] * (len(levels) > most)
    return (
        "A term NAME=LEVEL is 1 at that level and 0 otherwise, and is measured against "
        f"{listing(shown)}."
    )


def convergence(result: Result) -> str:
    """Give a linear model's verdict on its descent."""
    descent = result.model.estimator
    if result.model.target.labels:
        verdict = "Converged" if descent.converged_ else "Not converged"
        return f"{verdict} after {count(descent.n_iter_.max(), 'Newton step')}."
    steps = count(descent.n_iter_, "step" if descent.method == "batch" else "epoch")
    if descent.converged_:
        return f"Converged after {steps} of {descent.method} descent."
    return f"Not converged after {steps} of {descent.method} descent."
