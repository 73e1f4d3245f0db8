"""Memory under large data: rows from each source, a long loop, and many readers of one large run."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import playbooks
from harness.bench import (
    HOST,
    Bench,
    Measurement,
    check,
    free_ports,
    succeed,
    wait_for_port,
)
from harness.client import Client
from harness.playbooks import GET, NOOP, Fields
from harness.report import Cell
from harness.services import Postgres, Target
from harness.stepwell import EXECUTE, Server, Stepwell

ROWS = 800_000
# What fits in the body of a request.
PAYLOAD_ROWS = 125_000
READERS = 20
MAKE = """[{"id": n, "name": f"customer {n}", "email": f"user{n * 7919 % 999983}@example.com",
    "amount": n % 9973 + 0.25, "active": n % 3 == 0, "city": f"city {n % 977}"} for n in range(count)]"""
SELECT = """SELECT n AS id, 'customer ' || n AS name, 'user' || n * 7919 % 999983 || '@example.com' AS email,
    n % 9973 + 0.25 AS amount, n % 3 = 0 AS active, 'city ' || n % 977 AS city
    FROM generate_series(0::bigint, {last}) AS series (n)"""
ADD_IDS = 'result = {"total": sum(row["id"] for row in rows)}'

GIVEN: Fields = {"params": ["{{ get.data }}"]}
#: The tasks that take rows in a field, and where each gives the sum of their ids.
TAKERS: dict[str, tuple[Fields, str]] = {
    "postgres": (
        {
            "kind": "postgres",
            "auth": "db",
            "sql": "SELECT sum(id) FROM json_to_recordset($1) AS rows (id bigint)",
            **GIVEN,
        },
        "take.rows[0].sum",
    ),
    "duckdb": (
        {
            "kind": "duckdb",
            "sql": "SELECT sum((row::JSON->>'id')::BIGINT) AS sum FROM (SELECT unnest($1) AS row)",
            **GIVEN,
        },
        "take.rows[0].sum",
    ),
    "child": (
        {"kind": "playbook", "path": "given", "payload": {"rows": "{{ get.data }}"}},
        "take.total",
    ),
}


@dataclass
class Rows:
    count: int
    file: Path
    megabytes: float
    total: int

    @staticmethod
    def write(bench: Bench, count: int) -> "Rows":
        file = bench.folder() / "rows.json"
        code = f"import json; count = {count}; print(json.dumps({MAKE}, separators=(',', ':')))"
        file.write_text(succeed([sys.executable, "-c", code], file.parent))
        return Rows(count, file, file.stat().st_size / 1e6, sum(range(count)))

    def serve(self, bench: Bench) -> str:
        [port] = free_ports(1)
        argv = [sys.executable, "-m", "http.server", "--bind", HOST, port]
        bench.start(argv, folder=self.file.parent)
        wait_for_port(port)
        return f"http://{HOST}:{port}/{self.file.name}"

    def sources(self, bench: Bench) -> dict[str, str]:
        """For each tool, a playbook that gets the rows from it."""
        sql = SELECT.format(last=self.count - 1)
        code = f"count = {self.count}\nresult = {MAKE}"
        tools: dict[str, tuple[Fields, str]] = {
            "http": ({"kind": "http", "url": self.serve(bench)}, "get.data"),
            "postgres": ({"kind": "postgres", "auth": "db", "sql": sql}, "get.rows"),
            "duckdb": ({"kind": "duckdb", "sql": sql}, "get.rows"),
            "python": ({"kind": "python", "code": code}, "get"),
            "shell": (
                {"kind": "shell", "cmds": f"cat {self.file}"},
                "get.stdout | fromjson",
            ),
        }
        steps: dict[str, list[Fields]] = {
            name: [{"step": "get", "tool": tool}, *_use(rows)]
            for name, (tool, rows) in tools.items()
        }
        for name, (tool, total) in TAKERS.items():
            get: Fields = {"step": "get", "tool": tools["http"][0]}
            take: Fields = {"step": "take", "tool": tool}
            steps[f"http-to-{name}"] = [get, take, playbooks.total(total)]
        return {name: playbooks.playbook(name, it) for name, it in steps.items()}

    def report(self, bench: Bench, source: str, way: str, peak: float) -> None:
        cells: dict[str, Cell] = {way: peak / self.megabytes}
        table = "Peak memory over the JSON size of rows that later steps use (goal: at most 4)"
        bench.report.add(table, f"{self.megabytes:.0f} MB from {source}", cells)


def _use(rows: str) -> list[Fields]:
    """Steps that keep the rows in a variable, and pass them to Python."""
    adding = {"kind": "python", "input": {"rows": "{{ ctx.rows }}"}, "code": ADD_IDS}
    return [
        {"step": "keep", "tool": NOOP, "set": {"ctx.rows": f"{{{{ {rows} }}}}"}},
        {"step": "add", "tool": adding},
    ]


CHILD = playbooks.playbook("given", _use("rows"), rows=[])


def _execute(server: Server, path: str, rows: Rows) -> None:
    result = server.execute(path)["result"]
    check(result == {"total": rows.total}, result)


def rows_run(bench: Bench) -> None:
    """The peak is that of `run` alone, without the programs that it starts."""
    rows, postgres = Rows.write(bench, bench.size(ROWS)), Postgres(bench)
    for name, playbook in rows.sources(bench).items():
        stepwell = Stepwell(bench)
        stepwell.store_credential("db", "postgres", url=postgres.url)
        stepwell.file(CHILD, "given.yaml")
        argv = [bench.options.binary, "run", stepwell.file(playbook)]
        process, peak = bench.start(argv, stepwell.env), 0.0
        while process.child.poll() is None:
            peak = max(peak, process.peak_memory())
            time.sleep(0.01)
        said = process.log.read_text()
        check(process.child.returncode == 0 and f": {rows.total}\n" in said, said)
        rows.report(bench, name, "`run`", peak)


def rows_rest(bench: Bench) -> None:
    rows, postgres = Rows.write(bench, bench.size(ROWS)), Postgres(bench)
    for name, playbook in rows.sources(bench).items():
        stepwell = Stepwell(bench)
        stepwell.store_credential("db", "postgres", url=postgres.url)
        server = stepwell.serve(playbook, CHILD)
        _execute(server, name, rows)
        rows.report(bench, name, "A server", _settled_peak(server))
        server.process.stop()

    rows = Rows.write(bench, bench.size(PAYLOAD_ROWS))
    server = Stepwell(bench).serve(CHILD)
    idle, body = server.peak_memory(), b'{"path":"given","payload":{"rows":%s}}'
    server.user.expect(str(rows.total), "POST", EXECUTE, body % rows.file.read_bytes())
    name = "a payload, less the idle server"
    rows.report(bench, name, "A server", _settled_peak(server) - idle)


def rows_cluster(bench: Bench) -> None:
    rows, stepwell = Rows.write(bench, bench.size(ROWS)), Stepwell(bench)
    stepwell.make_cluster()
    stepwell.store_credential("db", "postgres", url=stepwell.env["STEPWELL_DATABASE"])
    for name, playbook in rows.sources(bench).items():
        server, worker = stepwell.serve(playbook, CHILD), stepwell.work()
        _execute(server, name, rows)
        rows.report(bench, name, "A cluster's server", _settled_peak(server))
        rows.report(bench, name, "Its worker", worker.peak_memory())
        worker.stop()
        server.process.stop()


def _settled_peak(server: Server) -> float:
    """A server reads a good run again to learn its shapes, after it has replied."""
    time.sleep(2)
    return server.peak_memory()


def loop_memory(bench: Bench) -> None:
    target = Target(bench)
    readings = {
        "one field of each": ("map(attribute='data.items.1.id') | sum", 1),
        "all rows as one list": (
            "map(attribute='data.items') | map('length') | sum",
            16,
        ),
    }
    for name, (filters, each) in readings.items():
        steps = [playbooks.each(GET), playbooks.total(f"each.results | {filters}")]
        playbook, seconds = playbooks.playbook("loop", steps, count=1, url=""), []
        for count in (bench.size(10_000), bench.size(100_000)):
            server, began = Stepwell(bench).serve(playbook), time.perf_counter()
            result = server.execute("loop", count=count, url=target.url)["result"]
            seconds.append(time.perf_counter() - began)
            check(result == {"total": each * count}, result)
            cells: dict[str, Cell] = {
                "Seconds": seconds[-1],
                "Times the first": seconds[-1] / seconds[0],
                "Peak memory, MB": _settled_peak(server),
            }
            table = "An HTTP loop with 1 KB replies, and what the next step reads (goal: 12 times, and under 200 MB)"
            bench.report.add(table, f"{count:,} items, {name}", cells)
            server.process.stop()


def large_reads(bench: Bench) -> None:
    rows, stepwell = Rows.write(bench, bench.size(50_000)), Stepwell(bench)
    steps: list[Fields] = [
        {"step": "get", "tool": {"kind": "http", "url": rows.serve(bench)}},
        {"step": "last", "tool": {**NOOP, "result": "{{ get[field] + [] }}"}},
    ]
    server = stepwell.serve(playbooks.playbook("large", steps, field="data"))
    good = server.execute("large")["execution_id"]
    bad = server.execute("large", "FAILED", field="dataa")["execution_id"]
    server.process.stop()
    routes = {
        "As a test": ("GET", f"{good}/test"),
        "With its result and events": ("GET", f"{good}?include_large=true"),
        "Its fixes": ("GET", f"{bad}/fixes"),
        "Its diagnosis": ("POST", f"{bad}/diagnose"),
    }
    for name, (method, route) in routes.items():
        server, cells = stepwell.serve(), dict[str, Cell]()
        read = partial(_read, server, method, f"/api/executions/{route}")
        for readers in (1, READERS):
            with ThreadPoolExecutor(readers) as pool:
                list(pool.map(read, range(readers)))
            cells[f"{readers} at once"] = server.peak_memory()
        table = f"Peak memory, MB, of reading a run with {rows.megabytes:.0f} MB of rows (goal: bounded)"
        bench.report.add(table, name, cells)
        server.process.stop()


def _read(server: Server, method: str, route: str, _reader: int) -> None:
    body = {"escalate_to": "none", "fresh": True} if method == "POST" else None
    Client(server.port, server.admin.token).expect("{", method, route, body)


MEASUREMENTS: dict[str, Measurement] = {
    each.__name__.replace("_", "-"): each
    for each in (rows_run, rows_rest, rows_cluster, loop_memory, large_reads)
}
