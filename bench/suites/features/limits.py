"""The limits of playbooks' settings, of loads and mail, and of triggers and searches."""

import gzip
import json
import secrets
import time
from functools import partial
from itertools import count

from harness import playbooks
from harness.bench import HOST, Bench, free_ports
from harness.client import Client
from harness.playbooks import NOOP, Fields, one_step, playbook, subscription
from harness.refusals import (
    CAP,
    MIB,
    judge,
    refused_command,
    refused_request,
    refused_run,
)
from harness.services import Postgres, answering, oversized_reply
from harness.stepwell import Stepwell

LISTED = "<Contents><Key>{}</Key><Size>1</Size><LastModified>2027-01-01T00:00:00Z</LastModified></Contents>"


def settings(bench: Bench) -> None:
    small, dispatch = one_step("p", NOOP), {"playbook": "p"}

    def root(key: str, value: object) -> str:
        return f"{small}{key}: {json.dumps(value)}\n"

    def asking(**fields: object) -> str:
        return one_step("p", {"kind": "llm", "model": "m", "prompt": "?", **fields})

    watching = partial(
        subscription, "s", source="folder", folder="/in", dispatch=dispatch
    )
    for limit, cause, text in (
        ("16 labels", "16", root("labels", {f"l{n}": "a" for n in range(17)})),
        ("A label's name of 64 bytes", "64", root("labels", {"l" * 65: "a"})),
        (
            "1,000 packages",
            "1,?000",
            root("python", {"packages": [f"p{n}" for n in range(1001)]}),
        ),
        ("100 resumptions", "100", root("on_failure", {"resume": {"attempts": 101}})),
        ("128 tools", "128", asking(tools=[f"t{n}" for n in range(129)])),
        ("1,000 turns", "1,?000", asking(tools=["t"], max_turns=1001)),
        ("A day to settle", "86,?400|day", watching(settle_secs=86_401)),
        ("A day between looks", "86,?400|day", watching(poll_secs=86_401)),
        (
            "7 days between repeats",
            "604,?800|7 days",
            subscription(
                "s", source="stepwell", repeat_secs=604_801, dispatch=dispatch
            ),
        ),
    ):
        refused_command(bench, limit, cause, "validate p.yaml", {"p.yaml": text})
    script = one_step("p", {"kind": "python", "script": {"uri": "s.py"}})
    files = {"p.yaml": script, "s.py": "#" * (8 * MIB + 1)}
    refused_command(bench, "A script of 8 MiB", "8 MiB", "run p.yaml", files)


def values(bench: Bench) -> None:
    for limit, template in {
        "A power of 10,000 digits": "{{ 7 ** 4000000000 }}",
        "A product of 10,000 digits": "{{ 10 ** 6000 * 10 ** 6000 }}",
        "A sum of 10,000 digits": "{{ ('1e999999999' | from_json) + 1 }}",
    }.items():
        refused_run(
            bench, limit, "10,?000", one_step("p", {**NOOP, "result": template})
        )
    grows: Fields = {
        "step": "a",
        "tool": NOOP,
        "set": {"state.a": f"{{{{ 'x' * {MIB} }}}}"},
    }
    refused_run(
        bench, "A state of 1 MiB", "1 MiB", playbook("p", [grows]) + "state: {a: ''}\n"
    )
    again = playbooks.each({"kind": "playbook", "path": "p.yaml"})
    refused_run(bench, "A recursion that forks", "32", playbook("p", [again], count=2))


def loads(bench: Bench) -> None:
    postgres = Postgres(bench)
    postgres.sql("CREATE TABLE t (a text)")

    def past(limit: str, cause: str, source: Fields, content: bytes = b"") -> None:
        def set_up(stepwell: Stepwell) -> None:
            stepwell.store_credential("db", "postgres", url=postgres.url)
            (stepwell.home / "rows").write_bytes(content)

        target = {"type": "postgres", "auth": "db", "table": "t"}
        task: Fields = {"kind": "transfer", "source": source, "target": target}
        refused_run(bench, limit, cause, one_step("p", task), set_up)

    file: Fields = {"type": "file", "file": "rows"}
    long, endless = b"x" * (64 * MIB + 1), gzip.compress(b"x" * 16 * MIB) * 256
    past("A CSV row of 64 MiB", "64 MiB", file, b"a\n" + long)
    past("A JSON line of 64 MiB", "64 MiB", file, b'{"a": "' + long + b'"}')
    past(
        "Such a row that unpacks to 4 GiB",
        "64 MiB",
        file,
        gzip.compress(b"a\n") + endless,
    )
    past(
        "A row of 256 MiB in a JSON list",
        "256 MiB",
        file,
        gzip.compress(b'[{"a": "') + endless,
    )
    past("A header of 64 MiB", "64 MiB", file, endless)
    past(
        "16,384 cells",
        "16,?384",
        file,
        b"a\n" + b"," * len(long),
    )

    def paged(url: str) -> Fields:
        paginate = {"cursor": "next", "param": "after"}
        return {"type": "http", "url": url, "data_path": "rows", "paginate": paginate}

    past("A page of 128 MiB", "128 MiB", paged(oversized_reply(bench, 128 * MIB + 1)))
    pages = (json.dumps({"rows": [], "next": f"c{n}"}).encode() for n in count())
    past("1,000 empty pages", "1,?000", paged(answering(bench, lambda *_: next(pages))))


def sending(bench: Bench) -> None:
    def listing(page: int) -> bytes:
        objects = "".join(LISTED.format(f"{page:06}/{n:03}") for n in range(1000))
        more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{page}</NextContinuationToken>"
        return f"<ListBucketResult>{objects}{more}</ListBucketResult>".encode()

    pages, [closed] = map(listing, count()), free_ports(1)
    bucket = answering(bench, lambda *_: next(pages))

    def set_up(stepwell: Stepwell) -> None:
        keys = {"access_key_id": "unused", "secret_access_key": secrets.token_hex(16)}
        stepwell.store_credential("lake", "s3", endpoint=bucket, **keys)
        stepwell.store_credential(
            "mail", "smtp", host=HOST, port=str(closed), tls="none"
        )

    mail: Fields = {
        "kind": "email",
        "auth": "mail",
        "from": "a@example.com",
        "subject": "s",
        "text": "t",
    }
    crowd = [f"p{n}@example.com" for n in range(1001)]
    write: Fields = {
        "kind": "shell",
        "cmds": f"head -c {25 * MIB + 1} /dev/zero > a",
        "outputs": {"a": "a"},
    }
    attach = mail | {"to": crowd[0], "files": "{{ write.files }}"}
    for limit, cause, text in (
        ("1,000 recipients", "1,?000", one_step("p", mail | {"to": crowd})),
        (
            "25 MiB of attachments",
            "25 MiB",
            playbook(
                "p",
                [{"step": "write", "tool": write}, {"step": "send", "tool": attach}],
            ),
        ),
        (
            "A listing of 100,000 objects",
            "100,?000",
            one_step(
                "p",
                {"kind": "s3", "auth": "lake", "operation": "list", "bucket": "shop"},
            ),
        ),
    ):
        refused_run(bench, limit, cause, text, set_up)


def operations(bench: Bench) -> None:
    stepwell, key = Stepwell(bench, CAP), secrets.token_hex(16)
    stepwell.store_credential("hook", "bearer", token=key)
    verify = {"verify": {"type": "bearer", "secret": "hook"}}
    server = stepwell.serve(
        playbooks.CHAIN,
        one_step("often", NOOP) + "schedule: {cron: '* * * 1 1 *'}\nstate: {a: ''}\n",
        subscription(
            "hook", source="webhook", ingress=verify, dispatch={"playbook": "chain"}
        ),
    )
    for path in ("often", "hook"):
        server.admin.post("/api/pause", {"path": path})
    search, long = "GET /api/executions?", "x" * 1025
    ages: Fields = {"path": "often", "from": "1970-01-01", "to": "now"}
    state = {"path": "often", "name": "a", "value": "x" * MIB}
    requests: list[tuple[str, str, str, object]] = [
        (
            "16 labels in a search",
            "16",
            search + "&".join(f"label=a{n}=b" for n in range(17)),
            None,
        ),
        (
            "A label of 1,024 bytes to search for",
            "1,?024",
            f"{search}label=a={long}",
            None,
        ),
        (
            "An error of 1,024 bytes to search for",
            "1,?024",
            f"{search}error={long}",
            None,
        ),
        (
            "256 resumptions at once",
            "256",
            "POST /api/failures/resume",
            {"parallel": 257},
        ),
        ("A backfill of 10,000 slots", "10,?000", "POST /api/backfills", ages),
        ("100 slots at once", "100", "POST /api/backfills", ages | {"parallel": 101}),
        ("A state of 1 MiB, set by hand", "1 MiB", "POST /api/state/set", state),
        (
            "An MCP reply of 1,000,000 tokens",
            "1,?000,?000",
            "POST /api/mcp?max_tokens=1000001",
            {},
        ),
    ]
    for request in requests:
        refused_request(bench, server, *request)

    sender, delivery = Client(server.port, key), {"a": "x" * (MIB - 100)}
    for _ in range(300):
        began = time.perf_counter()
        status, reply = sender.send("POST", "/api/hooks/hook", delivery)
        if status != 202:
            break
    said, seconds = f"{status} {reply.decode()}", time.perf_counter() - began
    limit = "256 MiB that a paused webhook holds"
    judge(bench, limit, said, "^503 .*256 MiB", seconds, server.peak_memory())


def capacity(bench: Bench) -> None:
    """These are met only after a while, so the time is what passes beyond that."""
    server = Stepwell(bench, CAP).serve(
        playbook(
            "holds",
            [
                {"step": "fill", "set": {"ctx.held": f"{{{{ 'x' * {32 * MIB} }}}}"}},
                {"step": "ask", "tool": {"kind": "shell", "cmds": "sleep 60"}},
            ],
            given="",
        )
    )
    slow = (
        "{% for a in range(1000) %}{% for b in range(1000) %}{% endfor %}{% endfor %}"
    )
    cases = [{"name": f"c{n}", "expect": {"status": "completed"}} for n in range(5000)]
    tests = {
        "content": one_step("p", {**NOOP, "result": slow}),
        "tests": json.dumps({"cases": cases}),
    }
    began = time.perf_counter()
    status, reply = server.admin.send("POST", "/api/catalog/test", tests)
    said, seconds = f"{status} {reply.decode()}", time.perf_counter() - began - 30
    limit = "30 s of playbook tests"
    judge(bench, limit, said, "^400 .*30 s", seconds, server.peak_memory())

    run = {"path": "holds", "payload": {"given": "x" * MIB}}
    for _ in range(100):
        began = time.perf_counter()
        status, reply = server.user.send("POST", "/api/execute?wait=0.2", run)
        if status != 200:
            break
    said, seconds = f"{status} {reply.decode()}", time.perf_counter() - began
    limit = "1 GiB of running executions' data"
    judge(
        bench, limit, said, "^(429|503) .*too much data", seconds, server.peak_memory()
    )
    server.process.child.kill()


PARTS = (settings, values, loads, sending, operations, capacity)
