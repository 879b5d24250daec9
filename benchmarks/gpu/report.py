"""Runs the GPU benchmark's parts and prints their figures: report.py DEVICE SECONDS.

The exit status is 1 if a part failed, labels differ too much, or a GPU missed a target.
"""

import json
import math
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import targets
from targets import ARRAYS, RESULTS, SCANS, TILE

Figures = dict[str, float]  # NaN for what was not measured
# torch.compile takes longest and decides no target, so it gets the time that is left.
PARTS = ("demo", "tile", *SCANS, "eager", "compiled")


@dataclass(frozen=True)
class Check:
    subject: str
    found: float
    limit: float
    unit: str
    at_least: bool = False

    @property
    def met(self) -> bool:
        return self.found >= self.limit if self.at_least else self.found <= self.limit


def run_parts(device: str, seconds: float) -> list[str]:
    """Returns the parts that failed, or that decide a target and ran out of time."""
    deadline, failed = time.monotonic() + seconds, []
    for part in PARTS:
        start = time.monotonic()
        # Unlike subprocess's own limit, `timeout` also ends the compiler's workers.
        limit = ["timeout", "--kill-after=2", f"{deadline - start:.1f}"]
        command = [*limit, sys.executable, str(Path(__file__).with_name("measure.py")), device]
        with (RESULTS / f"{part}.log").open("w") as log:
            in_time = deadline - start > 1
            done = in_time and not subprocess.call([*command, part], stdout=log, stderr=log)
        outcome = "done" if done else "FAILED" if time.monotonic() < deadline - 1 else "OUT OF TIME"
        print(f"{part}: {outcome} after {time.monotonic() - start:.0f} s")
        if not done:
            if (part, outcome) != ("compiled", "OUT OF TIME"):
                failed.append(part)
            print((RESULTS / f"{part}.log").read_text()[-1200:])
    return failed


def read_figures() -> Figures:
    figures: Figures = defaultdict(lambda: math.nan)
    for line in (RESULTS / "figures.jsonl").read_text().splitlines():
        figures.update(json.loads(line))
    return figures


def peer_stages(figures: Figures, name: str, mode: str) -> list[float]:
    return [figures["peer preprocessing"], figures[f"{name} {mode}"], figures[f"{name} export"]]


def print_row(*cells: object) -> None:
    texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join("not measured" if text == "nan" else text for text in texts), "|")


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_times(figures: Figures) -> None:
    print_header("One tile", "ms")
    for runner in ("tileseg", "eager", "compiled"):
        name = runner if runner == "tileseg" else f"nnU-Net, {runner}"
        print_row(name, 1000 * figures[f"tile {runner}"])
    print_header("Array to labels, in seconds", "Runner", "Preparing", "Tiles", "The rest", "All")
    for name, case in SCANS.items():
        preparing, tiles, whole, on_device = (
            figures[f"{name} tileseg {key}"]
            for key in ("preparing_seconds", "network_seconds", "seconds", "sums_on_device")
        )
        runner = "tileseg" if on_device else "tileseg, sums on the host"
        print_row(case, runner, preparing, tiles, whole - preparing - tiles, whole)
        for mode in ("eager", "compiled"):
            stages = peer_stages(figures, name, mode)
            print_row("", f"nnU-Net, {mode} (*)", *stages, sum(stages))
    print(
        f"\n(*) Its export is extrapolated from resampling {targets.EXPORTED_CLASSES} classes,"
        " and leaves out its choice of labels."
    )


def speed_checks(figures: Figures) -> list[Check]:
    tile = figures["tile tileseg"]
    checks = [
        Check("One tile", figures["tile eager"] / tile, TILE.times_faster, "times faster", True),
        Check("One tile", 1000 * tile, 1000 * targets.TILE_SECONDS, "ms"),
    ]
    for name, case in SCANS.items():
        ratio = sum(peer_stages(figures, name, "eager")) / figures[f"{name} tileseg seconds"]
        checks.append(Check(str(case), ratio, case.times_faster, "times faster (*)", True))
    memory = figures["manyclass device_bytes"] / 1e9, targets.MANYCLASS_BYTES / 1e9
    return [*checks, Check(str(SCANS["manyclass"]), *memory, "GB on the device")]


def label_checks(figures: Figures) -> list[Check]:
    compared = [("demo", "The demo, against the CPU", sums) for sums in targets.LABEL_LIMITS]
    compared += [(name, str(case), "fp16_sums") for name, case in SCANS.items()]
    return [
        Check(
            subject,
            100 * figures[f"{name} {sums}"],
            100 * targets.LABEL_LIMITS[sums],
            f"% of foreground unlike nnU-Net's with {sums.replace('_', ' ')}",
        )
        for name, subject, sums in compared
    ]


def main() -> int:
    device, seconds = sys.argv[1:]
    shutil.rmtree(ARRAYS, ignore_errors=True)
    ARRAYS.mkdir()
    (RESULTS / "figures.jsonl").write_text("")
    profiles = [RESULTS / f"{part}.profile" for part in PARTS]
    for profile in profiles:
        profile.unlink(missing_ok=True)
    failed = run_parts(device, float(seconds))
    for profile in filter(Path.exists, profiles):
        print(f"\nThe top of {profile}:")
        print("\n".join(line[:170] for line in profile.read_text().splitlines()[:14]))

    figures = read_figures()
    speeds, labels = speed_checks(figures), label_checks(figures)
    binding = labels if device == "cpu" else speeds + labels
    if device == "cpu":
        print("\nA rehearsal with tiny networks on the CPU: its times mean nothing.")
    print_times(figures)
    print_header("Target on an H100", "Found", "Limit", "Unit", "")
    for check in speeds + labels:
        verdict = "" if check not in binding else "met" if check.met else "MISSED"
        limit = f"{'at least' if check.at_least else 'at most'} {check.limit:g}"
        print_row(check.subject, check.found, limit, check.unit, verdict)
    return int(bool(failed) or not all(check.met for check in binding))


if __name__ == "__main__":
    sys.exit(main())
