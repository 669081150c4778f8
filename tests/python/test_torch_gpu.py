"""sluice.torch with real tensors, on a real GPU."""

import asyncio
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sluice
from conftest import run

torch = pytest.importorskip("torch")

# Of the device's clock: about a third of a second.
LONG_CYCLES = 600_000_000
SIZE = 1 << 20


def make_pool(**options):
    try:
        return sluice.Pool(backend="cuda", kind="lease", size=1, urgent_size=1, **options)
    except sluice.NoDeviceError as error:
        pytest.skip(str(error))


@pytest.fixture
def pool():
    with make_pool(isolation="pause", high_size=1, pause_limit_us=10_000_000, pause_share=100) as made:
        # A kernel's first launch, and a stream's first allocation, can wait for the whole device.
        for priority in ("normal", "high", "urgent"):
            with sluice.torch.stream(made, priority) as block:
                torch.cuda._sleep(1)
                block.to_host(
                    (block.to_device(torch.ones(SIZE)) * 2 + torch.zeros(SIZE, device="cuda")).sum()
                )
        (torch.ones(SIZE, device="cuda") + 1).mul_(2)
        torch.cuda.synchronize()
        yield made


def test_pytorchs_own_context_takes_a_stream(pool):
    with pool.acquire() as stream, torch.cuda.stream(stream):
        assert torch.cuda.current_stream().cuda_stream == stream.handle
    assert torch.cuda.current_stream() == torch.cuda.default_stream()


@pytest.mark.parametrize("on_side_stream", [False, True])
def test_block_follows_inputs_that_its_own_pause_would_hold_up(pool, on_side_stream):
    with torch.cuda.stream(torch.cuda.Stream() if on_side_stream else None):
        x = torch.ones(SIZE, device="cuda")
        torch.cuda._sleep(LONG_CYCLES)
        x.mul_(2)
        with sluice.torch.stream(pool, "urgent"):
            y = x * 2
        assert y.sum().item() == 4 * SIZE
    assert pool.stats().paused_us < 5_000_000


def test_urgent_block_ends_while_a_background_block_runs(pool):
    launched, ended = threading.Event(), torch.cuda.Event()

    def background():
        with sluice.torch.stream(pool):
            torch.cuda._sleep(3 * LONG_CYCLES)
            ended.record()
            launched.set()

    def urgent():
        with sluice.torch.stream(pool, "urgent") as block:
            y = block.to_host(block.to_device(torch.ones(SIZE)) * 2)
        return y.sum().item()

    urgent()  # To allocate pinned memory can wait for the whole device.
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(background)
        assert launched.wait(20)
        assert [urgent() for _ in range(3)] == [2 * SIZE] * 3 and not ended.query()
        waiting.result()
    assert ended.query()


def test_input_that_is_freed_inside_a_block_is_not_overwritten(pool):
    x = torch.ones(SIZE, device="cuda")
    with sluice.torch.stream(pool):
        torch.cuda._sleep(LONG_CYCLES)
        x = x * 2
        with torch.cuda.stream(torch.cuda.default_stream()):
            others = [torch.zeros(SIZE, device="cuda") for _ in range(8)]
    assert x.sum().item() == 2 * SIZE and len(others) == 8


def test_result_that_is_freed_while_the_default_stream_uses_it_is_not_overwritten(pool):
    with sluice.torch.stream(pool):
        y = torch.ones(SIZE, device="cuda")
    torch.cuda._sleep(LONG_CYCLES)
    z = y + 1
    del y
    with sluice.torch.stream(pool, inputs=()):
        others = [torch.zeros(SIZE, device="cuda") for _ in range(8)]
    assert z.sum().item() == 2 * SIZE and len(others) == 8


def test_current_stream_stays_with_its_task(pool):
    async def client(priority):
        async with sluice.torch.stream(pool, priority) as block:
            await asyncio.sleep(0.005)
            assert torch.cuda.current_stream().cuda_stream == block.stream.handle
            return torch.ones(SIZE, device="cuda")

    async def main():
        clients = asyncio.gather(*map(client, ["normal", "high", "urgent"]))
        while not clients.done():
            assert torch.cuda.current_stream() == torch.cuda.default_stream()
            await asyncio.sleep(0)
        assert sum(clients.result()).sum().item() == 3 * SIZE

    asyncio.run(main())


def network():
    return torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU(), torch.nn.LayerNorm(256)).cuda()


@pytest.mark.parametrize("compiles", [False, True])
def test_replays_on_every_priority_at_once_keep_their_own_results(pool, compiles):
    model = network()
    replay = sluice.torch.graphed(pool, torch.compile(model) if compiles else model, torch.zeros(8, 256))
    inputs = [torch.randn(8, 256, device=device) for device in ("cpu", "cuda") * 10]

    def client(priority):
        results = []
        for x in inputs:
            with sluice.torch.stream(pool, priority):
                results.append(replay(x))
        return results

    with ThreadPoolExecutor(3) as threads:
        for results in threads.map(client, ["normal", "high", "urgent"]):
            torch.testing.assert_close(results, [model(x.cuda()) for x in inputs], atol=1e-3, rtol=1e-3)


def test_runs_on_every_priority_at_once_keep_their_own_results(pool):
    model = network()

    def views(x):
        y = model(x)
        return {"whole": y, "views": (y.T, y[:, ::2], y[1], y[:1].expand(3, -1), y[:0], y.sum()), "name": 7}

    graph = sluice.torch.graphed(pool, views, torch.zeros(8, 256))
    inputs = [torch.randn(256, 8).T for _ in range(30)]
    priorities = ["normal", "high", "urgent"] * 10

    async def main():
        return await asyncio.gather(
            *(graph.run_async(x, priority=p) for x, p in zip(inputs, priorities, strict=True))
        )

    with ThreadPoolExecutor(3) as threads:
        on_threads = list(threads.map(lambda x, p: graph.run(x, priority=p), inputs, priorities))
    expected = [views(x.cuda()) for x in inputs]
    for results in (on_threads, asyncio.run(main())):
        assert not any(result["whole"].is_cuda for result in results)
        torch.testing.assert_close(results, expected, atol=1e-3, rtol=1e-3, check_device=False)


def test_result_on_the_host_is_refused_since_it_would_be_stale(pool):
    pinned = torch.zeros(4).pin_memory()
    with pytest.raises(TypeError, match="leave its results on the GPU"):
        sluice.torch.graphed(pool, lambda x: pinned.copy_(x, non_blocking=True), torch.zeros(4))


def test_sparse_result_stays_on_the_device(pool):
    sparse, x = torch.eye(4, device="cuda").to_sparse_csr(), torch.ones(4)
    graph = sluice.torch.graphed(pool, lambda x: (x + 1, sparse), x)
    assert torch.equal(graph(x)[1].to_dense().cpu(), torch.eye(4))
    with pytest.raises(sluice.UnsupportedError, match="sparse or nested"):
        graph.run(x)


def test_cancelled_run_ends_only_with_its_work(pool):
    def slow(x):
        torch.cuda._sleep(LONG_CYCLES // 4)
        return x + 1

    graph = sluice.torch.graphed(pool, slow, torch.zeros(4))

    async def main():
        task = asyncio.create_task(graph.run_async(torch.ones(4)))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled() and pool.stats().leased == 0 and graph._capture._last_use.query()

    asyncio.run(main())


def test_capture_under_autocast_outlives_it(pool):
    model, x = network(), torch.randn(8, 256, device="cuda")
    with torch.autocast("cuda"):
        replay, expected = sluice.torch.graphed(pool, model, x), model(x)
    torch.cuda.empty_cache()
    torch.testing.assert_close(replay(x), expected, atol=1e-2, rtol=1e-2)


def test_normal_replay_is_paused_and_an_urgent_one_is_not(pool):
    x = torch.zeros(8, 256, device="cuda")
    slow, fast = (sluice.torch.graphed(pool, network(), x) for _ in range(2))
    slow(x)

    def stays_paused():
        with pool.acquire() as normal, sluice.torch.stream(pool, "urgent") as block:
            fast(x)
            block.stream.synchronize(5)
            normal._launch(slow._capture._graph)
            threading.Event().wait(0.01)
            return not normal.query()

    assert any(stays_paused() for _ in range(50))


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_compiled_model_is_right_inside_blocks(mode):
    pool, model = make_pool(isolation="pause", high_size=1), network()
    compiled = torch.compile(model, mode=mode)
    with torch.no_grad():
        for priority in ["normal"] * 4 + ["urgent", "high"] * 3:
            x = torch.randn(8, 256, device="cuda")
            with sluice.torch.stream(pool, priority):
                y = compiled(x).clone()
            torch.testing.assert_close(y, model(x), atol=1e-3, rtol=1e-3)


@pytest.mark.usefixtures("pool")
@pytest.mark.parametrize("first", ["import torch", "import torch; torch.cuda.is_available()"])
def test_isolation_works_after_pytorch_has_come_first(first):
    program = f"""{first}
import sluice
pool = sluice.Pool(backend="cuda", isolation="pause", size=4)
with sluice.torch.stream(pool, "urgent"):
    assert torch.ones(3, device="cuda").sum().item() == 3
print(pool.options["size"])
"""
    # The fixture's pool has set CUDA_DEVICE_MAX_CONNECTIONS, which a child inherits but os.environ lacks.
    done = run(sys.executable, "-c", program, env=dict(os.environ))
    assert (int(done.stdout) < 4) == ("is_available" in first) == ("for more" in done.stderr)
