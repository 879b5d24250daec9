"""Runs trained nnU-Net v2 models from their unchanged folders.

>>> predictor = tileseg.Predictor(tileseg.Model("MODEL"))
>>> labels = predictor.predict(voxels, spacing=(2, 0.8, 0.8)).labels
"""

from typing import TYPE_CHECKING

from tileseg import _build

_build.load_native()

from tileseg._native import (  # noqa: E402
    ComputeError,
    Error,
    InputError,
    ModelError,
    OptionError,
    OutputError,
)
from tileseg._predictor import CaseResult, Model, Prediction, Predictor  # noqa: E402

__version__ = _build.VERSION
__all__ = [
    "CaseResult",
    "ComputeError",
    "Error",
    "InputError",
    "Model",
    "ModelError",
    "OptionError",
    "OutputError",
    "Prediction",
    "Predictor",
]

if TYPE_CHECKING:
    from tileseg.nnunet import nnUNetPredictor as nnUNetPredictor
else:

    def __getattr__(name: str) -> type:
        """Only nnUNetPredictor needs `torch`."""
        if name != "nnUNetPredictor":
            raise AttributeError(f"module 'tileseg' has no attribute {name!r}")
        from tileseg.nnunet import nnUNetPredictor

        return nnUNetPredictor
