import os
import shutil
import signal
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tileseg
import torch
from support import CASES, expected_probabilities, scan_of

CASE = CASES / "folds_and_mirrors"
MODEL = tileseg.Model(CASE / "model")
IMAGE, SPACING = MODEL.read(scan_of(CASE))


@pytest.fixture
def predictor():
    return tileseg.Predictor(MODEL, device="cpu")


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        np.asfortranarray,
        lambda image: image[0].astype(">f8"),
        torch.from_numpy,
        lambda image: torch.tensor(image, dtype=torch.float64, requires_grad=True),
    ],
)
def test_any_array_gives_nnunets_result_as_the_same_kind(predictor, convert):
    image = convert(IMAGE)
    result = predictor.predict(image, SPACING, probabilities=True)
    assert type(result.labels) is type(result.probabilities) is type(image)
    np.testing.assert_allclose(result.probabilities, expected_probabilities(CASE), atol=1e-4)
    np.testing.assert_array_equal(result.labels, np.asarray(result.probabilities).argmax(0))
    result.labels[...] = 0


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_each_result_is_copied_once(predictor, convert):
    image = convert(np.random.default_rng(0).random((1, 41, 43, 47), np.float32))
    tracemalloc.start()
    with torch.profiler.profile(record_shapes=True) as profile:
        result = predictor.predict(image, SPACING, probabilities=True)
        logits = predictor.predict_logits(image)
        by_numpy = tracemalloc.take_snapshot().filter_traces(
            [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]
        )
    tracemalloc.stop()
    copied = [event.input_shapes[0] for event in profile.events() if event.name == "aten::copy_"]
    assert copied.count(list(result.labels.shape)) == 1
    assert result.probabilities.shape == logits.shape
    assert copied.count(list(logits.shape)) == 2
    assert sum(trace.size for trace in by_numpy.traces) < result.labels.nbytes


def test_floats_are_neither_copied_nor_changed(predictor):
    image = np.zeros((1, 100, 100, 100), np.float32)
    image[:, :8, :8, :8] = IMAGE[:, :8, :8, :8]
    before = image.copy()
    image.flags.writeable = False
    tracemalloc.start()
    result = predictor.predict(image, SPACING, probabilities=True)
    copied = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert copied < result.labels.nbytes / 10
    np.testing.assert_array_equal(image, before)


def test_other_threads_run_meanwhile(predictor):
    """Python never takes the GIL from a thread here, so the other runs only if it is released."""
    scan = predictor._prepare(IMAGE, SPACING, None)
    begun, ran, seen = threading.Event(), [], []
    other = threading.Thread(target=lambda: ran.append(begun.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        for _ in range(20):
            predictor._segment(scan, False, lambda *_: (begun.set(), seen.append(bool(ran))))
            if seen[-1]:
                break
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert not seen[0] and seen[-1]


def test_threads_share_a_model_or_even_a_predictor(predictor):
    expected = predictor.predict(IMAGE, SPACING, probabilities=True).probabilities
    predictors = [predictor, predictor, tileseg.Predictor(MODEL, device="cpu")]
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda p: p.predict(IMAGE, SPACING, probabilities=True), predictors):
            np.testing.assert_array_equal(found.probabilities, expected)


def test_ctrl_c_ends_a_prediction_and_a_batch(tmp_path):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    endless = tileseg.Predictor(MODEL, device="cpu", step_size=0.01)
    image = np.random.default_rng(0).random((40, 40, 40))
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        endless.predict(image, (1, 1, 1))

    def interrupt(name, done, tiles):
        if done == 1:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        endless.predict_files(CASE / "in", tmp_path, on_progress=interrupt)
    assert not list(tmp_path.glob("*.nii.gz"))


def test_a_callbacks_exception_reaches_the_caller(predictor, tmp_path):
    with pytest.raises(ZeroDivisionError):
        predictor.predict(IMAGE, SPACING, on_progress=lambda done, tiles: 1 / (done - 2))
    with pytest.raises(tileseg.OptionError, match="its own callback"):
        predictor.predict_files(
            CASE / "in", tmp_path, on_progress=lambda *_: predictor.predict(IMAGE, SPACING)
        )
    assert predictor.predict(IMAGE, SPACING).probabilities is None


def test_a_failed_case_is_a_result(predictor, tmp_path):
    shutil.copy(scan_of(CASE), tmp_path / "good.nii.gz")
    broken = tmp_path / os.fsdecode(b"br\xffken.nii.gz")
    broken.write_text("no image")
    results = predictor.predict_files([tmp_path / "good.nii.gz", [broken]], tmp_path / "out")
    assert [result.status for result in results] == ["written", "failed"]
    assert broken.name in results[1].error
    labels = predictor.predict(IMAGE, SPACING).labels
    np.testing.assert_array_equal(MODEL.read(results[0].output)[0][0], labels)


@pytest.mark.parametrize(
    "error, cause, call",
    [
        (tileseg.ModelError, "fold_7", lambda _: tileseg.Model(CASE / "model", folds=7)),
        (tileseg.ComputeError, "cuda:99", lambda _: tileseg.Predictor(MODEL, device="cuda:99")),
        (tileseg.OptionError, "fp32", lambda _: tileseg.Predictor(MODEL, precision="double")),
        (tileseg.InputError, "axes|along", lambda p: p.predict(IMAGE[0, 0], SPACING)),
        (tileseg.InputError, "complex", lambda p: p.predict(IMAGE * 1j, SPACING)),
        (tileseg.InputError, "channels", lambda p: p.predict(IMAGE.repeat(2, 0), SPACING)),
        (tileseg.InputError, "NaN", lambda p: p.predict(IMAGE * np.nan, SPACING)),
        (tileseg.InputError, "spacing", lambda p: p.predict(IMAGE, (1, 1))),
        (
            tileseg.InputError,
            "whole",
            lambda p: p.predict(IMAGE, SPACING, previous_stage=IMAGE + 0.1),
        ),
    ],
)
def test_errors_name_their_cause(predictor, error, cause, call):
    with pytest.raises(error, match=cause):
        call(predictor)
