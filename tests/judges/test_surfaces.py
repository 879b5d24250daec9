"""Compares `evaluate --surfaces` with DeepMind's surface-distance and SciPy's bootstrap."""

import csv
import json

import numpy as np
import pytest
import surface_distance as deepmind
from installed import run, write_nifti
from scipy import ndimage, stats

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def rows_of(file):
    with file.open(encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def blobs(random, shape, smoothing):
    fields = [ndimage.gaussian_filter(random.normal(size=shape), smoothing) for _ in range(4)]
    return np.argmax(fields, axis=0).astype(np.uint8)


def expected_scores(reference, prediction, spacing, tolerance):
    distances = deepmind.compute_surface_distances(reference, prediction, spacing)
    there, back = deepmind.compute_average_surface_distance(distances)
    return {
        "dice": deepmind.compute_dice_coefficient(reference, prediction),
        "hd95_mm": deepmind.compute_robust_hausdorff(distances, 95),
        "mean_distance_from_reference_mm": there,
        "mean_distance_from_prediction_mm": back,
        "mean_distance_mm": (there + back) / 2,
        "surface_dice": deepmind.compute_surface_dice_at_tolerance(distances, tolerance),
    }


@pytest.mark.parametrize(
    "shape, spacing, tolerance",
    [
        ((30, 41, 36), (1, 1, 1), 1),
        ((14, 50, 45), (3.3, 0.7, 0.82), 2),
        ((40, 9, 33), (0.5, 5, 1.25), 0),
        ((70, 90), (0.6, 1.7), 1.5),
    ],
)
@pytest.mark.parametrize("regions", [False, True])
def test_scores_are_deepminds(tmp_path, shape, spacing, tolerance, regions):
    random = np.random.default_rng(1)
    smooth = blobs(random, shape, 4)
    stray = np.roll(smooth, 1, axis=-1) * (np.indices(shape)[0] < shape[0] // 2).astype(np.uint8)
    stray.flat[-1] = 1
    cases = {
        "noise": (blobs(random, shape, 0), blobs(random, shape, 0.7)),  # It has every kind of cell.
        "other": (smooth, blobs(random, shape, 4)),
        "shifted": (smooth, np.roll(smooth, 2, axis=1)),
        "stray": (smooth, stray),
    }
    for name, masks in cases.items():
        for folder, mask in zip(("ref", "pred"), masks, strict=True):
            write_nifti(tmp_path / folder / f"{name}.nii.gz", mask, spacing)
    if regions:
        labels = {"background": 0, "all": [1, 2, 3], "core": [2, 3], "spot": 3}
        dataset = {"channel_names": {"0": "T1"}, "labels": labels, "file_ending": ".nii.gz"}
        dataset["regions_class_order"] = [1, 2, 3]
        (tmp_path / "pred/dataset.json").write_text(json.dumps(dataset))
    run("evaluate", tmp_path / "ref", tmp_path / "pred", "--surfaces", "--tolerance", tolerance)

    rows = rows_of(tmp_path / "pred/summary_cases.csv")
    assert len(rows) == 12
    stored_spacing = np.float32(spacing).astype(float)
    for row in rows:
        values = [int(value) for value in row["label"].split("+")]
        reference, prediction = (np.isin(mask, values) for mask in cases[row["case"]])
        expected = expected_scores(reference, prediction, stored_spacing, tolerance)
        error = (prediction.sum() - reference.sum()) * stored_spacing.prod()
        expected |= {"volume_error_ml": error / 1000} if len(shape) == 3 else {}
        expected |= {"volume_error_mm2": error} if len(shape) == 2 else {}
        assert {key: float(row[key]) for key in expected} == pytest.approx(expected, abs=1e-4)


def test_intervals_are_the_percentile_bootstraps(tmp_path):
    random = np.random.default_rng(2)
    for index in range(40):
        for folder in ("ref", "pred"):
            write_nifti(tmp_path / folder / f"{index}.nii", blobs(random, (8, 8, 8), 1))
    run("evaluate", tmp_path / "ref", tmp_path / "pred", "--surfaces")
    cases = rows_of(tmp_path / "pred/summary_cases.csv")
    means = rows_of(tmp_path / "pred/summary_means.csv")
    assert len(means) == 21
    for row in means:
        values = [float(case[row["metric"]]) for case in cases if case["label"] == row["label"]]
        assert float(row["mean"]) == pytest.approx(np.mean(values), abs=1e-6)
        low, high = stats.bootstrap(
            [values], np.mean, method="percentile", rng=random
        ).confidence_interval
        # Two bootstraps differ by chance, by about 2% of the interval's width.
        ours = float(row["low_95"]), float(row["high_95"])
        assert ours == pytest.approx((low, high), abs=0.08 * (high - low))
