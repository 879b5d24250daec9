import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tileseg._boxes import BoxSink, BoxSource

_Path: TypeAlias = str | os.PathLike[str]
_Floats: TypeAlias = NDArray[np.float32]
_Progress: TypeAlias = Callable[[int, int], object] | None
_Result: TypeAlias = tuple[NDArray[np.int16], _Floats | None, list[str]]
_Cases: TypeAlias = list[tuple[str, Path, int, str, list[str]]]

VERSION: str
LIBRARY: str  # the file of libtileseg

class Error(RuntimeError): ...
class OptionError(Error): ...
class ModelError(Error): ...
class InputError(Error): ...
class OutputError(Error): ...
class ComputeError(Error): ...

class LoadOptions:
    def __init__(self, values: dict[str, object], /) -> None: ...

class PredictorOptions:
    def __init__(self, values: dict[str, object], /) -> None: ...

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

class Task:
    first_member: Model

class Postprocessing: ...
class Device: ...

class BatchOptions:
    input: _Path
    output: _Path
    def __init__(self, values: dict[str, object], /) -> None: ...
    @staticmethod
    def flags() -> dict[str, str]: ...
    def add_case(self, inputs: Sequence[_Path], output: _Path, /) -> None: ...

class PreparedScan:
    crop: tuple[list[int], list[int]]  # the origin and the shape, along the model's axes
    def network_input(self) -> _Floats: ...

class Predictor:
    warnings: list[str]
    device: str
    backend: str
    def __init__(self, model: Model, device: str, options: PredictorOptions, /) -> None: ...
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
    ) -> _Result: ...
    def logits(
        self, network_input: _Floats, on_progress: _Progress, /
    ) -> tuple[_Floats, list[str]]: ...

class Session:
    def __init__(
        self, devices: list[Device], options: PredictorOptions, memory_limit: int, scratch: _Path, /
    ) -> None: ...
    def load(self, task: Task, /) -> list[str]: ...  # the warnings
    def run(
        self,
        task: Task,
        image: _Floats,
        spacing: Sequence[float],
        previous: NDArray[np.uint16] | None,
        postprocessing: Postprocessing,
        probabilities: bool,
        on_progress: _Progress,
        before_pass: Callable[[], None],
        /,
    ) -> _Result: ...
    def run_blocks(
        self,
        task: Task,
        source: BoxSource,
        spacing: Sequence[float],
        sink: BoxSink,
        block_size: int,
        on_progress: _Progress,
        before_pass: Callable[[], None],
        /,
    ) -> list[str]: ...  # the warnings

class TotalSegmentatorOptions:
    """The other fields of the library's struct are set by their names."""

    input: Path

_Download = Callable[[Path, int, int], object] | None

def load_task_file(task: _Path, offline: bool, on_download: _Download, /) -> Task: ...
def run_totalsegmentator(
    session: Session,
    options: TotalSegmentatorOptions,
    offline: bool,
    on_download: _Download,
    on_warning: Callable[[str], object],
    /,
) -> tuple[bytes, str]: ...
def choose_devices(names: str, /) -> list[Device]: ...
def load_model(path: _Path, options: LoadOptions, /) -> Model: ...
def load_task(
    paths: Sequence[_Path],
    options: LoadOptions,
    previous_model: _Path,
    has_labels: bool,
    postprocess: bool,
    /,
) -> Task: ...
def postprocessing_for(task: Task, file: _Path, keep_largest: bool, /) -> Postprocessing: ...
def predictor_batch(
    predictor: Predictor,
    options: BatchOptions,
    on_progress: Callable[[str, int, int], object],
    should_stop: Callable[[], bool],
    /,
) -> _Cases: ...
def session_batch(
    session: Session,
    task: Task,
    options: BatchOptions,
    on_progress: Callable[[str, int, int], object],
    should_stop: Callable[[], bool],
    /,
) -> _Cases: ...
def assemble_model(
    plans_json: str,
    dataset_json: str,
    configuration: str,
    mirror_axes: Sequence[int],
    trainer: str,
    forwards: Sequence[Callable[[object, object], None]],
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
