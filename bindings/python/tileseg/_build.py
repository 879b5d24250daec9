"""What this package was built with, and the loading of its library beside `torch`."""

import importlib
import importlib.util
import json
from pathlib import Path
from typing import Any

_FACTS: dict[str, Any] = json.loads(Path(__file__).with_name("build.json").read_text())
VERSION: str = _FACTS["version"]


def load_native() -> None:
    """The first LibTorch to be loaded serves the whole process, so `torch` gets to load its own."""
    needed = ".".join(_FACTS["libtorch"].split(".")[:2])
    kind = " with CUDA" if _FACTS["cuda"] else ""
    built = f"tileseg was built for LibTorch {needed}{kind}"
    if importlib.util.find_spec("torch") is not None:
        import torch

        same_version = str(torch.__version__).startswith(needed + ".")
        if not same_version or (_FACTS["cuda"] and torch.version.cuda is None):
            raise ImportError(
                f"{built}, but this process has torch {torch.__version__}, and both must share one "
                f"LibTorch; install torch {needed}{kind}, or build tileseg again beside this torch"
            )
    try:
        importlib.import_module("tileseg._native")
    except ImportError as error:
        remedy = "build it again in this environment"
        if "GLIBCXX" in str(error) or "CXXABI" in str(error):
            remedy = "an older libstdc++ was loaded first; use the Python that it was built with"
        raise ImportError(f"{built} and cannot be loaded ({error}); {remedy}") from error
