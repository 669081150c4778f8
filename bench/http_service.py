#!/usr/bin/env python3
"""Urgent latency and batch throughput of examples/http_service.c, for each pool. Prints Markdown."""

import argparse
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

POOLS = (
    "kind=ring size=64",
    "kind=ring",
    "kind=ring isolation=queue",
    "kind=lease isolation=queue",
    "kind=lease isolation=queue submit=graph",
    "kind=lease isolation=queue submit=graph max_size=72",
    "kind=lease isolation=compute submit=graph",
)
BODY = bytes(range(256)) * 4
WARM_UP_SECONDS = 0.5
# Each has its own interpreter, so that none waits for another's lock.
BATCH_PROCESSES, URGENT_PROCESSES, URGENT_THREADS = 4, 2, 16


def post(connection: HTTPConnection, path: str) -> float:
    """Returns when the answer came."""
    connection.request("POST", path, BODY)
    response = connection.getresponse()
    if not response.read() or response.status != 200:
        raise RuntimeError(f"{path} answered {response.status}")
    return time.monotonic()


def count_batches(port: int, clients: int, start: float, end: float) -> int:
    def client(_: int) -> int:
        answered = 0
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            while (now := post(connection, "/batch")) < end:
                answered += now >= start
        return answered

    with ThreadPoolExecutor(max(1, clients)) as threads:
        return sum(threads.map(client, range(clients)))


def time_requests(port: int, schedule: list[float]) -> list[float]:
    """Latency counts from when a request was due, so a stall cannot hide those that it delays."""

    def client(number: int) -> list[float]:
        latencies = []
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            post(connection, "/urgent")
            for due in schedule[number::URGENT_THREADS]:
                time.sleep(max(0, due - time.monotonic()))
                latencies.append(post(connection, "/urgent") - due)
        return latencies

    with ThreadPoolExecutor(URGENT_THREADS) as threads:
        return [latency for part in threads.map(client, range(URGENT_THREADS)) for latency in part]


def measure(port: int, clients: int, seconds: float, rate: float) -> str:
    start = time.monotonic() + WARM_UP_SECONDS
    schedule = [start + number / rate for number in range(int(seconds * rate))]
    with ProcessPoolExecutor(BATCH_PROCESSES + URGENT_PROCESSES) as processes:
        shares = [len(range(i, clients, BATCH_PROCESSES)) for i in range(BATCH_PROCESSES)]
        batches = [processes.submit(count_batches, port, share, start, start + seconds) for share in shares]
        urgent = [
            processes.submit(time_requests, port, schedule[i::URGENT_PROCESSES])
            for i in range(URGENT_PROCESSES)
        ]
    latencies = [latency for part in urgent for latency in part.result()]
    cuts = statistics.quantiles(latencies, n=100, method="inclusive")
    return (
        f"{cuts[49] * 1e6:,.0f} | {cuts[98] * 1e6:,.0f} | {sum(b.result() for b in batches) / seconds:,.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="such as build/examples/http_service")
    parser.add_argument(
        "--clients", type=int, nargs="+", default=[64, 160], help="each keeps one batch in flight"
    )
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--rate", type=float, default=400, help="urgent requests a second")
    parser.add_argument("--rounds", default="100000", help="the length of a batch's kernels")
    parser.add_argument("--pools", nargs="+", default=POOLS, help="the options of each")
    arguments = parser.parse_args()

    loads = [(pool, clients) for clients in arguments.clients for pool in arguments.pools]
    print("| Pool | Batch clients | Urgent p50 µs | p99 | Batches a second |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for pool, clients in loads:
        command = [arguments.program, "--port", "0", "--wait-ms", "60000", "--rounds", arguments.rounds, pool]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
            try:
                greeting = service.stdout.readline() if service.stdout else ""
                if not greeting:
                    sys.exit("the service did not start")
                port = int(greeting.split(",")[0].rpartition(":")[2])
                print(
                    f"| `{pool}` | {clients} | {measure(port, clients, arguments.seconds, arguments.rate)} |",
                    flush=True,
                )
            finally:
                service.terminate()
    print(f"\nEach ran{greeting.partition(',')[2]}", end="")


if __name__ == "__main__":
    main()
