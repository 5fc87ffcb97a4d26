"""Random tables. Hypothesis draws a seed and the table's traits, and numpy fills in the cells."""

import os
from dataclasses import dataclass

import numpy as np
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from .model import Rows

CLASS_CRITERIA = ("gini", "entropy", "gain_ratio", "misclassification")
NUMBER_CRITERIA = ("squared_error", "poisson", "absolute_error")

NUMBERS = {
    "tied": lambda rng, n: rng.integers(-2, 4, n).astype(float),
    "whole": lambda rng, n: rng.integers(0, 3 * n, n).astype(float),
    "smooth": lambda rng, n: rng.normal(size=n),
    "two": lambda rng, n: (rng.random(n) < rng.uniform(0.2, 0.8)) * 3.0,
    "constant": lambda rng, n: np.full(n, 7.0),
    "adjacent": lambda rng, n: 1 + rng.integers(0, 6, n) * np.finfo(float).eps,
    "huge": lambda rng, n: rng.uniform(-1, 1, n) * np.finfo(float).max,
    "tiny": lambda rng, n: rng.integers(-20, 20, n) * 2.0**-1040,
    "spread": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-200, 200, n),
}
WEIGHTS = {
    "none": lambda rng, n: np.ones(n),
    "whole": lambda rng, n: np.append(1.0, rng.integers(0, 4, n - 1)),
    "random": lambda rng, n: rng.uniform(0.2, 3, n),
    "uneven": lambda rng, n: 10 ** rng.uniform(-2, 2, n),
    "rare": lambda rng, n: rng.uniform(0.2, 3, n) * (rng.random(n) < 200 / n),
}
# A column is one of NUMBERS, or a number of declared levels.
ANY_COLUMN = (*NUMBERS, "copy", 2, 3, 4, 6)
ORDINARY_COLUMN = ("tied", "whole", "smooth", 2, 3, 5)


def examples(count):
    """The same examples on every run. FORESTRS_THOROUGHNESS multiplies their number."""
    return settings(
        max_examples=count * int(os.environ.get("FORESTRS_THOROUGHNESS", "1")),
        derandomize=True,
        database=None,
        deadline=None,
        # A smaller seed is no simpler, so shrinking would only take time.
        phases=[Phase.generate],
        suppress_health_check=[HealthCheck.too_slow],
    )


@dataclass(frozen=True)
class Case:
    """A table. forestrs gets its targets and weights multiplied by powers of two."""

    criterion: str
    n_rows: int
    columns: tuple
    seed: int
    n_classes: int = 2
    n_outputs: int = 1
    missing_share: float = 0.0
    weights: str = "none"
    targets: str = "smooth"
    noise: float = 0.7
    target_exponent: int = 0
    weight_exponent: int = 0

    @property
    def classifies(self):
        return self.criterion in CLASS_CRITERIA

    @property
    def n_levels(self):
        return tuple(kind if isinstance(kind, int) else 0 for kind in self.columns)

    def rows(self):
        rng, n = np.random.default_rng(self.seed), self.n_rows
        cells, effects = [], []
        for kind in self.columns:
            if isinstance(kind, int):
                # Skewed, so that some declared levels are rare or unused.
                cells.append(rng.choice(kind, n, p=rng.dirichlet(np.ones(kind) * 2)))
                effects.append(rng.normal(size=kind)[cells[-1]])
            else:
                # A copy ties with the column before it at every cut.
                copies = kind == "copy" and cells
                cells.append(cells[-1] if copies else NUMBERS.get(kind, NUMBERS["tied"])(rng, n))
                rank = np.unique(cells[-1], return_inverse=True)[1]
                effects.append(np.sin(rng.uniform(2, 8) * rank / (rank.max() + 1)))
        X = np.column_stack(cells).astype(float)
        is_missing = rng.random(X.shape) < self.missing_share * rng.choice([0, 1, 1, 1], X.shape[1])
        X[is_missing] = np.nan
        signal = np.column_stack(effects) + is_missing * rng.normal(size=X.shape[1])
        Y = np.hstack([self.output(rng, signal) for _ in range(self.n_outputs)])
        return Rows.of(X, Y, WEIGHTS[self.weights](rng, n))

    def output(self, rng, signal):
        width = self.n_classes if self.classifies else 1
        score = signal @ rng.normal(size=(signal.shape[1], width))
        score = score - score.mean(0) + self.noise * rng.normal(size=score.shape)
        if self.classifies:
            return np.eye(width)[score.argmax(1)]
        y = np.round(score) if self.targets == "tied" else score
        if self.criterion == "poisson":
            return np.maximum(y - y.max() + 4, 0)
        return np.round(y * 16) + 2.0**24 if self.targets == "offset" else y

    def probe(self, X):
        """New rows: the table's cells shuffled, some nudged onto thresholds and some blanked."""
        rng = np.random.default_rng(self.seed)
        mixed = np.take_along_axis(X, rng.integers(len(X), size=(60, X.shape[1])), axis=0)
        for column, kind in enumerate(self.columns):
            if isinstance(kind, int):
                mixed[:10, column] = rng.integers(kind, size=10)
            elif kind in ("tied", "whole"):
                mixed[:20, column] += 0.5
        mixed[rng.random(mixed.shape) < 0.25] = np.nan
        return np.vstack([X[:200], mixed])


@st.composite
def cases(
    draw,
    criteria,
    *,
    n_rows=(2, 50),
    columns=ANY_COLUMN,
    n_columns=(1, 4),
    n_classes=(2, 3, 5),
    n_outputs=(1,),
    missing_share=(0.0, 0.1, 0.35),
    weights=("none", "whole", "random", "uneven"),
    exponents=(0, -450, 450),
):
    def one_of(options):
        return draw(st.sampled_from(options))

    criterion, seed = one_of(criteria), draw(st.integers(0, 2**32 - 1))
    # Hypothesis favours the ends of a range, so the seed picks the sizes.
    rng = np.random.default_rng(seed)
    n_kinds = rng.integers(*n_columns, endpoint=True)
    return Case(
        criterion,
        n_rows=int(rng.integers(*n_rows, endpoint=True)),
        columns=tuple(columns[at] for at in rng.integers(len(columns), size=n_kinds)),
        seed=seed,
        n_classes=one_of(n_classes),
        n_outputs=one_of(n_outputs),
        missing_share=one_of(missing_share),
        weights=one_of(weights),
        targets=one_of(["smooth", "tied", "offset"]),
        target_exponent=0 if criterion in CLASS_CRITERIA else one_of(exponents),
        weight_exponent=2 * one_of(exponents),
    )
