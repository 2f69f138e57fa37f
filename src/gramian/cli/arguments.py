"""The arguments that several commands take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter, Token

from gramian.tables.options import ReadOptions


def _share(_: type, tokens: Sequence[Token]) -> float:
    text = tokens[0].value
    try:
        return float(text[:-1] + "e-2" if text.endswith("%") else text)
    except ValueError:
        raise ValueError("give a share such as 0.95 or 95%") from None


DataFile = Annotated[str, Parameter(allow_leading_hyphen=True)]
Share = Annotated[float | None, Parameter(converter=_share)]


@Parameter(name="*", group=Group("Reading the data", sort_key=100))
@dataclass(frozen=True, kw_only=True)
class ReadFlags(ReadOptions):
    """The options of `ReadOptions`, each a flag of its own."""

    decimal: Annotated[Literal[".", ","] | None, Parameter(show_choices=False)] = None
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    missing: Annotated[
        tuple[str, ...], Parameter(allow_leading_hyphen=True, show_default=False)
    ] = ()
    categorical: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    numeric: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    missing_codes: Annotated[bool, Parameter(negative="--no-missing-codes")] = True
    day_first: Annotated[bool | None, Parameter(negative="--no-day-first")] = None
    drop: Annotated[tuple[str, ...], Parameter(parse=False)] = ()


NO_OPTIONS = ReadFlags()
