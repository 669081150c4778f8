#!/usr/bin/env python3
"""A search service, which embeds queries urgently while documents are indexed in the background.

  GET  /search?q=TEXT                  urgent   the nearest documents
  POST /embed      {"texts": [...]}    high     their embeddings
  POST /documents  {"texts": [...]}    normal   adds them to the index
  GET  /metrics                                 for Prometheus

It needs aiohttp, PyTorch and transformers. Without a GPU it runs on the host backend.
"""

import argparse
import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Literal, Protocol

import numpy
import numpy.typing
import sluice
import tokenizers
import torch
import transformers
from aiohttp import web
from aiohttp.typedefs import Handler

Tier = Literal["urgent", "high", "normal"]
RESULTS = 5
MOST_CHARACTERS_A_TOKEN = 32


@dataclass(frozen=True)
class Batches:
    """A graph has one shape, so a tier's texts are padded or cut to it."""

    texts: int
    tokens: int
    timeout: float  # For a stream, in seconds.


TIERS: dict[Tier, Batches] = {
    "urgent": Batches(1, 32, 0.1),
    "high": Batches(8, 128, 1),
    "normal": Batches(64, 256, 30),
}


class Encoder(torch.nn.Module):  # type: ignore[misc]
    """Takes a row of token ids for each text. Gives the mean of the text's tokens, scaled to length 1."""

    def __init__(self, name: str, device: str) -> None:
        super().__init__()
        dtype = torch.float32 if device == "cpu" else torch.float16
        self.model = transformers.AutoModel.from_pretrained(name).to(device, dtype).eval()

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        mask = ids != self.model.config.pad_token_id
        states = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        return torch.nn.functional.normalize((states.float() * mask.unsqueeze(-1)).sum(1))


def example_batch(tier: Tier) -> torch.Tensor:
    return torch.arange(TIERS[tier].tokens, dtype=torch.int32).repeat(TIERS[tier].texts, 1)


@cache
def load_tokenizer(name: str, tier: Tier) -> tokenizers.Tokenizer:
    """The inner one, which holds the interpreter's lock for less time than its wrapper."""
    wrapper = transformers.AutoTokenizer.from_pretrained(name)
    wrapper.backend_tokenizer.enable_truncation(TIERS[tier].tokens)
    wrapper.backend_tokenizer.enable_padding(length=TIERS[tier].tokens, pad_id=wrapper.pad_token_id)
    return wrapper.backend_tokenizer


def tokenize(name: str, tier: Tier, texts: list[str]) -> numpy.typing.NDArray[numpy.int32]:
    encodings = load_tokenizer(name, tier).encode_batch_fast(texts + [""] * (TIERS[tier].texts - len(texts)))
    return numpy.array([encoding.ids for encoding in encodings], numpy.int32)


def end_with_the_server() -> None:
    """For a tokenizer's process, however the server ends. Ctrl-C is left to the server."""

    def watch() -> None:
        if server := multiprocessing.parent_process():
            server.join()
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def start_tokenizers(name: str) -> Executor:
    """Processes for documents, since threads would keep a query waiting for the interpreter's lock."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # Or a query would queue for the tokenizer's threads.
    for tier in TIERS:
        load_tokenizer(name, tier)
    count, forking = max(1, len(os.sched_getaffinity(0)) // 2), multiprocessing.get_context("fork")
    processes = ProcessPoolExecutor(count, forking, end_with_the_server)
    processes.submit(int).result()  # They fork now, before the GPU is started.
    return processes


class Runner(Protocol):
    async def run(self, tier: Tier, batch: torch.Tensor) -> torch.Tensor: ...

    def metrics(self) -> str: ...


class OnSluice:
    """This class is all of Sluice's part."""

    def __init__(self, name: str) -> None:
        self.pool = sluice.Pool(backend="auto", kind="lease", isolation="pause", size=2, high_size=1)
        encoder = Encoder(name, "cpu" if self.pool.options["backend"] == "host" else "cuda")
        self.graphs = {tier: sluice.torch.graphed(self.pool, encoder, example_batch(tier)) for tier in TIERS}

    async def run(self, tier: Tier, batch: torch.Tensor) -> torch.Tensor:
        return await self.graphs[tier].run_async(batch, priority=tier, timeout=TIERS[tier].timeout)

    def metrics(self) -> str:
        return sluice.metrics(self.pool)


class Service:
    def __init__(self, name: str, make_runner: Callable[[str], Runner]) -> None:
        self.name = name
        self.tokenizers: Executor | None = start_tokenizers(name)
        try:
            self.runner = make_runner(name)
        except BaseException:
            self.tokenizers.shutdown()  # Or a parent that waits for its children would never end.
            raise
        self.documents: list[str] = []
        self.index: list[torch.Tensor] = []

    async def tokenize(self, tier: Tier, texts: list[str]) -> torch.Tensor:
        # The tokenizer would split all of a huge text before it cut it.
        texts = [text[: TIERS[tier].tokens * MOST_CHARACTERS_A_TOKEN] for text in texts]
        # A query takes less time to tokenize than to hand over.
        if tier == "urgent":
            return torch.from_numpy(tokenize(self.name, tier, texts))
        if tier == "normal" and self.tokenizers:
            try:
                job = self.tokenizers.submit(tokenize, self.name, tier, texts)
                return torch.from_numpy(await asyncio.wrap_future(job))
            except BrokenExecutor:
                # None can be forked once the GPU has started.
                logging.warning("a tokenizer's process has died, so searches will be slower until a restart")
                self.tokenizers = None
        return torch.from_numpy(await asyncio.to_thread(tokenize, self.name, tier, texts))

    async def embed(self, tier: Tier, texts: list[str]) -> torch.Tensor:
        parts = []
        for first in range(0, len(texts), TIERS[tier].texts):
            some = texts[first : first + TIERS[tier].texts]
            parts.append((await self.runner.run(tier, await self.tokenize(tier, some)))[: len(some)])
        return torch.cat(parts)

    async def warm_up(self, _: web.Application) -> None:
        for tier in TIERS:
            await self.embed(tier, [""])
        gc.freeze()  # A full collection of all that PyTorch has made would stall the loop.

    async def shut_down(self, _: web.Application) -> None:
        if self.tokenizers:
            self.tokenizers.shutdown(cancel_futures=True)

    async def search(self, request: web.Request) -> web.Response:
        if not (query := request.query.get("q")):
            raise web.HTTPBadRequest(text="give a query, as in /search?q=otters\n")
        embedding = (await self.embed("urgent", [query]))[0]
        if not self.index:
            return web.json_response([])
        scores, places = torch.cat([part @ embedding for part in self.index]).topk(
            min(RESULTS, len(self.documents))
        )
        found = zip(places.tolist(), scores.tolist(), strict=True)
        return web.json_response([{"text": self.documents[place], "score": score} for place, score in found])

    async def give_embeddings(self, request: web.Request) -> web.Response:
        return web.json_response((await self.embed("high", await read_texts(request))).tolist())

    async def add_documents(self, request: web.Request) -> web.Response:
        texts = await read_texts(request)
        self.remember(texts, await self.embed("normal", texts))
        return web.json_response({"documents": len(self.documents)})

    def remember(self, texts: list[str], embeddings: torch.Tensor) -> None:
        self.documents += texts
        self.index.append(embeddings)

    async def metrics(self, _: web.Request) -> web.Response:
        return web.Response(text=self.runner.metrics())


async def read_texts(request: web.Request) -> list[str]:
    try:
        texts = (await request.json())["texts"]
        # JSON can spell half of a surrogate pair, which is no text.
        if isinstance(texts, list) and texts and "".join(texts).encode() is not None:
            return texts
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise web.HTTPBadRequest(text='send JSON with one text or more, as in {"texts": ["otters hold hands"]}\n')


async def shed_load(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except TimeoutError as error:
        raise web.HTTPServiceUnavailable(text=f"{error}\n", headers={"Retry-After": "1"}) from error


def make_application(service: Service) -> web.Application:
    application = web.Application(middlewares=[web.middleware(shed_load)], client_max_size=16 << 20)
    application.router.add_get("/search", service.search)
    application.router.add_post("/embed", service.give_embeddings)
    application.router.add_post("/documents", service.add_documents)
    application.router.add_get("/metrics", service.metrics)
    application.on_startup.append(service.warm_up)
    application.on_cleanup.append(service.shut_down)
    return application


def serve(application: web.Application, host: str, port: int) -> None:
    """A client that disconnects has its handler cancelled, which gives up its place or its stream."""
    web.run_app(application, host=host, port=port, handler_cancellation=True, access_log=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--model",
        default="sentence-transformers/all-MiniLM-L6-v2",
        help="a name on Hugging Face, or a folder",
    )
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8080)
    arguments = parser.parse_args()
    try:
        serve(make_application(Service(arguments.model, OnSluice)), arguments.host, arguments.port)
    except (OSError, ValueError, sluice.Error) as error:
        raise SystemExit(f"cannot start: {error}") from error


if __name__ == "__main__":
    main()
