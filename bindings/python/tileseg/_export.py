"""Results as nnU-Net's predictor returns and writes them."""

import os
import pickle
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tileseg import _native

Properties = dict[str, Any]
Result = NDArray[Any] | tuple[NDArray[Any], NDArray[np.float32]]


def returned(
    labels: NDArray[Any], probabilities: NDArray[np.float32] | None, model: _native.Model
) -> Result:
    mask = labels.astype(np.uint8 if model.highest_label < 255 else np.uint16)
    return mask if probabilities is None else (mask, probabilities)


def write(
    stem: str,
    ending: str,
    labels: NDArray[np.int16],
    probabilities: NDArray[np.float32] | None,
    properties: Properties,
) -> None:
    """Each file appears whole, and the mask last."""
    geometry = {
        key: properties[key] for key in ("sitk_stuff", "nibabel_stuff") if key in properties
    } | {"spacing": [float(value) for value in properties["spacing"]]}
    folder = Path(stem).parent
    folder.mkdir(parents=True, exist_ok=True)
    if probabilities is not None:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".tileseg-") as staging:
            np.savez_compressed(Path(staging, "case.npz"), probabilities=probabilities)
            Path(staging, "case.pkl").write_bytes(pickle.dumps(properties))
            for kind in (".npz", ".pkl"):
                os.replace(Path(staging, "case" + kind), stem + kind)
    _native.write_mask(stem + ending, labels.view(np.uint16), pickle.dumps(geometry, protocol=4))
