"""Streams with PyTorch and CuPy, on a real GPU."""

import pytest
import sluice

# Of the device's clock: about a third of a second.
LONG_CYCLES = 600_000_000


@pytest.fixture
def pool():
    try:
        made = sluice.Pool(backend="cuda", kind="lease", size=2)
    except sluice.NoDeviceError as error:
        pytest.skip(str(error))
    with made:
        yield made


def test_pytorch_work_runs_on_the_stream_and_holds_it_back(pool):
    torch = pytest.importorskip("torch")
    numbers = torch.ones(1000, device="cuda")
    numbers.mul_(1)
    torch.cuda._sleep(1)
    torch.cuda.synchronize()
    with pool.acquire() as stream, torch.cuda.stream(torch.cuda.ExternalStream(stream.handle, stream.device)):
        busy = stream.handle
        assert torch.cuda.current_stream().cuda_stream == busy
        torch.cuda._sleep(LONG_CYCLES)
        numbers.mul_(3)
        assert not stream.query()
        with pytest.raises(sluice.TimeoutError):
            stream.synchronize(timeout=0.01)
    with pool.acquire() as first, pool.acquire(timeout=20) as second:
        assert first.handle != busy and second.handle == busy and second.query()
    assert numbers.sum().item() == 3000


def test_cupy_takes_the_stream_by_its_protocol(pool):
    cupy = pytest.importorskip("cupy")
    with pool.acquire(urgent=True) as stream:
        if hasattr(cupy.cuda.Stream, "from_external"):
            wrapped = cupy.cuda.Stream.from_external(stream)
        else:
            wrapped = cupy.cuda.ExternalStream(stream.__cuda_stream__()[1])
        with wrapped:
            assert cupy.cuda.get_current_stream().ptr == stream.handle
            total = cupy.arange(1000).sum()
            stream.synchronize()
            assert int(total) == 499500
