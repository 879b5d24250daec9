"""Random cases for nnU-Net's ensembling, postprocessing and evaluation, with its results.

Without arguments, it writes tests/data/results. With the path of tileseg, it runs that on many
more cases and compares. Needs the packages in requirements.txt.
"""

import argparse
import contextlib
import io
import json
import pickle
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any
from unittest import mock

import nibabel as nib
import numpy as np
import SimpleITK as sitk
import skimage.io
import tifffile
from nnunetv2.ensembling.ensemble import ensemble_folders
from nnunetv2.evaluation.evaluate_predictions import compute_metrics_on_folder2
from nnunetv2.imageio.reader_writer_registry import recursive_find_reader_writer_by_name
from nnunetv2.postprocessing import remove_connected_components as components
from nnunetv2.utilities.label_handling.label_handling import LabelManager
from scipy import ndimage
from scipy.spatial.transform import Rotation

FIXTURES = Path(__file__).resolve().parent.parent / "data/results"
Json = dict[str, Any]
FORMATS = [
    ("SimpleITKIO", ".nii.gz"),
    ("SimpleITKIO", ".nrrd"),
    ("SimpleITKIO", ".mha"),
    ("SimpleITKIOWithReorient", ".nii.gz"),
    ("NibabelIO", ".nii.gz"),
    ("NibabelIOWithReorient", ".nii.gz"),
    ("Tiff3DIO", ".tif"),
    ("NaturalImage2DIO", ".png"),
    ("NaturalImage2DIO", ".tif"),
]
LABELS: dict[str, Json] = {
    "classes": {"labels": {"background": 0, "b": 2, "a": 1, "c": 3, "absent": 4, "ignore": 5}},
    "regions": {
        "labels": {"background": 0, "all": [1, 2, 3], "in": [3, 2], "core": 3, "rim": [1]},
        "regions_class_order": [1, 2, 3, 1],
    },
    "one_region": {"labels": {"background": 0, "all": [1, 2]}, "regions_class_order": [2]},
    "many": {"labels": {"background": 0} | {f"l{i}": i for i in range(1, 70)}},
}


class Case:
    """A folder in which one command's inputs and nnU-Net's results are made."""

    def __init__(self, folder: Path, seed: int, form: tuple[str, str], labels: str, size: int):
        self.folder, self.random, self.size = folder, np.random.default_rng(seed), size
        self.reader, self.ending = form
        self.io = recursive_find_reader_writer_by_name(self.reader)()
        self.dataset = LABELS[labels] | {"channel_names": {"0": "T1"}, "file_ending": self.ending}
        self.manager = LabelManager(self.dataset["labels"], self.dataset.get("regions_class_order"))

    def subfolder(self, name: str) -> Path:
        folder = self.folder / name
        folder.mkdir(parents=True)
        plans = {"image_reader_writer": self.reader, "label_manager": "LabelManager"}
        (folder / "plans.json").write_text(json.dumps(plans))
        (folder / "dataset.json").write_text(json.dumps(self.dataset))
        return folder

    def grid(self) -> tuple[tuple[int, ...], Json]:
        """The shape and the properties that the reader finds in a randomly placed scan."""
        shape = self.random.integers(5, self.size, 3)
        spacing = self.random.uniform(0.5, 3, 3)
        turn = Rotation.random(rng=self.random).as_matrix() * self.random.choice([-1, 1], 3)
        with tempfile.TemporaryDirectory() as scratch:
            file = f"{scratch}/scan_0000{self.ending}"
            if self.reader == "NaturalImage2DIO":
                skimage.io.imsave(file, np.zeros(shape[1:], np.uint8), check_contrast=False)
            elif self.reader == "Tiff3DIO":
                tifffile.imwrite(file, np.zeros(shape, np.uint8))
                Path(scratch, "scan.json").write_text(json.dumps({"spacing": list(spacing)}))
            else:
                image = sitk.GetImageFromArray(np.zeros(shape, np.uint8))
                image.SetSpacing(spacing)
                image.SetOrigin(self.random.uniform(-99, 99, 3))
                image.SetDirection(turn.ravel())
                sitk.WriteImage(image, file)
            voxels, properties = self.io.read_images([file])
        return voxels.shape[1:], properties

    def mask(self, shape: tuple[int, ...], values: list[int]) -> Any:
        """Blobs or specks, the latter so sparse that pieces tie."""
        noise = self.random.random((len(values), *shape))
        smooth = ndimage.gaussian_filter(noise, (0, *[self.random.uniform(0, 1.2)] * 3))
        foreground = self.random.random(shape) < self.random.choice([0.05, 0.15, 0.3, 1])
        return np.array(values)[smooth.argmax(0)] * foreground


def make_ensemble(case: Case) -> list[str]:
    folders = [case.subfolder(f"member{i}") for i in range(case.random.integers(2, 4))]
    shape, properties = case.grid()
    for folder in folders:
        # Tenths tie often, and their sums depend on the order.
        values = case.random.integers(0, 11, (case.manager.num_segmentation_heads, *shape)) / 10
        values = values.astype(np.float16 if folder.name == "member2" else np.float32)
        if len(values) == 1:
            values = np.asfortranarray(values)
        np.savez_compressed(folder / "scan.v1.npz", probabilities=values)
        protocol = int(case.random.integers(3, 6))
        (folder / "scan.v1.pkl").write_bytes(pickle.dumps(properties, protocol))
    ensemble_folders([str(folder) for folder in folders], str(case.folder / "expected"), True, 1)
    return ["ensemble", "-i", *(folder.name for folder in folders), "-o", "out", "--save_npz"]


def make_postprocessing(case: Case) -> list[str]:
    folder, manager = case.subfolder("in"), case.manager
    for name in ("a", "b_0000", "c"):
        shape, properties = case.grid()
        mask = case.mask(shape, manager.all_labels)
        case.io.write_seg(mask, str(folder / f"{name}{case.ending}"), properties)
    each = manager.foreground_regions if manager.has_regions else manager.foreground_labels
    steps = [{"labels_or_regions": labels} for labels in each]
    function = components.remove_all_but_largest_component_from_segmentation
    components.apply_postprocessing_to_folder(
        str(folder), str(case.folder / "largest"), [function] * len(steps), steps
    )
    steps = [
        {"labels_or_regions": manager.foreground_labels},
        {"labels_or_regions": [(1,), np.int64(2)], "background_label": 3},
        *steps[::-2],
        {"labels_or_regions": 0, "background_label": np.uint8(1)},
    ]
    (case.folder / "steps.pkl").write_bytes(pickle.dumps(([function] * len(steps), steps)))
    components.apply_postprocessing_to_folder(
        str(folder), str(case.folder / "expected"), [function] * len(steps), steps
    )
    return ["postprocess", "-i", "in", "-o", "out", "-pp_pkl_file", "steps.pkl"]


def make_evaluation(case: Case) -> list[str]:
    references, predictions = case.subfolder("ref"), case.subfolder("pred")
    values = case.manager.all_labels[:-1]
    ignored = [case.manager.ignore_label] if case.manager.has_ignore_label else []
    for name, present in (("a", values), ("b", values[:2]), ("c", [0])):
        shape, properties = case.grid()
        truth = case.mask(shape, present + ignored)
        guess = np.where(case.random.random(shape) < 0.3, case.mask(shape, present), truth)
        case.io.write_seg(truth, str(references / f"{name}{case.ending}"), properties)
        case.io.write_seg(guess, str(predictions / f"{name}{case.ending}"), properties)
    files = ["pred/dataset.json", "pred/plans.json"]
    (case.folder / "expected").mkdir()
    with contextlib.chdir(case.folder):
        compute_metrics_on_folder2("ref", "pred", *files, "expected/summary.json")
    options = ["-djfile", files[0], "-pfile", files[1], "-o", "out/summary.json"]
    return ["evaluate", "ref", "pred", *options]


MAKERS: dict[str, Callable[[Case], list[str]]] = {
    "ensemble": make_ensemble,
    "postprocess": make_postprocessing,
    "evaluate": make_evaluation,
}


@contextlib.contextmanager
def quietly_on_threads() -> Iterator[None]:
    """Each process that nnU-Net starts would take seconds to import torch."""
    context = mock.Mock(Pool=lambda _: ThreadPool(1))
    with (
        mock.patch("multiprocessing.get_context", return_value=context),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def contents(file: Path) -> Any:
    """What a file means, in a form that == compares."""
    if file.suffix == ".json":
        return json.loads(
            file.read_text(), parse_float=lambda text: f"{float(text):.11g}", parse_constant=str
        )
    if file.suffix == ".pkl":
        return repr(pickle.loads(file.read_bytes()))
    if file.suffix == ".npz":
        values = np.load(file)["probabilities"]
    elif file.suffix in (".png", ".tif"):
        values = skimage.io.imread(file)
    else:
        values = sitk.GetArrayFromImage(sitk.ReadImage(file))
    return values.dtype, values.shape, values.tobytes()


def placement(file: Path) -> list[float]:
    if file.suffix not in (".gz", ".nrrd", ".mha"):
        return []
    image = sitk.ReadImage(file)
    numbers = [*image.GetSpacing(), *image.GetOrigin(), *image.GetDirection()]
    if file.suffix == ".gz":
        nifti: Any = nib.load(file)
        numbers += [*nifti.affine.ravel(), nifti.header["qform_code"], nifti.header["sform_code"]]
    return numbers


def differences(ours: Path, theirs: Path) -> list[str]:
    names = {file.name for file in theirs.iterdir()}
    if extra := names ^ {file.name for file in ours.iterdir()}:
        return sorted(extra)
    return [
        name
        for name in names
        if contents(ours / name) != contents(theirs / name)
        or not np.allclose(placement(ours / name), placement(theirs / name), atol=1e-4)
    ]


def compare(program: Path, count: int) -> int:
    failures = 0
    for seed in range(count):
        form, labels = FORMATS[seed % len(FORMATS)], list(LABELS)[seed % len(LABELS)]
        for kind, make in MAKERS.items():
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                with quietly_on_threads():
                    runs = [(make(Case(folder, seed, form, labels, 20)), "out", "expected")]
                if kind == "postprocess":
                    runs.append(([kind, "-i", "in", "-o", "k", "--keep_largest"], "k", "largest"))
                for arguments, ours, theirs in runs:
                    run = subprocess.run([program, *arguments], cwd=folder, capture_output=True)
                    if problem := run.stderr or differences(folder / ours, folder / theirs):
                        failures += 1
                        print(kind, seed, form, labels, problem)
    print(f"{failures} runs differ in {count} rounds")
    return failures


def write_fixtures() -> None:
    shutil.rmtree(FIXTURES, ignore_errors=True)
    for seed, (kind, form, labels) in enumerate(
        [
            ("ensemble", FORMATS[5], "classes"),
            ("ensemble", FORMATS[3], "regions"),
            ("ensemble", FORMATS[4], "one_region"),
            ("postprocess", FORMATS[0], "classes"),
            ("postprocess", FORMATS[6], "regions"),
            ("evaluate", FORMATS[0], "classes"),
            ("evaluate", FORMATS[7], "regions"),
        ]
    ):
        size = 8 if kind == "ensemble" else 14
        with quietly_on_threads():
            MAKERS[kind](Case(FIXTURES / f"{kind}_{labels}", seed, form, labels, size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", type=Path)
    parser.add_argument("--rounds", type=int, default=36)
    arguments = parser.parse_args()
    if arguments.program is None:
        write_fixtures()
    elif compare(arguments.program.resolve(), arguments.rounds) > 0:
        sys.exit(1)


if __name__ == "__main__":
    main()
