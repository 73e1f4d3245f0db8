"""Stepwell beside Restate, DBOS and Temporal, on the same work."""

import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

from harness.bench import PATIENCE, Bench, Measurement, until_it_works
from harness.client import Client, Request
from harness.machine import ForeignLoad
from harness.playbooks import totals
from harness.report import Cell, Report
from harness.services import Target

from . import engines, floors
from .engines import Engine, Start

SAME_WORK = "The same work"
NO_OPS = "Ten no-op steps (Stepwell runs them inline; the peers commit each)"
EMBEDDED, CLUSTER = "Stepwell embedded", "Stepwell cluster"
IN_FLIGHT = 64
PYTHON_TURNS = 3
RATE = "Three HTTP steps, 64 in flight, runs/s"
MEDIAN = "The same, one at a time, median ms"
FANOUT = "Fan-out of 10,000 HTTP calls, 50 at a time, s"
REUSING = "Ten Python steps that import `os`, with `reuse`, 64 in flight, runs/s"
FORKED = "Ten Python steps that import `os`, by default, 64 in flight, runs/s"
MEMORY = "Peak memory in the first row, MB"
START = "Start to first result, s"
# How many times better than the best peer the embedded server and the cluster are meant to be.
GOALS: dict[str, tuple[int | None, int | None]] = {
    RATE: (6, 3),
    MEDIAN: (5, 2),
    FANOUT: (4, 2),
    REUSING: (5, None),
    FORKED: (None, None),
    MEMORY: (None, None),
    START: (5, None),
}


@dataclass
class Trial:
    bench: Bench
    name: str
    engine: Engine
    target: Target

    def add(self, row: str, figure: Cell, table: str = SAME_WORK) -> None:
        self.bench.report.add(table, row, {self.name: figure})

    def http(self) -> None:
        request, seconds = (
            _three_calls(self.engine, self.target),
            self.bench.options.seconds,
        )
        # Lets JavaScript be compiled, and pools fill.
        self.target.drive(request, 3, 16, seconds * 0.6)
        foreign, ended = ForeignLoad(), Event()

        def peak_memory() -> float:
            peak, is_last = 0.0, False
            while not is_last:
                is_last = ended.wait(0.5)
                peak = max(
                    peak, sum(process.memory() for process in self.engine.processes)
                )
            return peak

        with ThreadPoolExecutor() as pool:
            peak = pool.submit(peak_memory)
            try:
                busy = self.target.drive(request, 3, IN_FLIGHT, seconds)
            finally:
                ended.set()
        self.add(RATE, busy.per_s)
        self.add("Its 99th percentile, ms", busy.p99_ms)
        self.add("Foreign load meanwhile, cores", foreign.cores())
        self.add(MEDIAN, self.target.drive(request, 3, 1, seconds / 2).p50_ms)
        self.add(MEMORY, peak.result())

    def fanout(self) -> None:
        count = self.bench.size(10_000)
        request = self.engine.request(
            "fanout", totals(count), {"url": self.target.url, "count": count}
        )
        self.add(
            FANOUT, self.target.drive(request, count, 1, PATIENCE, most=1).p50_ms / 1000
        )

    def python(self) -> None:
        for workflow, row in (("reusing", REUSING), ("python", FORKED)):
            rate, median = self._chain(workflow)
            self.add(row, rate)
            self.add(
                row.replace("64 in flight, runs/s", "one at a time, median ms"), median
            )

    def no_ops(self) -> None:
        rate, median = self._chain("chain")
        self.add("64 in flight, runs/s", rate, NO_OPS)
        self.add("One at a time, median ms", median, NO_OPS)

    def _chain(self, workflow: str) -> tuple[float, float]:
        request, seconds = (
            self.engine.request(workflow, totals(10), {}),
            self.bench.options.seconds,
        )
        self.target.drive(request, 0, 4, seconds / 5)
        rate = self.target.drive(request, 0, IN_FLIGHT, seconds * 0.6).per_s
        return rate, self.target.drive(request, 0, 1, seconds / 5).p50_ms


def _three_calls(engine: Engine, target: Target) -> Request:
    return engine.request("http3", totals(48), {"url": target.url})


def _send(request: Request) -> None:
    path = request.path.replace("{id}", secrets.token_hex(8))
    Client(request.port, request.token).expect(
        request.expect, "POST", path, request.body.encode()
    )


def trial(
    name: str, set_up: Callable[[Bench], Start], *parts: Callable[[Trial], None]
) -> Measurement:
    def measure(bench: Bench) -> None:
        target, start = Target(bench), set_up(bench)
        began = time.perf_counter()
        engine = start()
        calls_http = Trial.http in parts
        first = (
            _three_calls(engine, target)
            if calls_http
            else engine.request("python", totals(10), {})
        )
        until_it_works(lambda: _send(first))
        this = Trial(bench, name, engine, target)
        if calls_http:
            this.add(START, time.perf_counter() - began)
        for part in parts:
            with bench.attempt(f"{name}: {part.__name__}"):
                part(this)

    return measure


def compare(report: Report) -> None:
    """Adds the ratios for whichever engines were measured. Each is above 1 where Stepwell does better."""
    figures = {
        row: {name: cell for name, cell in cells.items() if not isinstance(cell, str)}
        for row, cells in report.tables.get(SAME_WORK, {}).items()
    }
    for row, goals in GOALS.items():
        found = figures.get(row, {})
        others = {
            name: figure
            for name, figure in found.items()
            if name not in (EMBEDDED, CLUSTER)
        }
        if not others or others == found:
            continue
        more_is_better = row in (RATE, REUSING, FORKED)
        best = (max if more_is_better else min)(others, key=others.__getitem__)
        cells: dict[str, Cell] = {"Best peer": best}
        for ours, goal in zip((EMBEDDED, CLUSTER), goals):
            if ours in found:
                ratio = (
                    found[ours] / others[best]
                    if more_is_better
                    else others[best] / found[ours]
                )
                verdict = (
                    f" (goal {goal}x: {'met' if ratio >= goal else 'missed'})"
                    if goal
                    else ""
                )
                cells[ours] = f"{ratio:.2f}x{verdict}"
        report.add("Times better than the best peer", row, cells)
    for row in (RATE, MEDIAN):
        if spread := report.spread(SAME_WORK, row):
            report.add("Spread over the rounds", row, spread)
    if MEDIAN in figures:
        floors.compare(
            report, figures[MEDIAN].get(EMBEDDED), figures[MEDIAN].get(CLUSTER)
        )


def python_steps(bench: Bench) -> None:
    """Only the Python rows, by turns with the quickest peer at them."""
    ours = trial(EMBEDDED, engines.embedded, Trial.python)
    for _ in range(1 if bench.options.quick else PYTHON_TURNS):
        for measure in (ours, OTHERS["dbos-python-postgres"]):
            with bench.part() as part:
                measure(part)


COMMON = (Trial.http, Trial.no_ops, Trial.fanout)
OTHERS = {
    "restate": trial("Restate", engines.restate, *COMMON),
    "dbos": trial("DBOS TypeScript", engines.dbos, *COMMON),
    "dbos-python-postgres": trial(
        "DBOS Python, Postgres", engines.dbos_python_postgres, Trial.python
    ),
    "dbos-python-sqlite": trial(
        "DBOS Python, SQLite", engines.dbos_python_sqlite, Trial.python
    ),
    "temporal": trial(
        "Temporal",
        engines.temporal,
        Trial.http,
        Trial.no_ops,
        Trial.python,
        Trial.fanout,
    ),
}
MEASUREMENTS = {
    "embedded": trial(EMBEDDED, engines.embedded, *COMMON, Trial.python),
    "cluster": trial(CLUSTER, engines.cluster, *COMMON, Trial.python),
    **OTHERS,
    "machine": floors.measure,
}
