"""What the GPU benchmark measures, what an H100 should reach, and where the files lie."""

import os
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACK_FOLDER = ROOT / "build/gpu-pack"
HOST_FOLDER = ROOT / "build/gpu-host"
RESULTS = Path(os.environ["TILESEG_RESULTS"])  # The user's folder, which may hold other files.
ARRAYS = HOST_FOLDER / "arrays"  # What one part leaves for another; too large for the results.


@dataclass(frozen=True)
class Case:
    classes: int
    folds: int
    mirror: bool
    times_faster: float  # than nnU-Net, eager

    def __str__(self) -> str:
        mirroring = "mirrored" if self.mirror else "not mirrored"
        return f"{self.classes} classes, {self.folds}-fold, {mirroring}"


TILE = Case(25, 1, False, 2)
SCANS = {"ensemble": Case(25, 5, True, 3), "manyclass": Case(118, 1, False, 20)}
TILE_SECONDS = 0.005
MANYCLASS_BYTES = 8e9
# The share of foreground voxels that may differ from nnU-Net's labels, by the type of its sums.
LABEL_LIMITS = {"fp32_sums": 0.01, "fp16_sums": 0.05}
# nnU-Net resamples one class after another, each for seconds; this many are timed.
EXPORTED_CLASSES = 3
