"""Fails if a file of io/ includes one from a later folder. The compiler would allow that."""

import sys
from collections.abc import Iterator
from pathlib import Path

from includes import included_by

# The folders of io/src in their order, each with the public headers that belong to it.
LAYERS = {
    "files": ("batch_options.h", "option_table.h", "resources.h", "uncertainty.h"),
    "formats": (),
    "scan": ("itk.h", "model_input.h", "scan.h"),
    "labels": ("postprocessing.h",),
    "task": ("model_set.h", "task.h", "task_files.h"),
    "outputs": ("dicom.h",),
    "cases": (),
    "batch": ("batch.h", "cohort.h", "session.h"),
    "tools": ("describe.h", "pass_trial.h", "results.h", "tileseg.h", "totalsegmentator.h"),
}


def layer_of(file: Path, io: Path) -> str | None:
    if not file.is_relative_to(io / "src"):
        return next((layer for layer, headers in LAYERS.items() if file.name in headers), None)
    folder = file.relative_to(io / "src").parts[0]
    return folder if folder in LAYERS else None


def faults_in(io: Path) -> Iterator[str]:
    order = list(LAYERS)
    for file in sorted(io.rglob("*.*")):
        if file.name in ("CMakeLists.txt", ".clang-tidy"):
            continue
        name, own = file.relative_to(io.parent), layer_of(file, io)
        if own is None:
            yield f"{name} belongs to no layer; move it, or enter it in .ci/layers.py"
            continue
        for header in included_by(file, [io / "src", io / "include"]):
            other = layer_of(header, io)
            if other is not None and order.index(other) > order.index(own):
                yield f"{name} includes {header.name} of {other}/, which comes after {own}/"


if __name__ == "__main__":
    sys.exit("\n".join(faults_in(Path(__file__).resolve().parents[1] / "io")) or 0)
