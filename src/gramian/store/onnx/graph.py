"""Building an ONNX graph with the arithmetic of arrays."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper

from gramian.runtime.errors import InputError

# A protocol buffer holds at most 2 GiB. This leaves room for everything but the arrays.
MAX_BYTES = 2**31 - 2**27
# A block of rows whose intermediate values are this many stays in the processor's cache.
_BLOCK_CELLS = 2**17


@dataclass
class Graph:
    """The nodes and constants so far. `prefix` starts the name of every value that is made."""

    prefix: str
    nodes: list[Any] = field(default_factory=list)
    constants: list[TensorProto] = field(default_factory=list)
    n_bytes: int = 0
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def new_tensor(self) -> "Tensor":
        return Tensor(self, f"{self.prefix}{next(self._numbers)}")

    def reserve(self, n_bytes: int) -> None:
        """Raise InputError unless the file has room for an array of this size."""
        if self.n_bytes + n_bytes > MAX_BYTES:
            raise InputError("As dense arrays, this model passes the 2 GiB that ONNX can hold.")

    def tensor(self, value: Any) -> "Tensor":
        """Return `value`, made a constant if it is no tensor yet. Floats become float64."""
        if isinstance(value, Tensor):
            return value
        array = np.asarray(value)
        wide = {"f": np.float64, "i": np.int64, "u": np.int64, "U": object}.get(array.dtype.kind)
        array = np.asarray(array, wide)
        self.reserve(array.nbytes)
        self.n_bytes += array.nbytes
        constant = self.new_tensor()
        self.constants.append(numpy_helper.from_array(array, constant.name))
        return constant

    def ops(self, kind: str, count: int, *inputs: Any, **attributes: Any) -> list["Tensor"]:
        """Add an operator that has `count` outputs."""
        names = [self.tensor(each).name for each in inputs]
        outputs = [self.new_tensor() for _ in range(count)]
        self.nodes.append(helper.make_node(kind, names, [o.name for o in outputs], **attributes))
        return outputs

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> "Tensor":
        """Add an operator that has one output."""
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def body(self, function: Callable[["Tensor"], "Tensor"]) -> GraphProto:
        """Return `function` of a matrix as a graph of its own, which shares our constants."""
        outer, self.nodes = self.nodes, []
        given = self.new_tensor()
        result = function(given).op("Identity")
        inner, self.nodes = self.nodes, outer
        inputs, outputs = [
            [helper.make_tensor_value_info(end.name, TensorProto.DOUBLE, [None, None])]
            for end in (given, result)
        ]
        return helper.make_graph(inner, given.name, inputs, outputs)


def _binary(kind: str, reflected: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    def method(self: "Tensor", other: Any) -> "Tensor":
        operand = other if isinstance(other, Tensor) else np.asarray(other, np.float64)
        return self.graph.op(kind, *((operand, self) if reflected else (self, operand)))

    return method


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. Arithmetic is in float64, and broadcasts as NumPy's does."""

    graph: Graph
    name: str

    __array_ufunc__ = None  # lets `array - tensor` reach __rsub__
    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__ = _binary("Sub")
    __rsub__ = _binary("Sub", reflected=True)
    __truediv__ = _binary("Div")
    __rtruediv__ = _binary("Div", reflected=True)
    __matmul__ = _binary("MatMul")
    __lt__ = _binary("Less")
    __gt__ = _binary("Greater")
    __ge__ = _binary("GreaterOrEqual")
    equals = _binary("Equal")
    at_least = _binary("Max")
    at_most = _binary("Min")

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Tensor":
        """Apply an operator whose first input is this tensor."""
        return self.graph.op(kind, self, *others, **attributes)

    def take(self, positions: Any, axis: int = 1) -> "Tensor":
        return self.op("Gather", positions, axis=axis)

    def sum(self, axis: int = 1, keep: bool = True) -> "Tensor":
        return self.op("ReduceSum", [axis], keepdims=int(keep))

    def argmax(self, keep: bool = True) -> "Tensor":
        return self.op("ArgMax", axis=1, keepdims=int(keep))

    def reshape(self, *shape: int) -> "Tensor":
        """As NumPy's, but a length of 0 stands for that of the same axis as it is."""
        return self.op("Reshape", shape)

    def as_float(self) -> "Tensor":
        return self.op("Cast", to=TensorProto.DOUBLE)

    def as_int(self) -> "Tensor":
        return self.op("Cast", to=TensorProto.INT64)

    def filled(self, value: Any, unless_present: "Tensor | None" = None) -> "Tensor":
        """Put `value` where this tensor is NaN or, if it is given, where that other one is."""
        return where((unless_present or self).op("IsNaN"), value, self)


def where(condition: Tensor, if_true: Any, if_false: Any) -> Tensor:
    return condition.op("Where", if_true, if_false)


def side_by_side(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else parts[0].op("Concat", *parts[1:], axis=1)


def in_blocks(function: Callable[[Tensor], Tensor], X: Tensor, cells_per_row: int) -> Tensor:
    """Apply `function` to a few rows at a time, so that memory does not grow with their number.

    `cells_per_row` is the size of its largest intermediate value, for one row.
    """
    graph = X.graph
    n_rows, width = X.op("Shape", end=1), X.op("Shape", start=1)
    most = max(1, _BLOCK_CELLS // max(1, cells_per_row))
    size = n_rows.op("Min", [most]).op("Max", [1])
    n_blocks = n_rows.op("Sub", [1]).op("Max", [0]).op("Div", size).op("Add", [1])
    n_padded = n_blocks.op("Mul", size)
    padded = X.op("Pad", graph.op("Concat", [0, 0], n_padded.op("Sub", n_rows), [0], axis=0))
    blocks = padded.op("Reshape", n_blocks.op("Concat", size, width, axis=0))
    results = blocks.op("Scan", body=graph.body(function), num_scan_inputs=1)
    return results.op("Flatten", axis=2).op("Slice", [0], n_rows, [0])
