"""A borrowed network calls its predictor, from the thread on which a batch runs it."""

import sys

import pytest
import tileseg
import torch
from support import CASES, live_arguments, scan_of

CASE = CASES / "folds_and_mirrors"
DATA = torch.rand(1, 12, 12, 12)


class CallsBack(torch.nn.Module):
    calls_back = True

    def forward(self, tile):
        if self.calls_back:
            predictor.predict_logits_from_preprocessed_data(DATA)
        return tile.repeat(1, 3, 1, 1, 1)


network = CallsBack()
predictor = tileseg.nnUNetPredictor(device=torch.device("cpu"))
predictor.manual_initialization(*live_arguments(CASE, network))
with pytest.raises(tileseg.Error, match="its own callback or network"):
    predictor.predict_from_files([[scan_of(CASE)]], sys.argv[1])
network.calls_back = False
assert predictor.predict_logits_from_preprocessed_data(DATA).shape == (3, 12, 12, 12)
