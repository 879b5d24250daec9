"""The two sources of an nnUNetPredictor's model. Each keeps its predictor while settings last."""

import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from tileseg import _native
from tileseg._borrowed import BorrowedNetwork, Weights
from tileseg._predictor import AnyPath, Model, Predictor


@dataclass(frozen=True)
class Settings:
    device: str
    step_size: float
    gaussian: bool
    mirror_axes: tuple[int, ...]  # of the patch
    on_device: bool
    one_fold: bool

    def predictor(self, model: _native.Model) -> Predictor:
        return Predictor(
            Model._wrap(model),
            device=self.device,
            step_size=self.step_size,
            gaussian=self.gaussian,
            memory_policy="auto" if self.on_device else "host",
        )


class FolderModel:
    def __init__(
        self, path: AnyPath, folds: Iterable[int | str] | str | None, checkpoint: str
    ) -> None:
        self.native = Model(
            path, folds=() if folds is None else folds, checkpoint=checkpoint
        )._native
        self._checkpoint = checkpoint
        self._first_axis = int(self.native.slicewise)  # the engine counts three axes, also in 2D
        self.mirror_axes = (
            tuple(axis - self._first_axis for axis in self.native.mirror_axes) or None
        )
        self._kept: dict[Settings, Predictor] = {}

    @functools.cached_property
    def plans_manager(self) -> Any:
        from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

        return PlansManager(json.loads(self.native.plans_json))

    @functools.cached_property
    def configuration_manager(self) -> Any:
        return self.plans_manager.get_configuration(self.native.configuration)

    @contextmanager
    def predictor(
        self, settings: Settings, network: object, parameters: object
    ) -> Iterator[Predictor]:
        if network is not None or parameters is not None:
            raise _native.OptionError(
                "a model from a folder runs the folder's weights; to set the network or its "
                "parameters, call manual_initialization"
            )
        if settings not in self._kept:
            self._kept.clear()
            model = self.native
            if settings.one_fold and len(model.folds) > 1:
                model = _native.load_model(model.path, model.folds[:1], self._checkpoint, [])
            axes = [axis + self._first_axis for axis in settings.mirror_axes]
            self._kept[settings] = settings.predictor(model.with_mirror_axes(axes))
        yield self._kept[settings]


class LiveModel:
    def __init__(
        self, plans_manager: Any, configuration_manager: Any, dataset: dict[str, Any], trainer: str
    ) -> None:
        self.plans_manager, self.configuration_manager = plans_manager, configuration_manager
        # The manager has no name for its configuration, and a trainer may have changed it.
        name, plans = "manual_initialization", plans_manager.plans
        configuration = dict(configuration_manager.configuration)
        configuration.pop("inherits_from", None)
        plans = plans | {"configurations": plans["configurations"] | {name: configuration}}
        texts = [
            json.dumps(value, default=lambda array: array.tolist()) for value in (plans, dataset)
        ]
        self._assemble = functools.partial(_native.assemble_model, texts[0], texts[1], name)
        self._trainer = trainer
        # It describes the model, and never runs.
        self.native = self._assemble([], trainer, [lambda tile: tile], "cpu")
        self._kept: dict[object, tuple[BorrowedNetwork, Predictor]] = {}

    @contextmanager
    def predictor(
        self,
        settings: Settings,
        network: torch.nn.Module | None,
        parameters: Sequence[Weights] | None,
    ) -> Iterator[Predictor]:
        if network is None:
            raise _native.OptionError("there is no network")
        folds = None if settings.one_fold else parameters
        count = len(folds) if folds else 1
        if (key := (settings, network, count)) not in self._kept:
            borrowed = BorrowedNetwork(network, torch.device(settings.device))
            forwards = borrowed.forwards(count)
            model = self._assemble(settings.mirror_axes, self._trainer, forwards, settings.device)
            self._kept = {key: (borrowed, settings.predictor(model))}
        borrowed, predictor = self._kept[key]
        with borrowed.lent(folds):
            yield predictor
