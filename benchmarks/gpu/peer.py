"""nnU-Net's predictor and the benchmark's inputs, on a host without nnU-Net's file readers."""

import json
import sys
from typing import Any
from unittest import mock

import numpy as np
import torch
from numpy.typing import NDArray
from targets import ROOT, Case

# nnU-Net imports these, but calls none of them between an array and its labels.
for unused in ("SimpleITK", "blosc2", "cc3d", "nibabel", "nibabel.orientations"):
    sys.modules[unused] = mock.MagicMock()

import workloads  # noqa: E402
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor  # noqa: E402
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans  # noqa: E402
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager  # noqa: E402

SCAN_SPACING = (1.5, 0.8, 0.8)  # (z, y, x), in mm
MODEL_SPACING = (1.5, 1.5, 1.5)


def workload_of(case: Case, device: str) -> workloads.Workload:
    """At full size for a GPU, and tiny for a rehearsal on the CPU."""
    if device == "cpu":
        return workloads.Workload(
            (16, 16, 16), (8, 12), case.classes, (40, 36, 22), SCAN_SPACING[::-1], MODEL_SPACING
        )
    shape = (512, 512, 300)
    return workloads.Workload(
        workloads.CUBE, workloads.STANDARD, case.classes, shape, SCAN_SPACING[::-1], MODEL_SPACING
    )


def random_scan(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Smooth, noisy tissue in Hounsfield units, of which nothing is cropped."""
    generator = torch.Generator().manual_seed(0)
    coarse = 250 * torch.randn([1, 1, *(size // 16 + 2 for size in shape)], generator=generator)
    scan = torch.nn.functional.interpolate(coarse, shape, mode="trilinear")[0, 0]
    return np.asarray(scan.add_(torch.randn(shape, generator=generator), alpha=15))


def make_predictor(
    plans: workloads.Json, classes: int, folds: list[Any], mirror: bool, device: str
) -> Any:
    manager = PlansManager(plans)
    configuration = manager.get_configuration(manager.available_configurations[0])
    network = get_network_from_plans(
        configuration.network_arch_class_name,
        configuration.network_arch_init_kwargs,
        configuration.network_arch_init_kwargs_req_import,
        1,
        classes,
        deep_supervision=False,
    )
    dataset = {"labels": {str(i or "background"): i for i in range(classes)}}
    predictor = nnUNetPredictor(use_mirroring=mirror, device=torch.device(device), allow_tqdm=False)
    predictor.manual_initialization(
        network, manager, configuration, folds, dataset, "nnUNetTrainer", (0, 1, 2)
    )
    return predictor


def random_predictor(case: Case, device: str) -> Any:
    workload = workload_of(case, device)
    folds = [workloads.random_network(workload, fold).state_dict() for fold in range(case.folds)]
    plans = workloads.plans(workload, torch_resampling=False)
    return make_predictor(plans, case.classes, folds, case.mirror, device)


def demo_predictor(device: str) -> Any:
    folder = ROOT / "models/demo/model"
    checkpoint = torch.load(folder / "fold_all/checkpoint_final.pth", "cpu", weights_only=False)
    plans = json.loads((folder / "plans.json").read_text())
    classes = len(json.loads((folder / "dataset.json").read_text())["labels"])
    return make_predictor(plans, classes, [checkpoint["network_weights"]], False, device)
