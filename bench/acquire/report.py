#!/usr/bin/env python3
"""Turns the acquire benchmark's JSON into the tables of docs/benchmarks.md, and checks the targets."""

import argparse
import json
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

THREADS = (1, 2, 4, 8, 16)


class Results:
    """The median over repetitions of each counter, by row and thread count."""

    def __init__(self, path: Path) -> None:
        report = json.loads(path.read_text())
        self.context: dict[str, object] = report["context"]
        self._runs: dict[tuple[str, int], list[dict[str, float]]] = defaultdict(list)
        for run in report["benchmarks"]:
            if run["run_type"] == "iteration":
                self._runs["/".join(run["name"].split("/")[:2]), run["threads"]].append(run)

    def rows(self, group: str) -> list[str]:
        return list(dict.fromkeys(row for row, _ in self._runs if row.startswith(group + "/")))

    def get(self, row: str, threads: int, counter: str = "ns") -> float | None:
        runs = self._runs.get((row, threads))
        return statistics.median(run[counter] for run in runs) if runs else None


@dataclass(frozen=True)
class Target:
    """`row` may cost at most `limit` times `base`, at each thread count that has a limit."""

    title: str
    row: str
    base: str
    limits: dict[int, float]
    base_threads: int | None = None
    counter: str = "ns"

    def cell(self, results: Results, threads: int) -> str:
        cost = results.get(self.row, threads, self.counter)
        base = results.get(self.base, self.base_threads or threads, self.counter)
        if cost is None or base is None:
            return "not run"
        missed = cost / base > self.limits.get(threads, float("inf"))
        return f"{cost / base:.3g}" + (" **missed**" if missed else "")


def everywhere(limit: float) -> dict[int, float]:
    return dict.fromkeys(THREADS, limit)


SHARED, OWN, IDLE = "alone/ring-shared:next", "alone/ring-thread:next", "alone/lease-16:release_idle"
TARGETS = (
    Target("shared ring / RMM: under 1", SHARED, "alone/rmm", everywhere(1)),
    Target("shared ring / PyTorch: under 1", SHARED, "alone/pytorch", everywhere(1)),
    Target("shared ring / one shared add: 1.4", SHARED, "alone/floor:shared-add", everywhere(1.4)),
    Target(
        "the same with 12 streams: 1.4",
        "alone/ring-shared-12:next",
        "alone/floor:shared-add",
        everywhere(1.4),
    ),
    Target("thread ring / RMM: 0.25 at 1, 0.01 at 16", OWN, "alone/rmm", {1: 0.25, 16: 0.01}),
    Target("idle lease / two swaps: 2", IDLE, "alone/floor:two-swaps", everywhere(2)),
    Target("idle lease / itself at 1 thread: 1.3", IDLE, IDLE, {16: 1.3}, base_threads=1),
    Target(
        "lease / ring, with a launch: 1.4",
        "launch/lease-reaper:release",
        "launch/ring-shared:release",
        everywhere(1.4),
    ),
    Target(
        "the same lease / a launch and one bare query",
        "launch/lease-reaper:release",
        "launch/floor:one-query",
        {},
    ),
    Target("4096 / 16, `release_idle`: 1.5", "alone/lease-4096:release_idle", IDLE, everywhere(1.5)),
    Target(
        "4096 / 16, `release`: 1.5", "alone/lease-4096:release", "alone/lease-16:release", everywhere(1.5)
    ),
    Target(
        "4096 / 16, launch and `release`: 1.5",
        "launch/lease-4096:release",
        "launch/lease-16:release",
        everywhere(1.5),
    ),
)


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.1f}"


def print_table(title: str, header: Sequence[object], rows: Iterable[Sequence[str]]) -> None:
    body = ["| " + " | ".join(row) + " |" for row in rows]
    if body:
        print(f"\n### {title}\n\n| " + " | ".join(map(str, header)) + " |")
        print("| --- |" + " ---: |" * (len(header) - 1), *body, sep="\n")


def print_group(
    results: Results, title: str, group: str, *counters: str, threads: Sequence[int] = THREADS
) -> None:
    rows = (
        [row.split("/")[1]] + [" / ".join(number(results.get(row, n, c)) for c in counters) for n in threads]
        for row in results.rows(group)
    )
    print_table(title, ["threads", *threads], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="what --benchmark_out wrote")
    results = Results(parser.parse_args().json)

    print(", ".join(f"{key}: {results.context.get(key)}" for key in ("gpu", "num_cpus", "rmm", "pytorch")))
    ratios = ([target.title] + [target.cell(results, n) for n in THREADS] for target in TARGETS)
    print_table("Targets (ratio of costs, and its limit)", ["threads", *THREADS], ratios)
    print_group(results, "Acquire and give back (ns)", "alone", "ns")
    print_group(results, "Acquire, query and give back (ns)", "query", "ns")
    print_group(results, "Acquire, launch and give back (ns)", "launch", "ns")
    print_group(
        results,
        "Acquire latency under load (ns: p50 / p99 / p99.9)",
        "latency",
        "p50_ns",
        "p99_ns",
        "p999_ns",
    )
    print_group(results, "Acquires that share a stream (%)", "sharing", "shared_percent", threads=THREADS[1:])
    print_group(
        results, "Wake-ups (under traffic / idle)", "idle", "busy_wake_ups", "idle_wake_ups", threads=[1]
    )
    print_group(
        results, "Heap a stream (bytes: Sluice / driver)", "memory", "slot_bytes", "driver_bytes", threads=[1]
    )


if __name__ == "__main__":
    main()
