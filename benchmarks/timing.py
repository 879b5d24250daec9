"""Measures whole processes, and prints Markdown tables."""

import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

# Every side gets this many threads.
THREADS = len(os.sched_getaffinity(0))
GB = 1e9
PEER_PROGRAMS = Path(sys.executable).parent
NETWORK_SECONDS = r"([\d.]+) s in the network"
# A child's peak memory starts at its parent's, so a bare interpreter stands between the two. If
# memory runs out, the kernel is to kill the child and nothing else.
MEASURE_PEAK = (
    "import resource, subprocess, sys; open('/proc/self/oom_score_adj', 'w').write('1000');"
    "status = subprocess.call(sys.argv[1:]);"
    "print('peak KiB', resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
)


@dataclass
class Run:
    seconds: float
    peak_bytes: float
    output: str
    killed: bool = False

    def numbers(self, pattern: str) -> list[float]:
        return [float(number) for number in re.findall(pattern, self.output, re.MULTILINE)]

    @property
    def network_seconds(self) -> float:
        return sum(self.numbers(NETWORK_SECONDS))

    @property
    def tiles(self) -> float:
        return sum(self.numbers(r"(\d+) tiles, summed"))

    def __str__(self) -> str:
        figures = f"{self.seconds:.1f} s, {self.peak_bytes / GB:.2f} GB"
        return f"killed after {figures}" if self.killed else figures


def measure(
    command: list[str | Path], variables: dict[str, str] | None = None, may_be_killed: bool = False
) -> Run:
    """Wall time and peak resident memory of the whole process."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", MEASURE_PEAK, *command],
        env={**os.environ, "OMP_NUM_THREADS": str(THREADS), **(variables or {})},
        capture_output=True,
        text=True,
    )
    run = Run(time.perf_counter() - start, 0, done.stdout, done.returncode == 256 - signal.SIGKILL)
    if done.returncode != 0 and not (run.killed and may_be_killed):
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    run.peak_bytes = run.numbers(r"peak KiB (\d+)")[-1] * 1024
    return run


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
