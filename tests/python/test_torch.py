"""sluice.torch on the host backend, and on the simulated runtime behind a stand-in for torch.cuda.

test_torch_gpu.py has the same traps with real tensors.
"""

import asyncio
import json
import logging
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import sluice
from conftest import LOOPS, new_loop, until
from simulated import Gate, is_idle, on_simulated_gpu

torch = pytest.importorskip("torch")


@pytest.fixture
def pool():
    with sluice.Pool(backend="host", kind="lease", size=1, max_size=1, high_size=1) as made:
        yield made
        assert made.stats().leased == 0


def test_block_holds_a_lease_until_it_is_left_in_any_way(pool):
    with sluice.torch.stream(pool, priority="high") as block:
        assert block.stream.priority == "high" and pool.stats("high").leased == 1
        assert block.to_host(block.to_device(torch.ones(3))).sum() == 3
    with pytest.raises(sluice.InvalidError, match="only once"), block:
        pass
    with pytest.raises(KeyError), sluice.torch.stream(pool):
        with pytest.raises(TimeoutError), sluice.torch.stream(pool, timeout=0):
            pass
        raise KeyError


def test_recording_streams_are_refused():
    with sluice.Pool(backend="host", kind="lease", submit="graph") as pool:
        with pytest.raises(sluice.UnsupportedError, match="being captured"):
            sluice.torch.stream(pool)
        with sluice.torch.stream(pool, "urgent") as block:
            assert block.stream.priority == "urgent"


def test_graphed_function_uses_its_blocks_lease_or_else_its_own(pool):
    layer = torch.nn.Linear(4, 2)
    run, x = sluice.torch.graphed(pool, layer, torch.zeros(3, 4)), torch.randn(3, 4)
    with sluice.torch.stream(pool, "urgent"):
        assert torch.equal(run(x), layer(x)) and not run(x).requires_grad
    assert pool.stats().acquires == 0
    assert torch.equal(run(x), layer(x)) and pool.stats().acquires == 1
    for wrong in ([x[:2]], [x.double()], [x, x]):
        with pytest.raises(sluice.InvalidError, match="captured for"):
            run(*wrong)
    with pytest.raises(TypeError, match="only tensors"):
        run(1)


def test_graphed_function_may_not_hide_its_outputs_in_an_object(pool):
    x = torch.zeros(3)
    assert sluice.torch.graphed(pool, lambda x: {"y": (x + 1, None)}, x)(x)["y"][0].sum() == 3
    with pytest.raises(TypeError, match="cannot return a SimpleNamespace"):
        sluice.torch.graphed(pool, lambda x: SimpleNamespace(y=x + 1), x)(x)


@pytest.mark.parametrize("is_async", [False, True])
def test_run_is_a_whole_request_on_a_lease_of_its_own(pool, is_async):
    layer = torch.nn.Linear(4, 2)
    graph, x = sluice.torch.graphed(pool, layer, torch.zeros(3, 4)), torch.randn(3, 4)

    def run(*inputs, **how):
        return asyncio.run(graph.run_async(*inputs, **how)) if is_async else graph.run(*inputs, **how)

    assert torch.equal(run(x, priority="high"), layer(x)) and pool.stats("high").acquires == 1
    assert not run(x).requires_grad and pool.stats().acquires == 1
    with pool.acquire(), pytest.raises(TimeoutError):
        run(x, timeout=0.001)
    with pytest.raises(sluice.InvalidError, match="captured for"):
        run(x[:2])
    with pytest.raises(sluice.InvalidError, match="on the host"):
        run(x.as_subclass(OnGpu))
    with pytest.raises(TypeError, match="did you mean 'priority'"):
        run(x, urgent=True)


def test_blocks_and_runs_tag_their_leases():
    async def main():
        async with sluice.torch.stream(pool, tag="async block"):
            pass
        await graph.run_async(tag="async run")

    with sluice.Pool(backend="host", kind="lease", sample=1) as pool:
        graph = sluice.torch.graphed(pool, lambda: None)
        with sluice.torch.stream(pool, tag="block"):
            pass
        graph.run(tag="run")
        asyncio.run(main())
        until(lambda: pool.stats().latency.count == 4)
        events = json.loads(pool.trace())["traceEvents"]
    tags = {event["args"]["tag"] for event in events if event.get("cat") == "run"}
    assert tags == {"block", "run", "async block", "async run"}


def test_wrong_keyword_of_a_block_gets_a_hint(pool):
    with pytest.raises(TypeError, match="did you mean 'inputs'"):
        sluice.torch.stream(pool, input=())


@pytest.mark.parametrize("priority", ["normal", "urgent"])
def test_run_of_jobs_lets_other_tasks_in(play, pool, priority):
    graph = sluice.torch.graphed(pool, lambda: None)

    async def main():
        other = asyncio.create_task(asyncio.sleep(0))
        for _ in range(6):
            await graph.run_async(priority=priority)
        assert other.done()

    play(main())


# ---- On the simulated runtime ----


class FakeStream:
    def __init__(self, handle, device=None):
        self.cuda_stream = handle

    def query(self):
        return is_idle(self.cuda_stream)


class OnGpu(torch.Tensor):
    """Says that it is on the GPU, and keeps the streams that the allocator would be told of."""

    is_cuda = True

    def record_stream(self, stream):
        self.__dict__.setdefault("streams", set()).add(stream.cuda_stream)


def stand_in_for_cuda():
    thread = threading.local()

    @contextmanager
    def stream(chosen):
        before, thread.stream = torch.cuda.current_stream(), chosen
        try:
            yield
        finally:
            thread.stream = before

    torch.cuda.current_stream = lambda device=None: getattr(thread, "stream", FakeStream(0))
    torch.cuda.stream, torch.cuda.ExternalStream = stream, FakeStream
    return sluice.Pool(
        backend="cuda", kind="lease", size=2, isolation="pause", pause_limit_us=10_000_000, pause_share=100
    )


def current():
    return torch.cuda.current_stream().cuda_stream


def urgent_block_does_not_wait_for_a_background_block_or_for_what_is_not_its_input(pool):
    gate = Gate()

    def background():
        with sluice.torch.stream(pool) as block:
            gate.hold(block.stream.handle)

    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(background)
        until(lambda: pool.stats().draining == 1)
        with sluice.torch.stream(pool, "urgent"):
            pass
        assert is_idle(0) and not waiting.done()
        gate.hold(0)
        for inputs in ((), torch.ones(1)):
            with sluice.torch.stream(pool, "urgent", inputs=inputs):
                pass
        gate.open()


def pause_lifts_while_the_inputs_are_being_made(pool):
    for inputs in (None, [torch.ones(1).as_subclass(OnGpu)]):
        making, lower = Gate(), Gate()
        making.hold(0)
        with pool.acquire() as normal, sluice.torch.stream(pool, "urgent", inputs=inputs) as block:
            lower.hold(normal.handle)
            lower.open()
            normal.synchronize(timeout=5)
            assert not block.stream.query()
            making.open()
        until(lambda: is_idle(0))


def current_stream_stays_with_its_task_and_leaving_waits_though_cancelled(pool):
    gate = Gate()

    async def client(priority):
        async with sluice.torch.stream(pool, priority) as block:
            handle = block.stream.handle
            for pause in (0, 0.001):
                await asyncio.sleep(pause)
                assert current() == handle
            if priority == "normal":
                gate.hold(handle)
        assert current() == 0

    async def main():
        tasks = [asyncio.create_task(client(priority)) for priority in ("urgent", "urgent", "normal")]
        while not gate.held:
            assert current() == 0
            await asyncio.sleep(0)
        await asyncio.gather(*tasks[:2])
        for _ in range(2):
            tasks[2].cancel()
            assert not (await asyncio.wait(tasks[2:], timeout=0.01))[0]
        gate.open()
        await asyncio.wait(tasks[2:])
        assert tasks[2].cancelled() and pool.stats().leased == 0

    asyncio.run(main())


def allocator_hears_of_tensors_that_enter_or_outlive_a_block(pool):
    x, y, z = (torch.ones(2).as_subclass(OnGpu) for _ in range(3))
    with sluice.torch.stream(pool) as block:
        handle = block.stream.handle
        result, _ = torch.cat([x, torch.add(x, other=y)]).sort()
    assert handle in x.streams and handle in y.streams and result.streams == {0}
    with sluice.torch.stream(pool, record_streams=False):
        z.neg()
    assert not hasattr(z, "streams")


def compiled_function_is_one_graph_and_is_compiled_once(pool):
    graphs = []
    compiled = torch.compile(
        lambda x: x.sin() + 1, fullgraph=True, backend=lambda g, _: graphs.append(g) or g
    )
    for priority in ("normal", "urgent", "normal"):
        with sluice.torch.stream(pool, priority):
            assert compiled(torch.zeros(3)).sum() == 3
    assert len(graphs) == 1


def stream_and_mode_that_a_block_chooses_stay_with_it_at_an_await(pool):
    modes = torch.overrides._get_current_function_mode_stack

    async def client():
        async with sluice.torch.stream(pool):
            with torch.cuda.stream(FakeStream(8)), torch.overrides.BaseTorchFunctionMode() as mode:
                await asyncio.sleep(0)
                assert current() == 8 and modes()[1:] == [mode]

    async def main():
        task = asyncio.create_task(client())
        while not task.done():
            assert current() == 0 and not modes()
            await asyncio.sleep(0)
        await task

    asyncio.run(main())


def long_block_lets_go_of_copies_only_once_they_have_ended(pool):
    gate = Gate()

    def copy(block):
        to, source = torch.empty(4), torch.ones(4)
        block._copy(to, source)
        return weakref.ref(source)

    with sluice.torch.stream(pool) as block:
        gate.hold(block.stream.handle)
        sources = [copy(block) for _ in range(40)]
        are_kept = all(source() is not None for source in sources)
        gate.open()
        for _ in range(40):
            block.stream.synchronize()
            copy(block)
        assert are_kept and all(source() is None for source in sources)


def closing_a_generator_waits_for_its_block_and_keeps_nothing(pool):
    gate = Gate()

    async def tokens():
        async with sluice.torch.stream(pool, inputs=torch.ones(1)) as block:
            gate.hold(block.stream.handle)
            yield

    async def main():
        generator = tokens()
        await generator.__anext__()
        asyncio.get_running_loop().call_later(0.01, gate.open)
        await generator.aclose()
        has_waited = not gate.held
        gate.open()
        assert has_waited and current() == 0 and not sluice.torch._job._kept_for_good

    asyncio.run(main())


def urgent_block_polls_at_first_and_waits_though_cancelled(pool):
    async def request(gate):
        async with sluice.torch.stream(pool, "urgent") as block:
            gate.hold(block.stream.handle)

    async def main():
        gate = Gate()
        task = asyncio.create_task(request(gate))
        for _ in range(20):
            await asyncio.sleep(0)
            task.cancel()
        is_watched = id(asyncio.get_running_loop()) in sluice._asyncio._watchers
        has_waited = not task.done()
        gate.open()
        await asyncio.wait([task])
        assert has_waited and task.cancelled()
        return is_watched

    for seconds, sleeps in ((60, False), (0, True)):
        until(lambda: pool.stats("urgent").draining == 0)
        with patch.object(sluice.torch._loop, "MOST_POLLED_SECONDS", seconds):
            assert asyncio.run(main()) == sleeps


def urgent_block_keeps_the_loop_once_a_turn_while_its_work_is_short(pool):
    async def keeps_loop(priority, seconds):
        gate, turns = Gate(), []
        asyncio.get_running_loop().call_soon(turns.append, 1)
        with patch.object(sluice.torch._loop, "MOST_BLOCKED_SECONDS", seconds):
            async with sluice.torch.stream(pool, priority) as block:
                gate.hold(handle := block.stream.handle)
                threading.Timer(0.02, gate.open).start()
        assert is_idle(handle)
        return not turns

    async def main():
        assert not await keeps_loop("normal", 60)
        assert [await keeps_loop("urgent", 60) for _ in range(4)] == [True, False, True, False]
        for _ in range(sluice.torch._loop.MOST_IN_VAIN):
            assert not await keeps_loop("urgent", 0)
        assert [await keeps_loop("urgent", 60) for _ in range(3)] == [False, False, True]

    for name in LOOPS:
        with closing(new_loop(name)) as loop, patch.object(sluice.torch._loop, "JOBS_LEFT_OUT", 2):
            sluice.torch._streams.streams_of(pool).urgent_waits = sluice.torch._loop.UrgentWaits()
            loop.run_until_complete(main())


def blocks_end_though_their_pool_is_closed_meanwhile(_):
    gate = Gate()

    async def main():
        pool = sluice.Pool(backend="cuda", kind="lease", size=1)
        async with sluice.torch.stream(pool) as block:
            gate.hold(block.stream.handle)
            pool.close()
            asyncio.get_running_loop().call_later(0.01, gate.open)
        assert not gate.held

    asyncio.run(asyncio.wait_for(main(), 20))


def many_streams_get_one_warning(_):
    warnings = []
    logging.getLogger("sluice").addFilter(lambda record: warnings.append(record.getMessage()))
    with sluice.Pool(backend="cuda", kind="ring", size=12, urgent_size=0) as pool:
        for _ in range(24):
            with sluice.torch.stream(pool):
                pass
    assert sum("size=2" in warning for warning in warnings) == 1


@on_simulated_gpu
def test_blocks_on_a_simulated_gpu():
    """In one process, since each would take seconds to import PyTorch."""
    with stand_in_for_cuda() as pool:
        urgent_block_does_not_wait_for_a_background_block_or_for_what_is_not_its_input(pool)
        pause_lifts_while_the_inputs_are_being_made(pool)
        current_stream_stays_with_its_task_and_leaving_waits_though_cancelled(pool)
        allocator_hears_of_tensors_that_enter_or_outlive_a_block(pool)
        compiled_function_is_one_graph_and_is_compiled_once(pool)
        stream_and_mode_that_a_block_chooses_stay_with_it_at_an_await(pool)
        long_block_lets_go_of_copies_only_once_they_have_ended(pool)
        closing_a_generator_waits_for_its_block_and_keeps_nothing(pool)
        urgent_block_polls_at_first_and_waits_though_cancelled(pool)
        urgent_block_keeps_the_loop_once_a_turn_while_its_work_is_short(pool)
        blocks_end_though_their_pool_is_closed_meanwhile(pool)
        many_streams_get_one_warning(pool)
