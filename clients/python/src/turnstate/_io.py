"""The two ways to wait.

The client's logic is written once, as coroutines that wait only through an `IO`. With `BLOCKING` they never suspend, so
`complete` can run them with no event loop, and also on a thread that already has one.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar, cast

T = TypeVar("T")


class IO(Protocol):
    async def sleep(self, seconds: float) -> None: ...

    async def run(self, blocking: Callable[[], T]) -> T: ...


class _Blocking:
    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def run(self, blocking: Callable[[], T]) -> T:
        return blocking()


class _Async:
    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def run(self, blocking: Callable[[], T]) -> T:
        # Not asyncio.to_thread: a few held replies would fill its pool, and a cancelled one would delay the exit.
        future: Future[T] = Future()

        def work() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(blocking())
                except Exception as error:
                    future.set_exception(error)

        threading.Thread(target=work, name="turnstate", daemon=True).start()
        return await asyncio.wrap_future(future)


BLOCKING: IO = _Blocking()
ASYNC: IO = _Async()


def complete(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that waits only through `BLOCKING`."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return cast(T, stop.value)
    raise AssertionError("a blocking call suspended")
