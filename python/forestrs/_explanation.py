"""Divides each prediction among the columns."""

from dataclasses import dataclass
from typing import Any

from ._types import Array, Floats


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Each column's part in each prediction: `base_values + values.sum(axis=1)` is the prediction.

    Attributes
    ----------
    values
        Rows by columns for one numeric target. Otherwise rows by columns by `output_names`.
    base_values
        What is predicted when no column is known, for each row: `values` without its second axis.
    feature_names
        The columns, in the model's order.
    data
        Rows by columns of the explained values. It holds floats if all the columns are numbers,
        and otherwise objects: levels, dates and numbers, with `None` for a gap.
    output_names
        The classes, or the outputs, as text. One numeric target has one name too.
    """

    values: Floats
    base_values: Floats
    feature_names: list[str]
    data: Array
    output_names: list[str]

    def plot(self, *args: Any, **options: Any) -> Any:
        """Draws the explanation with matplotlib. It takes `plot_explanation`'s options."""
        from importlib import import_module

        return import_module("forestrs._plots").plot_explanation(self, *args, **options)

    def to_shap(self) -> Any:
        """The same numbers as a `shap.Explanation`, for shap's own plots."""
        try:
            import shap
        except ImportError as error:
            raise ImportError("to_shap needs the package shap: pip install shap") from error
        return shap.Explanation(
            self.values,
            base_values=self.base_values,
            data=self.data,
            feature_names=self.feature_names,
            output_names=self.output_names if self.values.ndim == 3 else None,
        )

    def __repr__(self) -> str:
        n_rows, n_columns = self.data.shape
        return f"<Explanation: {n_rows} rows, {n_columns} columns, of {self.output_names}>"
