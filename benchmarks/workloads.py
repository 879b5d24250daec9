"""The benchmark's models and scans: full-size networks with seeded random weights."""

import json
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import torch
from nnunetv2.postprocessing import remove_connected_components
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans
from timing import THREADS

Json = dict[str, Any]
Sizes = tuple[int, ...]


@dataclass(frozen=True)
class Workload:
    patch: Sizes  # (z, y, x), or (y, x) for a 2D network
    features: Sizes
    classes: int
    scan_shape: Sizes  # (x, y, z)
    scan_spacing: tuple[float, ...]  # (x, y, z), in mm
    model_spacing: tuple[float, ...]  # as the patch
    residual_blocks: Sizes | None = None
    flat_stages: int = 0  # the first stages have 1x3x3 kernels and pool only in the plane
    folds: int = 1
    mirror: bool = False
    scans: int = 1


STANDARD = (32, 64, 128, 256, 320, 320)
CUBE = (128, 128, 128)
WORKLOADS = {
    "fullres": Workload(CUBE, STANDARD, 25, (320, 320, 140), (0.9, 0.9, 2), (1.5,) * 3),
    "manyclass": Workload((112, 112, 128), STANDARD[:5], 118, (384, 384, 168), (1, 1, 2), (3,) * 3),
    "ensemble": Workload(
        (40, 56, 40),
        STANDARD[:4],
        3,
        (35, 50, 36),
        (1,) * 3,
        (1,) * 3,
        folds=5,
        mirror=True,
        scans=4,
    ),
    "resenc": Workload(
        CUBE, STANDARD, 16, (240, 240, 140), (0.8, 0.8, 2), (1.5,) * 3, (1, 3, 4, 6, 6, 6)
    ),
    "2d": Workload(
        (512, 512),
        (32, 64, 128, 256, 512, 512, 512, 512),
        3,
        (512, 512, 24),
        (0.75, 0.75, 3),
        (0.8, 0.8),
    ),
    "anisotropic": Workload(
        (40, 192, 160), STANDARD, 4, (256, 216, 16), (1.4, 1.4, 10), (4, 1.25, 1.25), flat_stages=2
    ),
}


def architecture(workload: Workload) -> Json:
    axes, stages = len(workload.patch), len(workload.features)
    flat = workload.flat_stages
    blocks = workload.residual_blocks
    name = "ResidualEncoderUNet" if blocks else "PlainConvUNet"
    return {
        "network_class_name": f"dynamic_network_architectures.architectures.unet.{name}",
        "arch_kwargs": {
            "n_stages": stages,
            "features_per_stage": workload.features,
            "conv_op": f"torch.nn.modules.conv.Conv{axes}d",
            "kernel_sizes": [[1, 3, 3]] * flat + [[3] * axes] * (stages - flat),
            "strides": [[1] * axes] + [[1, 2, 2]] * flat + [[2] * axes] * (stages - flat - 1),
            "n_blocks_per_stage" if blocks else "n_conv_per_stage": blocks or 2,
            "n_conv_per_stage_decoder": 1 if blocks else 2,
            "conv_bias": True,
            "norm_op": f"torch.nn.modules.instancenorm.InstanceNorm{axes}d",
            "norm_op_kwargs": {"eps": 1e-5, "affine": True},
            "nonlin": "torch.nn.LeakyReLU",
            "nonlin_kwargs": {"inplace": True},
        },
        "_kw_requires_import": ["conv_op", "norm_op", "nonlin"],
    }


def random_network(workload: Workload, seed: int) -> Any:
    torch.manual_seed(seed)
    name, arguments, imports = architecture(workload).values()
    network = get_network_from_plans(
        name, arguments, imports, 1, workload.classes, deep_supervision=False
    )
    for key, tensor in network.named_parameters():
        if key.endswith("norm.weight"):  # nnU-Net starts residual branches at zero
            tensor.data.uniform_(0.5, 1.5)
    return network.eval()


def plans(workload: Workload, torch_resampling: bool) -> Json:
    configuration = {
        "preprocessor_name": "DefaultPreprocessor",
        "patch_size": workload.patch,
        "spacing": workload.model_spacing,
        "normalization_schemes": ["CTNormalization"],
        "use_mask_for_norm": [False],
        "architecture": architecture(workload),
    }
    for role, order in (("data", 3), ("seg", 1), ("probabilities", 1)):
        options: Json = {"is_seg": role == "seg", "force_separate_z": None}
        if torch_resampling:
            configuration[f"resampling_fn_{role}"] = "resample_torch_fornnunet"
            options["num_threads"] = THREADS
        else:
            configuration[f"resampling_fn_{role}"] = "resample_data_or_seg_to_shape"
            options |= {"order": order, "order_z": 0}
        configuration[f"resampling_fn_{role}_kwargs"] = options
    return {
        "dataset_name": "Dataset001_Benchmark",
        "plans_name": "nnUNetPlans",
        "image_reader_writer": "SimpleITKIO",
        "transpose_forward": [0, 1, 2],
        "transpose_backward": [0, 1, 2],
        "configurations": {"default": configuration},
        "foreground_intensity_properties_per_channel": {
            "0": {"mean": 40, "std": 200, "percentile_00_5": -950, "percentile_99_5": 900}
        },
    }


def model_folder(results: Path, torch_resampling: bool = False) -> Path:
    name = "torch" if torch_resampling else "nnUNetPlans"
    return results / f"Dataset001_Benchmark/nnUNetTrainer__{name}__default"


def write_models(workload: Workload, results: Path, seed: int = 0) -> None:
    """Two model folders that share their weights and differ in their resampling."""
    labels = {"background": 0} | {f"organ {i}": i for i in range(1, workload.classes)}
    dataset = {"channel_names": {"0": "CT"}, "labels": labels, "file_ending": ".nii.gz"}
    for torch_resampling in (False, True):
        folder = model_folder(results, torch_resampling)
        folder.mkdir(parents=True)
        (folder / "plans.json").write_text(json.dumps(plans(workload, torch_resampling)))
        (folder / "dataset.json").write_text(json.dumps(dataset))
    for fold in range(workload.folds):
        checkpoint = {
            "network_weights": random_network(workload, seed + fold).state_dict(),
            "init_args": {"configuration": "default"},
            "trainer_name": "nnUNetTrainer",
            "inference_allowed_mirroring_axes": tuple(range(len(workload.patch))),
        }
        folder = model_folder(results) / f"fold_{fold}"
        folder.mkdir()
        torch.save(checkpoint, folder / "checkpoint_final.pth")
        (model_folder(results, True) / folder.name).symlink_to(folder.resolve())


def write_scan(shape: Sizes, spacing: tuple[float, ...], seed: int, file: Path) -> None:
    """A body of smooth, noisy tissue in air, as int16 Hounsfield units."""
    generator = torch.Generator().manual_seed(seed)
    coarse = torch.randn([1, 1, *(size // 16 + 2 for size in shape)], generator=generator)
    tissue = torch.nn.functional.interpolate(coarse, shape, mode="trilinear")[0, 0] * 250
    x, y = (torch.linspace(-1, 1, size) for size in shape[:2])
    tissue[(x[:, None] / 0.9) ** 2 + (y / 0.75) ** 2 > 1] = -1000
    tissue += torch.randn(shape, generator=generator) * 15
    file.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(tissue.short().numpy(), np.diag([*spacing, 1.0])), file)


def write_workload(workload: Workload, folder: Path) -> None:
    """Fills results/ (an nnUNet_results folder) and scans/."""
    write_models(workload, folder / "results")
    for index in range(workload.scans):
        file = folder / f"scans/scan{index}_0000.nii.gz"
        write_scan(workload.scan_shape, workload.scan_spacing, index, file)


def write_two_models(folder: Path) -> tuple[list[Path], Path]:
    """The fullres workload with a second model. Returns both, and a postprocessing.pkl."""
    workload = WORKLOADS["fullres"]
    write_workload(workload, folder)
    write_models(workload, folder / "second", seed=1)
    # As nnU-Net's search finds them: the whole foreground, and then some of the labels.
    # These have few pieces, as real organs do; nnU-Net's time grows with their number.
    targets = [list(range(1, workload.classes)), 8, 15, 16, 19]
    function = remove_connected_components.remove_all_but_largest_component_from_segmentation
    steps = folder / "postprocessing.pkl"
    arguments = [{"labels_or_regions": target} for target in targets]
    steps.write_bytes(pickle.dumps(([function] * len(targets), arguments)))
    return [model_folder(folder / name) for name in ("results", "second")], steps
