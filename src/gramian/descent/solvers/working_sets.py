"""L1 penalties on wide rows in memory: Newton's method on the few columns that matter."""

from dataclasses import replace

import numpy as np

from gramian.data.block import Block
from gramian.descent.datafit import Datafit
from gramian.descent.losses.base import ALL
from gramian.descent.penalties import ElasticNet
from gramian.descent.solvers.newton import newton
from gramian.descent.solvers.options import NewtonOptions, Solution
from gramian.runtime import progress
from gramian.runtime.threads import parallel_map

Array = np.ndarray

_FIRST_SIZE = 50
_ROUGH = 0.03  # the `tol` of a solve whose working set is known to be too small
_LARGEST_COPY = 0.25  # share of a dense X's columns; past it, the solve runs on X itself


def newton_on_working_sets(
    datafit: Datafit, penalty: ElasticNet, start: Array, options: NewtonOptions
) -> Solution:
    """Minimise `datafit(coef) + penalty(coef)`, where the penalty has an L1 term.

    Each round gives every problem a working set: its columns in use, and as many again of those
    that most violate the optimality conditions at zero. It solves on that set, and the rounds end
    when no column outside it is a violator. This is the outer loop of skglm.
    """
    block = datafit.blocks
    assert isinstance(block, Block) and penalty.l1 is not None
    by_column = block.X.tocsc() if block.is_sparse else block.X
    threads = block.threads
    problems = len(datafit.value)
    coef = start.copy()
    n_iter = np.zeros(problems, int)
    solved_on: list[Array | None] = [None] * problems  # the last set that was solved to `tol`
    converged = np.zeros(problems, bool)

    def improve(problem: int) -> bool:
        outputs = ALL if datafit.loss.coupled else np.array([problem])
        in_use = np.count_nonzero(coef[outputs, :-1], axis=0) > 0
        violation = np.abs(datafit.gradient[outputs, :-1]).max(axis=0) / l1 - 1
        violation[in_use] = 0
        if (known := solved_on[problem]) is not None:
            violation[known] = np.minimum(violation[known], 0)
        violators = np.flatnonzero(violation > options.tol / 10)
        if (known is not None and not len(violators)) or n_iter[problem] >= options.max_iter:
            converged[problem] &= not len(violators)
            return False
        room = max(_FIRST_SIZE, in_use.sum())
        in_use[violators[np.argsort(-violation[violators])[:room]]] = True
        in_use[0] |= not in_use.any()
        if not block.is_sparse and in_use.mean() > _LARGEST_COPY:
            in_use[:] = True
        is_final = len(violators) <= room or in_use.all()
        columns = np.flatnonzero(in_use)
        terms = np.append(columns, len(in_use))
        X = block.X if in_use.all() else by_column[:, columns]
        X = X.tocsr() if block.is_sparse else X if in_use.all() else np.ascontiguousarray(X)
        own = Datafit(
            replace(block, X=X, n_jobs=max(1, threads // len(live))),
            datafit.loss.select(outputs),
            datafit.center[columns],
            datafit.fit_intercept,
        )
        left = options._replace(
            tol=options.tol if is_final else max(options.tol, _ROUGH),
            max_iter=options.max_iter - n_iter[problem],
        )
        with progress.listening(None):
            found = newton(own, penalty.restricted(terms), coef[outputs][:, terms].copy("C"), left)
        coef[np.arange(len(coef))[outputs, None], terms] = found.coef
        n_iter[problem] += found.n_iter
        converged[problem] = found.converged and is_final
        solved_on[problem] = columns if is_final else None
        return True

    l1 = penalty.l1[:-1]
    live = np.arange(problems)
    while len(live):
        outputs = ALL if len(live) == problems else live
        datafit.move_to(coef[outputs], outputs)
        live = live[np.array(parallel_map(improve, live.tolist(), threads))]
        progress.report("Working sets", problems - len(live), problems)
    return Solution(coef, int(n_iter.max()), bool(converged.all()))
