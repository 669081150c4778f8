#!/usr/bin/env python3
"""Turns the service benchmark's JSON into tables and a check of the targets, and draws its charts."""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

PEERS = ("peer-ring-16", "peer-32+32", "peer-uncapped")
BASELINES = ("no-load", "no-load-compute", "one-stream")
TARGET_QUEUES, TARGET_CLIENTS = 32, 64


@dataclass(frozen=True)
class Cell:
    """One measurement."""

    workload: str
    policy: str
    clients: int
    streams: int
    requests: int
    late_starts: int
    urgent_p50_us: float
    urgent_p99_us: float
    urgent_p999_us: float
    jobs_a_second: float
    job_p99_us: float
    cpu_cores: float


class Run:
    """One invocation of the benchmark. Ratios are only ever taken within one."""

    def __init__(self, path: Path) -> None:
        report = json.loads(path.read_text())
        self.gpu: str = report["gpu"]
        self.queues: int = report["queues"]
        self.seconds: float = report["seconds"]
        self.cells = [Cell(**cell) for cell in report["results"]]

    def at(self, workload: str, policy: str, clients: int) -> Cell:
        """Raises KeyError if that was not measured. A baseline matches any client count."""
        for cell in self.cells:
            if (cell.workload, cell.policy) == (workload, policy) and (
                cell.clients == clients or policy in BASELINES
            ):
                return cell
        raise KeyError((workload, policy, clients))

    def series(self, workload: str, policy: str) -> list[Cell]:
        return [cell for cell in self.cells if (cell.workload, cell.policy) == (workload, policy)]


@dataclass(frozen=True)
class View:
    """One policy's cell, and those that it is compared with."""

    run: Run
    own: Cell

    def beside(self, policy: str) -> Cell:
        return self.run.at(self.own.workload, policy, self.own.clients)

    def p99_over(self, policy: str) -> float:
        return self.own.urgent_p99_us / self.beside(policy).urgent_p99_us

    def times_better_than_peers(self) -> float:
        return min(self.beside(peer).urgent_p99_us for peer in PEERS) / self.own.urgent_p99_us

    def throughput_over(self, *policies: str) -> float:
        return self.own.jobs_a_second / max(self.beside(policy).jobs_a_second for policy in policies)

    def throughput_over_ideal(self) -> float:
        return self.throughput_over("one-stream") / self.own.streams


@dataclass(frozen=True)
class Target:
    title: str
    workloads: Sequence[str]
    policies: Sequence[str]
    figure: Callable[[View], float]
    at_least: float = 0
    at_most: float = float("inf")

    def cell(self, run: Run, workload: str, policy: str, clients: int) -> str:
        try:
            value = self.figure(View(run, run.at(workload, policy, clients)))
        except KeyError:
            return "not measured"
        text = f"{value:.0f}" if value >= 10 else f"{value:.2f}"
        return text if self.at_least <= value <= self.at_most else text + " **missed**"


NARROW, QUEUE, COMPUTE = (
    ("chains", "copies"),
    ("ring-queue", "lease-queue"),
    ("ring-compute", "lease-compute"),
)
BEST = ("ring-compute-2",)
TARGETS = (
    Target("p99 / no load: at most 2", NARROW, QUEUE, lambda v: v.p99_over("no-load"), at_most=2),
    Target("best peer's p99 / p99: at least 50", NARROW, QUEUE, View.times_better_than_peers, 50),
    Target("p99 in µs: at most 350", ["network"], BEST, lambda v: v.own.urgent_p99_us, at_most=350),
    Target("best peer's p99 / p99: at least 100", ["network"], BEST, View.times_better_than_peers, 100),
    Target("jobs / best peer's: at least 0.93", ["network"], BEST, lambda v: v.throughput_over(*PEERS), 0.93),
    Target(
        "p99 / no load: at most 2", ["full-gpu"], COMPUTE, lambda v: v.p99_over("no-load-compute"), at_most=2
    ),
    Target("jobs / streams x one's: at least 0.9", ["chains"], QUEUE, View.throughput_over_ideal, 0.9),
    Target("jobs / ring of 16: at least 1.7", ["chains"], QUEUE, lambda v: v.throughput_over(PEERS[0]), 1.7),
    Target(
        "jobs / uncapped: at least 0.97", ["full-gpu"], QUEUE, lambda v: v.throughput_over(PEERS[2]), 0.97
    ),
    Target(
        "jobs / uncapped: at least 0.92", ["full-gpu"], COMPUTE, lambda v: v.throughput_over(PEERS[2]), 0.92
    ),
)


def print_table(header: Sequence[object], rows: Iterable[Sequence[str]], labels: int) -> None:
    print("\n| " + " | ".join(map(str, header)) + " |")
    print("|" + " --- |" * labels + " ---: |" * (len(header) - labels))
    for row in rows:
        print("| " + " | ".join(row) + " |")


def target_rows(run: Run, counts: Sequence[int]) -> Iterator[list[str]]:
    for target in TARGETS:
        for workload in target.workloads:
            for policy in target.policies:
                cells = [target.cell(run, workload, policy, clients) for clients in counts]
                yield [target.title, workload, policy, *cells]


def print_run(run: Run) -> None:
    print(f"\n{run.gpu}, {run.queues} queues, {run.seconds:g} s a measurement")
    counts = sorted({cell.clients for cell in run.cells if cell.clients >= TARGET_CLIENTS})
    if run.queues == TARGET_QUEUES:
        print_table(
            ["Target", "Workload", "Policy", *(f"{n} clients" for n in counts)], target_rows(run, counts), 3
        )
    header = "Workload, Policy, Clients, Urgent p50 µs, p99, p99.9, Jobs a second, Job p99 ms, CPU cores"
    print_table(header.split(", "), map(describe, run.cells), 2)


def describe(cell: Cell) -> list[str]:
    whole = (cell.clients, cell.urgent_p50_us, cell.urgent_p99_us, cell.urgent_p999_us, cell.jobs_a_second)
    figures = [f"{value:,.0f}" for value in (*whole, cell.job_p99_us / 1000)]
    return [cell.workload, cell.policy, *figures, f"{cell.cpu_cores:.1f}"]


STYLES = {
    "create-each": ("a stream for each job", "#999999", ":"),
    "peer-ring-16": ("one ring of 16 (RMM's policy)", "#d55e00", "--"),
    "peer-32+32": ("32 + 32 streams (PyTorch's)", "#e69f00", "--"),
    "peer-uncapped": ("idle streams, no cap (DALI's)", "#cc79a7", "--"),
    "ring": ("Sluice, default ring", "#56b4e9", "-"),
    "lease-queue": ("Sluice, leases, isolation=queue", "#0072b2", "-"),
    "lease-compute": ("Sluice, leases, isolation=compute", "#009e73", "-"),
}


def draw(run: Run, path: Path) -> None:
    import matplotlib.pyplot as plt  # The tables need nothing installed.

    plt.switch_backend("agg")
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sluice"})
    workloads = list(dict.fromkeys(cell.workload for cell in run.cells))
    figure = plt.figure(figsize=(max(9, 3 * len(workloads)), 6.2), layout="constrained")
    for column, workload in enumerate(workloads):
        latency = figure.add_subplot(
            2, len(workloads), column + 1, xscale="log", yscale="log", title=workload
        )
        jobs = figure.add_subplot(
            2, len(workloads), len(workloads) + column + 1, sharex=latency, xlabel="clients"
        )
        for policy, (label, colour, line) in STYLES.items():
            cells = [cell for cell in run.series(workload, policy) if cell.clients > 1]
            clients = [cell.clients for cell in cells]
            name = label if column == 0 else None
            latency.plot(
                clients, [cell.urgent_p99_us for cell in cells], line, c=colour, marker=".", label=name
            )
            jobs.plot(clients, [cell.jobs_a_second for cell in cells], line, c=colour, marker=".")
        for idle in run.series(workload, "no-load"):
            latency.axhline(idle.urgent_p99_us, c="black", lw=0.7, label="no load" if column == 0 else None)
        counts = sorted({cell.clients for cell in run.cells if cell.clients > 1})
        jobs.set_xticks(counts, [str(count) for count in counts])
        latency.minorticks_off()
        jobs.minorticks_off()
        jobs.set_ylim(bottom=0)
        latency.set_ylim(40, 2e6)
        if column == 0:
            latency.set_ylabel("urgent p99 (µs)")
            jobs.set_ylabel("background jobs a second")
    figure.suptitle(f"{run.gpu}, {run.queues} hardware queues")
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="what the benchmark printed")
    parser.add_argument("--chart", type=Path, help="draw the sweep into this SVG file (needs matplotlib)")
    arguments = parser.parse_args()
    run = Run(arguments.json)
    print_run(run)
    if arguments.chart:
        draw(run, arguments.chart)


if __name__ == "__main__":
    main()
