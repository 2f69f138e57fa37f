"""Time an exported model in onnxruntime beside Gramian's own prediction.

python benchmarks/export.py
"""

import timeit

import numpy as np
import polars as pl
from onnxruntime import InferenceSession
from sklearn.datasets import make_classification

import gramian

TRAINING_ROWS = 3000
NEW_ROWS = 5000
MODELS = {
    "linear": {"model": "linear"},
    "RBF SVM": {"C": 10, "gamma": 0.05},
    "auto": {},
}


def milliseconds(predict, data, number):
    predict(data)
    return 1000 * min(timeit.repeat(lambda: predict(data), number=number, repeat=2)) / number


def compare(name, model, new):
    session = InferenceSession(gramian.to_onnx(model).SerializeToString())

    def in_onnxruntime(feed):
        return session.run(["probabilities"], feed)[0]

    times = []
    for rows, number in (new[:1], 20), (new, 1):
        feed = {column.name: rows[[column.name]].to_numpy() for column in model.inputs}
        times.append(milliseconds(model.predict_proba, rows, number))
        times.append(milliseconds(in_onnxruntime, feed, number))
    error = np.abs(in_onnxruntime(feed) - model.predict_proba(new)).max()
    print(f"| {name} | {' | '.join(f'{each:.3g}' for each in times)} | {error:.0e} |", flush=True)


def main():
    X, y = make_classification(TRAINING_ROWS + NEW_ROWS, n_informative=8, random_state=0)
    table = pl.DataFrame(X).with_columns(y=y)
    print(
        f"| model | one row, ms | in onnxruntime | {NEW_ROWS} rows, ms | in onnxruntime "
        "| largest difference |\n|---|---|---|---|---|---|"
    )
    for name, options in MODELS.items():
        compare(name, gramian.fit(table[:TRAINING_ROWS], **options).model, table[TRAINING_ROWS:])


if __name__ == "__main__":
    main()
