"""One part of the GPU benchmark, in a process of its own: measure.py DEVICE PART.

Each figure is appended to figures.jsonl at once, so that a part that is cut short loses little.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
import peer
import torch
from bridge import engine_like
from numpy.typing import NDArray
from targets import ARRAYS, EXPORTED_CLASSES, LABEL_LIMITS, PACK_FOLDER, RESULTS, SCANS, TILE, Case

T = TypeVar("T")
REPEATS = 5


def record(subject: str, figures: dict[str, float]) -> None:
    with (RESULTS / "figures.jsonl").open("a") as file:
        print(json.dumps({f"{subject} {key}": value for key, value in figures.items()}), file=file)


def timed(device: str, call: Callable[[], T]) -> tuple[T, float]:
    wait = torch.get_device_module(device).synchronize
    wait()
    start = time.perf_counter()
    result = call()
    wait()
    return result, time.perf_counter() - start


def share_that_differs(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Among the voxels that either calls foreground."""
    return float(np.count_nonzero(first != second) / np.count_nonzero((first != 0) | (second != 0)))


def save_profile(name: str, device: str, call: Callable[[], object]) -> None:
    with torch.profiler.profile() as profile:
        call()
    key = "self_cpu_time_total" if device == "cpu" else "self_device_time_total"
    events = [event for event in profile.key_averages() if event.device_type.name.lower() == device]
    events.sort(key=lambda event: -getattr(event, key))
    lines = [f"{getattr(e, key) / 1000:10.2f} ms {e.count:6} x {e.key[:200]}\n" for e in events]
    (RESULTS / f"{name}.profile").write_text("".join(lines))


def tileseg_demo(device: str) -> None:
    reference = np.load(PACK_FOLDER / "reference.npz")
    with engine_like(peer.demo_predictor(device), device) as predict:
        labels, _ = predict(reference["scan"], reference["spacing"])
    record("demo", {sums: share_that_differs(labels, reference[sums]) for sums in LABEL_LIMITS})


def tileseg_tile(device: str) -> None:
    """The mean of 27 tiles in a row, each from the image to its logits in the sums."""
    scan = peer.random_scan(tuple(2 * size for size in peer.workload_of(TILE, device).patch))
    with engine_like(peer.random_predictor(TILE, device), device) as predict:
        runs = [predict(scan, peer.MODEL_SPACING)[1] for _ in range(1 + REPEATS)][1:]
        seconds = statistics.median(run["network_seconds"] / run["tiles"] for run in runs)
        record("tile", {"tileseg": seconds})
        save_profile("tile", device, lambda: predict(scan, peer.MODEL_SPACING))


def tileseg_scan(name: str, device: str) -> None:
    workload = peer.workload_of(SCANS[name], device)
    scan = peer.random_scan(workload.scan_shape[::-1])
    with engine_like(peer.random_predictor(SCANS[name], device), device) as predict:
        predict(peer.random_scan(workload.patch), peer.SCAN_SPACING)  # loads the kernels
        labels, run = predict(scan, peer.SCAN_SPACING)
        record(f"{name} tileseg", run)
        np.save(ARRAYS / f"{name}.npy", labels)
        if device != "cpu":
            # LibTorch keeps what it has once taken, so this is the peak, with CUDA's own share.
            free, total = torch.cuda.mem_get_info()
            record(name, {"device_bytes": total - free})
        if SCANS[name].folds == 1:  # the time of several goes into the tile's kernels
            save_profile(name, device, lambda: predict(scan, peer.SCAN_SPACING))


def peer_predictor(case: Case, mode: str, device: str) -> Any:
    """Ready to be timed: cuDNN has chosen its algorithms, and the network is compiled."""
    predictor = peer.random_predictor(case, device)
    if mode == "compiled":  # a rehearsal only traces
        backend = "eager" if device == "cpu" else "inductor"
        predictor.network = torch.compile(predictor.network, backend=backend, dynamic=False)
    tile = torch.randn(1, *predictor.configuration_manager.patch_size)
    predictor.predict_logits_from_preprocessed_data(tile)
    return predictor


def peer_tile(mode: str, device: str) -> None:
    predictor = peer_predictor(TILE, mode, device)
    with torch.inference_mode(), torch.autocast(device, enabled=device != "cpu"):
        tile = torch.randn(1, 1, *predictor.configuration_manager.patch_size, device=device)

        def ten_passes() -> None:
            for _ in range(10):
                predictor.network(tile)

        seconds = statistics.median(timed(device, ten_passes)[1] for _ in range(REPEATS))
    record("tile", {mode: seconds / 10})


def peer_preprocessing(device: str) -> None:
    """The cases share their scan and their plans, so it is done once."""
    predictor = peer.random_predictor(TILE, device)
    scan = peer.random_scan(peer.workload_of(TILE, device).scan_shape[::-1])
    configuration = predictor.configuration_manager
    preprocess = configuration.preprocessor_class(verbose=False).run_case_npy
    plans = predictor.plans_manager, configuration, predictor.dataset_json
    properties = {"spacing": peer.SCAN_SPACING}
    result, seconds = timed(device, lambda: preprocess(scan[None], None, properties, *plans))
    np.save(ARRAYS / "preprocessed.npy", result[0])
    record("peer", {"preprocessing": seconds})


def peer_export(name: str, predictor: Any, logits: torch.Tensor, device: str) -> None:
    """Times nnU-Net's resampling of a few classes, and gets its labels by a quick equivalent."""
    shape = peer.workload_of(SCANS[name], device).scan_shape[::-1]
    resample = predictor.configuration_manager.resampling_fn_probabilities
    few, seconds = timed(
        device,
        lambda: resample(logits[:EXPORTED_CLASSES], shape, peer.MODEL_SPACING, peer.SCAN_SPACING),
    )
    record(name, {"export": seconds / EXPORTED_CLASSES * len(logits)})
    best = torch.full(shape, -torch.inf, dtype=logits.dtype, device=device)
    labels = torch.zeros(shape, dtype=torch.int16, device=device)
    for label, coarse in enumerate(logits):
        wide = coarse.to(device).float()[None, None]
        fine = torch.nn.functional.interpolate(wide, shape, mode="trilinear")[0, 0].to(best.dtype)
        if label < len(few):
            expected = torch.from_numpy(few[label]).to(device)
            torch.testing.assert_close(fine, expected, rtol=2e-3, atol=2e-3)
        labels.masked_fill_(fine > best, label)
        best = torch.maximum(best, fine)
    if (ours := ARRAYS / f"{name}.npy").exists():
        record(name, {"fp16_sums": share_that_differs(np.load(ours), labels.cpu().numpy())})


def peer_scans(mode: str, device: str) -> None:
    peer_tile(mode, device)
    if mode == "eager":
        peer_preprocessing(device)
    data = torch.from_numpy(np.load(ARRAYS / "preprocessed.npy"))
    for name, case in SCANS.items():
        predictor = peer_predictor(case, mode, device)
        predict = partial(predictor.predict_logits_from_preprocessed_data, data)
        logits, seconds = timed(device, predict)
        record(name, {mode: seconds})
        if mode == "eager":
            peer_export(name, predictor, logits, device)


def main() -> None:
    device, part = sys.argv[1:]
    if part in SCANS:
        tileseg_scan(part, device)
    elif part in ("eager", "compiled"):
        peer_scans(part, device)
    else:
        {"demo": tileseg_demo, "tile": tileseg_tile}[part](device)


if __name__ == "__main__":
    main()
