"""What a stored model must go on saying."""

import pandas as pd
from model_zoo import slots

PARSERS = {
    "date": pd.to_datetime,
    "datetime": pd.to_datetime,
    "zoned_datetime": pd.to_datetime,
    "duration": pd.to_timedelta,
}


def _intervals(model, frame):
    has_intervals = model._core.has_intervals
    return {"intervals": model.predict_interval(frame, 0.8).tolist()} if has_intervals else {}


def answers(model, records):
    """Plain values that JSON keeps exactly, for records whose times are ISO 8601 text."""
    frame = pd.DataFrame(records)
    for name, kind in model.feature_kinds.items():
        if kind in PARSERS:
            frame[name] = PARSERS[kind](frame[name])
    quantiles = model.predict_quantiles(frame, [0.1, 0.5]) if model._core.has_quantiles else None
    return _intervals(model, frame) | {
        "kinds": model.feature_kinds,
        "target": model.target_name,
        "n_nodes": model.n_nodes,
        "predictions": model.predict(frame).tolist(),
        "slots": slots(model, frame).tolist(),
        "quantiles": None if quantiles is None else quantiles.tolist(),
        "leaves": model.apply(frame).tolist(),
        "importances": model.feature_importances_.tolist(),
    }
