"""Serves a saved model over HTTP, with a request type made from the model's own columns.

FORESTRS_MODEL=churn.forest uvicorn service:app --app-dir examples
curl localhost:8000/predict --json '{"plan": "pro", "age": 41}'
"""

import datetime as dt
import os
from typing import Any

from fastapi import FastAPI, HTTPException
from pydantic import AwareDatetime, Field, NaiveDatetime, create_model

import forestrs

# JSON has no times, so pydantic reads them from ISO 8601 text.
TYPES: dict[str, Any] = {
    "number": float,
    "boolean": bool,
    "date": dt.date,
    "datetime": NaiveDatetime,
    "zoned_datetime": AwareDatetime,
    "duration": dt.timedelta,
}

model = forestrs.load(os.environ["FORESTRS_MODEL"])
types = {name: TYPES.get(kind, str) for name, kind in model.feature_kinds.items()}
types |= {name: type(levels[0]) for name, levels in model.levels.items() if levels}
for name in model.left_out_features:
    del types[name]
# Every column must be given, though it may be null. An alias lets it have any name.
fields: dict[str, Any] = {
    f"column_{at}": (own | None, Field(alias=name)) for at, (name, own) in enumerate(types.items())
}
Record = create_model("Record", **fields)

app = FastAPI(title="forestrs")


# A prediction is quicker than a handover to a thread, so it runs in the event loop.
@app.post("/predict")
async def predict(record: Record) -> dict[str, Any]:
    values = record.model_dump(by_alias=True)
    try:
        answer = {"prediction": model.predict_one(values)}
        if model.is_classifier:
            answer["probabilities"] = model.predict_proba_one(values)
    except ValueError as error:
        raise HTTPException(422, str(error)) from error
    return answer
