"""Runs `tileseg totalsegmentator` beside TotalSegmentator, on full-size random networks."""

import json
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import torch
from timing import PEER_PROGRAMS, THREADS, measure, print_header, print_row
from workloads import WORKLOADS, Workload, plans, random_network, write_scan

TASKS = Path(__file__).parents[1] / "models/tasks/totalsegmentator"
SCAN_SHAPE = (512, 512, 300)
SCAN_SPACING = (0.65, 0.65, 1)


def write_model(workload: Workload, labels: list[str], folder: Path, seed: int) -> None:
    workload = replace(workload, classes=len(labels) + 1)
    own_plans = plans(workload, torch_resampling=False)
    own_plans["configurations"] = {"3d_fullres": own_plans["configurations"]["default"]}
    values = {name: value for value, name in enumerate(["background", *labels])}
    dataset = {"channel_names": {"0": "CT"}, "labels": values, "file_ending": ".nii.gz"}
    checkpoint = {
        "network_weights": random_network(workload, seed).state_dict(),
        "init_args": {"configuration": "3d_fullres"},
        "trainer_name": folder.name.split("__")[0],
        "inference_allowed_mirroring_axes": None,
    }
    (folder / "fold_0").mkdir(parents=True)
    (folder / "plans.json").write_text(json.dumps(own_plans))
    (folder / "dataset.json").write_text(json.dumps(dataset))
    torch.save(checkpoint, folder / "fold_0/checkpoint_final.pth")


def write_home(home: Path) -> None:
    """Writes TotalSegmentator's folder, with its reports to its makers turned off."""
    labels = json.loads((TASKS / "total.json").read_text())["labels"]
    for task, workload in (("total", "fullres"), ("total_fast", "manyclass")):
        models = json.loads((TASKS / f"{task}.json").read_text())["steps"][1]["models"]
        for seed, model in enumerate(models):
            folder = home / "nnunet/results" / model["path"]
            write_model(WORKLOADS[workload], model.get("labels", labels), folder, seed)
    settings = {"totalseg_id": "benchmark", "send_usage_stats": False, "prediction_counter": 0}
    (home / "config.json").write_text(json.dumps(settings))


def differing_share(first: Path, second: Path) -> float:
    """Returns the share of the scan's voxels at which any class's two masks differ."""
    differs = np.zeros(SCAN_SHAPE, bool, order="F")
    for file in second.glob("*.nii.gz"):
        ours, theirs = (nib.Nifti1Image.from_filename(each / file.name) for each in (first, second))
        differs |= np.asarray(ours.dataobj) != np.asarray(theirs.dataobj)
    return float(differs.mean())


def compare_totalsegmentator(programs: Path, folder: Path) -> None:
    write_home(folder / "home")
    write_scan(SCAN_SHAPE, SCAN_SPACING, 0, folder / "ct.nii.gz")
    variables = {"TOTALSEG_HOME_DIR": str(folder / "home"), "nnUNet_def_n_proc": str(THREADS)}
    variables["TOTALSEG_WEIGHTS_PATH"] = str(folder / "home/nnunet/results")
    measure([PEER_PROGRAMS / "TotalSegmentator", "--help"])  # This brings its code into the cache.
    print_header("117 files", "tileseg", "TotalSegmentator", "Times faster", "Equal labels")
    for name, flags in (("--fast", ["--fast"]), ("total", [])):
        common: list[str | Path] = ["-i", folder / "ct.nii.gz", "--device", "cpu", *flags, "-o"]
        outputs = [folder / side / name for side in ("tileseg", "peer")]
        ours = measure(
            [programs / "tileseg", "totalsegmentator", "--offline", *common, outputs[0]], variables
        )
        outputs[1].mkdir(parents=True)
        peer = measure([PEER_PROGRAMS / "TotalSegmentator", *common, outputs[1]], variables)
        equal = 1 - differing_share(*outputs)
        print_row(f"`{name}`", ours, peer, f"{peer.seconds / ours.seconds:.1f}", f"{equal:.3%}")
