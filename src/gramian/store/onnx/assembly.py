"""A whole model as one ONNX graph."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

from gramian.model.model import Model
from gramian.runtime.errors import InputError
from gramian.store.onnx.graph import Graph, Tensor
from gramian.store.onnx.heads import answers
from gramian.store.onnx.inputs import ML_DOMAIN, ROWS, declare_inputs, encoded
from gramian.store.onnx.preprocessing import prepared

PREDICTION = "prediction"
PROBABILITIES = "probabilities"

# The oldest operator sets that serve, so that older runtimes do. Only dates need to split strings.
_OPSET = 18
_OPSET_FOR_DATES = 20
_ML_OPSET = 2

_LABEL_TYPES = {"b": TensorProto.BOOL, "i": TensorProto.INT64, "f": TensorProto.DOUBLE}


def assemble(model: Model) -> ModelProto:
    """Return the graph that goes from one input for each feature to the model's answers."""
    schema = model.schema
    inputs = declare_inputs(schema)
    for name in {PREDICTION, PROBABILITIES} & set(schema.names):
        raise InputError(
            f"The column {name!r} has the name of an output of the graph. Rename it, and fit again."
        )
    prefix = "gramian/"
    while any(name.startswith(prefix) for name in schema.names):
        prefix += "/"
    graph = Graph(prefix)
    X = prepared(model.preprocessor, encoded(schema, graph))
    predicted, probabilities = answers(model.head, model.estimator, X)
    if probabilities is None:
        outputs = [_output(PREDICTION, predicted, TensorProto.DOUBLE)]
    else:
        classes = np.array(model.classes_.tolist())
        labels = graph.tensor(classes).take(predicted, axis=0)
        outputs = [
            _output(PREDICTION, labels, _LABEL_TYPES.get(classes.dtype.kind, TensorProto.STRING)),
            _output(PROBABILITIES, probabilities, TensorProto.DOUBLE, len(classes)),
        ]
    has_dates = any(feature.kind == "date" for feature in schema.features)
    opsets = [
        helper.make_opsetid("", _OPSET_FOR_DATES if has_dates else _OPSET),
        helper.make_opsetid(ML_DOMAIN, _ML_OPSET),
    ]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, "gramian", inputs, outputs, graph.constants),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="gramian",
        producer_version=version("gramian"),
        doc_string=f"Predicts {model.target.name}. {model.decision_rule}".strip(),
    )
    if probabilities is not None:
        helper.set_model_props(proto, {"classes": json.dumps(model.classes_.tolist())})
    return proto


def _output(name: str, value: Tensor, element_type: int, *shape: int) -> Any:
    value.graph.nodes.append(helper.make_node("Identity", [value.name], [name]))
    return helper.make_tensor_value_info(name, element_type, [ROWS, *shape])
