"""All of `sklearn.svm`: the five kernel machines on one solver, and the linear ones."""

from gramian.descent import LinearSVC, LinearSVR, l1_min_c
from gramian.svm.classifiers import SVC, NuSVC
from gramian.svm.inputs import MAX_CLASSES
from gramian.svm.one_class import OneClassSVM
from gramian.svm.regressors import SVR, NuSVR

__all__ = [
    "MAX_CLASSES",
    "SVC",
    "SVR",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "l1_min_c",
]
