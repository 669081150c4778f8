"""A function that is captured once, and replayed on any lease."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar, cast

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only

from .._core import Event
from .._errors import InvalidError, UnsupportedError, unknown_keyword
from .._pool import Pool, Priority
from ._block import current_block, stream
from ._job import Job, pinned_like
from ._streams import streams_of

WARM_UP_CALLS = 3

_Result = TypeVar("_Result")
_Tensors = tuple[torch.Tensor, ...]


def _copy_by_kernel(tensor: torch.Tensor, to: torch.Tensor | None = None) -> torch.Tensor:
    """clone() and copy_() may use a copy engine, where they would wait behind lower work's copies."""
    return torch.mul(tensor, True, out=to)


def _is_dense(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested


def _as_output(tensor: torch.Tensor) -> torch.Tensor:
    """If it is dense, a form of it that can be copied byte for byte."""
    if not tensor.is_cuda:
        # It would be read before the replay had written it.
        raise TypeError("a graphed function must leave its results on the GPU: run() brings them to the host")
    if not _is_dense(tensor):
        return tensor
    has_gaps = torch.empty_like(tensor, device="meta").stride() != tensor.stride()
    return _copy_by_kernel(tensor) if has_gaps or tensor.is_conj() or tensor.is_neg() else tensor


def _copy_out(job: Job, output: object, to_host: bool) -> object:
    if not isinstance(output, torch.Tensor):
        return output
    return job._download(output) if to_host else _copy_by_kernel(output)


def _describe(inputs: _Tensors) -> list[tuple[torch.dtype, tuple[int, ...]]]:
    for tensor in inputs:
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"a graphed function takes only tensors, not {type(tensor).__name__}")
    return [(tensor.dtype, tuple(tensor.shape)) for tensor in inputs]


def _checked(outputs: _Result) -> _Result:
    """A tensor inside any other object could not be copied, and the next replay would overwrite it."""
    for leaf in tree_leaves(outputs):
        if not isinstance(leaf, torch.Tensor | int | float | str | torch.dtype | None):
            raise TypeError(
                f"a graphed function cannot return a {type(leaf).__name__}: return tensors, in tuples, "
                "lists or dicts"
            )
    return outputs


@contextmanager
def _without_autocast_cache() -> Iterator[None]:
    """The graph would read the cached copies of the weights, which are freed when autocast is left."""
    was_enabled = torch.is_autocast_cache_enabled()
    torch.set_autocast_cache_enabled(False)
    try:
        yield
    finally:
        torch.set_autocast_cache_enabled(was_enabled)


class _Capture:
    """The graph, and the memory that it reads and writes."""

    def __init__(self, pool: Pool, function: Callable[..., object], examples: _Tensors) -> None:
        device = streams_of(pool).device
        # PyTorch keeps a BLAS workspace for each stream, so graphs that were captured on one could not
        # overlap.
        own = torch.cuda.ExternalStream(pool._capture_stream(), device)
        with torch.cuda.device(device), torch.inference_mode(
            False
        ), torch.no_grad(), _without_autocast_cache():
            torch.cuda.synchronize()
            with torch.cuda.stream(own):
                self._inputs = [_copy_by_kernel(example.to(device)) for example in examples]
                for _ in range(WARM_UP_CALLS):
                    outputs = tree_map_only(torch.Tensor, _as_output, _checked(function(*self._inputs)))
                    tree_map_only(torch.Tensor, _copy_by_kernel, outputs)
            self._theirs = torch.cuda.CUDAGraph(keep_graph=True)  # It owns the graph's memory.
            with torch.cuda.graph(self._theirs, stream=own, capture_error_mode="thread_local"):
                outputs = tree_map_only(torch.Tensor, _as_output, function(*self._inputs))
        self._outputs, self._structure = tree_flatten(outputs)
        self.is_dense = all(_is_dense(each) for each in self._outputs if isinstance(each, torch.Tensor))
        self._graph = pool._copy_graph(self._theirs.raw_cuda_graph())
        self._function = function  # It owns the weights.
        self._lock = threading.Lock()
        self._last_use: Event | None = None

    def stage(self, inputs: _Tensors) -> _Tensors:
        """Copies those that are on the host to pinned memory."""
        pairs = zip(self._inputs, inputs, strict=True)
        return tuple(each if each.is_cuda else pinned_like(own).copy_(each.detach()) for own, each in pairs)

    def replay(self, job: Job, staged: _Tensors, to_host: bool) -> object:
        with self._lock, torch.no_grad():
            # To wait lifts the pause, if only for a moment.
            if self._last_use and not self._last_use.query():
                job.stream._wait(self._last_use)
            try:
                for own, tensor in zip(self._inputs, staged, strict=True):
                    if tensor.is_cuda:
                        _copy_by_kernel(tensor, own)
                    else:
                        job._copy(own, tensor)
                job.stream._launch(self._graph)
                copies = [_copy_out(job, each, to_host) for each in self._outputs]
            finally:
                self._last_use = job.stream._mark()
                job._keep(self)
        return self._structure.unflatten(copies)


class Graphed(Generic[_Result]):
    """What graphed() returns."""

    def __init__(self, pool: Pool, function: Callable[..., _Result], examples: _Tensors) -> None:
        self._pool, self._function, self._signature = pool, function, _describe(examples)
        self._capture = _Capture(pool, function, examples) if streams_of(pool).is_gpu else None

    def __call__(self, *inputs: torch.Tensor) -> _Result:
        self._check(inputs)
        block = current_block()
        if block is not None and block.pool is self._pool:
            return self._replay(block, self._stage(inputs), to_host=False)
        with stream(self._pool, inputs=inputs) as block:
            return self._replay(block, self._stage(inputs), to_host=False)

    def run(
        self,
        *inputs: torch.Tensor,
        priority: Priority = "normal",
        timeout: float | None = None,
        tag: str | None = None,
        **unknown: None,
    ) -> _Result:
        """A whole request on a lease of its own, from tensors on the host to new ones there.

        It spends less time in Python than a block, and so pauses lower work for less. It gets its stream as
        Pool.acquire() does.
        """
        if unknown:
            raise unknown_keyword("run", *unknown, known=("priority", "timeout", "tag"))
        staged = self._prepare(inputs, priority)
        with Job(self._pool, priority, timeout, tag, []) as job:
            return self._replay(job, staged or self._stage(inputs), to_host=True)

    async def run_async(
        self,
        *inputs: torch.Tensor,
        priority: Priority = "normal",
        timeout: float | None = None,
        tag: str | None = None,
        **unknown: None,
    ) -> _Result:
        """As run(). Once the work is queued, a cancellation is held back until it has ended."""
        if unknown:
            raise unknown_keyword("run_async", *unknown, known=("priority", "timeout", "tag"))
        staged = self._prepare(inputs, priority)
        async with Job(self._pool, priority, timeout, tag, []) as job:
            return self._replay(job, staged or self._stage(inputs), to_host=True)

    def _check(self, inputs: _Tensors) -> None:
        if (signature := _describe(inputs)) != self._signature:
            raise InvalidError(
                f"the function was captured for {self._signature}, and was given {signature}: pad the "
                "inputs, or call graphed() once for each shape"
            )

    def _prepare(self, inputs: _Tensors, priority: Priority) -> _Tensors | None:
        """Urgent inputs are staged before their pause begins. Others could pin much memory while in line."""
        self._check(inputs)
        if any(tensor.is_cuda for tensor in inputs):
            raise InvalidError(
                "run() and run_async() take tensors on the host: for those on the GPU, call the function "
                "inside sluice.torch.stream()"
            )
        if self._capture and not self._capture.is_dense:
            raise UnsupportedError("run() and run_async() cannot bring sparse or nested results to the host")
        return self._stage(inputs) if priority == "urgent" else None

    def _stage(self, inputs: _Tensors) -> _Tensors:
        return self._capture.stage(inputs) if self._capture else inputs

    def _replay(self, job: Job, staged: _Tensors, to_host: bool) -> _Result:
        if self._capture:
            return cast(_Result, self._capture.replay(job, staged, to_host))
        with torch.no_grad():
            return _checked(self._function(*staged))


def graphed(pool: Pool, function: Callable[..., _Result], *example_inputs: Any) -> Graphed[_Result]:  # noqa: ANN401
    """Captures `function`, for inputs with the shapes and types of the examples. Do that before the traffic.

    Inside a stream() block the result replays on the block's lease, with its priority and its
    multiprocessors. Elsewhere it opens a normal block of its own. Inputs may be on the host. The outputs are
    new tensors on the device, with no gradients. Its run() and run_async() serve a request from host to host.

    Replays share the graph's memory, so each waits for the one before: capture once for each priority. On the
    host backend nothing is captured, and each call runs the function.
    """
    return Graphed(pool, function, example_inputs)
