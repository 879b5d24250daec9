import pytest
from support import HERE, run_python


@pytest.mark.parametrize("first_call", ["inside", "outside"])
def test_training_goes_on_after_the_very_first_prediction(first_call, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    done = run_python(HERE / "training_loop.py", first_call, tmp_path / "store")
    assert done.returncode == 0, done.stderr
