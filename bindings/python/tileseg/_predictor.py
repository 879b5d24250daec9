"""Models, predictors and their results."""

import enum
import json
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar, cast, get_args

import numpy as np
from numpy.typing import NDArray

from tileseg import _native
from tileseg._arrays import as_floats, as_labels, as_spacing, like
from tileseg._turns import Turns, held_turns, working_for

if TYPE_CHECKING:
    import torch

Array = TypeVar("Array", NDArray[Any], "torch.Tensor")
AnyPath = str | os.PathLike[str]
Progress = Callable[[int, int], object]
Status = Literal["written", "skipped", "failed", "stopped"]
_Choice = TypeVar("_Choice", bound=enum.Enum)


def warn_of(messages: Iterable[str], depth: int = 3) -> None:
    """`depth` counts the frames from here to the user's call."""
    for message in messages:
        warnings.warn(message, stacklevel=depth)


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | int | np.integer | os.PathLike) else list(values)


def _choice(kind: type[_Choice], name: str) -> _Choice:
    if name not in kind.__members__:
        raise _native.OptionError(f"{name!r} is none of {', '.join(kind.__members__)}")
    return kind[name]


def device_name(device: "str | torch.device") -> str:
    return "cpu" if str(device).startswith("cpu:") else str(device)


class Model:
    """A trained model. It never changes, so predictors on any threads may share it."""

    def __init__(
        self,
        path: AnyPath,
        *,
        folds: int | str | Iterable[int | str] = (),
        checkpoint: str = "checkpoint_final.pth",
        networks: AnyPath | Iterable[AnyPath] = (),
        trust_trainer: bool = False,
    ) -> None:
        """`path` is its folder or zip. Without `folds`, those that exist are taken. `networks` are
        exported files, one for each fold, which are run as code. `trust_trainer` vouches that a
        trainer which tileseg does not know left the network as the plans describe it."""
        names = [str(fold) for fold in _listed(folds)]
        self._native = _native.load_model(
            path, names, checkpoint, _listed(networks), bool(trust_trainer)
        )

    @classmethod
    def _wrap(cls, native: _native.Model) -> Self:
        model = cls.__new__(cls)
        model._native = native
        return model

    @property
    def channels(self) -> int:
        return self._native.channels

    @property
    def classes(self) -> int:
        """Or regions: the length of the probabilities' first axis."""
        return self._native.classes

    @property
    def folds(self) -> list[str]:
        return self._native.folds

    @property
    def dataset(self) -> dict[str, Any]:
        """Its dataset.json, which names the channels and labels."""
        return cast(dict[str, Any], json.loads(self._native.dataset_json))

    def read(
        self, *files: AnyPath, reorient: AnyPath | None = None
    ) -> tuple[NDArray[np.float32], list[float]]:
        """A scan's voxels and spacing, from its channels' files, as this model must see them.
        `reorient` is as for `tileseg predict`. A warning says so if the scan is turned."""
        voxels, spacing, messages = self._native.read(files, reorient or "")
        warn_of(messages)
        return voxels, spacing


@dataclass(frozen=True)
class Prediction(Generic[Array]):
    labels: Array
    """int16 (z, y, x)."""
    probabilities: Array | None
    """float32 (class, z, y, x), if they were asked for."""


@dataclass(frozen=True)
class CaseResult:
    name: str
    output: Path
    status: Status
    error: str | None
    warnings: list[str]


class Predictor:
    """Runs one model on one device. Calls release the GIL, and those from several threads take
    turns. Ctrl-C, or an exception in `on_progress`, ends one before the network's next pass."""

    def __init__(
        self,
        model: Model,
        *,
        device: "str | torch.device | None" = None,
        step_size: float = 0.5,
        mirror: bool = True,
        gaussian: bool = True,
        precision: Literal["auto", "fp16", "fp32"] = "auto",
        memory_policy: Literal["auto", "device", "host"] = "auto",
        backend: Literal["auto", "tuned", "aten"] = "auto",
    ) -> None:
        """Without a `device`, it takes the first GPU, or else the CPU."""
        self.model = model
        self._native = _native.Predictor(
            model._native,
            "" if device is None else device_name(device),
            _choice(_native.Backend, backend),
            _choice(_native.Precision, precision),
            _choice(_native.MemoryPolicy, memory_policy),
            float(step_size),
            bool(mirror),
            bool(gaussian),
        )
        self._turns = Turns()
        warn_of(self._native.warnings)

    @property
    def device(self) -> str:
        return self._native.device

    @property
    def backend(self) -> str:
        """For people, such as "tuned (avx512)"."""
        return self._native.backend

    def predict(
        self,
        image: Array,
        spacing: Sequence[float],
        *,
        probabilities: bool = False,
        previous_stage: "NDArray[Any] | torch.Tensor | None" = None,
        on_progress: Progress | None = None,
    ) -> Prediction[Array]:
        """`image` is (channel, z, y, x) or (z, y, x), with its axes as `Model.read` gives them, and
        `spacing` is (z, y, x). A tensor gives tensors, on the CPU. `previous_stage` is a cascade's
        earlier labels. `on_progress` gets the tiles done and their total."""
        scan = self._prepare(image, spacing, previous_stage)
        labels, classes = self._segment(scan, probabilities, on_progress)
        return Prediction(like(image, labels), like(image, classes))

    def predict_logits(self, preprocessed: Array, *, on_progress: Progress | None = None) -> Array:
        """The mean logits (class, z, y, x) for an image that is already preprocessed."""
        values = as_floats(preprocessed, "the preprocessed image")
        with self._turns.take():
            logits, messages = self._native.logits(values, on_progress)
        warn_of(messages)
        return cast(Array, like(preprocessed, logits))

    def predict_files(
        self,
        source: AnyPath | Iterable[AnyPath | Sequence[AnyPath]],
        output: AnyPath,
        *,
        previous_stage: AnyPath | None = None,
        reorient: AnyPath | None = None,
        any_modality: bool = False,
        postprocessing: AnyPath | None = None,
        save_probabilities: bool = False,
        save_uncertainty: bool = False,
        preview: bool = False,
        statistics: bool = False,
        report: AnyPath | None = None,
        continue_prediction: bool = False,
        overwrite: bool = False,
        num_parts: int = 1,
        part_id: int = 0,
        on_progress: Callable[[str, int, int], object] | None = None,
    ) -> list[CaseResult]:
        """As `tileseg predict` with the flags of these names. `source` may also list cases, each a
        file or its channels' files. A case that fails raises nothing: its result says so.
        `on_progress` gets the case's name too, on another thread."""
        options = _native.BatchOptions()
        if isinstance(source, str | os.PathLike):
            options.input = source
        elif cases := list(source):
            for case in cases:
                options.add_case(_listed(case), "")
        else:
            return []
        options.output = output
        options.previous_stage = previous_stage or ""
        options.reorient, options.any_modality = os.fspath(reorient or ""), any_modality
        options.postprocessing = postprocessing or ""
        options.save_probabilities, options.save_uncertainty = save_probabilities, save_uncertainty
        options.preview, options.statistics = preview, statistics
        options.report = report or ""
        options.continue_prediction, options.overwrite = continue_prediction, overwrite
        options.parts, options.part = num_parts, part_id
        return self._run_batch(options, on_progress)

    def _prepare(
        self, image: object, spacing: Sequence[float], previous_stage: object
    ) -> _native.PreparedScan:
        earlier = None if previous_stage is None else as_labels(previous_stage, "previous_stage")
        return self._native.prepare(as_floats(image, "the image"), as_spacing(spacing), earlier)

    def _segment(
        self, scan: _native.PreparedScan, probabilities: bool, on_progress: Progress | None
    ) -> tuple[NDArray[np.int16], NDArray[np.float32] | None]:
        with self._turns.take():
            labels, classes, messages = self._native.predict(scan, bool(probabilities), on_progress)
        warn_of(messages, depth=4)
        return labels, classes

    def _run_batch(
        self, options: _native.BatchOptions, on_progress: Callable[[str, int, int], object] | None
    ) -> list[CaseResult]:
        raised: list[BaseException] = []
        turns = held_turns() | {self._turns}

        def report_progress(name: str, done: int, tiles: int) -> None:
            if on_progress is None or raised:
                return
            try:
                with working_for(turns):
                    on_progress(name, done, tiles)
            except BaseException as error:
                raised.append(error)

        # Only the main thread sees signals, so it waits while others work.
        with self._turns.take(), ThreadPoolExecutor(1) as worker:
            try:
                results = worker.submit(
                    self._native.predict_files, options, report_progress, lambda: bool(raised)
                ).result()
            except BaseException as error:
                raised.append(error)
        if raised:
            raise raised[0]
        return [
            CaseResult(name, output, get_args(Status)[status], error or None, messages)
            for name, output, status, error, messages in results
        ]
