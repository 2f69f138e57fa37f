"""A file whose checksums are right but whose content is not is refused, or else does no harm."""

import copy
import json
import warnings

import numpy as np
import pytest
import scipy.sparse
from store.make_format_file import fitted_models, outputs

from gramian.store.archive import DAMAGE
from gramian.store.records import VERSION, restore
from gramian.store.values import Encoder, decode

MUTATIONS_PER_MODEL = 120
VALUES = None, -1, 0, 10**5, 0.5, True, "text", [], {"float": "nan"}, {"tuple": []}
ARRAY_CHANGES = {
    "shorter": lambda array: array[:-1],
    "narrower": lambda array: array[..., :-1],
    "longer": lambda array: np.concatenate([array, array]),
    "empty": lambda array: array[:0],
    "another axis": lambda array: array[None],
    "no axis": lambda array: np.array(array.sum()),
    "reversed": lambda array: array[::-1].copy(),
    "huge": lambda array: array + 10**8,
    "negative": lambda array: array - 10**8,
    "NaN": lambda array: array * np.nan,
    "small integers": lambda array: array.astype(np.int8),
    "complex": lambda array: array.astype(complex),
    "text": lambda array: array.astype(str),
}


def places(node):
    """Yield the container and the key of every value below `node`, but few of a long list's."""
    keys = list(node) if isinstance(node, dict) else range(min(3, len(node)))
    for key in keys:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def mutations(content, arrays):
    """List every single change, as (the place's number or the array's name, the change)."""
    numeric = [name for name, array in arrays.items() if array.dtype.kind in "biuf" and array.ndim]
    of_arrays = [(name, change) for name in numeric for change in ARRAY_CHANGES]
    count = len(list(places(content)))
    return of_arrays, [(at, value) for at in range(count) for value in (*VALUES, "delete")]


def mutated(content, arrays, where, change):
    """Return the changed content and arrays, and words for what was changed."""
    if isinstance(where, str):
        return content, arrays | {where: ARRAY_CHANGES[change](arrays[where])}, where
    content = copy.deepcopy(content)
    node, key = list(places(content))[where]
    words = f"{key}: {json.dumps(node[key])[:60]}"
    if change == "delete":
        del node[key]
    else:
        node[key] = change
    return content, arrays, words


def harm(content, arrays, rows, where, change):
    """Return what went wrong after a mutation that the loader let through, if anything."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        content, arrays, words = mutated(content, arrays, where, change)
        try:
            model = restore(decode(content, lambda name: arrays[name].copy()), VERSION)
        except DAMAGE:
            return None
        try:
            outputs(model, rows)
        except ValueError:  # as for rows that do not suit the model, or a model that is not fitted
            return None
        except Exception as error:
            return f"{words} -> {change!r}: {error!r}"
    return None


def test_every_stored_class_survives_seeded_mutations():
    random = np.random.default_rng(0)
    harms = []
    for name, (model, rows) in fitted_models().items():
        encoder = Encoder()
        content = encoder.encode(model, name)
        for choices in mutations(content, encoder.arrays):
            for at in random.permutation(len(choices))[: MUTATIONS_PER_MODEL // 2]:
                if found := harm(content, encoder.arrays, rows, *choices[at]):
                    harms.append(f"{name}: {found}")
    assert not harms


@pytest.mark.parametrize(
    ("indices", "pointers"),
    [
        ([0, 1], [0, 10**8, 0]),
        ([0, 1], [0, 3, 2]),
        ([0, 1], [1, 1, 2]),
        ([0, 1], [0, 2]),
        ([0, 2], [0, 1, 2]),
        ([0, -1], [0, 1, 2]),
        ([0.5, 1], [0, 1, 2]),
        ([0], [0, 1, 2]),
    ],
)
def test_an_inconsistent_sparse_matrix_is_refused(indices, pointers):
    content = Encoder().encode(scipy.sparse.csr_matrix(np.eye(2)), "matrix")
    arrays = map(np.array, ([1.0, 1.0], indices, pointers))
    with pytest.raises(ValueError, match="sparse"):
        decode(content, lambda _: next(arrays))
