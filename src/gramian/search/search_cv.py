"""The search estimator."""

import time
import warnings
from contextlib import suppress
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from gramian.data.arrays import count
from gramian.runtime import progress
from gramian.runtime.checks import check_choice, check_number
from gramian.runtime.threads import OutOfTime, thread_count
from gramian.runtime.weights import checked_weights
from gramian.search import results
from gramian.search.grid import Grid, smoothest
from gramian.search.job import Job, final_svm, step_prefixes
from gramian.search.runner import Runner, configured
from gramian.search.scoring import Scoring
from gramian.stats.splitters import assign_folds
from gramian.svm.inputs import checked_labels

_TIED = 1e-9


def _from_best(name: str) -> Any:
    """A method that passes its rows to the refitted best estimator."""

    def offered(search: "SVMSearchCV") -> bool:
        if not search.refit:
            raise AttributeError(f"{name} is available only after refitting: set refit=True.")
        return bool(getattr(getattr(search, "best_estimator_", search.estimator), name))

    def method(self: "SVMSearchCV", X: Any) -> Any:
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)(X)

    method.__name__, method.__doc__ = name, f"Call `{name}` of the best estimator."
    return available_if(offered)(method)


class SVMSearchCV(MetaEstimatorMixin, BaseEstimator):
    """A stand-in for `GridSearchCV` that shares kernel values and warm-starts along C.

    Parameters
    ----------
    estimator : a Gramian SVM, or a Pipeline that ends in one
        Earlier steps are fitted inside each fold.
    param_grid : dict, list of dicts or None
        As in `GridSearchCV`. In place of a list, C and gamma may be "auto": their values are
        then centred on the data's own scale and extended where the best lies at an edge, and
        the smoothest of tied candidates wins. None makes both "auto".
    scoring : str, callable, list, dict or None
    cv : int, splitter, iterable of splits or None
        A splitter's folds are used as they are. A number, 5 by default, gives shuffled and
        stratified folds that keep `groups`, and copies of a row, together.
    refit : bool, str or callable, default=True
    n_jobs : int or None
        Threads to use; by default, all usable cores.
    verbose : int, default=0
        Whether to print progress to stderr.
    random_state : int, RandomState or None, default=0
        Seeds the folds made for a number `cv`.
    time_limit : float or None
        Seconds after which the search stops with the best so far. The first candidate and the
        refit always finish.
    error_score : float or "raise", default=nan
    return_train_score : bool, default=False
    pre_dispatch : ignored
        Threads share their data, so there is no memory to save.

    Attributes
    ----------
    cv_results_, best_index_, best_params_, best_score_, best_estimator_, scorer_, n_splits_, \
refit_time_, multimetric_, classes_, n_features_in_, feature_names_in_
        As in `GridSearchCV`. After Ctrl-C, those that need no refit cover the finished candidates.
    split_rule_ : {"copies", "groups", "plain", "given"}
        What the folds kept together, or "given" for a splitter's own.
    stopped_early_ : bool
        Whether the time limit or Ctrl-C left candidates out.
    held_out_outputs_ : ndarray
        The best candidate's `decision_function` (`predict` for a regression) for each row, from
        the fold that held the row out.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        *,
        scoring: Any = None,
        cv: Any = None,
        refit: Any = True,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
        time_limit: float | None = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
        pre_dispatch: Any = "2*n_jobs",
    ) -> None:
        self.estimator, self.param_grid, self.scoring, self.cv = estimator, param_grid, scoring, cv
        self.refit, self.n_jobs, self.verbose = refit, n_jobs, verbose
        self.random_state, self.time_limit = random_state, time_limit
        self.error_score, self.return_train_score = error_score, return_train_score
        self.pre_dispatch = pre_dispatch

    def fit(
        self, X: Any, y: Any = None, *, groups: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Score every candidate on every fold, then refit the best on all rows.

        `sample_weight` weighs the rows in the scores and in every step that takes weights.
        `params` go to the steps of a Pipeline, named `step__parameter`.
        """
        job, split_rule = self._job(X, y, groups, sample_weight, params)
        runner = Runner(job, thread_count(self.n_jobs), self.time_limit)
        grid = Grid(job, self.param_grid, hurried=self.time_limit is not None)
        with progress.printing(self.verbose):
            try:
                with suppress(OutOfTime):
                    while candidates := grid.new_candidates():
                        runner.run(candidates)
                        if grid.automatic:
                            self._extend(grid, runner)
            except KeyboardInterrupt:
                if runner.finished():
                    self._conclude(runner, grid, split_rule)
                raise
            self._conclude(runner, grid, split_rule)
            if self.refit:
                self._refit(job)
        return self

    def _job(
        self, X: Any, y: Any, groups: Any, sample_weight: Any, params: dict[str, Any]
    ) -> tuple[Job, str]:
        if self.time_limit is not None:
            check_number(self, "time_limit", self.time_limit, at_least=0, infinite=True)
        if isinstance(self.error_score, str):
            check_choice(self, "error_score", self.error_score, ("raise",))
        scoring = Scoring(self.estimator, self.scoring)
        if scoring.several:
            self._check_refit(list(scoring.scorers))
        steps = step_prefixes(self.estimator)
        if unknown := [name for name in params if not name.startswith(steps)]:
            raise TypeError(f"fit() got an unexpected keyword argument {unknown[0]!r}")
        if get_config()["enable_metadata_routing"] and (params or sample_weight is not None):
            raise ValueError(
                "SVMSearchCV does not follow metadata requests for weights or fit parameters. "
                "Turn enable_metadata_routing off for this call, or use GridSearchCV."
            )
        X, y, groups = indexable(X, y, groups)
        weights = None if sample_weight is None else checked_weights(sample_weight, count(X))
        classifying = is_classifier(self.estimator)
        classes, labels = checked_labels(y) if classifying else (None, None)
        if self.cv is None or isinstance(self.cv, Integral):
            n_folds = 5 if self.cv is None else int(self.cv)
            check_number(self, "cv", n_folds, at_least=2)
            folds = assign_folds(X, labels, n_folds, groups=groups, random_state=self.random_state)
            splits, rule = folds.splits(), str(folds.rule)
        else:
            everyone = np.arange(count(X))
            given = check_cv(self.cv, y, classifier=classifying).split(X, y, groups)
            splits, rule = [(everyone[train], everyone[test]) for train, test in given], "given"
        if not splits:
            raise ValueError("No fits were performed: cv gave no splits.")
        if weights is not None:  # earlier steps that take no weights must not see deleted rows
            splits = [(train[weights[train] > 0], test) for train, test in splits]
        details = splits, scoring, bool(self.return_train_score), self.error_score
        return Job(self.estimator, X, y, classes, weights, params, *details), rule

    def _check_refit(self, metrics: list[str]) -> None:
        if self.refit is not False and not callable(self.refit) and self.refit not in metrics:
            raise ValueError(
                "For multi-metric scoring, the parameter refit must be set to a scorer key or a "
                f"callable, or to False. The keys are {metrics}, and refit is {self.refit!r}."
            )

    def _table(self, runner: Runner) -> tuple[dict[str, Any], list[str], str]:
        """The finished candidates' results, their metrics, and the one that picks the best."""
        places, folds = runner.finished(), range(len(runner.job.splits))
        cells = [[runner.cells[place, fold] for fold in folds] for place in places]
        table = results.tabulate(runner.job, [runner.candidates[place] for place in places], cells)
        metrics = results.metrics_in(runner.job, cells)
        return table, metrics, self.refit if self.refit in metrics else next(iter(metrics), "")

    def _extend(self, grid: Grid, runner: Runner) -> None:
        table, _, metric = self._table(runner)
        if metric:
            grid.extend_around(_best(table, metric, grid), table[f"mean_test_{metric}"])

    def _conclude(self, runner: Runner, grid: Grid, split_rule: str) -> None:
        job, places = runner.job, runner.finished()
        results.check_cells(list(runner.cells.values()))
        table, metrics, metric = self._table(runner)
        several = job.scoring.several or metrics != ["score"]
        if several:
            self._check_refit(metrics)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.cv_results_, self.multimetric_, self.n_splits_ = table, several, len(job.splits)
        self.split_rule_, self.stopped_early_ = split_rule, len(places) < len(runner.candidates)
        if callable(self.refit):
            self.best_index_ = self.refit(table)
        elif self.refit or not several:
            self.best_index_ = _best(table, metric, grid)
            self.best_score_ = table[f"mean_test_{metric}"][self.best_index_]
            if np.isnan(self.best_score_):
                warnings.warn(
                    "No candidate has a score on every fold, so the best is arbitrary.",
                    stacklevel=3,
                )
        else:
            return
        self.best_params_ = table["params"][self.best_index_]
        cells = [runner.cells[places[self.best_index_], fold] for fold in range(self.n_splits_)]
        self.held_out_outputs_ = results.held_out_outputs(job, count(job.X), cells)

    def _refit(self, job: Job) -> None:
        best = configured(self.estimator, self.best_params_)
        svm = final_svm(best)[1]
        own_jobs, started = svm.n_jobs, time.perf_counter()
        svm.n_jobs = self.n_jobs if own_jobs is None else own_jobs
        job.fit_whole(best)
        svm.n_jobs = own_jobs
        self.best_estimator_, self.refit_time_ = best, time.perf_counter() - started

    predict = _from_best("predict")
    decision_function = _from_best("decision_function")
    predict_proba = _from_best("predict_proba")
    predict_log_proba = _from_best("predict_log_proba")
    score_samples = _from_best("score_samples")

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """The best estimator's score, by the metric that chose it."""
        if not self.refit:
            raise AttributeError("score is available only after refitting: set refit=True.")
        check_is_fitted(self, "best_estimator_")
        scorer = self.scorer_[self.refit] if isinstance(self.scorer_, dict) else self.scorer_
        score = scorer(self.best_estimator_, X, y, **params)
        return score[self.refit] if isinstance(score, dict) else score

    @property
    def scorer_(self) -> Any:
        check_is_fitted(self, "cv_results_")
        scoring = Scoring(self.estimator, self.scoring)
        return scoring.scorers if scoring.several else scoring.scorers["score"]

    @property
    def classes_(self) -> np.ndarray:
        return self.best_estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        return self.best_estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.best_estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.target_tags = inner.estimator_type, inner.target_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.input_tags = inner.input_tags
        return tags


def _best(table: dict[str, Any], metric: str, grid: Grid) -> int:
    first = int(table[f"rank_test_{metric}"].argmin())
    means = table[f"mean_test_{metric}"]
    tied = np.flatnonzero(means >= means[first] - _TIED * abs(means[first]))
    return smoothest(table["params"], tied) if grid.automatic and len(tied) else first
