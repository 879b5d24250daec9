"""Measures the memory and time of runs in blocks, on a volume of 8.6 GB and on a tenth of it."""

import argparse
import json
import math
import shutil
import tempfile
from pathlib import Path

import numpy as np
import zarr
from timing import Run, measure, print_header, print_row

FULL = (512, 2048, 2048)  # (z, y, x)
TENTH = (238, 950, 950)
PATCH = 64
CHUNK = 128
# With a step of 0.5 or 1, tiles would end just where these blocks do, which flatters the blocks.
STEP = "0.75"
LIMIT = ("--memory_limit", "1.5GB")
SMALL_NETWORK = Path(__file__).resolve().parents[1] / "tests/data/cases/nearest/model"


def write_model(folder: Path) -> Path:
    """The network has two stages of 3 and 5 channels. It normalises within the filled mask."""
    model = Path(shutil.copytree(SMALL_NETWORK, folder / "model"))
    plans = json.loads((model / "plans.json").read_text())
    plans["configurations"]["base"] |= {"patch_size": [PATCH] * 3, "use_mask_for_norm": [True]}
    (model / "plans.json").write_text(json.dumps(plans))
    return model


def write_volume(store: Path, shape: tuple[int, int, int]) -> Path:
    """Noisy waves of 8 bits. A few voxels are 0, which makes holes, and nothing is cropped."""
    array = zarr.create_array(store, shape=shape, chunks=(CHUNK,) * 3, dtype="uint8")
    noise = np.random.default_rng(0).integers(0, 8, (CHUNK,) * 3, np.uint8)
    for index in np.ndindex(*array.cdata_shape):
        box = tuple(
            slice(at * CHUNK, min((at + 1) * CHUNK, size))
            for at, size in zip(index, shape, strict=True)
        )
        z, y, x = ((40 + 40 * np.sin(at / 17)).astype(np.uint8) for at in np.ogrid[box])
        array[box] = z + y + x + noise[: z.size, : y.size, : x.size]
    return store


def differing_share(first: Path, second: Path) -> float:
    a, b = (np.asarray(zarr.open_array(mask / "0")[...]) for mask in (first, second))
    return float(np.mean(a != b))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = write_model(folder)
        scans = {shape: write_volume(folder / f"{shape[0]}.zarr", shape) for shape in (TENTH, FULL)}

        def predict(shape: tuple[int, int, int], mask: str, *flags: str) -> Run:
            files: list[str | Path] = ["-m", model, "-i", scans[shape], "-o", folder / mask]
            settings = ["-device", "cpu", "-step_size", STEP, "--verbose", *flags]
            return measure([options.program, "predict", *files, *settings])

        whole = predict(TENTH, "whole.ome.zarr")
        tenth = predict(TENTH, "tenth.ome.zarr", *LIMIT)
        full = predict(FULL, "full.ome.zarr", *LIMIT)
        whole = min(whole, predict(TENTH, "whole.ome.zarr"), key=lambda run: run.seconds)
        differing = differing_share(folder / "whole.ome.zarr", folder / "tenth.ome.zarr")

    costs = ("Time per voxel", "Tiles per voxel", "A tile in the network", "Outside the network")
    print_header("Volume", "Blocks", "Time and peak", *costs)
    for shape, run in ((TENTH, whole), (TENTH, tenth), (FULL, full)):
        size = math.prod(shape) / math.prod(TENTH)
        blocks = [line for line in run.output.splitlines() if line.startswith("  blocks of")]
        print_row(
            "x".join(map(str, shape)),
            blocks[0].split()[2].rstrip(":") if blocks else "none",
            run,
            f"{run.seconds / size / whole.seconds:.2f}",
            f"{run.tiles / size / whole.tiles:.2f}",
            f"{1000 * run.network_seconds / run.tiles:.1f} ms",
            f"{1 - run.network_seconds / run.seconds:.0%}",
        )
    print(f"\nThe share of labels that differ between the first two is {differing:.1e}.")


if __name__ == "__main__":
    main()
