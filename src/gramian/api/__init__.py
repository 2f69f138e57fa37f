"""`gramian.fit`: the whole job from Python. It runs the same workflow as the command."""

from gramian.api.fitting import fit
from gramian.api.result import FitResult

__all__ = ["FitResult", "fit"]
