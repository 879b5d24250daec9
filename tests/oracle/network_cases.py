"""Makes tests/data/networks: exported networks that are not built in, with nnU-Net's results.

Needs the packages in requirements.txt.
"""

import json
import shutil
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import recipe as recipes
import torch
from monai.networks.nets import UNet
from recipe import Recipe

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests/data/networks"
sys.path.append(str(ROOT / "models"))
from export_network import export_fold  # noqa: E402


class NoParameters(torch.nn.Module):
    """Not symmetric, so that mirroring matters. It also overwrites its input."""

    def forward(self, tile: torch.Tensor) -> torch.Tensor:
        tile.mul_(2)
        return torch.cat([tile, -tile.roll(1, -1), 0.5 - tile.abs()], 1)


class TwoOutputs(torch.nn.Module):
    def forward(self, tile: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return tile.expand(1, 3, -1, -1), tile


def monai_unet() -> torch.nn.Module:
    return UNet(3, 1, 3, channels=(2, 4), strides=(2,), num_res_units=1)


def drop_source_paths(file: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in entries.items():
            if not name.endswith(".debug_pkl"):
                archive.writestr(name, data)


def make_case(name: str, recipe: Recipe, build: Callable[[], torch.nn.Module]) -> None:
    def build_network_architecture(plans_manager: Any, *_: Any, **__: Any) -> torch.nn.Module:
        return build()

    folder = CASES / name
    trainer = SimpleNamespace(build_network_architecture=build_network_architecture)
    finder = {"recursive_find_trainer_class_by_name": lambda _: trainer}
    with mock.patch.multiple(recipes, **finder), mock.patch.multiple(recipes.inference, **finder):
        recipes.make_case(recipe, folder)
        for fold in map(str, range(recipe.folds)):
            file = folder / f"fold_{fold}.pt"
            cpu = torch.device("cpu")
            export_fold(folder / "model", fold, "checkpoint_final.pth", "torchscript", cpu, file)
            drop_source_paths(file)
    for file in (folder / "expected").glob("*.json"):
        file.unlink()
    (folder / "expected/scan.pkl").unlink()


def main() -> None:
    shutil.rmtree(CASES, ignore_errors=True)
    # The first names its network in the plans; the second, like Primus, only in its trainer.
    make_case("monai", Recipe(trainer="MonaiTrainer", folds=2, mirror_axes=(0, 2)), monai_unet)
    file = CASES / "monai/model/plans.json"
    plans = json.loads(file.read_text())
    plans["configurations"]["base"]["architecture"] = {
        "network_class_name": "monai.networks.nets.UNet",
        "arch_kwargs": {"channels": [2, 4]},
        "_kw_requires_import": [],
    }
    file.write_text(json.dumps(plans) + "\n")

    flat = Recipe(trainer="PlainTrainer", patch=(8, 8), shape=(4, 14, 13), mirror_axes=(1,))
    make_case("no_parameters", flat, NoParameters)
    torch.jit.script(TwoOutputs()).save(CASES / "two_outputs.pt")
    drop_source_paths(CASES / "two_outputs.pt")


if __name__ == "__main__":
    main()
