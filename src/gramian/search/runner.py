"""Runs a search's candidates on threads, through joblib, or on a Dask cluster."""

import math
import time
from collections.abc import Hashable

from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from gramian.runtime import progress
from gramian.runtime.threads import OutOfTime, parallel_map, thread_count, until
from gramian.search import cluster
from gramian.search.cells import Cell, Evaluator, evaluate_family
from gramian.search.families import Family, Unshared, arrange
from gramian.search.job import SearchJob
from gramian.search.metadata import Params
from gramian.search.stage import Stage


class Runner:
    """Evaluates candidates, and keeps every finished cell even if it is then stopped.

    Attributes
    ----------
    candidates : list of dict
        All that it has been given, in order.
    cells : dict
        The finished cells, by the candidate's place in that list and the fold.
    """

    def __init__(
        self, job: SearchJob, n_jobs: int | None, pre_dispatch: int | str, time_limit: float | None
    ) -> None:
        self.job = job
        self.candidates: list[Params] = []
        self.cells: dict[tuple[int, int], Cell] = {}
        self._n_jobs = n_jobs
        self._pre_dispatch = pre_dispatch
        self._threads = thread_count(n_jobs)
        self._time_up = math.inf if time_limit is None else time.monotonic() + float(time_limit)
        self._folds = list(range(len(job.splits)))
        self._stages: dict[Hashable, Stage] = {}  # the latest only, to bound memory
        self._cluster = cluster.current(job)

    def finished(self) -> list[int]:
        """The places of the candidates that have a cell for every fold."""
        return [
            place
            for place in range(len(self.candidates))
            if all((place, fold) in self.cells for fold in self._folds)
        ]

    def run(self, candidates: list[Params]) -> None:
        """Evaluate more candidates. Raises `OutOfTime` when the time limit has passed."""
        first = len(self.candidates)
        self.candidates.extend(candidates)
        self._record({})
        for group, families in arrange(self.job, self.candidates, first).items():
            if self._cluster is not None:
                self._cluster.run(families, self._record, self._deadline)
            elif group is Unshared.ON_JOBLIB:
                self._run_on_joblib(families)
            else:
                if group not in self._stages:
                    may_take_turns = self._time_up == math.inf
                    self._stages = {group: Stage(self.job, families[0].model, may_take_turns)}
                self._run_on_threads(self._stages[group], families)

    def _deadline(self) -> float:
        """The time limit holds only once there is a result to keep."""
        return self._time_up if self._time_up < math.inf and self.finished() else math.inf

    def _run_on_threads(self, stage: Stage, families: list[Family]) -> None:
        if self._time_up < math.inf:
            self._run_against_the_clock(stage, families)
            return
        for folds in [[fold] for fold in self._folds] if stage.in_turns else [self._folds]:
            self._run_paths(stage, [(family, fold) for family in families for fold in folds])

    def _run_paths(self, stage: Stage, tasks: list[tuple[Family, int]]) -> None:
        threads = math.ceil(self._threads / len(tasks))

        def run_path(task: tuple[Family, int]) -> None:
            family, fold = task
            evaluator = self._evaluator(stage, family, fold, threads)
            for candidate in family.candidates:
                self._record({(candidate.place, fold): evaluator.evaluate(candidate, threads)})

        parallel_map(run_path, tasks, self._threads)

    def _run_against_the_clock(self, stage: Stage, families: list[Family]) -> None:
        """Finish whole candidates, and every path's quickest before any path's next."""
        threads = math.ceil(self._threads / len(self._folds))
        evaluators = {
            number: [self._evaluator(stage, family, fold, threads) for fold in self._folds]
            for number, family in enumerate(families)
        }

        def run_cell(task: tuple[int, int, int]) -> None:
            number, step, fold = task
            candidate = families[number].candidates[step]
            cell = evaluators[number][fold].evaluate(candidate, threads)
            self._record({(candidate.place, fold): cell})

        for step in range(max(len(family.candidates) for family in families)):
            for number in list(evaluators):
                with until(self._deadline()):
                    tasks = [(number, step, fold) for fold in self._folds]
                    parallel_map(run_cell, tasks, self._threads)
                if step + 1 == len(families[number].candidates):
                    del evaluators[number]

    def _evaluator(self, stage: Stage, family: Family, fold: int, threads: int) -> Evaluator:
        setup_threads = self._threads if stage.shares_across_threads else threads
        return Evaluator(stage, family, fold, setup_threads)

    def _run_on_joblib(self, families: list[Family]) -> None:
        streams = get_active_backend()[0].supports_return_generator
        parallel = Parallel(
            self._n_jobs,
            pre_dispatch=self._pre_dispatch,
            return_as="generator" if streams else "list",
        )
        tasks = (
            delayed(evaluate_family)(self.job, family, [fold])
            for family in families
            for fold in self._folds
        )
        for cells in parallel(tasks):
            self._record(cells)
            if time.monotonic() > self._deadline():
                raise OutOfTime

    def _record(self, cells: dict[tuple[int, int], Cell]) -> None:
        self.cells.update(cells)
        progress.report("searching", len(self.cells), len(self.candidates) * len(self._folds))
