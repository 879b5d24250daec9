"""zarr-python, ome-zarr-models and tifffile write what tileseg reads, and read what it writes."""

import json
import shutil

import dask.array
import h5py
import nibabel as nib
import numcodecs
import numpy as np
import pytest
import tifffile
import tileseg
import zarr
from installed import CASES, run, write_nifti
from ome_zarr_models import v04, v05
from zarr import codecs

MODEL = CASES / "odd_layers/model"
SPACING = (1.25, 0.75, 1.0)
FAST = ("--disable_tta", "-step_size", "1")
IN_BLOCKS = ("--block_size", "16")


def noise(shape):
    values = np.random.default_rng(0).integers(1, 120, shape).astype(np.uint8)
    values[..., :8, :8] = 0
    return values


VOXELS = noise((20, 37, 41))


def write_store(path, levels, axes="zyx", version=3, scale=SPACING, unit="millimeter", **options):
    group = zarr.create_group(path, zarr_format=version)
    kinds = {"t": {"type": "time"}, "c": {"type": "channel"}}
    datasets = []
    for index, values in enumerate(levels):
        settings = {"chunks": tuple(8 if axis in "zyx" else 1 for axis in axes)} | options
        if version == 3:
            settings["dimension_names"] = list(axes)
        group.create_array(f"s{index}", shape=values.shape, dtype=values.dtype, **settings)
        group[f"s{index}"][...] = values
        sizes = [1] * (len(axes) - len(scale)) + [size * 2**index for size in scale]
        datasets.append(
            {"path": f"s{index}", "coordinateTransformations": [{"type": "scale", "scale": sizes}]}
        )
    described = [{"name": n} | kinds.get(n, {"type": "space", "unit": unit}) for n in axes]
    multiscale = {"axes": described, "datasets": datasets}
    if version == 3:
        group.attrs["ome"] = {"version": "0.5", "multiscales": [multiscale]}
    else:
        group.attrs["multiscales"] = [multiscale | {"version": "0.4"}]
    (v05 if version == 3 else v04).Image.from_zarr(group)
    return path


def predict(scan, mask, *flags, model=MODEL, status=0):
    return run("predict", "-m", model, "-i", scan, "-o", mask, *FAST, *flags, status=status)


def finest(store):
    return zarr.open_array(store / "0", mode="r")[...]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nifti")
    write_nifti(folder / "scan.nii", VOXELS, SPACING)
    predict(folder / "scan.nii", folder / "mask.nii", "--save_probabilities")
    labels = np.asarray(nib.load(folder / "mask.nii").dataobj).T
    assert len(np.unique(labels)) > 1
    return labels, np.load(folder / "mask.npz")["probabilities"]


def sharding(**options):
    shard = codecs.ShardingCodec(chunk_shape=(4, 8, 8), **options)
    return {"chunks": (8, 16, 24), "serializer": shard, "compressors": None}


LAYOUTS = {
    "v3_zstd": {},
    "v3_raw": {"compressors": None},
    "v3_gzip_crc": {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()]},
    "v3_blosc_bits": {"compressors": codecs.BloscCodec(cname="lz4", shuffle="bitshuffle")},
    "v3_transposed": {"filters": [codecs.TransposeCodec(order=(2, 0, 1))]},
    "v3_big_endian": {"serializer": codecs.BytesCodec(endian="big")},
    "v3_old_keys": {"chunk_key_encoding": {"name": "v2", "separator": "."}},
    "v3_shards": {"shards": (16, 16, 32)},
    "v3_index_first": sharding(index_location="start"),
    "v3_other_fill": {"fill_value": 3},
    "v2_blosc": {"version": 2, "compressors": numcodecs.Blosc("zstd")},
    "v2_zlib_columns": {"version": 2, "compressors": numcodecs.Zlib(), "order": "F"},
    "v2_gzip": {"version": 2, "compressors": numcodecs.GZip()},
    "v2_nested": {"version": 2, "chunk_key_encoding": {"name": "v2", "separator": "/"}},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("flags", [(), IN_BLOCKS])
def test_each_layout_gives_the_labels_of_a_nifti_in_a_valid_store(
    tmp_path, expected, layout, flags
):
    scan = write_store(tmp_path / "scan.ome.zarr", [VOXELS.astype("int16")], **LAYOUTS[layout])
    predict(scan, tmp_path / "mask.ome.zarr", *flags)
    group = zarr.open_group(tmp_path / "mask.ome.zarr", mode="r")
    (v04 if layout.startswith("v2") else v05).ImageLabel.from_zarr(group)
    np.testing.assert_array_equal(group["0"][...], expected[0])


@pytest.mark.parametrize("kind", ["u1", "i1", ">u2", "u4", "i8", "f2", ">f4", "f8"])
def test_each_type_is_read(tmp_path, expected, kind):
    scan = write_store(tmp_path / "a.zarr", [VOXELS.astype(kind)[None, None]], "tczyx", version=2)
    predict(scan, tmp_path / "mask.zarr")
    np.testing.assert_array_equal(finest(tmp_path / "mask.zarr"), expected[0])


def test_a_level_is_chosen_and_a_time_series_refused(tmp_path, expected):
    halves = tuple(size / 2 for size in SPACING)
    scan = write_store(tmp_path / "a.zarr", [noise((40, 74, 82)), VOXELS], scale=halves)
    for path, flags in ((scan, ("--level", "1")), (scan / "s1", ())):
        predict(path, tmp_path / "mask.zarr", *flags)
        np.testing.assert_array_equal(finest(tmp_path / "mask.zarr"), expected[0])
    series = write_store(tmp_path / "b.zarr", [np.stack([VOXELS] * 2)], "tzyx")
    assert "axis 't' has 2 entries" in predict(series, tmp_path / "other.zarr", status=1)


@pytest.mark.parametrize("layout", ["v3_zstd", "v3_raw", "v3_shards", "v2_blosc", "v2_gzip"])
def test_a_damaged_chunk_is_named(tmp_path, layout):
    scan = write_store(tmp_path / "scan.zarr", [VOXELS], **LAYOUTS[layout])
    chunk = scan / ("s0/1.1.1" if layout.startswith("v2") else "s0/c/1/1/1")
    chunk.write_bytes(chunk.read_bytes()[:-9])
    assert str(chunk) in predict(scan, tmp_path / "mask.zarr", *IN_BLOCKS, status=1)
    assert not (tmp_path / "mask.zarr").exists()


def test_a_large_picture_gets_a_pyramid_names_and_colours(tmp_path):
    model = CASES / "rgb_png/model"
    picture = noise((3, 1100, 60))
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(picture, 0, -1), tile=(32, 32))
    predict(tmp_path / "a.tif", tmp_path / "whole.tif", model=model)
    labels = tifffile.imread(tmp_path / "whole.tif")
    scan = write_store(tmp_path / "a.zarr", [picture], "cyx", scale=(0.5, 0.5), unit="micrometer")
    for source in (tmp_path / "a.tif", scan):
        predict(source, tmp_path / "mask.zarr", "--block_size", "256", "--overwrite", model=model)
        np.testing.assert_array_equal(finest(tmp_path / "mask.zarr"), labels)
    group = zarr.open_group(tmp_path / "mask.zarr", mode="r")
    ome = v05.ImageLabel.from_zarr(group).ome_attributes
    np.testing.assert_array_equal(group["1"][...], labels[::2, ::2])
    assert [axis.unit for axis in ome.multiscales[0].axes] == ["micrometer"] * 2
    assert ome.multiscales[0].datasets[1].coordinateTransformations[0].scale == [1, 1]
    assert [colour.label_value for colour in ome.image_label.colors] == [1, 2]
    assert [each["name"] for each in group.attrs["ome"]["image-label"]["properties"]] == ["a", "b"]


@pytest.mark.parametrize("flags", [(), IN_BLOCKS])
def test_probabilities_are_a_valid_image_of_16_bits(tmp_path, expected, flags):
    scan = write_store(tmp_path / "scan.zarr", [VOXELS])
    for name in "ab":
        predict(scan, tmp_path / name, "--probability_store", "--format", "ome.zarr", *flags)
    store = tmp_path / "a/probabilities/scan.ome.zarr"
    v05.Image.from_zarr(zarr.open_group(store, mode="r"))
    assert finest(store).dtype == np.uint16
    np.testing.assert_allclose(finest(store) / 65535, expected[1], atol=2e-5)
    run("ensemble", "-i", tmp_path / "a", tmp_path / "b", "-o", tmp_path / "mean")
    v05.ImageLabel.from_zarr(zarr.open_group(tmp_path / "mean/scan.ome.zarr", mode="r"))
    assert np.mean(finest(tmp_path / "mean/scan.ome.zarr") != expected[0]) < 1e-3


TIFFS = {
    "strips": {"rowsperstrip": 5},
    "tiles": {"tile": (16, 32), "compression": "zlib", "predictor": True},
    "big": {"bigtiff": True, "tile": (16, 16), "compression": "lzw", "byteorder": ">"},
    "zstd": {"tile": (32, 16), "compression": "zstd"},
    "ome": {"ome": True, "tile": (16, 16), "metadata": {"axes": "ZYX"}},
    "one_directory": {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}},
}


@pytest.mark.parametrize("layout", TIFFS)
def test_each_tiff_is_read_by_box_into_a_tiled_bigtiff(tmp_path, expected, layout):
    tifffile.imwrite(tmp_path / "scan.tif", VOXELS.astype("uint16"), **TIFFS[layout])
    (tmp_path / "scan.json").write_text(json.dumps({"spacing": SPACING}))
    predict(tmp_path / "scan.tif", tmp_path / "mask.tif", *IN_BLOCKS)
    with tifffile.TiffFile(tmp_path / "mask.tif") as mask:
        assert mask.is_bigtiff and mask.pages[0].is_tiled
        np.testing.assert_array_equal(mask.asarray(), expected[0])


@pytest.mark.parametrize("axes", ["CZYX", "ZCYX"])
def test_an_ome_tiff_gives_its_channels_and_its_voxel_size(tmp_path, axes):
    model = shutil.copytree(CASES / "masked_channels/model", tmp_path / "model")
    plans = json.loads((model / "plans.json").read_text())
    plans["original_median_spacing_after_transp"] = [1.5, 1.5, 1.5]
    (model / "plans.json").write_text(json.dumps(plans))
    channels = noise((3, 9, 20, 21))
    scan = write_store(tmp_path / "a.zarr", [channels], "czyx", chunks=(2, 8, 8, 8))
    predict(scan, tmp_path / "expected.zarr", model=model)
    sizes = {f"PhysicalSize{axis}": 1000 * size for axis, size in zip("ZYX", SPACING, strict=True)}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif", bigtiff=True) as file:
        stored = channels if axes == "CZYX" else channels.swapaxes(0, 1)
        options = {"tile": (16, 16), "photometric": "minisblack"}
        file.write(stored, subifds=1, metadata={"axes": axes} | sizes, **options)
        file.write(stored[..., ::2, ::2], subfiletype=1, **options)
    for flags in ((), IN_BLOCKS):
        predict(tmp_path / "a.ome.tif", tmp_path / "mask.zarr", *flags, model=model)
        np.testing.assert_array_equal(
            finest(tmp_path / "mask.zarr"), finest(tmp_path / "expected.zarr")
        )


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_missing_tile_is_blank(tmp_path, compression):
    dense = noise((32, 48))
    dense[:16, 16:32] = 0
    tiles = [dense[y : y + 16, x : x + 16] for y in (0, 16) for x in (0, 16, 32)]
    tifffile.imwrite(tmp_path / "dense.tif", dense)
    options = {"shape": dense.shape, "dtype": "u1", "tile": (16, 16), "compression": compression}
    tifffile.imwrite(tmp_path / "sparse.tif", (t if t.any() else None for t in tiles), **options)
    predict(tmp_path, tmp_path / "out", "--format", "tif", model=CASES / "grey_bmp/model")
    masks = [tifffile.imread(tmp_path / "out" / name) for name in ("dense.tif", "sparse.tif")]
    np.testing.assert_array_equal(*masks)


def test_ome_tiffs_are_channels_by_their_names_and_masks_with_a_voxel_size(tmp_path):
    model = CASES / "masked_channels/model"
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    for index, channel in enumerate(noise((3, 9, 20, 21))):
        with tifffile.TiffWriter(tmp_path / f"a_000{index}.ome.tif") as file:
            file.write(channel, metadata=sizes | {"axes": "ZYX"})
            file.write(channel[0, ::2, ::2], metadata={"Name": "thumbnail"})
    (tmp_path / "a.json").write_text('{"spacing": [2, 1, 1]}')
    printed = predict(tmp_path, tmp_path / "out", "--format", "ome.tif", "--verbose", model=model)
    assert "only the first of its images" in printed and "x18x" in printed
    with tifffile.TiffFile(tmp_path / "out/a.ome.tif") as mask:
        assert (mask.series[0].kind, mask.series[0].axes) == ("ome", "ZYX")
        pixels = tifffile.xml2dict(mask.ome_metadata)["OME"]["Image"]["Pixels"]
    assert {key: pixels[key] for key in sizes} == sizes


def test_pages_that_ome_calls_channels_are_planes_only_with_a_warning(tmp_path):
    sizes = {"axes": "CYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    scan = tmp_path / "a.ome.tif"
    tifffile.imwrite(scan, noise((3, 20, 21)), photometric="minisblack", metadata=sizes)
    assert "calls its 3 pages channels" in predict(scan, tmp_path / "planes.tif")
    for model in ("masked_channels", "rgb_png"):
        for flags in ((), IN_BLOCKS):
            options = ("--reorient", "none", *flags)
            printed = predict(scan, tmp_path / "mask.tif", *options, model=CASES / model / "model")
            assert "pages channels" not in printed
            assert tifffile.imread(tmp_path / "mask.tif").shape == (20, 21)


def test_python_refuses_to_write_over_its_image_through_another_handle(tmp_path):
    zarr.create_array(tmp_path / "image", data=VOXELS)
    np.save(tmp_path / "image.npy", VOXELS)
    with h5py.File(tmp_path / "data.h5", "w") as file, tileseg.Session(device="cpu") as session:
        file["image"] = VOXELS
        for handle in (
            lambda: file["image"],
            lambda: zarr.open_array(tmp_path / "image"),
            lambda: np.load(tmp_path / "image.npy", mmap_mode="r+"),
        ):
            with pytest.raises(tileseg.OptionError, match="cannot replace the image"):
                session.run_blocks(tileseg.Task(MODEL), handle(), SPACING, handle())


@pytest.mark.parametrize("library", ["zarr", "dask", "h5py"])
def test_python_takes_the_arrays_of_other_libraries(tmp_path, expected, library):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        if library == "h5py":
            image = file.create_dataset("image", data=VOXELS)
            labels = file.create_dataset("labels", VOXELS.shape, "u1", chunks=(4, 8, 8))
        else:
            image = zarr.create_array(tmp_path / "image", data=VOXELS, chunks=(8, 8, 8))
            labels = zarr.create_array(
                tmp_path / "mask", shape=VOXELS.shape, chunks=(8, 8, 8), dtype="u1"
            )
        if library == "dask":
            image = dask.array.from_zarr(image)
        with tileseg.Session(device="cpu", mirror=False, step_size=1.0) as session:
            session.run_blocks(tileseg.Task(MODEL), image, SPACING, labels, block_size=16)
        np.testing.assert_array_equal(labels[...], expected[0])
