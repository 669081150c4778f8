"""A lease, and the memory that its queued work uses until it ends."""

import asyncio
import inspect
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb

import torch

from .._core import Event, Stream
from .._errors import UnsupportedError
from .._pool import Pool, Priority
from ._loop import work_ends_though_cancelled
from ._streams import streams_of

MOST_KEPT_WITHOUT_EVENT = 16


class Kept:
    """What queued work may still be using."""

    def __init__(self, inputs: list[torch.Tensor]) -> None:
        self._inputs = inputs
        self._batches: deque[tuple[Event, list[object]]] = deque()
        self.latest: list[object] = []

    def close_batch(self, ended: Event) -> None:
        self._batches.append((ended, self.latest))
        self.latest = []
        while self._batches and self._batches[0][0].query():
            self._batches.popleft()


# What was kept for work whose wait was cut short, as by Ctrl-C. That work may still be using it.
_kept_for_good: list[object] = []


def pinned_like(on_device: torch.Tensor) -> torch.Tensor:
    """If `on_device` has no gaps between its elements, their bytes lie alike."""
    return torch.empty_like(on_device, device="cpu", pin_memory=True)


def _destroys_task(error: BaseException | None) -> bool:
    """Such a task may not await. An asynchronous generator that is being closed may."""
    if not isinstance(error, GeneratorExit):
        return False
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    return not (frames and frames[-1].f_code.co_flags & inspect.CO_ASYNC_GENERATOR)


class Job:
    """Entering it acquires a stream. Leaving it releases the stream and waits for the work."""

    stream: Stream

    def __init__(
        self,
        pool: Pool,
        priority: Priority,
        timeout: float | None,
        tag: str | None,
        inputs: list[torch.Tensor],
    ) -> None:
        self.pool, self._priority, self._timeout, self._tag = pool, priority, timeout, tag
        self._streams = streams_of(pool)
        if self._streams.records and priority != "urgent":
            raise UnsupportedError(
                f'with submit="graph" a {priority} stream is being captured, which PyTorch does not know: '
                'give PyTorch urgent streams, or a pool with submit="direct"'
            )
        self._kept = Kept(inputs)

    # ---- Copies ----

    def _download(self, on_device: torch.Tensor) -> torch.Tensor:
        """`on_device` has no gaps between its elements, and no pending conjugation or negation."""
        pinned = pinned_like(on_device)
        self._copy(pinned, on_device)
        return pinned

    def _copy(self, to: torch.Tensor, source: torch.Tensor) -> None:
        self._keep(to, source)
        self.stream._copy(to.data_ptr(), source.data_ptr(), to.nbytes)

    def _keep(self, *things: object) -> None:
        """Until the work queued so far, and the next copy, have ended. A block may be a whole loop."""
        if len(self._kept.latest) >= MOST_KEPT_WITHOUT_EVENT:
            self._kept.close_batch(self.stream._mark())
        self._kept.latest += things

    # ---- Beginning and end ----

    def __enter__(self) -> "Job":
        self.stream = self.pool.acquire(self._priority, self._timeout, self._tag)
        return self

    async def __aenter__(self) -> "Job":
        self.stream = await self.pool.acquire_async(self._priority, self._timeout, self._tag)
        return self

    def _hand_over(self) -> None:
        """For a subclass that has allocated on the device."""

    @contextmanager
    def _ending(self) -> Iterator[None]:
        """Goes round the wait for the work.

        The caller's stream is not made to wait instead. The next urgent block would follow that stream, and
        so wait for this block's work.
        """
        try:
            self._hand_over()
            yield
        except asyncio.CancelledError:
            raise  # It is raised only after the work has ended.
        except BaseException:
            _kept_for_good.append(self._kept)
            raise
        finally:
            self._kept = Kept([])
            self.stream.release()

    def __exit__(self, *exception: object) -> None:
        with self._ending():
            # The release comes first, so that the pause ends with the work and not when this thread wakes.
            with self.stream:
                ended = self.stream._mark()
            ended.synchronize()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        is_urgent = self._priority == "urgent"
        with self._ending():
            if _destroys_task(error):
                _kept_for_good.append(self._kept)
                return
            with self.stream:
                if is_urgent and self._streams.urgent_waits.block_for(self.stream):
                    return
                notice = self.stream._notice()
                ended = self.stream._mark() if is_urgent else None
            await work_ends_though_cancelled(notice, ended)
