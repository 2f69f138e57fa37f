"""Low-rank kernel machines: linear models on each row's kernel values against some landmarks."""

from gramian.ridge.nystrom.classifier import NystromSVC
from gramian.ridge.nystrom.regressor import NystromSVR

__all__ = ["NystromSVC", "NystromSVR"]
