"""Writes tests/data/cases: one small model, scan and nnU-Net result for each feature."""

import dataclasses
import itertools
import shutil
from pathlib import Path

import numpy as np
import torch
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager
from recipe import NO_RESAMPLING, REGIONS, TORCH, Recipe, make_case

CASES = Path(__file__).resolve().parent.parent / "data/cases"
THICK = (4.0, 0.9, 1.1)
PICTURE = {"reader": "NaturalImage2DIO", "shape": (1, 21, 18), "patch": (16, 8)}
BOTTLENECK = "dynamic_network_architectures.building_blocks.residual.BottleneckD"

RECIPES = {
    "folds_and_mirrors": Recipe(folds=2, mirror_axes=(0, 1, 2), tilt_degrees=(5, 0, 170)),
    "smaller_than_patch": Recipe(
        shape=(4, 14, 5), ending=".mha", normalizations=("CTNormalization",), old_plans=True
    ),
    "masked_channels": Recipe(
        ending=".nrrd",
        tilt_degrees=(0, 20, 0),
        normalizations=("ZScoreNormalization", "RescaleTo01Normalization", "NoNormalization"),
        use_mask=True,
        zero_border=True,
        transpose=(2, 0, 1),
    ),
    "regions": Recipe(labels=REGIONS, zero_border=True, residual=True),
    "many_labels": Recipe(labels={"background": 0} | {f"l{i}": i for i in range(1, 300)}),
    "itk_reorient": Recipe(
        reader="SimpleITKIOWithReorient", tilt_degrees=(100, 10, 80), left_handed=True
    ),
    "nibabel": Recipe(reader="NibabelIO", ending=".nii", weight_type=torch.float16),
    "nibabel_reorient": Recipe(
        reader="NibabelIOWithReorient", tilt_degrees=(80, 170, 10), weight_type=torch.bfloat16
    ),
    "gipl": Recipe(ending=".gipl", trainer="nnUNetTrainerBN"),
    "itk_2d_image": Recipe(shape=(1, 21, 18), patch=(16, 8), ending=".nrrd"),
    "slices_of_a_volume": Recipe(patch=(8, 8), mirror_axes=(1,), transpose=(1, 2, 0)),
    "rgb_png": Recipe(**PICTURE, ending=".png", normalizations=("RGBTo01Normalization",) * 3),
    "rgb_tiff": Recipe(**PICTURE, ending=".tif", normalizations=("RGBTo01Normalization",) * 3),
    "grey_bmp": Recipe(**PICTURE, ending=".bmp"),
    "tiff_stack": Recipe(reader="Tiff3DIO", ending=".tif"),
    "tiff_of_three_slices": Recipe(reader="Tiff3DIO", ending=".tiff", shape=(3, 14, 13)),
    "thick_slices": Recipe(spacing=(0.9, 1.1, 4.0), shape=(14, 13, 5)),
    "spline_orders": Recipe(
        spacing=THICK,
        shape=(5, 14, 13),
        image_options={"order": 5, "order_z": 2},
        logit_options={"order": 3, "order_z": 1},
    ),
    "nearest": Recipe(
        spacing=(2.0, 0.5, 1.0), image_options={"order": 0}, logit_options={"order": 0}
    ),
    "no_resampling": Recipe(resampling=NO_RESAMPLING),
    "torch_cascade": Recipe(resampling=TORCH, cascade=True),
    "torch_modes": Recipe(
        resampling=TORCH,
        spacing=THICK,
        shape=(5, 14, 13),
        image_options={"mode": "bicubic"},
        logit_options={"mode": "area", "aniso_axis_mode": "nearest"},
    ),
    "cascade": Recipe(
        cascade=True, zero_border=True, use_mask=True, spacing=(0.5, 0.5, 1.1), shape=(12, 16, 13)
    ),
    "cascade_thick": Recipe(
        cascade=True, spacing=THICK, shape=(5, 14, 13), label_options={"order": 3, "order_z": 1}
    ),
    "odd_layers": Recipe(
        patch=(6, 8, 8),
        architecture={
            "kernel_sizes": [[5, 1, 3], [3, 3, 1]],
            "strides": [[1, 1, 1], [3, 1, 2]],
            "conv_bias": False,
            "nonlin": "torch.nn.ReLU",
            "nonlin_first": True,
            "dropout_op": "torch.nn.Dropout3d",
            "dropout_op_kwargs": {"p": 0.5},
        },
    ),
    "bottleneck": Recipe(
        residual=True,
        architecture={"block": BOTTLENECK, "bottleneck_channels": 4, "stem_channels": 2},
    ),
}


def make_varied_case(recipe: Recipe, folder: Path) -> None:
    """Tries seeds until no label dominates: a result without borders would show little."""
    for seed in itertools.count():
        make_case(dataclasses.replace(recipe, seed=seed), folder)
        reader = PlansManager(str(folder / "model/plans.json")).image_reader_writer_class()
        labels = reader.read_seg(str(folder / f"expected/scan{recipe.ending}"))[0]
        counts = np.bincount(labels.astype(int).ravel())
        if counts.max() < 0.8 * labels.size and len(counts) > min(len(recipe.labels) - 3, 256):
            return
        shutil.rmtree(folder)


def main() -> None:
    shutil.rmtree(CASES, ignore_errors=True)
    for name, recipe in RECIPES.items():
        make_varied_case(recipe, CASES / name)
        unneeded = ["dataset.json", "plans.json", "predict_from_raw_data_args.json"]
        for file in unneeded + (["scan.npz"] if len(recipe.labels) > 10 else []):
            (CASES / name / "expected" / file).unlink()


if __name__ == "__main__":
    main()
