import os
import shutil
import signal
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pytest
import tileseg
import torch
from support import CASES, expected_probabilities, scan_of

CASE, FLAT, CASCADE = (CASES / n for n in ("folds_and_mirrors", "slices_of_a_volume", "cascade"))
REGIONS = CASES / "regions/model"
# This pickle is a postprocessing.pkl with one step, which keeps the largest piece of label 1.
STEPS = (
    b"\x80\x02]cnnunetv2.postprocessing.remove_connected_components\n"
    b"remove_all_but_largest_component_from_segmentation\n"
    b"a]}X\x11\x00\x00\x00labels_or_regionsK\x01sa\x86."
)
TASK = tileseg.Task(CASE / "model")
SCAN = TASK.model.read(scan_of(CASE))
LARGE = np.random.default_rng(0).random((40, 40, 40)), (1, 1, 1)


@pytest.fixture
def session():
    with tileseg.Session(device="cpu") as made:
        yield made


def alone(case, *scan, **options):
    predictor = tileseg.Predictor(tileseg.Model(case / "model"), device="cpu")
    return predictor.predict(*scan, probabilities=True, **options)


def test_an_ensemble_averages_its_members(session):
    task = tileseg.Task(CASE / "model", FLAT / "model")
    with torch.inference_mode():
        result = session.run(task, torch.from_numpy(SCAN[0]), SCAN[1], probabilities=True)
    mean = (alone(CASE, *SCAN).probabilities + alone(FLAT, *SCAN).probabilities) / 2
    np.testing.assert_allclose(result.probabilities, mean, atol=1e-5)
    np.testing.assert_array_equal(result.labels, result.probabilities.argmax(0))
    result.labels.add_(1)  # An inference tensor would refuse this.


def test_a_cascade_runs_its_previous_stage_or_takes_its_labels(session):
    task = tileseg.Task(CASCADE / "model", has_previous_labels=True)
    scan = task.model.read(scan_of(CASCADE))
    earlier = task.model.read(CASCADE / "previous/scan.nii.gz")[0]
    found = session.run(task, *scan, previous_stage=earlier, probabilities=True)
    np.testing.assert_allclose(found.probabilities, expected_probabilities(CASCADE), atol=1e-4)

    task = tileseg.Task(CASCADE / "model", previous_model=CASE / "model")
    expected = alone(CASCADE, *scan, previous_stage=alone(CASE, *scan).labels)
    np.testing.assert_array_equal(session.run(task, *scan).labels, expected.labels)


@pytest.mark.parametrize("name", ["keep_largest", "postprocessing"])
def test_arrays_are_postprocessed_as_files_are(session, name, tmp_path):
    option = {name: True}
    if name == "postprocessing":
        option[name] = tmp_path / "postprocessing.pkl"
        option[name].write_bytes(STEPS)
    (case,) = session.predict_files(TASK, CASE / "in", tmp_path / "out", **option)
    labels = session.run(TASK, *SCAN, **option).labels
    np.testing.assert_array_equal(labels, TASK.model.read(case.output)[0][0])
    assert (labels != session.run(TASK, *SCAN).labels).any()


def test_any_thread_submits_and_so_may_a_futures_callback():
    expected, chained = alone(CASE, *SCAN).labels, threading.Event()
    with tileseg.Session(device="cpu", queue_length=1) as session, ThreadPoolExecutor(3) as pool:

        def submit_more(_):
            futures.extend(session.submit(TASK, *SCAN) for _ in range(3))
            chained.set()

        futures, go = [], threading.Event()
        first = session.submit(TASK, *SCAN, on_progress=lambda *_: go.wait())
        first.add_done_callback(submit_more)
        go.set()
        futures += list(pool.map(lambda _: session.submit(TASK, *SCAN), range(4)))
        assert chained.wait(60)
    assert len(futures) == 7
    for future in futures:
        np.testing.assert_array_equal(future.result(0).labels, expected)
    with pytest.raises(tileseg.OptionError, match="closed"):
        session.submit(TASK, *SCAN)


def test_submit_waits_while_the_queue_is_full():
    go = threading.Event()
    with tileseg.Session(device="cpu", queue_length=1) as session, ThreadPoolExecutor(1) as pool:
        try:
            session.submit(TASK, *SCAN, on_progress=lambda *_: go.wait())
            session.submit(TASK, *SCAN)
            third = pool.submit(session.submit, TASK, *SCAN)
            with pytest.raises(TimeoutError):
                third.result(0.3)
        finally:
            go.set()
        assert third.result(60).result(60).labels.any()


def test_a_failure_stays_in_its_future(session):
    wrong = session.submit(TASK, SCAN[0].repeat(2, 0), SCAN[1])
    calls_back = session.submit(TASK, *SCAN, on_progress=lambda *_: session.submit(TASK, *SCAN))
    with pytest.raises(tileseg.InputError, match="channels"):
        wrong.result()
    with pytest.raises(tileseg.OptionError, match="its own callback"):
        calls_back.result()
    assert session.submit(TASK, *SCAN).result().labels.any()


def test_ctrl_c_ends_a_run_and_then_the_submitted_scans():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), tileseg.Session(device="cpu", step_size=0.01) as endless:
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            endless.run(TASK, *LARGE)
        futures = [endless.submit(TASK, *LARGE) for _ in range(2)]
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        endless.run(TASK, *SCAN)  # This waits for its turn.
    for future in futures:
        with pytest.raises(CancelledError):
            future.result(0)


def test_a_task_needs_its_folder_no_more(session, tmp_path):
    task = tileseg.Task(shutil.copytree(CASE / "model", tmp_path / "model"))
    shutil.rmtree(tmp_path / "model")
    found = session.run(task, *SCAN, probabilities=True).probabilities
    np.testing.assert_allclose(found, expected_probabilities(CASE), atol=1e-4)


@pytest.mark.parametrize(
    "error, cause, call",
    [
        (tileseg.OptionError, "labels", lambda: tileseg.Task(CASE / "model", REGIONS)),
        (tileseg.OptionError, "avx2", lambda: tileseg.Session(instruction_set="mmx")),
        (tileseg.OptionError, "queue_length", lambda: tileseg.Session(queue_length=0)),
        (TypeError, "stride", lambda: tileseg.Session(stride=2)),
        (
            tileseg.InputError,
            "limit",
            lambda: tileseg.Session(device="cpu", memory_limit=10**6).run(TASK, *SCAN),
        ),
    ],
)
def test_errors_name_their_cause(error, cause, call):
    with pytest.raises(error, match=cause):
        call()


def test_blocks_fill_the_callers_arrays_as_a_whole_run_would(session):
    whole = session.run(TASK, *SCAN, probabilities=True)
    labels = np.full(whole.labels.shape, 9, np.uint8)
    probabilities = np.full(whole.probabilities.shape, np.nan, np.float32)
    progress = []
    options = {"probabilities": probabilities, "on_progress": lambda *both: progress.append(both)}
    session.run_blocks(TASK, *SCAN, labels, block_size=8, **options)
    np.testing.assert_array_equal(labels, whole.labels)
    np.testing.assert_allclose(probabilities, whole.probabilities, atol=1e-5)
    assert progress[-1][0] == progress[-1][1] > 0


def test_blocks_refuse_arrays_that_cannot_take_the_result_and_pass_errors_on(session):
    image = np.ones((4, 5, 6), np.uint8)
    many = tileseg.Task(CASES / "many_labels/model")
    for task, labels in ((many, image.copy()), (TASK, image[1:].copy()), (TASK, image[...])):
        with pytest.raises(tileseg.OptionError):
            session.run_blocks(task, image, (1, 1, 1), labels)

    class Unreadable:
        shape, dtype = image.shape, image.dtype

        def __getitem__(self, index):
            raise KeyError(index)

    with pytest.raises(KeyError):
        session.run_blocks(TASK, Unreadable(), (1, 1, 1), image)
