"""What one heavy run costs the small ones beside it, and what a long queue costs each run in it."""

import json
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness.bench import Bench, Measurement, check, milliseconds, until
from harness.client import Client
from harness.playbooks import GET, NOOP, Fields, each, loop, one_step, playbook, total
from harness.services import Postgres, Target, paged_api
from harness.stepwell import EXECUTE, Server, Stepwell

PAUSE = 0.005
END_BYTES = 65_536
LOOK_UP = "{{ rows | selectattr('id', 'eq', n) | list | length }}"
NESTED = "{% for a in range(count) %}{% for b in range(1000) %}{% endfor %}{% endfor %}"
CHILD: Fields = {"kind": "playbook", "path": "child"}
WAIT: Fields = {"kind": "wait", "signal": "go"}
REFUSE: Fields = {
    "step": "refuse",
    "tool": {"kind": "shell", "cmds": "exit 1"},
}


def _beside(
    bench: Bench,
    table: str,
    server: Server,
    url: str,
    name: str,
    heavy: Callable[[], object],
) -> None:
    client = Client(server.port, server.user.token)
    small = {"path": "small", "payload": {"url": url}}
    probes = {
        "A small run": partial(client.expect, "COMPLETED", "POST", EXECUTE, small),
        "`/health`": partial(Client(server.port).expect, "ok", "GET", "/health"),
    }
    with bench.attempt(name), ThreadPoolExecutor() as threads:
        work = threads.submit(milliseconds, heavy)

        def waits(probe: Callable[[], object]) -> list[float]:
            """Also those of the requests that a slow one kept from being sent."""
            times: list[float] = []
            while not (times and work.done()):
                took, pause = milliseconds(probe), PAUSE * 1000
                times += [took - n * pause for n in range(math.ceil(took / pause))]
                time.sleep(PAUSE)
            return sorted(times)

        for who, times in zip(probes, list(threads.map(waits, probes.values()))):
            p99 = times[len(times) * 99 // 100]
            bench.report.add(table, name, {f"{who}, p99 ms": p99})
        bench.report.add(table, name, {"The heavy one, s": work.result() / 1000})


def neighbours(bench: Bench, in_cluster: bool = False) -> None:
    size, target, stepwell = bench.size, Target(bench), Stepwell(bench)
    if in_cluster:
        stepwell.make_cluster()
    rows = [{"id": n, "text": f"{n:080}"} for n in range(size(400_000))]
    large_url = paged_api(bench, [json.dumps(rows).encode()])
    server = stepwell.serve(
        one_step("small", GET, url=""),
        one_step("child", NOOP),
        playbook("match", [each({**NOOP, "result": LOOK_UP})], count=1, rows=[]),
        one_step("nested", {**NOOP, "result": NESTED}, count=1),
        loop("noops", NOOP),
        loop("calls", GET),
        loop("wide", GET, 2000),
        loop("children", CHILD, 5000),
        one_step("fetch", GET, url=""),
        playbook("given", [total("rows | length")], rows=[]),
        playbook("fails", [each(NOOP), REFUSE], count=1),
    )
    if in_cluster:
        stepwell.work()
    table = "Beside one heavy run" + (", in a cluster" if in_cluster else "")
    beside = partial(_beside, bench, table, server, target.url)
    ids: dict[str, str] = {}

    def ends_of(expect: str, method: str, route: str, body: object = None) -> bytes:
        """Searching all of a large reply would hold up this program's own small requests."""
        status, reply = server.user.send(method, route, body)
        ends = reply[:END_BYTES] + reply[-END_BYTES:]
        check(status == 200 and expect.encode() in ends, f"{status} {ends[:400]!r}")
        return ends

    def run(
        path: str, status: str = "COMPLETED", **payload: object
    ) -> Callable[[], None]:
        body = json.dumps({"path": path, "payload": payload}).encode()

        def to_its_end() -> None:
            reply = ends_of(status, "POST", EXECUTE, body)
            ids[path] = (
                reply.partition(b'"execution_id":"')[2].partition(b'"')[0].decode()
            )

        return to_its_end

    def ask(method: str, path: str, rest: str, expect: str) -> Callable[[], bytes]:
        return lambda: ends_of(expect, method, f"/api/executions/{ids[path]}{rest}")

    beside("Nothing", lambda: time.sleep(1))
    few = [{"id": n} for n in range(size(15_000))]
    beside("A loop with a slow template", run("match", count=size(2000), rows=few))
    beside("One template that takes seconds", run("nested", count=size(15_000)))
    beside("100,000 no-op items", run("noops", count=size(100_000)))
    beside("100,000 HTTP items", run("calls", count=size(100_000), url=target.url))
    beside(
        "2,000 slow items in flight",
        run("wide", count=size(10_000), url=target.slow_url),
    )
    beside("5,000 children in flight", run("children", count=size(20_000)))
    beside("A result of 40 MB", run("fetch", url=large_url))
    beside("A payload of 15 MB", run("given", rows=rows[: size(140_000)]))
    beside(
        "Reading 100,000 items' events", ask("GET", "calls", "", "playbook.completed")
    )
    beside("Reading their steps", ask("GET", "calls", "/status", "COMPLETED"))
    beside("Reading the 40 MB", ask("GET", "fetch", "", "playbook.completed"))
    run("fails", "FAILED", count=size(100_000))()
    beside("Resuming 100,000 items", ask("POST", "fails", "/resume?wait=120", "FAILED"))


def _queued_children(server: Server, count: int) -> None:
    server.execute("parent", count=count)


def _queued_runs(server: Server, count: int) -> None:
    for sent in range(0, count, 500):
        batch = [{"path": "child"}] * min(500, count - sent)
        server.user.post("/api/execute/batch", {"executions": batch})
    server.execute("child")


def _answered_items(server: Server, count: int) -> None:
    """Each signal is sent once the last has been taken, so the run rests in between."""
    one = f"/api/executions/{server.begin('asks', count=count)}"

    def lists(item: int, wanted: bool) -> bool:
        listed = server.user.expect("", "GET", "/api/approvals")
        return (f'"item":{item},'.encode() in listed) == wanted

    until(partial(lists, 0, True), "the first wait")
    for item in range(count):
        server.user.post(f"{one}/signal/go?item={item}", {})
        until(partial(lists, item, False), f"item {item} to go on")


def queues(bench: Bench) -> None:
    kinds = {
        "Children behind `concurrency: 1`": _queued_children,
        "Runs behind `concurrency: 1`": _queued_runs,
        "Items that wait for a signal": _answered_items,
    }
    for database in ("SQLite", "Postgres"):
        with bench.part() as part:
            stepwell = Stepwell(part)
            if database == "Postgres":
                stepwell.env |= {
                    "STEPWELL_DATABASE": Postgres(part).url,
                    "STEPWELL_SECRET_KEY": stepwell.env["STEPWELL_TOKEN"],
                }
            server = stepwell.serve(
                one_step("child", NOOP) + "concurrency: 1\n",
                loop("parent", CHILD, 5000),
                loop("asks", WAIT, 5000),
            )
            for name, work in kinds.items():
                for full in (300, 3000):
                    count = bench.size(full)
                    each_ms = milliseconds(partial(work, server, count)) / count
                    bench.report.add(
                        "A long queue, ms for each",
                        f"{name}, on {database}",
                        {f"{full:,}": each_ms},
                    )
            server.user.expect("[]", "GET", "/api/executions?status=FAILED")


MEASUREMENTS: dict[str, Measurement] = {
    "neighbours": neighbours,
    "neighbours-cluster": partial(neighbours, in_cluster=True),
    "queues": queues,
}
