"""What all figures share: the Okabe-Ito colour-blind-safe colours, and literal text."""

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
VERMILLION = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#6B7280"
PALETTE = (BLUE, VERMILLION, GREEN, ORANGE, PURPLE, SKY, "#000000")
DASHES = ("-", "--", "-.", ":")


def axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def round_ticks(axis: Axis, most: int) -> None:
    """Put about `most` ticks at round numbers, written in full with thousands apart."""
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
    axis.set_major_formatter("{x:,.12g}")


def literal(text: object, width: int = 40) -> str:
    """Cut a user's text to `width` characters and keep matplotlib from reading it as markup."""
    plain = "".join(c if c.isprintable() else " " for c in str(text))
    if len(plain) > width:
        plain = plain[: width - 1] + "…"
    # A legend hides labels that start with an underscore.
    return (" " if plain.startswith("_") else "") + plain.replace("$", r"\$")
