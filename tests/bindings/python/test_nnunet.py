import copy
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tileseg
import torch
from support import CASES, expected_probabilities, live_arguments, scan_of
from tileseg import nnUNetPredictor

CASE = CASES / "folds_and_mirrors"
CPU = torch.device("cpu")


def from_folder(case, folds=None, **options):
    predictor = nnUNetPredictor(device=CPU, **options)
    predictor.initialize_from_trained_model_folder(str(case / "model"), folds)
    return predictor


def borrowing(network, parameters=None, mirror_axes=None, **options):
    predictor = nnUNetPredictor(device=CPU, **options)
    predictor.manual_initialization(*live_arguments(CASE, network, parameters, mirror_axes))
    return predictor


@pytest.mark.parametrize(
    "name", ["cascade", "regions", "slices_of_a_volume", "itk_reorient", "nibabel_reorient"]
)
def test_every_method_gives_nnunets_result(name, tmp_path):
    case = CASES / name
    model, predictor = tileseg.Model(case / "model"), from_folder(case)
    image, _ = model.read(scan_of(case))
    recorded = pickle.loads((case / "expected/scan.pkl").read_bytes())
    properties = {key: value for key, value in recorded.items() if "cropping" not in key}
    previous = str(case / "previous") if name == "cascade" else None
    earlier = previous and model.read(case / "previous/scan.nii.gz")[0]
    arrays = image, earlier, properties

    items = list(predictor.get_data_iterator_from_raw_npy_data(*arrays, None))
    for key in recorded.keys() - properties.keys():
        np.testing.assert_array_equal(items[0]["data_properties"][key], recorded[key])
    results = [
        predictor.predict_single_npy_array(image, properties, earlier, None, True),
        *predictor.predict_from_list_of_npy_arrays(*arrays, None, save_probabilities=True),
        *predictor.predict_from_data_iterator(items, True),
        *predictor.predict_from_files(str(case / "in"), None, True, True, 2, 2, previous),
        *predictor.predict_from_files_sequential([[scan_of(case)]], None, True, True, previous),
    ]
    mask = model.read(case / "expected/scan.nii.gz")[0][0]
    assert len(results) == 5
    for labels, probabilities in results:
        assert labels.dtype == np.uint8 and np.mean(labels != mask) <= 1e-3
        np.testing.assert_allclose(probabilities, expected_probabilities(case), atol=1e-4)

    stems = [str(tmp_path / name) for name in ("array", "new/listed", "folder/scan")]
    assert predictor.predict_single_npy_array(image, properties, earlier, stems[0], True) is None
    options = {"save_probabilities": True, "folder_with_segs_from_prev_stage": previous}
    assert predictor.predict_from_files(str(case / "in"), stems[1:2], **options) == [None]
    assert predictor.predict_from_files([[scan_of(case)]], tmp_path / "folder", **options) == [None]
    assert predictor.predict_from_files(case / "in", stems[1:2], overwrite=False, **options) is None
    for stem in stems:
        np.testing.assert_array_equal(model.read(stem + ".nii.gz")[0][0], results[0][0])
        np.testing.assert_allclose(
            np.load(stem + ".npz")["probabilities"], results[0][1], atol=1e-5
        )


def test_other_peoples_files_are_replaced_only_when_asked(tmp_path):
    predictor = from_folder(CASE)
    mask = tmp_path / "scan.nii.gz"
    mask.write_text("reference")
    with pytest.raises(tileseg.OptionError, match="no record says"):
        predictor.predict_from_files(CASE / "in", tmp_path)
    assert predictor.predict_from_files(CASE / "in", tmp_path, overwrite=False) is None
    assert mask.read_text() == "reference"
    assert predictor.predict_from_files(CASE / "in", tmp_path, overwrite=True) == [None]

    # An array's files are written together, or not at all.
    with (CASE / "expected/scan.pkl").open("rb") as file:
        properties = pickle.load(file)
    image, _ = tileseg.Model(CASE / "model").read(scan_of(CASE))
    mask.chmod(0o444)
    with pytest.raises(tileseg.OutputError, match="write-protected"):
        predictor.predict_single_npy_array(image, properties, None, tmp_path / "scan", True)
    assert not (tmp_path / "scan.npz").exists()


def test_an_unknown_trainer_needs_trust(tmp_path):
    model = shutil.copytree(CASE / "model", tmp_path / "model")
    for file in model.glob("fold_*/*.pth"):
        checkpoint = torch.load(file, weights_only=False)
        torch.save(checkpoint | {"trainer_name": "OurLab"}, file)
    predictor = tileseg.nnUNetPredictor(device=torch.device("cpu"))
    with pytest.raises(tileseg.ModelError, match="OurLab"):
        predictor.initialize_from_trained_model_folder(model, None)
    predictor.initialize_from_trained_model_folder(model, None, trust_trainer=True)
    assert predictor.trainer_name == "OurLab"


def test_attributes_count_when_they_are_changed_later():
    data = torch.rand(1, 9, 10, 12)
    predictor = from_folder(CASE)
    assert predictor.allowed_mirroring_axes == (0, 1, 2)
    assert predictor.auto_detect_available_folds(CASE / "model", "checkpoint_final.pth") == [0, 1]
    first_fold = from_folder(CASE, (0,)).predict_logits_from_preprocessed_data(data)
    assert torch.equal(predictor.predict_sliding_window_return_logits(data), first_fold)

    seen = [predictor.predict_logits_from_preprocessed_data(data)]
    changes = {"allowed_mirroring_axes": (1,), "use_mirroring": False, "use_gaussian": False}
    for name, value in (changes | {"tile_step_size": 0.2}).items():
        setattr(predictor, name, value)
        seen.append(predictor.predict_logits_from_preprocessed_data(data))
        assert not torch.equal(seen[-1], seen[-2]), name
    predictor.list_of_parameters = [{}]
    with pytest.raises(tileseg.OptionError, match="manual_initialization"):
        predictor.predict_logits_from_preprocessed_data(data)


def test_without_the_gaussian_overlapping_tiles_count_alike():
    network = torch.nn.Conv3d(1, 3, 3, padding=1)
    data = torch.rand(1, 8, 8, 12)
    left, right = (network(data[None, ..., at : at + 8])[0].detach() for at in (0, 4))
    expected = torch.cat([left[..., :4], (left[..., 4:] + right[..., :4]) / 2, right[..., 4:]], -1)
    found = borrowing(network, use_gaussian=False).predict_logits_from_preprocessed_data(data)
    torch.testing.assert_close(found, expected)


def test_folds_stand_in_for_a_borrowed_networks_weights(tmp_path):
    def make():
        shared = torch.nn.Conv3d(3, 3, 1)  # nnU-Net's networks name each layer twice, too
        return torch.nn.Sequential(
            torch.nn.Conv3d(1, 3, 3, padding=1), shared, torch.nn.ReLU(), shared
        )

    network, folds = make(), [make(), make()]
    own = copy.deepcopy(network.state_dict())
    data = torch.rand(1, 8, 8, 8)
    predictor = borrowing(network, [fold.state_dict() for fold in folds], (2,))
    with torch.no_grad():
        passes = [fold(data[None].flip(axes)).flip(axes)[0] for fold in folds for axes in ([], [4])]
    torch.testing.assert_close(
        predictor.predict_logits_from_preprocessed_data(data), sum(passes) / 4
    )
    torch.testing.assert_close(network.state_dict(), own, rtol=0, atol=0)

    image, spacing = tileseg.Model(CASE / "model").read(scan_of(CASE))
    np.testing.assert_array_equal(
        predictor.predict_from_files(CASE / "in", None)[0],
        predictor.predict_single_npy_array(image, {"spacing": spacing}),
    )
    predictor.list_of_parameters = [{"0.weight": own["0.weight"]}]
    with pytest.raises(tileseg.ModelError, match="0.bias"):
        predictor.predict_logits_from_preprocessed_data(data)


class Behaves(torch.nn.Module):
    def __init__(self, behaviour):
        super().__init__()
        self.behaviour = behaviour

    def forward(self, tile):
        return self.behaviour(tile.expand(-1, 3, -1, -1, -1))


def test_a_borrowed_networks_failures_leave_it_as_it_was():
    data = torch.rand(1, 8, 8, 8)
    for behaviour, error, cause in (
        (lambda logits: [logits, logits], tileseg.ModelError, "deep supervision"),
        (lambda logits: logits[:, :2], tileseg.ModelError, "must give"),
        (lambda logits: logits.missing, AttributeError, "missing"),
    ):
        network = Behaves(behaviour)
        with pytest.raises(error, match=cause):
            borrowing(network).predict_logits_from_preprocessed_data(data)
        assert network.training


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError("full"), RuntimeError("GET was unable to find an engine to execute")],
)
def test_running_out_of_memory_falls_back_to_the_host_with_a_warning(error):
    errors = []

    def fails_once(logits):
        if errors:
            raise errors.pop()
        return logits

    predictor = borrowing(Behaves(fails_once))
    data = torch.rand(1, 8, 8, 8)
    errors.append(error)
    with pytest.warns(UserWarning, match="summed on the host"):
        found = predictor.predict_logits_from_preprocessed_data(data)
    torch.testing.assert_close(found, data.expand(3, -1, -1, -1))
    errors.append(error)
    with pytest.warns(UserWarning, match="summed on the host"):
        predictor.predict_single_npy_array(data.numpy(), {"spacing": [1, 1, 1]})


def test_a_failed_case_raises_after_the_others_are_written(tmp_path):
    with pytest.raises(tileseg.Error, match="absent_0000"):
        from_folder(CASE).predict_from_files([["absent_0000.nii.gz"], [scan_of(CASE)]], tmp_path)
    assert (tmp_path / "scan.nii.gz").exists()


def test_threads_that_share_a_borrowed_network_take_turns():
    folds = [torch.nn.Conv3d(1, 3, 3, padding=1) for _ in range(3)]
    predictor = borrowing(folds[0], [fold.state_dict() for fold in folds[1:]])
    data = torch.rand(1, 12, 12, 12)
    expected = predictor.predict_logits_from_preprocessed_data(data)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(predictor.predict_logits_from_preprocessed_data, [data] * 16):
            torch.testing.assert_close(found, expected)
    assert folds[0].training

    predictor = borrowing(Behaves(lambda _: predictor.predict_logits_from_preprocessed_data(data)))
    with pytest.raises(tileseg.OptionError, match="its own callback"):
        predictor.predict_logits_from_preprocessed_data(data)


@pytest.mark.parametrize(
    "name", ["predict_sliding_window_return_logits", "_internal_maybe_mirror_and_predict"]
)
def test_an_override_that_would_not_run_is_refused(name):
    subclassed = type("Custom", (nnUNetPredictor,), {name: lambda self, data: data})(device=CPU)
    subclassed.initialize_from_trained_model_folder(CASE / "model", None)
    patched = from_folder(CASE)
    setattr(patched, name, lambda data: data)
    for predictor in (subclassed, patched):
        with pytest.raises(tileseg.OptionError, match=name):
            predictor.predict_from_files(CASE / "in", None)


def test_a_change_that_would_not_count_is_refused():
    data = torch.rand(1, 8, 8, 8)
    for change, name in (
        (lambda it: it.configuration_manager.configuration.update(patch_size=[4] * 3), "config"),
        (lambda it: it.plans_manager.plans.update(transpose_forward=[2, 1, 0]), "plans"),
        (lambda it: setattr(it, "dataset_json", {}), "dataset_json"),
    ):
        predictor = borrowing(torch.nn.Conv3d(1, 3, 1))
        change(predictor)
        with pytest.raises(tileseg.OptionError, match=name):
            predictor.predict_logits_from_preprocessed_data(data)
    with pytest.raises(tileseg.ModelError, match="_extra_state"):
        borrowing(Behaves(abs), [{"_extra_state": 2}]).predict_logits_from_preprocessed_data(data)


def test_a_parallel_wrapper_does_not_run_even_if_it_is_compiled():
    class Waits(torch.nn.DataParallel):
        def forward(self, tile):
            raise AssertionError("it would wait for the others")

    network, data = torch.nn.Conv3d(1, 3, 1), torch.rand(1, 8, 8, 8)
    for wrapped in (Waits(network), torch.compile(Waits(network), backend="eager")):
        predictor = borrowing(wrapped, [wrapped.state_dict()])
        found = predictor.predict_logits_from_preprocessed_data(data)
        torch.testing.assert_close(found, network(data[None])[0])


def test_one_fold_needs_the_folder_no_more(tmp_path):
    shutil.copytree(CASE / "model", tmp_path / "model")
    predictor, data = from_folder(tmp_path), torch.rand(1, 8, 8, 8)
    shutil.rmtree(tmp_path / "model")
    expected = from_folder(CASE, np.int64(0)).predict_logits_from_preprocessed_data(data)
    assert torch.equal(predictor.predict_sliding_window_return_logits(data), expected)


def test_loose_arguments_work_or_are_named(tmp_path):
    model = tileseg.Model(CASE / "model")
    assert tileseg.Predictor(model, device=torch.device("cpu", 0)).predict_files([], tmp_path) == []
    image, spacing = model.read(scan_of(CASE))
    with pytest.raises(tileseg.InputError, match="sitk_stuff"):
        from_folder(CASE).predict_single_npy_array(
            image, {"spacing": spacing}, None, tmp_path / "a"
        )
    with pytest.raises(tileseg.OptionError, match="list of its channels"):
        from_folder(CASE).predict_from_files([scan_of(CASE)], tmp_path)
