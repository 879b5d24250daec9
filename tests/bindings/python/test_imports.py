import pytest
from support import CASES, run_python

PREDICT = f"""
model = tileseg.Model({str(CASES / "nearest/model")!r})
tileseg.Predictor(model).predict(*model.read({str(CASES / "nearest/in/scan_0000.nii.gz")!r}))
files = {{line.split(None, 5)[-1] for line in open("/proc/self/maps")}}
print(sum("libtorch_cpu" in file for file in files))
"""


@pytest.mark.parametrize(
    "imports",
    [
        "import tileseg, torch",
        "import torch, tileseg",
        "import sys; sys.modules['torch'] = None; import tileseg",  # as if it were not installed
    ],
)
def test_the_process_has_one_libtorch(imports):
    done = run_python("-c", imports + PREDICT)
    assert done.stdout == "1\n", done.stderr


def test_another_version_of_torch_is_named(tmp_path):
    (tmp_path / "torch.py").write_text("__version__ = '1.13.1'")
    errors = run_python("-c", "import tileseg", first_on_path=tmp_path).stderr
    assert "ImportError: tileseg was built for LibTorch 2." in errors
    assert "this process has torch 1.13.1" in errors
