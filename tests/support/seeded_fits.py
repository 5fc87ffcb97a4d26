"""Prints a line of digests for each of many seeded fits, which must be the same on every CPU.

Between them, the fits reach every kernel. The tables are made of random integers and of the four
basic operations, since numpy's `normal` and `sin` may round otherwise on another CPU.
"""

import hashlib

import numpy as np
import pandas as pd
from model_zoo import ESTIMATORS, slots
from sklearn.base import clone, is_classifier

import forestrs

rng = np.random.default_rng(0)


def noise(*shape):
    """Bell-shaped numbers around 0, nearly all distinct."""
    return rng.integers(-(2**30), 2**30, (3, *shape)).sum(axis=0) / 2**30


def forests(n_rows, n_columns, kinds, targets):
    """One-tree forests on arrays, for each split search with each criterion."""
    X = noise(n_rows, n_columns)
    X[:, 1:6] = np.round(X[:, 1:6] * 3)
    y = X[:, 0] * X[:, 1] + noise(n_rows)
    X[::7, 2] = np.nan
    weights = rng.integers(1, 2**30, n_rows) / 2**30
    for criterion, n_classes in targets:
        target = np.round(y * 9) % n_classes if n_classes else np.abs(y)
        for kind, leaf in kinds:
            forest = getattr(forestrs, kind + ("Classifier" if n_classes else "Regressor"))(
                1, criterion=criterion, min_samples_leaf=leaf, categorical_features=[3]
            )
            forest.set_params(max_features=7, random_state=0).fit(X, target, weights)
            yield f"{n_rows}x{n_columns}/{kind}/{leaf}/{criterion}/{n_classes}", forest, X[:2000]


def zoo(n_rows):
    """Every kind of model, on a raw table with missing values."""
    number, plan, city = noise(n_rows), rng.integers(4, size=n_rows), rng.integers(80, size=n_rows)
    X = pd.DataFrame({"a": number, "b": np.round(noise(n_rows) * 2), "plan": plan, "city": city})
    y = number + X["b"].to_numpy() / 2 + plan % 2 + city % 7 / 4 + noise(n_rows)
    X[["plan", "city"]] = X[["plan", "city"]].map("level {}".format)
    X, half = X.mask(rng.integers(10, size=X.shape) == 0), n_rows // 2
    for name, estimator in ESTIMATORS.items():
        target = np.digitize(y, [0, 2]) if is_classifier(estimator) else y
        if name.startswith("several"):
            target = np.column_stack([target, target * target])
        own = clone(estimator).set_params(random_state=0)
        yield name, own.fit(X[:half], target[:half]), X[half:]


def fits():
    """A name, a fitted estimator, and rows to predict."""
    kinds = [("RandomForest", 1), ("RandomForest", 5), ("ExtraTrees", 1)]
    targets = [("squared_error", 0), ("poisson", 0)]
    targets += [(criterion, n) for criterion in ("gini", "entropy") for n in (2, 5, 20)]
    yield from forests(12_000, 24, kinds, targets)
    # Here a row's codes are short enough to be read by one shuffle, and some need over 16 bits.
    yield from forests(80_000, 8, kinds[:1], [("squared_error", 0), ("gini", 2)])
    yield from zoo(2000)


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


if __name__ == "__main__":
    for name, estimator, X in fits():
        model = estimator.model_
        answers = [slots(model, X), model.apply(X)]
        if name != "bagged_c45":  # hard votes on divided rows have no explanation
            answers.append(forestrs.explain(model, X[:9]).values)
        print(name, digest(model.to_bytes()), *(digest(answer.tobytes()) for answer in answers))
