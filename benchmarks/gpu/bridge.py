"""tileseg's engine in this process, through bridge.cpp, with an nnU-Net predictor's model."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_bool, c_char_p, c_double, c_int64, c_void_p
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from targets import HOST_FOLDER

Labels = NDArray[np.uint16]
Predict = Callable[[NDArray[np.float32], Sequence[float]], tuple[Labels, dict[str, float]]]


class BridgeModel(ctypes.Structure):
    _fields_ = [
        ("patch", c_int64 * 3),
        ("spacing", c_double * 3),
        ("classes", c_int64),
        ("stages", c_int64),
        ("features", c_void_p),
        ("weights", c_void_p),
        ("weight_count", c_int64),
        ("mirror", c_bool),
        ("is_ct", c_bool),
        ("statistics", c_double * 4),
    ]


class BridgeRun(ctypes.Structure):
    _fields_ = [
        ("preparing_seconds", c_double),
        ("network_seconds", c_double),
        ("seconds", c_double),
        ("tiles", c_int64),
        ("sums_on_device", c_bool),
    ]


def flat_weights(predictor: Any) -> torch.Tensor:
    network, decoder = predictor.network, predictor.network.decoder
    modules = [network.encoder]
    for pair in zip(decoder.transpconvs, decoder.stages, strict=True):
        modules += pair
    modules.append(decoder.seg_layers[-1])
    folds = []
    for weights in predictor.list_of_parameters:
        network.load_state_dict(weights)
        folds.append(torch.cat([p.detach().flatten() for m in modules for p in m.parameters()]))
    return torch.cat(folds)


@contextmanager
def engine_like(predictor: Any, device: str) -> Iterator[Predict]:
    """Yields a function from a scan (z, y, x) and its spacing to labels and a BridgeRun."""
    library = ctypes.CDLL(str(HOST_FOLDER / "build/benchmarks/libtileseg_bridge.so"))

    def call(function: Any, *arguments: object) -> None:
        function.restype = c_char_p
        if failure := function(*arguments):
            raise RuntimeError(failure.decode())

    def predict(
        scan: NDArray[np.float32], spacing: Sequence[float]
    ) -> tuple[Labels, dict[str, float]]:
        scan = np.ascontiguousarray(scan, np.float32)
        labels, run = np.empty(scan.shape, np.uint16), BridgeRun()
        grid = (c_int64 * 3)(*scan.shape), (c_double * 3)(*spacing)
        call(library.bridge_predict, scan.ctypes, *grid, labels.ctypes, byref(run))
        return labels, {field[0]: getattr(run, field[0]) for field in run._fields_}

    configuration = predictor.configuration_manager
    intensities = predictor.plans_manager.foreground_intensity_properties_per_channel["0"]
    features = torch.tensor(configuration.network_arch_init_kwargs["features_per_stage"])
    weights = flat_weights(predictor)
    model = BridgeModel(
        tuple(configuration.patch_size),
        tuple(configuration.spacing),
        predictor.label_manager.num_segmentation_heads,
        len(features),
        features.data_ptr(),
        weights.data_ptr(),
        len(weights),
        predictor.use_mirroring,
        configuration.normalization_schemes == ["CTNormalization"],
        tuple(intensities[key] for key in ("percentile_00_5", "percentile_99_5", "mean", "std")),
    )
    try:
        call(library.bridge_open, byref(model), device.encode())
        yield predict
    finally:
        library.bridge_close()
