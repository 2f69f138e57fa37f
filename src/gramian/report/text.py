"""A result as plain lines for the terminal. Lines of a table start with a space."""

from collections.abc import Iterator, Sequence

from gramian.report import summary, wording
from gramian.report.wording import count, number, percent
from gramian.stats.intervals import UNKNOWN
from gramian.workflow.results import Assessment, Equation, Result, Subgroup, Tuning

_MOST_CLASSES = 30
_MOST_TERMS = 200
_HEADINGS = {
    "trees": "boosted trees",
    "untuned": "untuned SVM",
    "linear": "linear",
    "trivial": "trivial",
}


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
    details = result.details
    choices = [summary.what_was_kept(details), *details.notes]
    if details.tuning is not None:
        choices.append(_choice(details.tuning))
    if any(choices):
        yield ""
        yield from filter(None, choices)
    if result.details.equation is not None:
        for equation in result.details.equation.each():
            yield ""
            yield from _equation(target.name, equation)
        yield from filter(None, [summary.references(result), summary.convergence(result)])
    yield ""
    if result.test is not None:
        yield from _scores(result.test, summary.earlier_scores(result))
        yield ""
    for column, subgroups in result.subgroups.items():
        yield from _subgroups(result.model.head.task, column, subgroups)
        yield ""
    yield from summary.opening(result)[1:]
    if result.test is not None and result.split is None and len(target.labels) == 2:
        yield summary.mean_risk(result.test)
    if result.model.decision_rule:
        yield f"{result.model.decision_rule} {result.threshold_reason}"
    if result.split is not None:
        yield summary.how_saved(result)


def _choice(tuning: Tuning) -> str:
    sampled = tuning.rows < tuning.training_rows
    sample = f" of a sample of {count(tuning.rows, 'row')}" if sampled else ""
    return (
        f"The SVM chose {wording.parameters(tuning.best_params)} from "
        f"{count(len(tuning.cv_results['params']), 'setting')}, on {count(tuning.folds, 'fold')}"
        f"{sample} ({wording.in_a_sentence(tuning.scoring)} "
        f"{wording.score(tuning.scoring, tuning.cv_score)})."
    )


def _scores(test: Assessment, earlier: dict[str, float]) -> Iterator[str]:
    others = {_HEADINGS[key]: baseline.scores for key, baseline in test.baselines.items()}
    others |= {"when fitted": earlier} if earlier else {}
    rows = [["Test", "this model", "95% interval", *others]]
    for name, estimate in test.scores.items():
        ours = [wording.score(name, estimate.value), wording.interval(name, estimate)]
        theirs = [wording.score(name, s[name]) if name in s else "" for s in others.values()]
        rows.append([wording.SCORE_NAMES[name], *ours, *theirs])
    return _table(rows)


def _subgroups(task: str, column: str, subgroups: Sequence[Subgroup]) -> Iterator[str]:
    first, *others = wording.SUBGROUP_SCORES[task]
    means = ["predicted", "observed"] * (task != "many_classes")
    rows = [[column, "rows", *map(wording.SCORE_NAMES.__getitem__, [first, *others]), *means]]
    for subgroup in subgroups:
        scores = [wording.with_interval(first, subgroup.scores.get(first, UNKNOWN))]
        scores += [wording.score(name, subgroup.scores[name].value) for name in others]
        outputs = [wording.output(task, getattr(subgroup, name)) for name in means]
        rows.append([subgroup.level, f"{subgroup.rows:,}", *scores, *outputs])
    return _table(rows)


def _equation(target: str, equation: Equation) -> Iterator[str]:
    yield "  " + " ".join(wording.formula(target, equation))
    yield ""
    if equation.outcomes:
        rows = [["Term", "coefficient", "standard error", "odds ratio", "95% from", "to"]]
    else:
        rows = [["Term", "coefficient", "standard error", "95% from", "to"]]
    for term in equation.terms()[: _MOST_TERMS + 1]:
        effect = term.effect if equation.outcomes else term.effect[1:]
        estimates = f"{term.coefficient:.6g}", number(term.standard_error)
        rows.append([term.name, *estimates, *(number(value, 4) for value in effect)])
    yield from _table(rows)


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        yield "  ".join(["", first.ljust(widths[0]), *cells]).rstrip()
