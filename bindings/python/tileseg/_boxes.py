"""This module reads and writes arrays box by box, so that none need be in memory whole."""

import math
import os
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tileseg._arrays import as_floats
from tileseg._native import InputError, OptionError

_Triple = list[int]
_LARGEST_CHUNK = 2**24


class LazyArray(Protocol):
    """A LazyArray takes slices as NumPy's arrays do. Those of zarr, dask and h5py are examples."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> Any: ...
    def __getitem__(self, index: Any, /) -> Any: ...


class WritableArray(LazyArray, Protocol):
    """A WritableArray also takes assignments to slices."""

    def __setitem__(self, index: Any, values: Any, /) -> None: ...


def _slices(origin: _Triple, shape: _Triple) -> tuple[slice, ...]:
    return tuple(slice(first, first + size) for first, size in zip(origin, shape, strict=True))


def _chunk_of(array: LazyArray) -> _Triple:
    """Returns the last three sides of the pieces in which the array is stored, if it says."""
    sides = getattr(array, "chunksize", None) or getattr(array, "chunks", None) or (1, 1, 1)
    return [int(side) for side in sides[-3:]]


def _place_of(array: Any) -> object:
    """zarr's arrays have a `store_path`, NumPy's memory maps a `filename`, and h5py's an `id`."""
    if hasattr(array, "store_path"):
        address = str(array.store_path)
        return os.path.realpath(address[7:]) if address.startswith("file://") else address
    if getattr(array, "filename", None):
        return array.filename, getattr(array, "offset", 0)
    return getattr(array, "id", id(array))


def _share_storage(first: LazyArray, second: LazyArray) -> bool:
    """Whether two arrays are known to be one, in memory or as two handles to a file."""
    are_in_memory = isinstance(first, np.ndarray) and isinstance(second, np.ndarray)
    if are_in_memory and np.shares_memory(first, second):
        return True
    return bool(_place_of(first) == _place_of(second))


class BoxSource:
    """A BoxSource gives the library the boxes of an image."""

    def __init__(self, image: LazyArray) -> None:
        if len(image.shape) not in (3, 4) or np.dtype(image.dtype).kind not in "biuf":
            raise InputError(
                "the image must be real numbers along (channel, z, y, x) or (z, y, x), "
                f"but it is {image.dtype} {image.shape}"
            )
        self._image = image
        self.channels = int(image.shape[0]) if len(image.shape) == 4 else 1
        self.shape = [int(size) for size in image.shape[-3:]]
        self.chunk = _chunk_of(image)
        # A box may be held in pieces, as a whole and as floats.
        self.bytes_per_value = 2 * np.dtype(image.dtype).itemsize + 4

    def read(self, origin: _Triple, shape: _Triple) -> NDArray[np.float32]:
        return as_floats(self._image[(..., *_slices(origin, shape))], "the image")


class BoxSink:
    """A BoxSink puts the library's blocks into the caller's arrays."""

    def __init__(self, labels: WritableArray, probabilities: WritableArray | None) -> None:
        self._labels = labels
        self._probabilities = probabilities
        self.wants_probabilities = probabilities is not None
        # Blocks of whole chunks only save time here, so huge chunks need not be kept whole.
        chunk = _chunk_of(labels)
        self.chunk = chunk if len(chunk) == 3 and math.prod(chunk) <= _LARGEST_CHUNK else [1, 1, 1]

    def check(self, image: LazyArray, classes: int, highest_label: int) -> None:
        """Raises OptionError unless the arrays can take the results for this image."""
        shape = tuple(image.shape[-3:])
        kind = np.dtype(self._labels.dtype)
        holds = np.iinfo(kind).max if kind.kind in "iu" else int(kind.kind == "b")
        if tuple(self._labels.shape) != shape or holds < highest_label:
            raise OptionError(
                f"`labels` must take whole numbers up to {highest_label} in the shape {shape}, "
                f"but it is {kind} {self._labels.shape}"
            )
        target = self._probabilities
        if target is not None and (
            tuple(target.shape) != (classes, *shape) or np.dtype(target.dtype).kind != "f"
        ):
            raise OptionError(
                f"`probabilities` must take floats in the shape {(classes, *shape)}, "
                f"but it is {target.dtype} {target.shape}"
            )
        for result in (self._labels, target):
            if result is not None and _share_storage(result, image):
                raise OptionError("the results cannot replace the image, which later blocks read")
            if hasattr(result, "dask"):
                raise OptionError("a dask array would keep all results in memory; pass its store")

    def write_labels(self, origin: _Triple, labels: NDArray[np.uint16]) -> None:
        self._labels[_slices(origin, list(labels.shape))] = labels.astype(self._labels.dtype)

    def write_probabilities(self, origin: _Triple, index: int, values: NDArray[np.float32]) -> None:
        if self._probabilities is not None:
            self._probabilities[(index, *_slices(origin, list(values.shape)))] = values
