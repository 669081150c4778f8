"""A scope of sluice.torch holds only while its task runs, and the task behaves as it would without."""

import asyncio
import contextvars
import gc
import sys
import types
import weakref
from contextlib import asynccontextmanager, contextmanager

import pytest

pytest.importorskip("torch")
from sluice.torch._task_scope import TaskScope  # noqa: E402

entered = []


@asynccontextmanager
async def scope(name):
    @contextmanager
    def hold():
        entered.append(name)
        try:
            yield
        finally:
            entered.pop()

    opened = TaskScope(hold)
    await opened.open()
    try:
        yield
    finally:
        opened.close()


def test_each_task_sees_only_its_own_scopes(play):
    async def client(name):
        for _ in range(2):
            async with scope(name):
                for pause in (0, 0.001):
                    await asyncio.sleep(pause)
                    async with scope("inner"):
                        await asyncio.sleep(pause)
                        assert entered == [name, "inner"]
                    assert entered == [name]
            assert entered == []
            await asyncio.sleep(0)
        return name

    async def main():
        clients = asyncio.gather(*map(client, "abc"))
        while not clients.done():
            assert entered == []
            await asyncio.sleep(0)
        assert clients.result() == ["a", "b", "c"]

    play(main())


@pytest.mark.parametrize("suspends", [False, True])
def test_task_keeps_its_identity_context_result_and_failure(play, suspends):
    variable = contextvars.ContextVar("variable")

    async def client(failure):
        task = asyncio.current_task()
        async with scope("a"):
            variable.set(1)
            if suspends:
                await asyncio.sleep(0.001)
            assert asyncio.current_task() is task and variable.get() == 1
            if failure:
                raise failure
        return variable.get()

    async def main():
        outcomes = await asyncio.gather(client(None), client(KeyError("x")), return_exceptions=True)
        assert outcomes[0] == 1 and isinstance(outcomes[1], KeyError) and entered == []

    play(main())


@pytest.mark.parametrize("turns", range(1, 7))
def test_cancellation_arrives_once_at_any_turn(play, turns):
    async def client():
        try:
            async with scope("a"):
                await asyncio.sleep(0)
                future = asyncio.get_running_loop().create_future()
                asyncio.get_running_loop().call_soon(lambda: future.done() or future.set_result(1))
                await future
            await asyncio.sleep(0)
            await asyncio.Event().wait()
        except asyncio.CancelledError as error:
            await asyncio.sleep(0.001)
            return error.args

    async def main():
        task = asyncio.create_task(client())
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel("why")
        assert await task == ("why",)

    play(main())


def test_task_that_cancels_itself_or_lets_a_cancellation_through_is_cancelled(play):
    async def client():
        async with scope("a"):
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

    async def main():
        task = asyncio.create_task(client())
        await asyncio.wait([task])
        assert task.cancelled()

    play(main())


@pytest.mark.parametrize("suspends", [False, True])
def test_cancellation_is_not_lost_if_the_task_returns_at_once(play, suspends):
    async def client():
        async with scope("a"):
            if suspends:
                await asyncio.sleep(0)
            asyncio.current_task().cancel("why")

    async def main():
        with pytest.raises(asyncio.CancelledError, match="why" if sys.version_info >= (3, 11) else None):
            await asyncio.create_task(client())

    play(main())


@pytest.mark.skipif(sys.version_info < (3, 11), reason="timeout() and TaskGroup are from Python 3.11")
def test_timeouts_task_groups_and_failed_futures_work_inside(play):
    async def fail():
        assert entered == []
        raise KeyError

    async def main():
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.005), scope("a"):
                await asyncio.Event().wait()
        async with scope("a"):
            with pytest.raises(KeyError):
                await asyncio.create_task(fail())
            with pytest.raises(Exception, match="TaskGroup"):
                async with asyncio.TaskGroup() as group:
                    group.create_task(fail())
                    await asyncio.Event().wait()
            assert entered == ["a"]

    play(main())


def test_anyio_does_not_cancel_a_wait_that_has_succeeded(play):
    anyio = pytest.importorskip("anyio")

    async def main():
        sender, receiver = anyio.create_memory_object_stream()
        received = []
        with sender, receiver, anyio.CancelScope() as cancelling:
            async with scope("a"):
                asyncio.get_running_loop().call_later(
                    0.01, lambda: (sender.send_nowait(1), cancelling.cancel())
                )
                received.append(await receiver.receive())
                await anyio.sleep_forever()
        assert received == [1] and cancelling.cancelled_caught

    play(main())


def test_awaiting_what_is_not_of_this_loop_raises(play):
    @types.coroutine
    def foreign():
        yield 1

    async def main():
        async with scope("a"):
            for awaitable in (foreign(), other.create_future(), asyncio.current_task()):
                with pytest.raises(RuntimeError, match="cannot await"):
                    await awaitable
            await foreign()

    other = asyncio.new_event_loop()
    with pytest.raises(RuntimeError, match="cannot await 1"):
        play(main())
    other.close()


@pytest.mark.parametrize("suspends", [False, True])
def test_result_is_freed_with_its_task_and_needs_no_collection(play, suspends):
    async def client():
        async with scope("a"):
            if suspends:
                await asyncio.sleep(0)
            return set()

    async def main():
        result = weakref.ref(await asyncio.create_task(client()))
        await asyncio.sleep(0)
        assert result() is None

    gc.disable()
    try:
        play(main())
    finally:
        gc.enable()


@pytest.mark.skipif(sys.version_info < (3, 12), reason="eager tasks are from Python 3.12")
@pytest.mark.parametrize("suspends", [False, True])
def test_eager_task_has_its_scope_and_its_result(play, suspends):
    async def client():
        async with scope("a"):
            if suspends:
                await asyncio.sleep(0)
            return list(entered)

    async def main():
        task = asyncio.eager_task_factory(asyncio.get_running_loop(), client())
        assert entered == [] and await task == ["a"]

    play(main())
