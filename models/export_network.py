"""Exports each fold of a trained nnU-Net v2 model, for `tileseg predict --network`.

Run it where nnU-Net itself can predict with the model: it imports the trainer, and unpickles the
checkpoints.
"""

import argparse
import os
import tempfile
from pathlib import Path

import torch
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
from nnunetv2.utilities.label_handling.label_handling import determine_num_input_channels

ENDINGS = {"torchscript": ".pt", "aoti": ".pt2"}
# As a share of the largest logit; on a GPU, a package's convolutions round to TF32.
TOLERANCES = {"cpu": 1e-3, "cuda": 2e-2}


def default_folds(model: Path) -> list[str]:
    """Those that tileseg takes by default, in its order."""
    names = [folder.name.removeprefix("fold_") for folder in model.glob("fold_*/")]
    names = [name for name in names if name.isdecimal() or name == "all"]
    usual = [fold for fold in "01234" if fold in names]
    return usual or [name for name in names if name == "all" or len(names) == 1]


def export_fold(
    model: Path, fold: str, checkpoint: str, kind: str, device: torch.device, file: Path
) -> None:
    """Exits unless the file gives the network's logits for a second tile."""
    predictor = nnUNetPredictor(device=device, perform_everything_on_device=False)
    predictor.initialize_from_trained_model_folder(str(model), (fold,), checkpoint)
    # Tracing records these settings, and the predictor has just asked for algorithms by timing.
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = False
    network = predictor.network.to(device).eval()
    plans, configuration = predictor.plans_manager, predictor.configuration_manager
    channels = determine_num_input_channels(plans, configuration, predictor.dataset_json)
    shape = (1, channels, *configuration.patch_size)
    example, other = torch.randn(shape, device=device), 3 * torch.rand(shape, device=device)

    with torch.no_grad():
        expected = network(other.clone())
        if not isinstance(expected, torch.Tensor):
            raise SystemExit("the network must return one tensor when deep supervision is off")
        if kind == "torchscript":
            torch.jit.trace(network, example, check_trace=False).save(file)
            exported = torch.jit.load(file)
        else:
            metadata = {"tileseg_tile": "x".join(map(str, shape))}
            torch._inductor.aoti_compile_and_package(
                torch.export.export(network, (example,)),
                package_path=str(file),
                inductor_configs={"aot_inductor.metadata": metadata},
            )
            exported = torch._inductor.aoti_load_package(str(file))
        difference = float((exported(other) - expected).abs().max())
    if not difference <= TOLERANCES[device.type] * float(expected.abs().max()):
        raise SystemExit(
            f"fold {fold}: the exported logits are off by {difference:.3g}; the network is random, "
            "or its steps depend on the tile's values"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the folder with plans.json and fold_*")
    parser.add_argument("output", type=Path, help="the folder for fold_0.pt, fold_1.pt, ...")
    parser.add_argument("--format", choices=ENDINGS, default="torchscript")
    parser.add_argument("--device", choices=TOLERANCES, default="cpu", help="where it is to run")
    parser.add_argument("-f", nargs="+", metavar="FOLD", help="default: as tileseg predict")
    parser.add_argument("-chk", default="checkpoint_final.pth", metavar="CHECKPOINT")
    options = parser.parse_args()
    folds = options.f or default_folds(options.model)
    if not folds:
        parser.error(f"{options.model} has none of the folds 0 to 4 or all; name the folds with -f")
    for fold in folds:
        if not (checkpoint := options.model / f"fold_{fold}" / options.chk).is_file():
            parser.error(f"{checkpoint} does not exist; name the finished folds with -f")

    os.environ["nnUNet_compile"] = "false"  # a compiled module cannot be traced
    options.output.mkdir(parents=True, exist_ok=True)
    device = torch.device(options.device)
    for fold in folds:
        name = f"fold_{fold}{ENDINGS[options.format]}"
        # A file that fails its check never appears.
        with tempfile.TemporaryDirectory(dir=options.output, prefix=".") as staging:
            file = Path(staging, name)
            export_fold(options.model, fold, options.chk, options.format, device, file)
            print(file.replace(options.output / name))


if __name__ == "__main__":
    main()
