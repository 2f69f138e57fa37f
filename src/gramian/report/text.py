"""A result as plain lines for the terminal. Lines of a table start with a space."""

from collections.abc import Iterator, Sequence

from gramian.report import summary, wording
from gramian.report.wording import count, number, percent
from gramian.workflow.results import Assessment, Equation, Result, Tuning

_MOST_CLASSES = 30
_MOST_TERMS = 200


def notes(result: Result) -> Iterator[str]:
    """Say what was skipped, merged or left out on the way in."""
    data = result.data
    yield from data.notes
    if data.left_out:
        yield f"Columns left out: {summary.left_out(data.left_out)}"
    if data.rows_without_target:
        rows = count(data.rows_without_target, "row")
        yield f"Left out {rows} with no {result.model.target.name}."


def lines(result: Result) -> Iterator[str]:
    """Give the data, the choices, the scores and what they mean."""
    data, target = result.data, result.model.target
    repeats = f", {count(data.duplicate_rows, 'repeated row')}" if data.duplicate_rows else ""
    yield f"{data.source}: {count(data.rows, 'row')}, {count(data.features, 'feature')}{repeats}."
    if result.task_reason:
        yield result.task_reason
    roles = ["negative", "positive"] if len(target.labels) == 2 else [""] * len(target.labels)
    balance = [
        (target.in_words(code), f"{rows:,}", percent(rows / data.rows), roles[code])
        for code, rows in enumerate(data.class_counts)
    ]
    yield from _table(balance[:_MOST_CLASSES])
    if len(balance) > _MOST_CLASSES:
        yield f"  and {count(len(balance) - _MOST_CLASSES, 'more class', 'more classes')}"
    if result.split is not None:
        yield summary.how_split(result)
    if result.tuning is not None and result.split is not None:
        yield ""
        yield _choice(result.tuning, result.split.train_rows)
    if result.equation is not None:
        yield ""
        yield from _equation(target.name, result.equation)
        yield from filter(None, [summary.references(result), summary.convergence(result)])
    yield ""
    if result.test is not None:
        yield from _scores(result.test)
        yield ""
    yield from summary.opening(result)[1:]
    if result.model.decision_rule:
        yield f"{result.model.decision_rule} {result.threshold_reason}"
    if result.split is not None:
        yield f"The saved model is refitted on all {count(data.rows, 'row')}."


def _choice(tuning: Tuning, train_rows: int) -> str:
    sample = " on a sample of " + count(tuning.rows, "row") if tuning.rows < train_rows else ""
    return (
        f"Chose {wording.parameters(tuning.best_params)} from "
        f"{count(len(tuning.cv_results['params']), 'setting')}, by {tuning.folds}-fold "
        f"cross-validation{sample} ({wording.in_a_sentence(tuning.scoring)} "
        f"{wording.score(tuning.scoring, tuning.cv_score)})."
    )


def _scores(test: Assessment) -> Iterator[str]:
    baselines = list(test.baselines.values())
    names = [
        "trivial" if key == "trivial" else baseline.name for key, baseline in test.baselines.items()
    ]
    rows = [["Test", "this model", "95% interval", *names]]
    for name, estimate in test.scores.items():
        others = [
            wording.score(name, r.scores[name]) if name in r.scores else "" for r in baselines
        ]
        ours = [wording.score(name, estimate.value), wording.interval(name, estimate)]
        rows.append([wording.SCORE_NAMES[name], *ours, *others])
    return _table(rows)


def _equation(target: str, equation: Equation) -> Iterator[str]:
    yield "  " + " ".join(wording.formula(target, equation))
    yield ""
    terms = zip(
        ("(intercept)", *equation.names[:_MOST_TERMS]),
        equation.coefficients,
        equation.standard_errors,
        equation.low,
        equation.high,
        strict=False,
    )
    rows = [
        (name, f"{value:.6g}", number(error), number(low, 4), number(high, 4))
        for name, value, error, low, high in terms
    ]
    yield from _table([("Term", "coefficient", "standard error", "95% from", "to"), *rows])


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        yield "  ".join(["", first.ljust(widths[0]), *cells]).rstrip()
