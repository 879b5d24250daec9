"""One call at a time, without waiting for a call that waits for this one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tileseg._native import OptionError

_thread = threading.local()


def held_turns() -> frozenset["Turns"]:
    """Those of the calls that this thread works for."""
    return getattr(_thread, "held", frozenset())


@contextmanager
def working_for(turns: frozenset["Turns"]) -> Iterator[None]:
    """For the user's code on one of the engine's threads, with the caller's `held_turns()`."""
    before = held_turns()
    _thread.held = before | turns
    try:
        yield
    finally:
        _thread.held = before


class Turns:
    """Lets calls from several threads take turns, and refuses one from within another."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    @contextmanager
    def take(self) -> Iterator[None]:
        if self in held_turns():
            raise OptionError(
                "a predictor cannot be called from its own callback or network; use a second one"
            )
        with self._lock, working_for(frozenset([self])):
            yield
