#!/usr/bin/env python3
"""Times examples/embedding_service.py at the client, on Sluice and on plain PyTorch priorities.

The model has the shape of all-MiniLM-L6-v2 and random weights, so nothing is downloaded.
"""

import argparse
import asyncio
import http.client
import json
import multiprocessing
import random
import socket
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import torch
import transformers
from aiohttp import web

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
import embedding_service as example

WORDS = [f"word{number}" for number in range(30_000)]
WARM_UP_SECONDS = 0.3
ROUNDS = 4

# Large batches of short documents, which are padded, so that the GPU is full before the processors are.
DOCUMENT_WORDS = 24
example.TIERS["normal"] = replace(example.TIERS["normal"], texts=256)


def save_model(folder: str) -> None:
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    Path(folder, "vocab.txt").write_text("\n".join(vocabulary))
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=384,
        num_hidden_layers=6,
        num_attention_heads=12,
        intermediate_size=1536,
    )
    transformers.BertModel(config).save_pretrained(folder)


# ---- The servers ----


class OnPriorities:
    """The best without Sluice: a graph and a stream of its own priority for each tier, and no thread."""

    def __init__(self, name: str) -> None:
        encoder, highest = example.Encoder(name, "cuda"), torch.cuda.Stream.priority_range()[1]
        self.encoder, self.tiers = encoder, {}
        for tier, priority in zip(example.TIERS, (highest, highest // 2, 0), strict=True):
            stream, graph = torch.cuda.Stream(priority=priority), torch.cuda.CUDAGraph()
            torch.cuda.synchronize()
            with torch.no_grad(), torch.cuda.stream(stream):
                ids = example.example_batch(tier).cuda()
                for _ in range(3):
                    encoder(ids)
                with torch.cuda.graph(graph, stream=stream):
                    result = encoder(ids)
            self.tiers[tier] = stream, graph, ids, result

    async def run(self, tier: example.Tier, batch: torch.Tensor) -> torch.Tensor:
        stream, graph, ids, result = self.tiers[tier]
        with torch.cuda.stream(stream):
            ids.copy_(batch.pin_memory(), non_blocking=True)
            graph.replay()
            on_host = result.to("cpu", non_blocking=True)
            ended = stream.record_event()
        if tier == "urgent":
            ended.synchronize()  # It gives a lower p99 than to poll and let other handlers in.
        while not ended.query():
            await asyncio.sleep(0.001)
        return on_host

    def metrics(self) -> str:
        return ""


class Forgetful(example.Service):
    """An index that grew would slow the searches more than the GPU does."""

    def remember(self, texts: list[str], embeddings: torch.Tensor) -> None:
        if not self.documents:
            super().remember(texts, embeddings)


RUNNERS: dict[str, Callable[[str], example.Runner]] = {"sluice": example.OnSluice, "priorities": OnPriorities}


async def stay_awake(request: web.Request) -> web.Response:
    """A core that has slept is slow, and it would sleep more with no load than with it."""
    while time.monotonic() < float(request.query["until"]):
        await asyncio.sleep(0)
    return web.Response()


def serve(runner: str, folder: str, port: int) -> None:
    sys.stdout = sys.stderr
    torch.set_num_threads(1)  # Its threads would spin after each copy of a batch.
    application = example.make_application(Forgetful(folder, RUNNERS[runner]))
    application.router.add_get("/awake", stay_awake)
    example.serve(application, "127.0.0.1", port)


# ---- The clients. Each is a process, so that none waits for another's interpreter. ----


def ask(connection: http.client.HTTPConnection, path: str, body: bytes | None = None) -> None:
    connection.request("POST" if body else "GET", path, body)
    response = connection.getresponse()
    if (answer := response.read()) and response.status != 200:
        raise RuntimeError(f"{path} gave {response.status}: {answer.decode()}")


def index_documents(port: int, start: float, end: float) -> int:
    """Returns how many it had indexed between those times."""
    shape, generator = example.TIERS["normal"], random.Random(1)
    texts = [" ".join(generator.choices(WORDS, k=DOCUMENT_WORDS)) for _ in range(shape.texts)]
    body, connection = json.dumps({"texts": texts}).encode(), http.client.HTTPConnection("127.0.0.1", port)
    ended = [0.0]
    while ended[-1] < end:
        ask(connection, "/documents", body)
        ended.append(time.monotonic())
    return len(texts) * sum(start <= at < end for at in ended)


def keep_awake(port: int, end: float) -> None:
    ask(http.client.HTTPConnection("127.0.0.1", port), f"/awake?until={end}")


def search(port: int, start: float, count: int, gap: float) -> list[float]:
    """Latency counts from when a request was due, so a stall cannot hide those that it delays."""
    connection, generator, latencies = http.client.HTTPConnection("127.0.0.1", port), random.Random(2), []
    for number in range(-round(WARM_UP_SECONDS / gap), count):
        due = start + gap * (number + generator.uniform(0, 0.5))
        while time.monotonic() < due:
            pass
        ask(connection, "/search?q=" + "+".join(generator.choices(WORDS, k=8)))
        latencies.append(time.monotonic() - due)
    return latencies[-count:]


def await_server(server: multiprocessing.process.BaseProcess, port: int) -> None:
    while server.is_alive():
        with suppress(ConnectionRefusedError):
            return ask(http.client.HTTPConnection("127.0.0.1", port), "/documents", b'{"texts": ["word1"]}')
        time.sleep(0.1)
    raise SystemExit("the server did not start")


@contextmanager
def started(runner: str, folder: str) -> Iterator[tuple[multiprocessing.process.BaseProcess, int]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(runner, folder, port))
    server.start()
    try:
        yield server, port
    finally:
        server.terminate()
        server.join()


def measure(
    port: int, indexers: int, count: int, rate: float, clients: ProcessPoolExecutor
) -> tuple[list[float], float]:
    """Returns the searches' latencies, and the documents a second."""
    start, seconds = time.monotonic() + 1.5 * WARM_UP_SECONDS, count / rate
    indexed = [clients.submit(index_documents, port, start, start + seconds) for _ in range(indexers)]
    awake = clients.submit(keep_awake, port, start + seconds)
    latencies = search(port, start, count, 1 / rate)
    awake.result()
    return latencies, sum(each.result() for each in indexed) / seconds


def compare(ports: dict[str, int], arguments: argparse.Namespace, clients: ProcessPoolExecutor) -> None:
    """The servers take turns, so that a drift in the machine meets them all alike."""
    cases, count = list(product(ports, (0, arguments.indexers))), -(-arguments.requests // ROUNDS)
    rounds = [
        [measure(ports[runner], indexers, count, arguments.rate, clients) for runner, indexers in cases]
        for _ in range(ROUNDS)
    ]
    print("| Runner | Indexers | Search p50 µs | p99 | Documents a second |\n| --- |" + " ---: |" * 4)
    for (runner, indexers), parts in zip(cases, zip(*rounds, strict=True), strict=True):
        cuts = statistics.quantiles([each for latencies, _ in parts for each in latencies], n=100)
        documents = statistics.mean(rate for _, rate in parts)
        print(f"| {runner} | {indexers} | {cuts[49] * 1e6:,.0f} | {cuts[98] * 1e6:,.0f} | {documents:,.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runners", nargs="+", choices=RUNNERS, default=list(RUNNERS))
    parser.add_argument("--requests", type=int, default=1000, help="searches behind each figure")
    parser.add_argument("--rate", type=float, default=100, help="searches a second")
    parser.add_argument("--indexers", type=int, default=8, help="clients that send documents without pause")
    arguments = parser.parse_args()
    clients = ProcessPoolExecutor(arguments.indexers + 1, multiprocessing.get_context("fork"))
    with clients, tempfile.TemporaryDirectory() as folder:
        clients.submit(int).result()  # It forks now, before this process has threads.
        save_model(folder)
        with ExitStack() as stack:
            servers = {runner: stack.enter_context(started(runner, folder)) for runner in arguments.runners}
            for server, port in servers.values():
                await_server(server, port)
            compare({runner: port for runner, (_, port) in servers.items()}, arguments, clients)


if __name__ == "__main__":
    main()
