"""Fits and scores one family's candidates on one fold: along a path if it can, or else plainly."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context

from gramian.runtime import progress
from gramian.runtime.paths import FoldPath
from gramian.runtime.threads import default_threads
from gramian.search import pipelines
from gramian.search.families import Candidate, Family
from gramian.search.job import SearchJob, fit
from gramian.search.scoring import Outcome
from gramian.search.stage import Fold, Stage


class Cell(NamedTuple):
    """One candidate's result on one fold. A score that failed is left out."""

    test: dict[str, float]
    train: dict[str, float]
    fit_time: float
    score_time: float
    outputs: np.ndarray | None = None  # a path's, for the test rows, with a column for every class
    fit_error: str | None = None
    score_error: str | None = None
    unconverged: str | None = None


class Evaluator:
    """Each fit of a path starts from the one before, so candidates should come in its order."""

    def __init__(self, stage: Stage, family: Family, fold: int, setup_threads: int = 1) -> None:
        """What a path computes once, such as kernel values, is computed on `setup_threads`."""
        self._stage = stage
        self._job = stage.job
        self._final = pipelines.final_step(family.model)[1]
        self._model = family.model
        self._index = fold
        self._split = stage.job.splits[fold]
        self._setup_threads = setup_threads
        self._shortcuts = stage.job.scoring.shortcuts(self._final)
        self._path: FoldPath | None = None
        self._score_error: str | None = None

    def evaluate(self, candidate: Candidate, threads: int) -> Cell:
        """Fit and score one candidate. Errors go into the cell, unless `error_score` is "raise"."""
        started = time.perf_counter()
        self._score_error = None
        try:
            with progress.listening(None), default_threads(threads):
                fold = self._stage.fold(self._index)
                if fold is None:
                    return self._evaluate_plainly(candidate, started)
                return self._evaluate_on_path(fold, candidate, threads, started)
        except Exception as error:
            if self._job.error_score == "raise":
                raise
            return Cell({}, {}, time.perf_counter() - started, 0.0, fit_error=_described(error))

    def _evaluate_plainly(self, candidate: Candidate, started: float) -> Cell:
        job, split = self._job, self._split
        model = job.configured(candidate.params)
        fit(model, *job.training_set(model, split.train))
        fitted = time.perf_counter()
        test = self._score(lambda: model, split.test, {})
        scored = time.perf_counter()
        train = self._score(lambda: model, split.train, {}) if job.train_scores else {}
        return Cell(test, train, fitted - started, scored - fitted, score_error=self._score_error)

    def _evaluate_on_path(
        self, fold: Fold, candidate: Candidate, threads: int, started: float
    ) -> Cell:
        if self._path is None:
            self._path = self._final.start_path(
                fold.data, fold.train, fold.sample_weight, self._setup_threads
            )
        path, split = self._path, self._split
        unconverged = path.fit(candidate.value, threads)
        fitted = time.perf_counter()

        # A whole estimator is built only if a scorer has no shortcut.
        whole = cache(lambda: pipelines.with_final_step(fold.front, path.estimator()))
        codes = self._class_codes(path.classes)
        outputs = path.outputs(fold.test)
        test = self._score(whole, split.test, self._quick_scores(split.test, outputs, codes))
        scored = time.perf_counter()
        train = {}
        if self._job.train_scores:
            quick = {}
            if not fold.resampled:
                quick = self._quick_scores(split.train, path.outputs(fold.train), codes)
            train = self._score(whole, split.train, quick)
        return Cell(
            test,
            train,
            fit_time=fitted - started,
            score_time=scored - fitted,
            outputs=None if codes is None else self._for_all_classes(outputs, codes),
            score_error=self._score_error,
            unconverged=unconverged,
        )

    def _class_codes(self, classes: np.ndarray | None) -> np.ndarray | None:
        """Where a fit's classes stand among those of `y`; None if some are not there."""
        labels = self._job.labels
        if classes is None:
            return np.empty(0, np.int64)
        if labels is None:
            return None
        if np.array_equal(classes, labels.classes):
            return np.arange(len(classes))
        codes = np.flatnonzero(np.isin(labels.classes, classes))
        return codes if len(codes) == len(classes) else None

    def _quick_scores(
        self, rows: np.ndarray, outputs: np.ndarray, codes: np.ndarray | None
    ) -> dict[str, float]:
        """The scores that shortcuts can give for the caller's `rows`."""
        job = self._job
        if codes is None or not self._shortcuts:
            return {}
        if len(codes) and job.labels is not None:
            target = job.labels.codes[rows]
        else:
            target = np.asarray(job.targets(rows), np.float64)
            if not target.ndim == outputs.ndim == 1:
                return {}
        scores = {}
        for name, shortcut in self._shortcuts.items():
            params = job.score_params(name, rows)
            if params.keys() <= {"sample_weight"}:
                given = params.get("sample_weight")
                weight = None if given is None else np.asarray(given, np.float64)
                scores[name] = shortcut(Outcome(target, weight, outputs, codes))
        return {name: score for name, score in scores.items() if not np.isnan(score)}

    def _score(
        self, fitted: Callable[[], Any], rows: np.ndarray, known: dict[str, float]
    ) -> dict[str, float]:
        """The `known` scores for the caller's `rows`, and the others from their scorers."""
        job, scores = self._job, dict(known)
        if missing := [name for name in job.scoring.scorers if name not in known]:
            model = fitted()
            X = job.rows(self._model, rows, self._split.train)
            y = job.targets(rows)
        for name in missing:
            try:
                scores |= job.scoring.ask(name, model, X, y, job.score_params(name, rows))
            except Exception as error:
                if job.error_score == "raise":
                    raise
                self._score_error = f"{name}: {_described(error)}"
        return scores

    def _for_all_classes(self, outputs: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Give classes that the training rows lack a score below all others."""
        labels = self._job.labels
        if labels is None or len(codes) in (0, len(labels.classes)):
            return outputs
        if outputs.ndim == 1:
            outputs = np.column_stack([-outputs, outputs])
        widened = np.repeat(outputs.min(axis=1, keepdims=True) - 1, len(labels.classes), axis=1)
        widened[:, codes] = outputs
        return widened


def evaluate_family(
    job: SearchJob, family: Family, folds: list[int]
) -> dict[tuple[int, int], Cell]:
    """One task for another process: a family's cells on some folds, by place and fold."""
    cells = {}
    with config_context(**job.config):
        stage = Stage(job, family.model)
        for fold in folds:
            evaluator = Evaluator(stage, family, fold)
            for candidate in family.candidates:
                cells[candidate.place, fold] = evaluator.evaluate(candidate, threads=1)
    return cells


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
