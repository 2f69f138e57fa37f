"""`gramian inspect`."""

from collections.abc import Iterator
from typing import Any

from gramian.cli.arguments import NO_OPTIONS, DataFile, ReadFlags
from gramian.cli.console import show, show_json, working

LISTED_COLUMNS = 200


def inspect(
    data: DataFile,
    /,
    *,
    target: str | None = None,
    json: bool = False,
    reading: ReadFlags = NO_OPTIONS,
) -> None:
    """Show how a data file is understood.

    Prints its format, rows and repeats, each column's type and missing count,
    the columns that `gramian fit` would leave out, and the class balance.

    For example:
      gramian inspect air.csv --target CO

    Parameters
    ----------
    data
        CSV or other text, xlsx, Parquet, LIBSVM, ARFF, SPSS, Stata or SAS; - is standard input.
    target
        The column whose classes to count, by name or 1-based position. Default: the last.
    json
        Print the result as JSON.
    """
    from gramian.workflow.inspect import inspect_file

    with working():
        summary = inspect_file(data, reading, target)
    if json:
        show_json(summary)
    else:
        show("\n".join(_lines(summary)))


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    sparse, columns = summary.get("sparse"), summary["columns"]
    yield f"Format: {summary['format']}" + ("" if summary["header"] or sparse else ", no header")
    yield f"Rows: {summary['rows']:,}, of which {summary['duplicate_rows']:,} repeat an earlier row"
    if sparse:
        yield f"Sparse features: {sparse['features']:,}, with {sparse['nonzero']:,} values not zero"
    yield from summary["notes"]
    yield ""
    width = min(30, max(len("Column"), *(len(column["name"]) for column in columns)))
    yield f"{'#':>4}  {'Column':{width}}  {'Type':8}  {'Missing':>9}  Values"
    for position, column in enumerate(columns[:LISTED_COLUMNS], 1):
        start = (
            f"{position:4}  {column['name']:{width}}  {column['type']:8}  {column['missing']:9,}"
        )
        left_out = f" (left out: {column['left_out']})" if column.get("left_out") else ""
        yield f"{start}  {_values(column)}{left_out}"
    if len(columns) > LISTED_COLUMNS:
        yield f"      and {len(columns) - LISTED_COLUMNS:,} more columns, which --json lists"
    yield ""
    if balance := summary["class_balance"]:
        yield f"Class balance of {summary['target']}:"
        width, total = min(30, max(map(len, balance))), sum(balance.values())
        yield from (f"  {label:{width}}  {n:9,}  {n / total:6.1%}" for label, n in balance.items())
    else:
        yield f"{summary['target']} is not a short list of classes; --target names another column."


def _values(column: dict[str, Any]) -> str:
    if column["type"] != "number":
        examples = " | ".join(text[:20] for text in column["commonest"])
        return f"{column['distinct']:,} distinct: {examples}" + " ..." * (column["distinct"] > 3)
    if column["mean"] is None:
        return "none"
    unit = f" ({column['unit']})" if "unit" in column else ""
    return f"{column['min']:.6g} to {column['max']:.6g}, mean {column['mean']:.6g}{unit}"
