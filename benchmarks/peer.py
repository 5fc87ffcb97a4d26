"""What a user of scikit-learn, oneDAL or onnxruntime writes to work on a raw table.

As a script, it does the command line's jobs, and imports no more than each needs:

    python peer.py fit LIBRARY MODEL TABLE TARGET TREES
    python peer.py predict LIBRARY MODEL TABLE > probabilities.csv
"""

import pickle
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

THREADS = 2
MODULES = {"sklearn": "sklearn.ensemble", "onedal": "sklearnex.ensemble"}
MISSING = -1e9  # oneDAL takes no NaN
# Up to here, a frame is coded sooner through Python's values than by its own library.
FEW_ROWS = 500


def columns_of(table):
    """Records, or a frame's columns, as lists by name."""
    if isinstance(table, list):
        return {name: [record[name] for record in table] for name in table[0]}
    if hasattr(table, "iloc"):
        return dict(zip(table.columns, table.to_numpy(object).T.tolist(), strict=True))
    return table if isinstance(table, dict) else table.to_dict(as_series=False)


def learn_levels(table):
    """For each column, a dict from text to code, or None if it holds numbers."""

    def distinct(column):
        if not isinstance(column, list):
            return list(column.unique()) if "str" in str(column.dtype).lower() else None
        is_text = isinstance(next(value for value in column if value is not None), str)
        return set(column) if is_text else None

    def codes(values):
        return {text: at for at, text in enumerate(sorted(v for v in values if isinstance(v, str)))}

    table = columns_of(table) if isinstance(table, list) else table
    found = {name: distinct(table[name]) for name in getattr(table, "columns", table)}
    return {name: values and codes(values) for name, values in found.items()}


def encode(table, levels):
    if isinstance(table, list | dict) or len(table) <= FEW_ROWS:
        table = columns_of(table)
    cells = np.array([_cells(table[name], codes) for name, codes in levels.items()], "float32")
    cells[np.isnan(cells)] = MISSING
    return np.ascontiguousarray(cells.T)


def _cells(column, codes):
    if isinstance(column, list):
        return list(map(codes.get, column)) if codes else column
    if not codes:
        return column.to_numpy()
    if hasattr(column, "iloc"):
        positions, distinct = column.factorize()
        return np.array([*map(codes.get, distinct), None], "float32")[positions]
    import polars as pl

    return column.cast(pl.Enum(list(codes)), strict=False).to_physical().to_numpy()


def forest(library, n_trees):
    return import_module(MODULES[library]).RandomForestClassifier(
        n_trees, n_jobs=THREADS, random_state=0
    )


def fit(library, n_trees, table, y):
    """A forest, and the levels that code its input."""
    table = columns_of(table) if isinstance(table, list) else table
    levels = learn_levels(table)
    return forest(library, n_trees).fit(encode(table, levels), y), levels


def to_onnx(model):
    import skl2onnx

    row = np.zeros((1, model.n_features_in_), "float32")
    options = {"zipmap": False} if hasattr(model, "classes_") else None
    return skl2onnx.to_onnx(model, row, options=options).SerializeToString()


def onnx_predictor(graph):
    """A function from rows to a regressor's numbers, or a classifier's labels and shares."""
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(graph, settings)
    return lambda rows: session.run(None, {"X": rows})


def save(path, model, levels, classes):
    Path(path).write_bytes(pickle.dumps((model, levels, classes), pickle.HIGHEST_PROTOCOL))


def main(job, library, model_path, table_path, target=None, n_trees=None):
    import polars as pl

    table = pl.read_csv(table_path)
    if job == "fit":
        classes = table[target].unique().sort().to_list()
        y = table.drop_in_place(target).cast(pl.Enum(classes)).to_physical().to_numpy()
        save(model_path, *fit(library, int(n_trees), table, y), classes)
        return
    model, levels, classes = pickle.loads(Path(model_path).read_bytes())
    cells = encode(table, levels)
    if library == "onnxruntime":
        shares = onnx_predictor(model)(cells)[1]
    else:
        shares = model.predict_proba(cells)
    columns = {f"probability_{label}": own for label, own in zip(classes, shares.T, strict=True)}
    labels = pl.Series(classes).gather(shares.argmax(axis=1))
    pl.DataFrame({"prediction": labels} | columns).write_csv(sys.stdout.buffer)


if __name__ == "__main__":
    main(*sys.argv[1:])
