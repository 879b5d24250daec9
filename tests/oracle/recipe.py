"""Makes a tiny nnU-Net model with random weights, a scan for it, and nnU-Net's result.

Needs the packages in requirements.txt.
"""

import contextlib
import functools
import io
import json
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import nibabel as nib
import numpy as np
import SimpleITK as sitk
import skimage.io
import tifffile
import torch
from nnunetv2.inference import predict_from_raw_data as inference
from nnunetv2.utilities.find_objects import recursive_find_trainer_class_by_name
from nnunetv2.utilities.label_handling.label_handling import determine_num_input_channels
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager
from scipy import ndimage
from scipy.spatial.transform import Rotation

Json = dict[str, Any]
SPLINE = "resample_data_or_seg_to_shape"
TORCH = "resample_torch_fornnunet"
NO_RESAMPLING = "no_resampling_hack"
CLASSES = {"background": 0, "a": 1, "b": 2}
REGIONS = {"background": 0, "outer": [1, 2, 3], "inner": [2, 3], "core": 3, "ignore": 4}
REGION_ORDER = [1, 3, 2]


@dataclass
class Recipe:
    """Shapes and spacings are (z, y, x)."""

    reader: str = "SimpleITKIO"
    ending: str = ".nii.gz"
    shape: tuple[int, ...] = (9, 14, 13)
    spacing: tuple[float, ...] = (1.3, 0.9, 1.1)
    tilt_degrees: tuple[float, ...] = (0, 0, 0)
    left_handed: bool = False
    zero_border: bool = False

    patch: tuple[int, ...] = (8, 8, 8)
    model_spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    transpose: tuple[int, ...] = (0, 1, 2)
    normalizations: tuple[str, ...] = ("ZScoreNormalization",)
    use_mask: bool = False
    resampling: str = SPLINE
    image_options: Json = field(default_factory=dict)
    logit_options: Json = field(default_factory=dict)
    label_options: Json = field(default_factory=dict)
    labels: Json = field(default_factory=lambda: CLASSES)
    cascade: bool = False

    residual: bool = False
    old_plans: bool = False
    architecture: Json = field(default_factory=dict)
    trainer: str = "nnUNetTrainer"
    mirror_axes: tuple[int, ...] | None = None
    folds: int = 1
    weight_type: torch.dtype = torch.float32
    seed: int = 0


def architecture(recipe: Recipe) -> Json:
    axes = len(recipe.patch)
    name = "ResidualEncoderUNet" if recipe.residual else "PlainConvUNet"
    kernels, strides = [[3] * axes] * 2, [[1] * axes, [2] * axes]
    if recipe.old_plans:
        return {
            "UNet_class_name": name,
            "UNet_base_num_features": 3,
            "unet_max_num_features": 5,
            "n_conv_per_stage_encoder": [1, 1],
            "n_conv_per_stage_decoder": [1],
            "num_pool_per_axis": [1] * axes,
            "pool_op_kernel_sizes": strides,
            "conv_kernel_sizes": kernels,
        }
    arguments = {
        "n_stages": 2,
        "features_per_stage": [3, 5],
        "conv_op": f"torch.nn.modules.conv.Conv{axes}d",
        "kernel_sizes": kernels,
        "strides": strides,
        "n_blocks_per_stage" if recipe.residual else "n_conv_per_stage": 1,
        "n_conv_per_stage_decoder": 1,
        "conv_bias": True,
        "norm_op": f"torch.nn.modules.instancenorm.InstanceNorm{axes}d",
        "norm_op_kwargs": {"eps": 1e-5, "affine": True},
        "dropout_op": None,
        "dropout_op_kwargs": None,
        "nonlin": "torch.nn.LeakyReLU",
        "nonlin_kwargs": {"inplace": True},
    } | recipe.architecture
    imports = [k for k in ("conv_op", "norm_op", "dropout_op", "nonlin", "block") if k in arguments]
    return {
        "architecture": {
            "network_class_name": f"dynamic_network_architectures.architectures.unet.{name}",
            "arch_kwargs": arguments,
            "_kw_requires_import": imports,
        }
    }


def plans(recipe: Recipe) -> Json:
    base = architecture(recipe) | {
        "preprocessor_name": "DefaultPreprocessor",
        "patch_size": recipe.patch,
        "spacing": recipe.model_spacing[-len(recipe.patch) :],
        "normalization_schemes": recipe.normalizations,
        "use_mask_for_norm": [recipe.use_mask] * len(recipe.normalizations),
    }
    for role, order, options in (
        ("data", 3, recipe.image_options),
        ("probabilities", 1, recipe.logit_options),
        ("seg", 1, recipe.label_options),
    ):
        usual = {"is_seg": role == "seg", "force_separate_z": None}
        defaults = {SPLINE: usual | {"order": order, "order_z": 0}, TORCH: usual, NO_RESAMPLING: {}}
        base[f"resampling_fn_{role}"] = recipe.resampling
        base[f"resampling_fn_{role}_kwargs"] = defaults[recipe.resampling] | options
    trained = {"inherits_from": "base"} | ({"previous_stage": "base"} if recipe.cascade else {})
    intensities = {"mean": 90, "std": 35, "percentile_00_5": 30, "percentile_99_5": 200}
    return {
        "dataset_name": "Dataset001_Test",
        "plans_name": "nnUNetPlans",
        "image_reader_writer": recipe.reader,
        "transpose_forward": recipe.transpose,
        "transpose_backward": np.argsort(recipe.transpose).tolist(),
        "configurations": {"base": base, "trained": trained},
        "foreground_intensity_properties_per_channel": {
            str(channel): intensities for channel in range(len(recipe.normalizations))
        },
    }


def write_model(recipe: Recipe, folder: Path) -> None:
    dataset = {
        "channel_names": {str(i): f"channel {i}" for i in range(len(recipe.normalizations))},
        "labels": recipe.labels,
        "file_ending": recipe.ending,
    } | ({"regions_class_order": REGION_ORDER} if recipe.labels == REGIONS else {})
    folder.mkdir(parents=True)
    (folder / "dataset.json").write_text(json.dumps(dataset) + "\n")
    (folder / "plans.json").write_text(json.dumps(plans(recipe)) + "\n")

    manager = PlansManager(str(folder / "plans.json"))
    configuration = manager.get_configuration("trained")
    for fold in range(recipe.folds):
        torch.manual_seed(10 * recipe.seed + fold)
        network = recursive_find_trainer_class_by_name(recipe.trainer).build_network_architecture(
            manager,
            configuration,
            determine_num_input_channels(manager, configuration, dataset),
            manager.get_label_manager(dataset).num_segmentation_heads,
        )
        for name, tensor in [*network.named_parameters(), *network.named_buffers()]:
            if name.endswith(("norm.weight", "running_var")):
                tensor.data.uniform_(0.5, 1.5)
            elif name.endswith(("bias", "running_mean")):
                tensor.data.normal_(0, 0.1)
            elif "seg_layers" in name:
                # Features are mostly positive; uncentred, one class would win everywhere.
                tensor.data.sub_(tensor.mean(1, keepdim=True)).mul_(2)
        checkpoint = {
            "network_weights": network.to(recipe.weight_type).state_dict(),
            "_best_ema": np.float64(0.5),
            "init_args": {"configuration": "trained", "device": torch.device("cuda", 0)},
            "trainer_name": recipe.trainer,
            "inference_allowed_mirroring_axes": recipe.mirror_axes,
        }
        (folder / f"fold_{fold}").mkdir()
        torch.save(checkpoint, folder / f"fold_{fold}/checkpoint_final.pth")


def write_image(recipe: Recipe, voxels: np.ndarray, file: Path) -> None:
    """`voxels` is (z, y, x), or (y, x, colour) for a colour picture."""
    file.parent.mkdir(parents=True, exist_ok=True)
    directions = Rotation.from_euler("xyz", recipe.tilt_degrees, degrees=True).as_matrix()
    directions[:, 0] *= -1 if recipe.left_handed else 1
    if recipe.reader == "NaturalImage2DIO":
        skimage.io.imsave(file, np.squeeze(voxels).astype(np.uint8), check_contrast=False)
    elif recipe.reader == "Tiff3DIO":
        tifffile.imwrite(file, voxels)
        (file.parent / "scan.json").write_text(json.dumps({"spacing": recipe.spacing}) + "\n")
    elif recipe.reader.startswith("Nibabel"):
        affine = nib.affines.from_matvec(directions * recipe.spacing[::-1], [5, -7, 11])
        nib.save(nib.Nifti1Image(voxels.T, affine), file)
    else:
        flat = len(voxels) == 1 and recipe.reader == "SimpleITKIO"
        image = sitk.GetImageFromArray(voxels[0] if flat else voxels)
        image.SetSpacing(recipe.spacing[::-1])
        image.SetOrigin([5, -7, 11])
        if not flat:
            image.SetDirection(directions.ravel())
        sitk.WriteImage(image, file)


def write_inputs(recipe: Recipe, folder: Path) -> None:
    random = np.random.default_rng(recipe.seed)

    def blobs() -> np.ndarray:
        smooth = ndimage.gaussian_filter(random.normal(size=recipe.shape), 0.8)
        return np.asarray(np.clip(100 + 45 * smooth / smooth.std(), 1, 255), np.int16)

    channels = np.stack([blobs() for _ in recipe.normalizations])
    if recipe.zero_border:
        depth, height, width = recipe.shape
        channels[:, :, :2] = channels[:, :, :, -1] = channels[:, :, :5, :4] = 0
        channels[:, depth // 2, height // 2 + 1, width // 2] = 0  # a hole, which is filled
    if recipe.normalizations == ("RGBTo01Normalization",) * 3:
        channels = np.moveaxis(channels, 0, -1)
    for index, voxels in enumerate(channels):
        write_image(recipe, voxels, folder / f"in/scan_{index:04}{recipe.ending}")
    if recipe.cascade:
        previous = np.digitize(blobs(), [90, 130]).astype(np.uint8)
        write_image(recipe, previous, folder / f"previous/scan{recipe.ending}")


class TorchWithoutHalf:
    half = torch.float32

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield


def run_nnunet(recipe: Recipe, folder: Path) -> None:
    """Writes nnU-Net's labels and probabilities, with its fp16 sums widened to fp32."""
    gaussian = functools.partial(inference.compute_gaussian, dtype=torch.float32)
    predictor = inference.nnUNetPredictor(device=torch.device("cpu"), allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(str(folder / "model"), None)
    (folder / "expected").mkdir()
    wide_gaussian = mock.Mock(side_effect=gaussian)
    with mock.patch.multiple(inference, torch=TorchWithoutHalf(), compute_gaussian=wide_gaussian):
        predictor.predict_from_files_sequential(
            [sorted(map(str, (folder / "in").glob("scan_0*")))],
            str(folder / "expected"),
            save_probabilities=True,
            folder_with_segs_from_prev_stage=str(folder / "previous") if recipe.cascade else None,
        )


def make_case(recipe: Recipe, folder: Path) -> None:
    """Fills model/, in/, expected/ and, for a cascade, previous/."""
    with quietly():
        write_model(recipe, folder / "model")
        write_inputs(recipe, folder)
        run_nnunet(recipe, folder)
