"""Training and scoring on a Dask cluster. `docs/dask.md` is the manual."""

try:
    from ._fit import fit
    from ._predict import predict, predict_proba
except ImportError as error:
    raise ImportError("forestrs.dask needs Dask: pip install 'forestrs[dask]'") from error

__all__ = ["fit", "predict", "predict_proba"]
