import pytest
from support import HERE, run_python


@pytest.mark.parametrize("first_call", ["inside", "outside"])
def test_training_goes_on_after_the_very_first_prediction(first_call, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    done = run_python(HERE / "training_loop.py", first_call, tmp_path / "store")
    assert done.returncode == 0, done.stderr


def test_a_borrowed_network_that_calls_its_predictor_gets_an_error(tmp_path):
    # It runs in a process of its own, so that a deadlock fails this test alone.
    done = run_python(HERE / "calling_back.py", tmp_path)
    assert done.returncode == 0, done.stderr
