import enum
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Path: TypeAlias = str | os.PathLike[str]
_Floats: TypeAlias = NDArray[np.float32]
_Progress: TypeAlias = Callable[[int, int], object] | None

class Error(RuntimeError): ...
class OptionError(Error): ...
class ModelError(Error): ...
class InputError(Error): ...
class OutputError(Error): ...
class ComputeError(Error): ...

class Backend(enum.Enum):
    auto = 0
    tuned = 1
    aten = 2

class Precision(enum.Enum):
    auto = 0
    fp16 = 1
    fp32 = 2

class MemoryPolicy(enum.Enum):
    auto = 0
    device = 1
    host = 2

class Model:
    path: Path
    folds: list[str]
    configuration: str
    trainer: str
    file_ending: str
    plans_json: str
    dataset_json: str
    channels: int
    classes: int
    highest_label: int
    transpose: list[int]
    slicewise: bool
    mirror_axes: list[int]  # of three, also in 2D
    def variant(self, mirror_axes: Sequence[int], one_fold: bool) -> Model: ...
    def read(
        self, files: Sequence[_Path], reorient: _Path, /
    ) -> tuple[_Floats, list[float], list[str]]: ...
    def cases_in(self, folder: _Path, /) -> list[list[Path]]: ...
    def read_mask(self, file: _Path, /) -> _Floats: ...

class BatchOptions:
    input: _Path
    output: _Path
    previous_stage: _Path
    reorient: str
    any_modality: bool
    overwrite: bool
    save_probabilities: bool
    save_uncertainty: bool
    preview: bool
    statistics: bool
    postprocessing: _Path
    report: _Path
    continue_prediction: bool
    parts: int
    part: int
    def add_case(self, inputs: Sequence[_Path], output: _Path, /) -> None: ...

class PreparedScan:
    crop: tuple[list[int], list[int]]  # the origin and the shape, along the model's axes
    def network_input(self) -> _Floats: ...

class Predictor:
    warnings: list[str]
    device: str
    backend: str
    def __init__(
        self,
        model: Model,
        device: str,
        backend: Backend,
        precision: Precision,
        memory_policy: MemoryPolicy,
        step_size: float,
        mirror: bool,
        gaussian: bool,
        /,
    ) -> None: ...
    def prepare(
        self, image: _Floats, spacing: Sequence[float], previous: NDArray[np.uint16] | None, /
    ) -> PreparedScan: ...
    def adopt(
        self,
        network_input: _Floats,
        scan_shape: Sequence[int],
        spacing: Sequence[float],
        crop_origin: Sequence[int],
        crop_shape: Sequence[int],
        /,
    ) -> PreparedScan: ...
    def predict(
        self, scan: PreparedScan, probabilities: bool, on_progress: _Progress, /
    ) -> tuple[NDArray[np.int16], _Floats | None, list[str]]: ...
    def logits(
        self, network_input: _Floats, on_progress: _Progress, /
    ) -> tuple[_Floats, list[str]]: ...
    def predict_files(
        self,
        options: BatchOptions,
        on_progress: Callable[[str, int, int], None],
        should_stop: Callable[[], bool],
        /,
    ) -> list[tuple[str, Path, int, str, list[str]]]: ...

def load_model(
    path: _Path,
    folds: Sequence[str],
    checkpoint: str,
    networks: Sequence[_Path],
    trust_trainer: bool,
    /,
) -> Model: ...
def assemble_model(
    plans_json: str,
    dataset_json: str,
    configuration: str,
    mirror_axes: Sequence[int],
    trainer: str,
    forwards: Sequence[Callable[[object], object]],
    device: str,
    /,
) -> Model: ...
def write_result(
    mask: _Path,
    labels: NDArray[np.uint16],
    geometry: bytes,
    probabilities: _Floats | None,
    properties: bytes,
    /,
) -> None: ...
