"""A timeout for a whole request. A socket's own is for each read, so a peer that sends slowly never reaches it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def within(seconds: float, work: Callable[[], T]) -> T:
    """Its result or its error, or TimeoutError."""
    return in_background(work).result(seconds)


def in_background(work: Callable[[], T]) -> Future[T]:
    """Work that nobody waits for is left to end by itself, and delays no exit."""
    outcome = Future[T]()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    return outcome
