"""This module runs a batch of files for a Predictor or a Session."""

import inspect
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar, get_args

from tileseg import _native
from tileseg._arguments import AnyPath, listed
from tileseg._turns import held_turns, working_for

Source = AnyPath | Iterable[AnyPath | Sequence[AnyPath]]
CaseProgress = Callable[[str, int, int], object]
Status = Literal["written", "skipped", "failed", "stopped", "partial"]
_NativeBatch = Callable[
    [CaseProgress, Callable[[], bool]], list[tuple[str, Path, int, str, list[str]]]
]
_Method = TypeVar("_Method", bound=Callable[..., object])


@dataclass(frozen=True)
class CaseResult:
    """A CaseResult says how one case of a batch ended."""

    name: str
    output: Path
    """This is the file of the case's mask."""
    status: Status
    error: str | None
    """This says why the case failed, if it did."""
    warnings: list[str]


def lists_batch_options(method: _Method) -> _Method:
    """Adds each of the library's batch options, with its flag, to the method's docstring."""
    heading = "The `options` on the left mean what these flags of `tileseg predict` do:"
    rows = "".join(f"\n    {name:24}{flag}" for name, flag in _native.BatchOptions.flags().items())
    method.__doc__ = f"{inspect.getdoc(method)}\n\n{heading}\n{rows}"
    return method


def batch_of(
    source: Source, output: AnyPath, options: dict[str, object]
) -> _native.BatchOptions | None:
    """Returns None if `source` is a list without cases."""
    if (series := options.get("series")) is not None:
        # A selector may be a series' number.
        selectors = series if isinstance(series, list | tuple) else [series]
        options = {**options, "series": [str(selector) for selector in selectors]}
    batch = _native.BatchOptions(options)
    batch.output = output
    if isinstance(source, str | os.PathLike):
        batch.input = source
        return batch
    cases = list(source)
    for case in cases:
        batch.add_case(listed(case), "")
    return batch if cases else None


def run_batch(run: _NativeBatch, on_progress: CaseProgress | None) -> list[CaseResult]:
    """Runs a batch until it ends, until Ctrl-C, or until `on_progress` raises."""
    raised: list[BaseException] = []
    turns = held_turns()

    def report_progress(name: str, done: int, tiles: int) -> None:
        if on_progress is None or raised:
            return
        try:
            with working_for(turns):
                on_progress(name, done, tiles)
        except BaseException as error:
            raised.append(error)

    # Only the main thread sees signals, so it waits while others work.
    with ThreadPoolExecutor(1) as worker:
        try:
            results = worker.submit(run, report_progress, lambda: bool(raised)).result()
        except BaseException as error:
            raised.append(error)
    if raised:
        raise raised[0]
    return [
        CaseResult(name, output, get_args(Status)[status], error or None, messages)
        for name, output, status, error, messages in results
    ]
