"""One file for each kind of model that `gramian fit` makes, each with one `fit(job) -> Fitted`.

A recipe sees only the rows that it is given, so validation can call it on any training rows.
"""

from collections.abc import Callable

from gramian.workflow.recipes import auto, linear, svm
from gramian.workflow.recipes.base import Fitted, Job

Recipe = Callable[[Job], Fitted]

RECIPES: dict[str, Recipe] = {"auto": auto.fit, "svm": svm.fit, "linear": linear.fit}
