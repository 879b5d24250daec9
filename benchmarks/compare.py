"""Runs tileseg and its peers in turn on the same cores, and prints Markdown tables."""

import argparse
import re
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import numpy as np
from builds import compare_builds, equal_labels, predict_command
from published import compare_totalsegmentator
from timing import (
    GB,
    NETWORK_SECONDS,
    PEER_PROGRAMS,
    THREADS,
    Run,
    measure,
    print_header,
    print_row,
)
from workloads import WORKLOADS, write_scan, write_two_models, write_workload

AVX2_ONLY = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def run_tileseg(programs: Path, folder: Path, *flags: str) -> tuple[Run, float]:
    """The run, and the peak memory in bytes that --dry_run foretold for it."""
    command = predict_command(programs / "tileseg", folder, "tileseg", *flags)
    foretold = measure([*command, "--dry_run"]).numbers(r"^In all.* ([\d.]+) GB")[0] * GB
    return measure(command), foretold


def peer_variables(results: Path) -> dict[str, str]:
    # nnU-Net would otherwise predict on at most 8 threads.
    return {"nnUNet_results": str(results), "nnUNet_def_n_proc": str(THREADS)}


def peer_pass_seconds(peer: str, workload: str, variables: dict[str, str] | None = None) -> float:
    command: list[str | Path] = [sys.executable, Path(__file__).parent / "peer_tile.py"]
    return measure([*command, peer, workload], variables).numbers(r"^([\d.]+)$")[-1]


def compare_workload(programs: Path, name: str, folder: Path, torch_resampling: bool) -> None:
    workload = WORKLOADS[name]
    flags = [] if workload.mirror else ["--disable_tta"]
    ours, foretold = run_tileseg(programs, folder, *flags)
    cells = [name, ours]
    for plans in ["nnUNetPlans"] + ["torch"] * torch_resampling:
        command: list[str | Path] = [PEER_PROGRAMS / "nnUNetv2_predict"]
        if plans == "nnUNetPlans":
            measure([*command, "--help"])  # brings its code into the cache, as the dry run did ours
        command += ["-i", folder / "scans", "-o", folder / plans, "-d", "1", "-c", "default"]
        command += ["-p", plans, "-device", "cpu", "-npp", "0", "-nps", "0", *flags]
        command += ["-f", *map(str, range(workload.folds))]
        peer = measure(command, peer_variables(folder / "results"), may_be_killed=plans == "torch")
        cells += [peer, "" if peer.killed else f"{peer.seconds / ours.seconds:.1f}"]
    passes = sum(ours.numbers(r"(\d+) passes")) * peer_pass_seconds("pytorch", name)
    print_row(
        *cells,
        f"{passes:.1f} s",
        f"{passes / ours.seconds:.1f}",
        f"{equal_labels(folder / 'tileseg', folder / 'nnUNetPlans'):.3%}",
        f"{1 - ours.network_seconds / ours.seconds:.0%}",
        f"{foretold / GB:.2f} GB",
    )


def compare_workloads(names: list[str], options: argparse.Namespace) -> None:
    resampled = ["With torch resampling", "Times faster"] * options.torch_resampling
    print_header(
        "Workload", "tileseg", "nnU-Net", "Times faster", *resampled, "Its passes alone",
        "Times faster", "Equal labels", "Outside the network", "Dry run",
    )  # fmt: skip
    build_rows = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            write_workload(WORKLOADS[name], Path(folder))
            compare_workload(options.programs, name, Path(folder), options.torch_resampling)
            if options.against:
                both = [options.programs / "tileseg", options.against]
                build_rows += [
                    compare_builds(both, name, Path(folder), avx2) for avx2 in (False, True)
                ]
    if build_rows:
        print_header("Workload", "Kernels", "tileseg", "The other", "Times faster", "Equal labels")
    for row in build_rows:
        print_row(*row)


def compare_two_models(programs: Path, folder: Path) -> None:
    """One command against nnU-Net's four: two predictions, the ensemble and postprocessing."""
    models, steps = write_two_models(folder)
    scans = folder / "scans"
    command: list[str | Path] = [programs / "tileseg", "predict", "-device", "cpu", "--disable_tta"]
    command += ["-m", *models, "-i", scans, "-o", folder / "tileseg", "--postprocessing", steps]
    command += ["--threads", str(THREADS)]
    measure([*command, "--dry_run"])  # brings the code into the cache
    ours = measure(command)

    saved = [folder / f"saved{index}" for index in range(len(models))]
    predict: list[str | Path] = [PEER_PROGRAMS / "nnUNetv2_predict", "-i", scans, "-d", "1"]
    predict += ["-c", "default", "-f", "0", "-device", "cpu", "-npp", "0", "-nps", "0"]
    predict += ["--disable_tta", "--save_probabilities"]
    runs = [
        measure([*predict, "-o", output], peer_variables(model.parents[1]))
        for model, output in zip(models, saved, strict=True)
    ]
    mean = folder / "mean"
    runs.append(
        measure([PEER_PROGRAMS / "nnUNetv2_ensemble", "-np", "1", "-i", *saved, "-o", mean])
    )
    command = [PEER_PROGRAMS / "nnUNetv2_apply_postprocessing", "-np", "1", "-pp_pkl_file", steps]
    command += ["-i", mean, "-o", folder / "peer", "-plans_json", models[0] / "plans.json"]
    runs.append(measure(command))
    peer = Run(sum(run.seconds for run in runs), max(run.peak_bytes for run in runs), "")
    print_header("Two models", "tileseg", "nnU-Net", "Its commands", "Times faster", "Equal labels")
    print_row(
        "fullres, postprocessed",
        ours,
        peer,
        " + ".join(f"{run.seconds:.0f}" for run in runs) + " s",
        f"{peer.seconds / ours.seconds:.1f}",
        f"{equal_labels(folder / 'tileseg', folder / 'peer'):.3%}",
    )


def compare_tile(programs: Path) -> None:
    print_header("One 128^3 tile", "tileseg", "Peer", "Times faster", "Direct at the peak")
    for limit, variables, peers in (
        ("auto", {}, ["PyTorch", "OpenVINO"]),
        ("avx2", AVX2_ONLY, ["PyTorch"]),
    ):
        run = measure([programs / "tileseg_tile_benchmark", "3", limit], variables)
        ours = run.numbers(r"^\| tuned \S+ \| ([\d.]+)")[0]
        peak, direct = (run.numbers(each)[0] for each in (r"([\d.]+) G/s", r"([\d.]+) s at"))
        at_peak = f"{direct:.2f} s at {peak:.0f} G multiply-adds a second"
        for name in peers:
            theirs = peer_pass_seconds(name.lower(), "fullres", variables)
            label = name if limit == "auto" else f"{name}, both held to AVX2"
            print_row(label, f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}", at_peak)


def measure_growth(programs: Path, folder: Path) -> None:
    """The manyclass model on a scan at nearly its own spacing, and on one ten times as long."""
    write_workload(WORKLOADS["manyclass"], folder)
    shapes = ((128, 112, 168), (128, 112, 1680))
    print_header(
        "118 classes",
        "Short",
        "Long",
        "Bytes per added voxel",
        "Network seconds a tile",
        "Case seconds a tile",
    )
    for label, flags in (("Labels", []), ("With probabilities", ["--save_probabilities"])):
        runs = []
        for shape in shapes:
            write_scan(shape, (2.95, 2.95, 2.98), 0, folder / "scans/scan0_0000.nii.gz")
            runs.append(run_tileseg(programs, folder, "--disable_tta", *flags)[0])
        short, long = runs
        per_voxel = (long.peak_bytes - short.peak_bytes) / np.diff(np.prod(shapes, 1)).item()
        per_tile = [
            ", then ".join(f"{run.numbers(pattern)[0] / run.tiles:.2f}" for run in runs)
            for pattern in (NETWORK_SECONDS, r"wrote .* in ([\d.]+) s")
        ]
        print_row(label, short, long, f"{per_voxel:.1f}", *per_tile)


def main() -> None:
    parts = [*WORKLOADS, "two_models", "totalsegmentator", "tile", "growth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder with the built programs")
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)} (default: all)")
    parser.add_argument("--against", type=Path, help="another build's program, for the workloads")
    parser.add_argument(
        "--torch-resampling", action="store_true", help="run nnU-Net with its torch resampling too"
    )
    options = parser.parse_args()
    chosen = options.parts or parts
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}")

    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["?"]
    peers = {"totalsegmentator": "TotalSegmentator", "tile": "openvino"}
    packages = ["nnunetv2", "torch", *(peers[part] for part in chosen if part in peers)]
    versions = [f"{name} {metadata.version(name)}" for name in packages]
    print(f"{processor[0]}, {THREADS} cores;", ", ".join(versions))
    if workloads := [name for name in chosen if name in WORKLOADS]:
        compare_workloads(workloads, options)
    if "two_models" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            compare_two_models(options.programs, Path(folder))
    if "totalsegmentator" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            compare_totalsegmentator(options.programs, Path(folder))
    if "tile" in chosen:
        compare_tile(options.programs)
    if "growth" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            measure_growth(options.programs, Path(folder))


if __name__ == "__main__":
    main()
