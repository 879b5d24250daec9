"""Compares tileseg with nnU-Net on random recipes, and feeds its files to nnU-Net's ensembler."""

import argparse
import json
import pickle
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from nnunetv2.ensembling.ensemble import merge_files
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager
from recipe import CLASSES, NO_RESAMPLING, REGIONS, SPLINE, TORCH, Json, Recipe, make_case, quietly

ENDINGS = {
    "SimpleITKIO": [".nii.gz", ".nrrd", ".mha"],
    "SimpleITKIOWithReorient": [".nii.gz", ".nrrd"],
    "NibabelIO": [".nii.gz"],
    "NibabelIOWithReorient": [".nii.gz", ".nii"],
    "Tiff3DIO": [".tif"],
}
NORMALIZATIONS = ["ZScoreNormalization", "CTNormalization", "RescaleTo01Normalization"]
SPACINGS = [0.5, 0.7, 1.0, 1.0, 1.5, 2.0, 3.3]
LARGEST_PROBABILITY_ERROR = 2e-3
LARGEST_SHARE_OF_OTHER_LABELS = 1e-3


def resampling_options(dice: random.Random, function: str) -> Json:
    options: Json = {}
    if function != NO_RESAMPLING and dice.random() < 0.3:
        options["force_separate_z"] = dice.choice([True, False])
    if function == SPLINE and dice.random() < 0.4:
        options |= {"order": dice.randint(0, 5), "order_z": dice.choice([0, 1, 3])}
    if function == TORCH and dice.random() < 0.4:
        options["mode"] = dice.choice(["linear", "nearest", "nearest-exact", "bicubic", "area"])
        options["aniso_axis_mode"] = dice.choice(["linear", "nearest", "area"])
        options["memefficient_seg_resampling"] = dice.random() < 0.5
    return options


def random_recipe(seed: int) -> Recipe:
    dice = random.Random(seed)
    axes = dice.choice([2, 3, 3])
    reader = dice.choice(list(ENDINGS))
    function = dice.choice([SPLINE] * 5 + [TORCH] * 3 + [NO_RESAMPLING])
    strides = [[1] * axes] + [dice.choices([1, 2, 2], k=axes) for _ in range(2)]
    return Recipe(
        reader=reader,
        ending=dice.choice(ENDINGS[reader]),
        shape=tuple(dice.randint(7, 20) for _ in range(3)),
        spacing=tuple(dice.choices(SPACINGS, k=3)),
        tilt_degrees=tuple(dice.uniform(0, 360) for _ in range(3)),
        left_handed=dice.random() < 0.5,
        zero_border=dice.random() < 0.5,
        patch=tuple(dice.choices([8, 12, 20], k=axes)),
        model_spacing=tuple(dice.choices(SPACINGS[2:], k=3)),
        transpose=tuple(dice.sample(range(3), 3)),
        normalizations=tuple(dice.choices(NORMALIZATIONS, k=dice.choice([1, 1, 2, 5]))),
        use_mask=dice.random() < 0.5,
        resampling=function,
        image_options=resampling_options(dice, function),
        logit_options=resampling_options(dice, function),
        label_options=resampling_options(dice, function),
        labels=REGIONS if dice.random() < 0.25 else CLASSES,
        cascade=dice.random() < 0.3,
        residual=dice.random() < 0.4,
        architecture={
            "n_stages": 3,
            "features_per_stage": dice.choices([4, 16, 20, 40], k=3),
            "kernel_sizes": [dice.choices([1, 3, 3, 3, 3, 5], k=axes) for _ in range(3)],
            "strides": strides,
            "n_conv_per_stage_decoder": [1, 2],
            "conv_bias": dice.random() < 0.7,
        },
        trainer=dice.choice(["nnUNetTrainer", "nnUNetTrainer", "nnUNetTrainerBN"]),
        mirror_axes=tuple(dice.sample(range(axes), dice.randint(0, axes))) or None,
        folds=dice.choice([1, 1, 2]),
        seed=seed,
    )


def same_properties(ours: Any, theirs: Any) -> bool:
    if isinstance(theirs, dict):
        keys = theirs.keys() - {"class_locations"}  # samples for training
        return ours.keys() == keys and all(same_properties(ours[k], theirs[k]) for k in keys)
    return bool(ours == theirs if isinstance(theirs, str) else np.allclose(ours, theirs, atol=1e-4))


def differences(recipe: Recipe, folder: Path, command: list[str]) -> list[str]:
    ours, theirs = folder / "ours", folder / "expected"
    arguments = ["-m", folder / "model", "-i", folder / "in", "-o", ours, "--save_probabilities"]
    if recipe.cascade:
        arguments += ["-prev_stage_predictions", folder / "previous"]
    run = subprocess.run([*command, *arguments], capture_output=True, text=True, check=False)
    if run.returncode != 0:
        return [run.stderr]

    found = []
    if {file.name for file in ours.iterdir()} != {file.name for file in theirs.iterdir()}:
        found.append("other files")
    probabilities = [np.load(side / "scan.npz")["probabilities"] for side in (ours, theirs)]
    if (error := np.abs(probabilities[0] - probabilities[1]).max()) > LARGEST_PROBABILITY_ERROR:
        found.append(f"probabilities differ by {error:.2g}")
    if not same_properties(*(pickle.loads((s / "scan.pkl").read_bytes()) for s in (ours, theirs))):
        found.append("other properties")

    plans = PlansManager(str(ours / "plans.json"))
    reader = plans.image_reader_writer_class()
    labels = plans.get_label_manager(json.loads((ours / "dataset.json").read_text()))
    merge_files([str(ours / "scan.npz")] * 2, str(ours / "merged"), recipe.ending, reader, labels)
    expected, geometry = reader.read_seg(str(theirs / f"scan{recipe.ending}"))
    for name in ("scan", "merged"):
        result, result_geometry = reader.read_seg(str(ours / f"{name}{recipe.ending}"))
        if (share := np.mean(result != expected)) > LARGEST_SHARE_OF_OTHER_LABELS:
            found.append(f"{share:.2%} of the labels in {name} differ")
        if not same_properties(result_geometry, geometry):
            found.append(f"the geometry of {name} differs")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--first_seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--backend", default="auto")
    options = parser.parse_args()
    failed = 0
    for seed in range(options.first_seed, options.first_seed + options.count):
        recipe, folder = random_recipe(seed), Path(tempfile.mkdtemp())
        make_case(recipe, folder)
        with quietly():
            found = differences(
                recipe, folder, [options.binary, "predict", "--backend", options.backend]
            )
        if found:
            print(f"seed {seed}, kept in {folder}: {'; '.join(found)}", flush=True)
            failed += 1
        else:
            shutil.rmtree(folder)
    print(f"{options.count - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
