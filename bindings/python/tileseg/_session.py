"""A Session runs tasks for a program that loads its models once and then segments many scans."""

import functools
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from numpy.typing import NDArray

from tileseg import _native, _runtime
from tileseg._arguments import AnyPath, Progress, device_name, warn_of
from tileseg._arrays import Array, Prediction, as_floats, as_labels, as_spacing, like
from tileseg._boxes import BoxSink, BoxSource, LazyArray, WritableArray
from tileseg._files import (
    CaseProgress,
    CaseResult,
    Source,
    batch_of,
    lists_batch_options,
    run_batch,
)
from tileseg._model import Task
from tileseg._turns import Turns, held_turns, working_for

if TYPE_CHECKING:
    import torch


class ScanOptions(TypedDict, total=False):
    """These are the keyword arguments of `Session.run` and `Session.submit`."""

    probabilities: bool
    previous_stage: "NDArray[Any] | torch.Tensor | None"
    postprocessing: AnyPath | None
    keep_largest: bool
    on_progress: Progress | None


class Session:
    """A Session owns the devices, the models on them and the memory budget.

    Any thread may call it, and calls release the GIL. They take turns in the order of their
    arrival, and scans of one task run side by side if there are several devices. At the end of a
    `with` block, the session finishes the submitted scans, or stops them if the block has raised.
    """

    def __init__(
        self,
        *,
        device: "str | torch.device | None" = None,
        memory_limit: int = 0,
        queue_length: int = 4,
        scratch_folder: AnyPath | None = None,
        **options: object,
    ) -> None:
        """Takes `device`, which may also be "cuda:0,cuda:1" or "cuda:all", or else the best one.

        `memory_limit` bounds the whole process in bytes, and 0 stands for all that there is.
        `queue_length` submitted scans may wait for their turn. An ensemble's probabilities wait in
        `scratch_folder`, or else in the system's temporary folder. `options` are those of a
        Predictor, and also `instruction_set` and `device_memory_limit`.
        """
        if queue_length < 1:
            raise _native.OptionError("`queue_length` must be at least 1")
        settings, devices = _native.PredictorOptions(options), device_name(device)
        _runtime.prepare_for_devices(devices, options.get("backend"))
        chosen = _native.choose_devices(devices)
        self._native = _native.Session(chosen, settings, memory_limit, scratch_folder or "")
        self._loaded: weakref.WeakSet[Task] = weakref.WeakSet()
        self._own_calls = Turns()  # It is never taken, and only marks the threads inside a call.
        self._stopping = threading.Event()
        # The library's futures cannot call back, so Python's threads wait in its `run` instead.
        self._thread = threading.local()
        self._workers = ThreadPoolExecutor(
            len(chosen), "tileseg", setattr, (self._thread, "is_worker", True)
        )
        self._room = threading.Semaphore(len(chosen) + queue_length)

    def load(self, task: Task) -> None:
        """Puts the task's models on the devices, where they stay while the task exists.

        The other methods call this themselves, so it only saves the first scan the wait.
        """
        self._load(task, depth=4)

    def run(
        self, task: Task, image: Array, spacing: Sequence[float], **options: Unpack[ScanOptions]
    ) -> Prediction[Array]:
        """Segments one scan on the calling thread, where Ctrl-C ends it before the next pass.

        `image`, `spacing`, `probabilities`, `previous_stage` and `on_progress` are as for
        `Predictor.predict`. The labels get the steps of `postprocessing`, which is nnU-Net's
        postprocessing.pkl. With `keep_largest`, each label keeps only its largest piece instead.
        """
        return self._work(task, image, spacing, **options)()

    def run_blocks(
        self,
        task: Task,
        image: LazyArray,
        spacing: Sequence[float],
        labels: WritableArray,
        *,
        probabilities: WritableArray | None = None,
        block_size: int = 0,
        on_progress: Progress | None = None,
    ) -> None:
        """Segments a scan in blocks within the memory limit, and gives the labels that `run` would.

        `image` is sliced box by box, so it may be a zarr, dask or h5py array of (channel, z, y, x)
        or (z, y, x). The results are assigned to slices of `labels`, which is (z, y, x), and of
        `probabilities`, which is (class, z, y, x). `block_size` caps a block's sides in voxels.
        """
        self._load(task, depth=4)
        source, sink = BoxSource(image), BoxSink(labels, probabilities)
        model = task._native.first_member
        sink.check(image, model.classes, model.highest_label)
        with working_for(frozenset([self._own_calls])):
            messages = self._native.run_blocks(
                task._native,
                source,
                as_spacing(spacing),
                sink,
                block_size,
                on_progress,
                self._check_stop,
            )
        warn_of(messages)

    def submit(
        self, task: Task, image: Array, spacing: Sequence[float], **options: Unpack[ScanOptions]
    ) -> Future[Prediction[Array]]:
        """Queues a call of `run` for one of the session's threads. It waits if the queue is full.

        `image` and `previous_stage` are read in place, so leave them until the future is done.
        """
        work = self._work(task, image, spacing, **options)
        # A future's callback may submit, but its thread is the one that would have to make room.
        if self._room.acquire(blocking=not hasattr(self._thread, "is_worker")):
            try:
                future = self._start(work)
            except BaseException:
                self._room.release()
                raise
            future.add_done_callback(lambda _: self._room.release())
            return future
        return self._start(work)

    @lists_batch_options
    def predict_files(
        self,
        task: Task,
        source: Source,
        output: AnyPath,
        *,
        on_progress: CaseProgress | None = None,
        **options: object,
    ) -> list[CaseResult]:
        """Segments files with the task's models, as `Predictor.predict_files` does with one."""
        batch = batch_of(source, output, options)
        if batch is None:
            return []
        self._load(task, depth=4)
        with working_for(frozenset([self._own_calls])):
            run = functools.partial(_native.session_batch, self._native, task._native, batch)
            return run_batch(run, on_progress)

    def close(self, *, cancel: bool = False) -> None:
        """Waits for the submitted scans, after which the session takes no more.

        With `cancel`, or after Ctrl-C, the futures that are not done raise CancelledError.
        """
        self._refuse_own_callback()
        try:
            if not cancel:
                self._workers.shutdown()
        finally:
            self._stopping.set()
            self._workers.shutdown(cancel_futures=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.close(cancel=error_type is not None)

    def _refuse_own_callback(self) -> None:
        if self._own_calls in held_turns():
            raise _native.OptionError("a session cannot be called from its own callback")

    def _check_stop(self) -> None:
        if self._stopping.is_set():
            raise CancelledError

    def _start(self, work: Callable[[], Prediction[Array]]) -> Future[Prediction[Array]]:
        try:
            return self._workers.submit(work)
        except RuntimeError as error:
            raise _native.OptionError("the session is closed") from error

    def _load(self, task: Task, depth: int) -> None:
        self._refuse_own_callback()
        if self._stopping.is_set():
            raise _native.OptionError("the session is closed")
        if task not in self._loaded:
            messages = self._native.load(task._native)
            self._loaded.add(task)
            warn_of(messages, depth)

    def _work(
        self,
        task: Task,
        image: Array,
        spacing: Sequence[float],
        *,
        probabilities: bool = False,
        previous_stage: "NDArray[Any] | torch.Tensor | None" = None,
        postprocessing: AnyPath | None = None,
        keep_largest: bool = False,
        on_progress: Progress | None = None,
    ) -> Callable[[], Prediction[Array]]:
        """Checks the arguments on the calling thread, and returns the rest of the work."""
        self._load(task, depth=5)
        scan = as_floats(image, "the image"), as_spacing(spacing)
        earlier = None if previous_stage is None else as_labels(previous_stage, "previous_stage")
        steps = _native.postprocessing_for(task._native, postprocessing or "", bool(keep_largest))

        def work() -> Prediction[Array]:
            with working_for(frozenset([self._own_calls])):
                labels, classes, messages = self._native.run(
                    task._native,
                    *scan,
                    earlier,
                    steps,
                    bool(probabilities),
                    on_progress,
                    self._check_stop,
                )
            warn_of(messages, depth=4)
            return Prediction(like(image, labels), like(image, classes))

        return work
