"""A block of PyTorch code that runs on one lease."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext

import torch

from .._errors import InvalidError, unknown_keyword
from .._pool import Pool, Priority
from ._job import Job, pinned_like
from ._memory import StreamRecorder
from ._task_scope import TaskScope

_thread = threading.local()


def current_block() -> "Block | None":
    return getattr(_thread, "block", None)


class Block(Job):
    """What stream() returns. Inside the block, `stream` is its lease."""

    def __init__(
        self,
        pool: Pool,
        priority: Priority,
        timeout: float | None,
        tag: str | None,
        inputs: Iterable[torch.Tensor] | torch.Tensor | None,
        records_streams: bool,
    ) -> None:
        named = [inputs] if isinstance(inputs, torch.Tensor) else list(inputs or ())
        super().__init__(pool, priority, timeout, tag, named)
        self._follows_caller = inputs is None or any(tensor.is_cuda for tensor in named)
        self._records_streams = records_streams
        self._recorder: StreamRecorder | None = None
        self._is_used = False

    # ---- Copies ----

    def to_device(self, tensor: torch.Tensor) -> torch.Tensor:
        """Copies a tensor to the pool's device, by a path that lower work's copies cannot block."""
        if tensor.is_cuda or not self._streams.is_gpu:
            return tensor
        on_device = torch.empty_like(tensor, device=self._streams.device, requires_grad=False)
        self._copy(on_device, pinned_like(on_device).copy_(tensor.detach()))
        return on_device

    def to_host(self, tensor: torch.Tensor) -> torch.Tensor:
        """The same, to pinned memory. The copy has its values only once the block has been left."""
        if not tensor.is_cuda:
            return tensor
        return self._download(tensor.detach().resolve_conj().resolve_neg().contiguous())

    # ---- Beginning and end ----

    def _claim(self) -> None:
        if self._is_used:
            raise InvalidError("a block can be entered only once: call sluice.torch.stream() for each")
        self._is_used = True

    def _begin(self) -> None:
        if not self._streams.is_gpu:
            return
        self._chosen = own = self._streams.wrap(self.stream.handle)
        self._caller = torch.cuda.current_stream(self._streams.device)
        self._recorder = StreamRecorder(own) if self._records_streams else None
        # To wait lifts the pause, if only for a moment, so it is better not to wait for an idle stream.
        if self._follows_caller and not self._caller.query():
            self.stream._after(self._caller.cuda_stream)

    @contextmanager
    def _made_current(self) -> Iterator[None]:
        outer, _thread.block = current_block(), self
        try:
            if not self._streams.is_gpu:
                yield
                return
            with torch.cuda.stream(
                self._chosen
            ), self._recorder.resumed() if self._recorder else nullcontext():
                yield
                # The block's code may have made another stream current, and awaited.
                self._chosen = torch.cuda.current_stream()
        finally:
            _thread.block = outer

    def _hand_over(self) -> None:
        if self._recorder:
            self._recorder.hand_over(self._caller)

    def __enter__(self) -> "Block":
        self._claim()
        super().__enter__()
        with ExitStack() as on_failure:
            on_failure.enter_context(self.stream)
            self._begin()
            self._current = self._made_current()
            self._current.__enter__()
            on_failure.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._current.__exit__(None, None, None)
        super().__exit__(*exception)

    async def __aenter__(self) -> "Block":
        self._claim()
        await super().__aenter__()
        with ExitStack() as on_failure:
            on_failure.enter_context(self.stream)
            self._begin()
            self._scope = TaskScope(self._made_current)
            await self._scope.open()
            on_failure.pop_all()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._scope.close()
        await super().__aexit__(kind, error, traceback)


def stream(
    pool: Pool,
    priority: Priority = "normal",
    timeout: float | None = None,
    tag: str | None = None,
    *,
    inputs: Iterable[torch.Tensor] | torch.Tensor | None = None,
    record_streams: bool = True,
    **unknown: None,
) -> Block:
    """Runs a `with` or `async with` block on a stream that it gets as Pool.acquire() does.

    The block's work follows what the caller's current stream holds. To follow less, name the block's
    `inputs`: if none of them is on the GPU, it follows nothing. Leaving the block waits for its work, so any
    thread or stream may then use the results.

    PyTorch's allocator is told about each tensor that enters or outlives the block, which costs a few
    microseconds for each call of PyTorch. With `record_streams=False` that is up to you.
    """
    if unknown:
        known = "priority", "timeout", "tag", "inputs", "record_streams"
        raise unknown_keyword("stream", *unknown, known=known)
    return Block(pool, priority, timeout, tag, inputs, record_streams)
