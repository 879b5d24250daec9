"""A Model is one trained model, and a Task is the models that together make one mask."""

import json
from collections.abc import Iterable
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from tileseg import _native, _runtime
from tileseg._arguments import AnyPath, DownloadProgress, listed, warn_of

Folds = int | str | Iterable[int | str]
_FINAL = "checkpoint_final.pth"


def _load_options(
    folds: Folds, checkpoint: str, networks: AnyPath | Iterable[AnyPath], trust_trainer: bool
) -> _native.LoadOptions:
    if files := listed(networks):
        _runtime.prepare_for_backend()
    names = [str(fold) for fold in listed(folds)]
    return _native.LoadOptions(
        dict(folds=names, checkpoint=checkpoint, networks=files, trust_trainer=trust_trainer)
    )


class Model:
    """A Model holds one trained model. It never changes, so any threads may share it."""

    def __init__(
        self,
        path: AnyPath,
        *,
        folds: Folds = (),
        checkpoint: str = _FINAL,
        networks: AnyPath | Iterable[AnyPath] = (),
        trust_trainer: bool = False,
    ) -> None:
        """Loads the model in the folder or zip `path`.

        Without `folds`, it loads the folds that exist. `networks` are exported files, one for each
        fold, which are run as code. With `trust_trainer`, you vouch that a trainer which tileseg
        does not know left the network as the plans describe it.
        """
        options = _load_options(folds, checkpoint, networks, trust_trainer)
        self._native = _native.load_model(path, options)

    @classmethod
    def _wrap(cls, native: _native.Model) -> Self:
        model = cls.__new__(cls)
        model._native = native
        return model

    @property
    def channels(self) -> int:
        """A scan must have this many channels."""
        return self._native.channels

    @property
    def classes(self) -> int:
        """The model has this many classes or regions, which are the probabilities' first axis."""
        return self._native.classes

    @property
    def folds(self) -> list[str]:
        """These folds were loaded."""
        return self._native.folds

    @property
    def dataset(self) -> dict[str, Any]:
        """This is the content of dataset.json, which names the channels and the labels."""
        return cast(dict[str, Any], json.loads(self._native.dataset_json))

    def read(
        self, *files: AnyPath, reorient: AnyPath | None = None
    ) -> tuple[NDArray[np.float32], list[float]]:
        """Reads a scan from its channels' files, and returns its voxels and its spacing.

        The axes lie as this model must see them, and a warning says so if the scan was turned.
        `reorient` means what the flag of `tileseg predict` does.
        """
        voxels, spacing, messages = self._native.read(files, reorient or "")
        warn_of(messages)
        return voxels, spacing


class Task:
    """A Task is one model, a cascade, an ensemble of those, or the steps of a task file.

    A Session runs it. It never changes, so any threads and sessions may share it.
    """

    def __init__(
        self,
        *paths: AnyPath,
        folds: Folds = (),
        checkpoint: str = _FINAL,
        networks: AnyPath | Iterable[AnyPath] = (),
        trust_trainer: bool = False,
        previous_model: AnyPath | None = None,
        has_previous_labels: bool = False,
        postprocess: bool = True,
    ) -> None:
        """Loads a model from each path, as Model does. Several are averaged.

        A dataset's folder or zip stands for the models and folds that nnU-Net chose for it. Unless
        `postprocess` is false, the labels then get the postprocessing that it chose too.

        A cascade's previous stage is loaded from `previous_model`, or else from beside the cascade.
        With `has_previous_labels` it is not loaded, and each scan must come with its labels.
        """
        options = _load_options(folds, checkpoint, networks, trust_trainer)
        self._native = _native.load_task(
            paths, options, previous_model or "", bool(has_previous_labels), bool(postprocess)
        )

    @classmethod
    def from_file(
        cls, task: AnyPath, *, offline: bool = False, on_download: DownloadProgress | None = None
    ) -> Self:
        """Loads a built-in task by its name, such as "total_fast", or a task file by its path.

        Missing weights are fetched unless `offline`. `on_download` then gets the folder, the bytes
        so far and their total, which is 0 while it is not known.
        """
        loaded = cls.__new__(cls)
        loaded._native = _native.load_task_file(task, bool(offline), on_download)
        return loaded

    @property
    def model(self) -> Model:
        """This is the first model, whose channels, labels and `read` hold for the whole task."""
        return Model._wrap(self._native.first_member)
