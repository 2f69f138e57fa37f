"""Support vector classifiers: one machine for each pair of classes."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if

from gramian.operators.base import Operator
from gramian.runtime import progress
from gramian.runtime.checks import check_choice
from gramian.runtime.threads import tracked_map
from gramian.svm import formulations, inputs, one_vs_one, probability
from gramian.svm.base import BaseSVM
from gramian.svm.formulations import Batch, DualSolution
from gramian.svm.one_vs_one import class_scores, winners
from gramian.svm.samples import Samples
from gramian.svm.solutions import OneVsOneLayout, Setup, Solutions, TrainingData
from gramian.svm.solver.problem import Settings


def _wants_probability(estimator: "BaseClassifier") -> bool:
    if not estimator.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class BaseClassifier(ClassifierMixin, BaseSVM):
    probability: bool
    class_weight: dict[Any, float] | str | None
    decision_function_shape: str
    break_ties: bool
    random_state: Any

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores whose largest is the predicted class.

        With two classes, one value a row, positive for `classes_[1]`. With more, one a class or,
        for `decision_function_shape="ovo"`, one a pair.
        """
        return self._outputs(
            X, self._scores if self.decision_function_shape == "ovr" else self._by_pair
        )

    def predict(self, X: Any) -> np.ndarray:
        """The class with the most votes; the summed decision values break ties."""
        return self._outputs(X, lambda outputs: self.classes_[winners(self._scores(outputs))])

    @available_if(_wants_probability)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities in the order of `classes_`.

        If `proba_agrees_`, the largest is that of the predicted class.
        """
        return self._outputs(X, self._probabilities)

    def _scores(self, outputs: np.ndarray) -> np.ndarray:
        return class_scores(outputs, len(self.classes_))

    def _by_pair(self, outputs: np.ndarray) -> np.ndarray:
        return outputs if len(self.classes_) > 2 else outputs[:, 0]

    def _probabilities(self, outputs: np.ndarray) -> np.ndarray:
        if not len(self.probA_):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        scores = self._scores(outputs)
        if scores.ndim == 1:
            outputs, scores = -outputs, np.column_stack([-scores, scores])
        chances = probability.couple(-(self.probA_ * outputs + self.probB_), len(self.classes_))
        return probability.bend_to_agree(chances, scores) if self.proba_agrees_ else chances

    @available_if(_wants_probability)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self, "probability", self.probability, (True, False))
        check_choice(self, "break_ties", self.break_ties, (True, False))
        check_choice(self, "decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        if not isinstance(self.class_weight, dict):
            check_choice(self, "class_weight", self.class_weight, (None, "balanced"))

    def _read_target(self, y: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
        classes, codes = inputs.checked_labels(y)
        return codes, classes

    def _reuses_kernel(self, data: TrainingData) -> bool:
        return self.probability or data.samples.target.max() > 1

    def _class_weights(self, samples: Samples, weight: np.ndarray) -> np.ndarray:
        """The factor of each class code; 0 for a class that has no weight."""
        assert samples.classes is not None
        totals = np.bincount(samples.target, weight, len(samples.classes))
        present = totals > 0
        if self.class_weight is None:
            return present.astype(np.float64)
        if self.class_weight == "balanced":
            return present * (totals.sum() / present.sum()) / np.where(present, totals, 1)
        factors = compute_class_weight(
            self.class_weight, classes=samples.classes, y=samples.classes
        )
        if not (np.isfinite(factors).all() and (factors >= 0).all()):
            raise ValueError("class_weight must hold finite numbers that are not negative.")
        return present * factors

    def _lay_out(self, samples: Samples, weight: np.ndarray) -> OneVsOneLayout:
        factors = self._class_weights(samples, weight)
        weight, classes = weight * factors[samples.target], np.flatnonzero(factors)
        if len(classes) < 2:
            raise ValueError(
                f"The number of classes has to be greater than one; got {len(classes)} class"
                + (" with a weight above zero" if len(factors) > 1 else "")
            )
        # Sixteen bits let NumPy sort them by radix.
        class_of = np.searchsorted(classes[:-1], samples.target).astype(np.int16)
        return OneVsOneLayout(
            weight, classes, class_of, one_vs_one.batches(class_of, weight, len(classes))
        )

    def _publish(self, solutions: Solutions, threads: int) -> None:
        super()._publish(solutions, threads)
        (_, samples, weights), classes = solutions.setup.data, solutions.setup.layout.classes
        assert samples.classes is not None
        self.classes_ = samples.classes[classes]
        weight = samples.weigh(weights)
        self.class_weight_ = self._class_weights(samples, weight)[classes]
        self.probA_, self.probB_ = np.empty(0), np.empty(0)
        self.proba_agrees_ = False
        if self.probability:
            batches = solutions.setup.layout.batches
            values = self._held_out_outputs(solutions, threads)
            # Class weights are prices, and say nothing of how often a class occurs.
            fitted = probability.fit_sigmoids(batches, values, weight)
            self.probA_ = -fitted.slopes
            self.probB_ = fitted.offsets if len(classes) == 2 else -fitted.offsets
            priced = np.ptp(self.class_weight_) > 0
            self.proba_agrees_ = bool(not priced and fitted.can_afford_agreement(len(classes)))

    def _held_out_outputs(self, solutions: Solutions, threads: int) -> list[np.ndarray]:
        """For each batch, what machines trained without each member say of that member."""
        data, _, operator, (weight, _, _, batches) = solutions.setup
        values = [solution.own_outputs(batch) for batch, solution in solutions.with_batches()]
        folds = probability.calibration_folds(data.samples, weight, self.random_state)
        if folds is None:
            return values
        tasks = [(k, fold) for k in range(len(batches)) for fold in range(probability.FOLDS)]
        # Tasks left over from sharing them out evenly get all the threads, one after another.
        even = len(tasks) - len(tasks) % threads if len(tasks) < 4 * threads else len(tasks)

        def hold_out(number: int) -> None:
            task, settings = tasks[number], self._settings(1 if number < even else threads)
            batch, held = batches[task[0]], folds[batches[task[0]].members] == task[1]
            for sign in -1, 1:  # a class with all its rows in this fold cannot be held out
                held &= batch.each(batch.sums((batch.target == sign) & ~held) > 0)
            rest = batch._replace(weight=batch.weight * ~held)
            solution = self._solve(operator, rest, settings, solutions.by_batch[task[0]])
            values[task[0]][held] = solution.own_outputs(rest)[held]

        tracked_map("calibrating", hold_out, range(even), threads)
        with progress.listening(None):
            for number in range(even, len(tasks)):
                hold_out(number)
        return values


class SVC(BaseClassifier):
    """C-support vector classification.

    Parameters
    ----------
    C : float, default=1.0
        The price of a row on the wrong side of the margin. Larger values fit more closely.
    kernel : {"rbf", "linear", "poly", "sigmoid", "laplacian", "precomputed"}, kernel or callable
        A callable takes two sets of rows or other items, and returns their matrix of values.
    degree : int, default=3
        Of the "poly" kernel.
    gamma : float, "scale" or "auto", default="scale"
        For kernels given by name. "scale" is `1 / (n_features * X.var())`, with rows weighted,
        and "auto" is `1 / n_features`.
    coef0 : float, default=0.0
        The constant in the "poly" and "sigmoid" kernels.
    shrinking : bool, default=True
        Whether to set aside, for a while, rows that are far from changing.
    probability : bool, default=False
        Whether to calibrate `predict_proba`, by 5-fold cross-validation.
    tol : float, default=1e-3
        The largest violation of the optimality conditions that may remain.
    cache_size : float, default=200
        Megabytes of kernel values that may be kept.
    class_weight : dict, "balanced" or None
        Multiplies the weight of each class's rows.
    verbose : bool, default=False
        Whether to print progress to stderr.
    max_iter : int, default=-1
        The most pair steps for each machine; -1 sets no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
    break_ties : bool, default=False
        Has no effect: tied votes are always broken by score.
    random_state : int, RandomState or None
        Seeds the folds of `probability=True`. None is the same as 0.
    n_jobs : int or None
        Threads to use; by default, all usable cores.

    Attributes
    ----------
    classes_, class_weight_, support_, support_vectors_, n_support_, dual_coef_, intercept_, \
coef_, n_iter_, fit_status_, probA_, probB_, shape_fit_, n_features_in_, feature_names_in_
        As in `sklearn.svm.SVC`.
    kernel_ : kernel or "precomputed"
        The kernel that was used, with gamma as a number.
    """

    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _solve(
        self, operator: Operator, batch: Batch, settings: Settings, earlier: DualSolution | None
    ) -> DualSolution:
        return formulations.solve_c_svc(operator, batch, settings, self.C, earlier)


class NuSVC(BaseClassifier):
    """Nu-support vector classification.

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        At most this share of the rows violate the margin, and at least this share are support
        vectors. The other parameters and the attributes are those of `SVC`.
    """

    path_parameter = "nu"
    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _solve(
        self, operator: Operator, batch: Batch, settings: Settings, earlier: DualSolution | None
    ) -> DualSolution:
        return formulations.solve_nu_svc(operator, batch, settings, float(self.nu))

    def _check_feasible(self, setup: Setup) -> None:
        samples, layout = setup.data.samples, setup.layout
        weight = samples.weigh(setup.data.weights)
        plain, weighted = (
            np.bincount(samples.target, w)[layout.classes] for w in (weight, layout.weight)
        )
        limit, weighted_limit = (2 * w.min() / (w.min() + w.max()) for w in (plain, weighted))
        if float(self.nu) > weighted_limit * (1 + 1e-12):
            message = f"with classes of these weights, nu can be {weighted_limit:.4g} at most"
            if float(self.nu) > limit * (1 + 1e-12):
                raise ValueError(f"specified nu is infeasible: {message}.")
            warnings.warn(f"class_weight has lowered nu: {message}.", stacklevel=4)
