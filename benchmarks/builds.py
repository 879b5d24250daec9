"""Runs two builds of tileseg in turn, to show what a change has gained."""

from pathlib import Path

import nibabel as nib
import numpy as np
from timing import THREADS, Run, measure
from workloads import WORKLOADS, model_folder

ROUNDS = 3


def equal_labels(first: Path, second: Path) -> float:
    def labels(folder: Path) -> np.ndarray:
        files = sorted(folder.glob("*.nii.gz"))
        return np.stack([np.asarray(nib.Nifti1Image.from_filename(file).dataobj) for file in files])

    return float(np.mean(labels(first) == labels(second)))


def predict_command(program: Path, folder: Path, output: str, *flags: str) -> list[str | Path]:
    command: list[str | Path] = [program, "predict", "-device", "cpu", "--verbose"]
    command += ["-m", model_folder(folder / "results"), "-i", folder / "scans"]
    return [*command, "-o", folder / output, "--threads", str(THREADS), *flags]


def compare_builds(programs: list[Path], name: str, folder: Path, avx2: bool) -> list[object]:
    """Returns a row. Other work on a shared machine only adds time, so the best run counts."""
    flags = [] if WORKLOADS[name].mirror else ["--disable_tta"]
    flags += ["--instruction_set", "avx2"] if avx2 else []
    variables = {"ONEDNN_MAX_CPU_ISA": "AVX2"} if avx2 else {}
    runs: list[list[Run]] = [[], []]
    for _ in range(ROUNDS):
        for side, program in enumerate(programs):
            command = predict_command(program, folder, f"build{side}", *flags)
            runs[side].append(measure(command, variables))
    ours, other = (min(each, key=lambda run: run.seconds) for each in runs)
    equal = equal_labels(folder / "build0", folder / "build1")
    kernels = "AVX2" if avx2 else "The best"
    return [name, kernels, ours, other, f"{other.seconds / ours.seconds:.2f}", f"{equal:.4%}"]
