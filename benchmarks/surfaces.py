"""Times `tileseg evaluate --surfaces` against DeepMind's surface-distance, on 100 labels."""

import argparse
import csv
import tempfile
import time
import warnings
from pathlib import Path

import nibabel as nib
import numpy as np
import surface_distance as deepmind
from numpy.typing import NDArray
from timing import measure, print_header, print_row

SHAPE = (300, 512, 512)  # (z, y, x)
SPACING = (1.5, 0.75, 0.75)
LABELS = 100
TOLERANCE = 2.0
Mask = NDArray[np.uint8]


def organs(error_in_voxels: float) -> Mask:
    """Ellipsoids of many sizes that partly cover each other. Each is off by about the error."""
    layout, errors = np.random.default_rng(0), np.random.default_rng(1)
    mask = np.zeros(SHAPE, np.uint8)
    for label in range(1, LABELS + 1):
        radii = layout.uniform(0.6, 1.4, 3) * (70 - 0.6 * label) * np.array([0.5, 1, 1])
        centre = layout.uniform(radii + 10, np.array(SHAPE) - radii - 10)
        centre += errors.normal(0, error_in_voxels, 3)
        radii += errors.normal(0, error_in_voxels / 2, 3)
        box = tuple(
            slice(max(0, int(middle - radius)), min(size, int(middle + radius) + 2))
            for middle, radius, size in zip(centre, radii, SHAPE, strict=True)
        )
        offsets = zip(np.ogrid[box], centre, radii, strict=True)
        mask[box][sum(((at - middle) / radius) ** 2 for at, middle, radius in offsets) < 1] = label
    return mask


def deepmind_scores(files: list[Path]) -> NDArray[np.float64]:
    images = (nib.Nifti1Image.from_filename(file) for file in files)
    reference, prediction = (np.ascontiguousarray(np.asarray(each.dataobj).T) for each in images)
    scores = []
    for label in range(1, LABELS + 1):
        distances = deepmind.compute_surface_distances(
            reference == label, prediction == label, SPACING
        )
        scores.append(
            [
                deepmind.compute_robust_hausdorff(distances, 95),
                np.mean(deepmind.compute_average_surface_distance(distances)),
                deepmind.compute_surface_dice_at_tolerance(distances, TOLERANCE),
            ]
        )
    return np.array(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    program = parser.parse_args().program
    warnings.simplefilter("ignore", DeprecationWarning)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = [folder / "reference.nii.gz", folder / "prediction.nii.gz"]
        for file, error in zip(files, (0, 2), strict=True):
            nib.save(nib.Nifti1Image(organs(error).T, np.diag([*SPACING[::-1], 1])), file)
        flags = ["--surfaces", "--tolerance", str(TOLERANCE)]
        command: list[str | Path] = [program, "evaluate", *files, "-o", folder / "s.json", *flags]
        runs, times = [], []
        for _ in range(3):
            runs.append(measure(command))
            start = time.perf_counter()
            expected = deepmind_scores(files)
            times.append(time.perf_counter() - start)
        ours, seconds = min(runs, key=lambda run: run.seconds), min(times)
        rows = csv.DictReader((folder / "s_cases.csv").read_text().splitlines())
        columns = ("hd95_mm", "mean_distance_mm", "surface_dice")
        found = np.array([[float(row[column]) for column in columns] for row in rows])
    print_header("tileseg", "surface-distance", "Times faster", "Largest difference")
    difference = np.abs(found - expected).max()
    print_row(ours, f"{seconds:.1f} s", f"{seconds / ours.seconds:.1f}", f"{difference:.0e}")


if __name__ == "__main__":
    main()
