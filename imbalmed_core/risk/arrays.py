"""NumPy arrays as fields of the model's plain-data parts."""

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator


def _finite_array(value: Any) -> np.ndarray:
    array = np.array(value, dtype=float)
    if not np.isfinite(array).all():
        raise ValueError("numbers must be finite")
    return array


Array = Annotated[np.ndarray, PlainValidator(_finite_array), PlainSerializer(np.ndarray.tolist)]


class Part(BaseModel):
    """A piece of a fitted model: numbers and text only, so that it is saved as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
