"""Saves the demo's scan and the labels that nnU-Net gives it on the CPU, in both of its sums."""

import functools
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from nnunetv2.inference import predict_from_raw_data as inference
from recipe import TorchWithoutHalf

DEMO = Path(__file__).parents[2] / "models/demo"


def main() -> None:
    predictor = inference.nnUNetPredictor(
        use_mirroring=False, device=torch.device("cpu"), allow_tqdm=False
    )
    predictor.initialize_from_trained_model_folder(str(DEMO / "model"), ["all"])
    reader = predictor.plans_manager.image_reader_writer_class()
    scan, properties = reader.read_images([str(DEMO / "icbm152_t1.nii.gz")])
    half = predictor.predict_single_npy_array(scan, properties)
    gaussian = functools.partial(inference.compute_gaussian, dtype=torch.float32)
    with mock.patch.multiple(inference, torch=TorchWithoutHalf(), compute_gaussian=gaussian):
        wide = predictor.predict_single_npy_array(scan, properties)
    np.savez_compressed(
        sys.argv[1], scan=scan[0], spacing=properties["spacing"], fp16_sums=half, fp32_sums=wide
    )


if __name__ == "__main__":
    main()
