"""What PyTorch needs to know of a pool and its streams."""

import logging
import weakref

import torch

from .._pool import Pool
from ._loop import UrgentWaits

MOST_STREAMS_WITHOUT_WARNING = 8


class PoolStreams:
    """A pool's streams, as PyTorch knows them."""

    def __init__(self, pool: Pool) -> None:
        options = pool.options
        self._name = options["name"]
        self._by_handle: dict[int, torch.cuda.Stream] = {}
        self.urgent_waits = UrgentWaits()
        self.records = options["submit"] == "graph"
        self.is_gpu = options["backend"] != "host"
        self.device = torch.device("cuda", int(options["device"])) if self.is_gpu else torch.device("cpu")

    def wrap(self, handle: int) -> torch.cuda.Stream:
        if handle not in self._by_handle:
            self._by_handle[handle] = torch.cuda.ExternalStream(handle, self.device)
            if len(self._by_handle) == MOST_STREAMS_WITHOUT_WARNING + 1:
                logging.getLogger("sluice").warning(
                    'PyTorch has now used %d streams of pool "%s", and keeps freed memory for each of them '
                    "apart: size=2 is usually enough to fill the GPU",
                    len(self._by_handle),
                    self._name,
                )
        return self._by_handle[handle]


_pools: weakref.WeakKeyDictionary[Pool, PoolStreams] = weakref.WeakKeyDictionary()


def streams_of(pool: Pool) -> PoolStreams:
    return _pools.get(pool) or _pools.setdefault(pool, PoolStreams(pool))
