"""Runs the installed program that the variable TILESEG_PREFIX names."""

import os
import subprocess
from pathlib import Path

import nibabel as nib
import numpy as np

CASES = Path(__file__).resolve().parents[1] / "data/cases"
PROGRAM = Path(os.environ["TILESEG_PREFIX"]) / "bin/tileseg"


def run(*arguments, status=0):
    done = subprocess.run([PROGRAM, *map(str, arguments)], env={}, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def write_nifti(file, voxels, spacing=(1, 1, 1)):
    """`voxels` and `spacing` are along (z, y, x) or (y, x)."""
    file.parent.mkdir(exist_ok=True)
    diagonal = [*spacing[::-1], 1, 1][:4]
    nib.save(nib.Nifti1Image(voxels.T, np.diag(diagonal)), file)
