"""Thread state that holds only while one asyncio task runs.

PyTorch's current stream belongs to a thread, and all of a loop's tasks share that. asyncio has no hook for
the moments when a task stops and goes on. So while a scope is open, its task waits on a `_Runner`, which
steps the task's coroutine in its place, and enters and leaves the scopes round each step.
"""

import asyncio
import contextvars
import sys
import threading
from collections.abc import Callable, Coroutine, Generator
from contextlib import AbstractContextManager, ExitStack
from typing import Any, cast

Scope = Callable[[], AbstractContextManager[object]]

_thread = threading.local()


class _Runner(asyncio.Future[None]):
    """To its task it is a future, and to anyio, which cancels no task whose future is done."""

    def __init__(self, task: "asyncio.Task[Any]") -> None:
        super().__init__(loop=task.get_loop())
        self.task = task
        self.scopes: list[Scope] = []
        self.entered = ExitStack()
        self._awaited: asyncio.Future[Any] | None = None
        self._cancellation: asyncio.CancelledError | None = None

    def __await__(self) -> Generator[Any, None, None]:
        self._asyncio_future_blocking = True
        yield self

    def enter_scopes(self) -> None:
        self.entered.close()
        for scope in self.scopes:
            self.entered.enter_context(scope())

    # ---- What the task calls ----

    def done(self) -> bool:
        return self._awaited is not None and self._awaited.done()

    def cancelled(self) -> bool:
        return self._cancellation is not None or (self._awaited is not None and self._awaited.cancelled())

    def add_done_callback(
        self, wake_task: Callable[[Any], object], /, *, context: contextvars.Context | None = None
    ) -> None:
        """The task is still the current one, so the first step need not wait for a turn of the loop."""
        self._wake_task, self._context = wake_task, context
        self._step(None)

    def cancel(self, msg: object = None) -> bool:
        if not (self._awaited and self._awaited.cancel(msg)):
            self._cancellation = asyncio.CancelledError(*([] if msg is None else [msg]))
        return True

    def result(self) -> None:
        if error := self._take_error():
            raise error

    # ---- Stepping ----

    def _take_error(self) -> BaseException | None:
        """A failure of the awaited future is left for the coroutine to find."""
        error, self._cancellation, self._awaited = self._cancellation, None, None
        return error

    def _step(self, error: BaseException | None) -> None:
        coroutine = cast(Coroutine[Any, None, Any], self.task.get_coro())
        outer, _thread.runner = getattr(_thread, "runner", None), self
        try:
            with self.entered:
                self.enter_scopes()
                awaited = coroutine.throw(error) if error else coroutine.send(None)
        # A task refuses these calls, which it makes on its own base class.
        except StopIteration as stop:
            self._finish(stop.value)
        except asyncio.CancelledError as cancellation:
            asyncio.Future.cancel(self.task, *cancellation.args[:1])
        except BaseException as failure:
            asyncio.Future.set_exception(self.task, failure)
            if isinstance(failure, KeyboardInterrupt | SystemExit):
                raise
        else:
            self._wait_for(awaited)
            return
        finally:
            _thread.runner = outer
        # The task has ended but refers to this, and a cycle would keep its result until a collection.
        if sys.version_info >= (3, 14):
            asyncio.future_discard_from_awaited_by(self, self.task)
        del self.task, self._wake_task

    def _finish(self, result: object) -> None:
        """As in any task, a cancellation that the coroutine has not seen wins over its result."""
        task: Any = self.task
        if self._cancellation:
            asyncio.Future.cancel(task, *self._cancellation.args)
        elif task._must_cancel:  # It came in the first step, before the task was waiting on this.
            asyncio.Future.cancel(task, task._cancel_message)
        else:
            asyncio.Future.set_result(task, result)

    def _wait_for(self, awaited: Any) -> None:  # noqa: ANN401
        if awaited is None:
            self.get_loop().call_soon(self._resume, context=self._context)
            return
        if not asyncio.isfuture(awaited) or awaited.get_loop() is not self.get_loop() or awaited is self.task:
            self._step(
                RuntimeError(f"{self.task!r} cannot await {awaited!r}: it is no other future of its loop")
            )
            return
        awaited._asyncio_future_blocking = False
        awaited.add_done_callback(self._resume, context=self._context)
        self._awaited = awaited
        if self._cancellation and awaited.cancel(*self._cancellation.args):
            self._cancellation = None

    def _resume(self, _: object = None) -> None:
        if not self.scopes:
            self._wake_task(self)
            return
        task = self.task
        asyncio._enter_task(self.get_loop(), task)
        try:
            self._step(self._take_error())
        finally:
            asyncio._leave_task(self.get_loop(), task)


class TaskScope:
    """Between open() and close(), a context manager from `scope` is entered whenever this task runs."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    async def open(self) -> None:
        task = cast("asyncio.Task[Any]", asyncio.current_task())
        runner: _Runner | None = getattr(_thread, "runner", None)
        self._runner = runner if runner and runner.task is task else _Runner(task)
        self._runner.scopes.append(self._scope)
        if self._runner is runner:
            runner.enter_scopes()
        else:
            await self._runner

    def close(self) -> None:
        self._runner.scopes.remove(self._scope)
        if getattr(_thread, "runner", None) is self._runner:
            self._runner.enter_scopes()
