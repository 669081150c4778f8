"""Waiting in an event loop. Each loop watches one descriptor, for all its waiters on all pools."""

import asyncio
import weakref
from typing import TYPE_CHECKING

from . import _core
from ._errors import TimeoutError

if TYPE_CHECKING:
    from ._pool import Priority


class _Watcher:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.inbox = _core.Inbox()
        self.futures: dict[int, asyncio.Future[bool]] = {}
        loop.add_reader(self.inbox.fileno(), self._wake)

    def _wake(self) -> None:
        # No more than were waiting, so that a busy pool cannot keep the loop here.
        for _ in range(len(self.futures) + 1):
            if (number := self.inbox.next()) is None:
                return
            if future := self.futures.get(number):
                _settle(future, True)


# By the loop's id. Only its loop keeps a watcher alive, so that ends when the loop is closed.
_watchers: weakref.WeakValueDictionary[int, _Watcher] = weakref.WeakValueDictionary()


def _settle(future: "asyncio.Future[bool]", is_decided: bool) -> None:
    if not future.done():
        future.set_result(is_decided)


def _watch(
    request: _core.Request, loop: asyncio.AbstractEventLoop
) -> "tuple[dict[int, asyncio.Future[bool]], int | None]":
    if (watcher := _watchers.get(id(loop))) is None:
        watcher = _watchers[id(loop)] = _Watcher(loop)
    return watcher.futures, request.send_to(watcher.inbox)


async def _is_decided(request: _core.Request, timeout: float | None = None) -> bool:
    loop = asyncio.get_running_loop()
    futures, number = _watch(request, loop)
    if number is None:
        return True
    future: asyncio.Future[bool] = loop.create_future()
    futures[number] = future
    timer = None if timeout is None else loop.call_later(min(timeout, 1e9), _settle, future, False)
    try:
        return await future
    finally:
        del futures[number]
        if timer:
            timer.cancel()


async def stream_comes(
    pool: _core.Pool, priority: "Priority", timeout: float | None, tag: str | None
) -> _core.Stream:
    """The pool keeps the timeout, so that its statistics count it."""
    request = pool._request(priority, timeout)
    try:
        await _is_decided(request)
        stream: _core.Stream = request.result()
    finally:
        request.abandon()
    if tag is not None:
        try:
            stream.tag(tag)
        except BaseException:
            # The traceback would keep it out of the pool.
            stream.release()
            raise
    return stream


async def work_ends(request: _core.Request, timeout: float | None) -> None:
    if not await _is_decided(request, timeout):
        raise TimeoutError(f"the work on this stream did not end within {timeout} s")
    request.result()
