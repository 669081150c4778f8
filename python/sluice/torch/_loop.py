"""Awaiting a job's work. For urgent work the loop first blocks, then polls, and only then sleeps."""

import asyncio
import time
import weakref

from .._asyncio import work_ends
from .._core import Event, Request, Stream

# Another handler can take about this long, so for shorter work it is quicker to keep the loop.
MOST_BLOCKED_SECONDS = 0.0005
# If it blocks in vain this often in a row, it only delays other requests. It then leaves some jobs out.
MOST_IN_VAIN, JOBS_LEFT_OUT = 3, 30
# Waking a sleeping loop adds a few hundred microseconds, which matters only to short work.
MOST_POLLED_SECONDS = 0.002

_blocked_in_this_turn: weakref.WeakSet[asyncio.AbstractEventLoop] = weakref.WeakSet()


class UrgentWaits:
    """How a pool's latest urgent waits went, which says whether the next is worth blocking for."""

    def __init__(self) -> None:
        self._in_vain = self._to_leave_out = 0

    def block_for(self, stream: Stream) -> bool:
        """Returns whether the work has ended. It blocks only once a turn, or other tasks could starve."""
        loop = asyncio.get_running_loop()
        if self._to_leave_out > 0:
            self._to_leave_out -= 1
            return False
        if loop in _blocked_in_this_turn:
            return False
        _blocked_in_this_turn.add(loop)
        loop.call_soon(_blocked_in_this_turn.discard, loop)
        give_up = time.monotonic() + MOST_BLOCKED_SECONDS
        while not (has_ended := stream.query()) and time.monotonic() < give_up:
            pass
        self._in_vain = 0 if has_ended else self._in_vain + 1
        if self._in_vain >= MOST_IN_VAIN:
            self._to_leave_out = JOBS_LEFT_OUT
        return has_ended


async def _poll_then_wait(request: Request, ended: Event | None, give_up: float) -> None:
    while ended and time.monotonic() < give_up:
        if ended.query():
            return
        await asyncio.sleep(0)
    await work_ends(request, None)


async def work_ends_though_cancelled(request: Request, ended: Event | None) -> None:
    """Raises a cancellation only once the work has ended. At first it polls `ended`, if that is given."""
    cancellation, give_up = None, time.monotonic() + MOST_POLLED_SECONDS
    while True:
        try:
            # Or a run of jobs that have no work left would never let the loop turn.
            if not cancellation:
                await asyncio.sleep(0)
            await _poll_then_wait(request, ended, give_up)
            break
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation
