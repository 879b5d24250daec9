"""Trains the demonstration model and writes it, with its scan, beside this file.

Needs `pip install nnunetv2==2.8.1 nilearn==0.14.1`. Runs on a CPU in about ten minutes.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import torch
from nilearn import datasets, image

HERE = Path(__file__).resolve().parent
DATASET_ID = 1
DATASET_NAME = "Dataset001_BrainTissue"
CONFIGURATION = "3d_fullres"
TRAINING_SPACING_MM = 2.0
SCAN_SPACING_MM = 1.5  # not the model's spacing, so that the demo resamples
FEATURES = [16, 32, 48]
PATCH = [48, 48, 48]
EPOCHS = 10
STEPS_PER_EPOCH = 50


def at_spacing(volume: Any, spacing_mm: float) -> Any:
    return image.resample_img(volume, np.eye(3) * spacing_mm, interpolation="linear")


def save_bytes(voxels: np.ndarray, like: Any, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(np.rint(voxels).astype(np.uint8), like.affine), path)


def save_t1(spacing_mm: float, path: Path) -> None:
    t1 = at_spacing(datasets.load_mni152_template(), spacing_mm)
    save_bytes(t1.get_fdata() * 255, t1, path)


def write_dataset(folder: Path) -> None:
    """One case: the T1 template, labelled with the most probable tissue of its maps."""
    save_t1(TRAINING_SPACING_MM, folder / "imagesTr/icbm152_0000.nii.gz")
    grey = at_spacing(datasets.load_mni152_gm_template(), TRAINING_SPACING_MM)
    white = at_spacing(datasets.load_mni152_wm_template(), TRAINING_SPACING_MM)
    tissues = [grey.get_fdata(), white.get_fdata()]
    labels = np.argmax([1 - tissues[0] - tissues[1], *tissues], axis=0)
    save_bytes(labels, grey, folder / "labelsTr/icbm152.nii.gz")
    description = {
        "channel_names": {"0": "T1"},
        "labels": {"background": 0, "grey matter": 1, "white matter": 2},
        "numTraining": 1,
        "file_ending": ".nii.gz",
    }
    (folder / "dataset.json").write_text(json.dumps(description))


def shrink_network(plans: dict[str, Any]) -> None:
    configuration = plans["configurations"][CONFIGURATION]
    plans["configurations"] = {CONFIGURATION: configuration}
    stages = len(FEATURES)
    configuration.update(patch_size=PATCH, batch_size=2)
    configuration["architecture"]["arch_kwargs"].update(
        n_stages=stages,
        features_per_stage=FEATURES,
        kernel_sizes=[[3, 3, 3]] * stages,
        strides=[[1, 1, 1]] + [[2, 2, 2]] * (stages - 1),
        n_conv_per_stage=[2] * stages,
        n_conv_per_stage_decoder=[2] * (stages - 1),
    )


def train(work: Path) -> Path:
    """Returns the trained model's folder."""
    for name in ("nnUNet_raw", "nnUNet_preprocessed", "nnUNet_results"):
        os.environ[name] = str(work / name)
    # nnunetv2 reads the variables above when it is imported.
    from nnunetv2.experiment_planning import plan_and_preprocess_api as planning
    from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

    write_dataset(work / "nnUNet_raw" / DATASET_NAME)
    planning.extract_fingerprints([DATASET_ID], num_processes=1)
    planning.plan_experiments([DATASET_ID])
    preprocessed = work / "nnUNet_preprocessed" / DATASET_NAME
    plans = json.loads((preprocessed / "nnUNetPlans.json").read_text())
    shrink_network(plans)
    (preprocessed / "nnUNetPlans.json").write_text(json.dumps(plans))
    planning.preprocess([DATASET_ID], configurations=[CONFIGURATION], num_processes=[1])

    os.environ["nnUNet_n_proc_DA"] = "0"  # augment in this process
    dataset = json.loads((preprocessed / "dataset.json").read_text())
    plans["continue_training"] = False
    trainer = nnUNetTrainer(plans, CONFIGURATION, "all", dataset, torch.device("cpu"))
    trainer.num_epochs = EPOCHS
    trainer.num_iterations_per_epoch = STEPS_PER_EPOCH
    trainer.num_val_iterations_per_epoch = 5
    trainer.run_training()
    return Path(trainer.output_folder_base)


def main() -> None:
    torch.manual_seed(0)
    np.random.seed(0)
    with tempfile.TemporaryDirectory() as work:
        trained = train(Path(work))
        for name in ("plans.json", "dataset.json", "fold_all/checkpoint_final.pth"):
            target = HERE / "model" / name
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(trained / name, target)
    save_t1(SCAN_SPACING_MM, HERE / "icbm152_t1.nii.gz")


if __name__ == "__main__":
    main()
