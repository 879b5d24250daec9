"""Prints the median seconds that PyTorch or OpenVINO takes for a workload's tile, in fp32."""

import statistics
import sys
import time
from collections.abc import Callable

import torch
from timing import THREADS
from workloads import WORKLOADS, random_network

REPEATS = 3


def runner(peer: str, name: str) -> Callable[[], object]:
    workload = WORKLOADS[name]
    network, tile = random_network(workload, 0), torch.randn(1, 1, *workload.patch)
    if peer == "pytorch":
        torch.set_num_threads(THREADS)
        torch.inference_mode().__enter__()  # for the rest of this process
        return lambda: network(tile)
    # Without its optional telemetry package, OpenVINO reports nothing to its makers.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    with torch.no_grad():
        model = openvino.convert_model(network, example_input=tile, input=list(tile.shape))
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS}
    request = openvino.compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer([tile.numpy()], share_inputs=True, share_outputs=True)


def main() -> None:
    run = runner(*sys.argv[1:])
    run()
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    print(statistics.median(seconds))


if __name__ == "__main__":
    main()
