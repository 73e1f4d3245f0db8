"""The servers around an engine, each on a free loopback port."""

import hashlib
import json
import os
import secrets
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib import request

from .bench import HOST, PATIENCE, Bench, check, free_ports, succeed, wait_for_port
from .client import Client, Driven, Request, drive

NOBODY = 65534
MODEL = "gemma2:2b"
VERDICT = {
    "category": "infra",
    "confidence": 0.95,
    "root_cause": "The disk is full.",
    "suggested_action": "Free some space.",
    "retryable": False,
}


class Target:
    """What HTTP steps call: `url` gives 16 items in 1 KB at once, and `slow_url` after 50 ms."""

    def __init__(self, bench: Bench) -> None:
        self.bench, [self.port] = bench, free_ports(1)
        bench.start([bench.options.load, "target", self.port])
        wait_for_port(self.port)
        self.client = Client(self.port)
        self.url, self.slow_url = (
            f"http://{HOST}:{self.port}/{path}" for path in ("item", "slow")
        )

    def requests(self) -> int:
        return int(self.client.get("/stats")["requests"])

    @contextmanager
    def expecting(self, calls: int) -> Iterator[None]:
        before = self.requests()
        yield
        self._check(before, calls)

    def drive(
        self,
        request: Request,
        calls_each: int,
        lanes: int,
        seconds: float,
        most: int | None = None,
    ) -> Driven:
        """Drives an engine, and checks that each run made its calls here."""
        before = self.requests()
        driven = drive(self.bench, request, lanes, seconds, most)
        self._check(before, driven.count * calls_each)
        return driven

    def _check(self, before: int, calls: int) -> None:
        seen = self.requests() - before
        check(seen == calls, f"the target saw {seen} requests, not {calls}")


class Postgres:
    """With its default durability: fsync and synchronous_commit are on."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.folder, [self.port] = bench, bench.folder(), free_ports(1)
        # It refuses to run as root.
        self.user = user = NOBODY if os.geteuid() == 0 else None
        if user:
            os.chown(self.folder, user, user)
        subprocess.run(
            [
                "initdb",
                "--no-sync",
                "-A",
                "trust",
                "-U",
                "bench",
                "-E",
                "UTF8",
                "--locale=C",
                "data",
            ],
            cwd=self.folder,
            user=user,
            group=user,
            check=True,
            capture_output=True,
        )
        self.url = f"postgresql://bench@{HOST}:{self.port}/postgres"
        self.start()

    def start(self) -> None:
        argv = ["postgres", "-D", "data", "-h", HOST, "-p", self.port, "-k", ""]
        self.process = self.bench.start(
            argv, folder=self.folder, user=self.user, stop=signal.SIGQUIT
        )
        self.process.wait_for("ready to accept")

    def sql(self, statements: str) -> str:
        return succeed(
            ["psql", "-XqAt", "--set=ON_ERROR_STOP=1", self.url],
            self.folder,
            statements,
        )


class Nats:
    def __init__(self, bench: Bench) -> None:
        [self.port] = free_ports(1)
        self.process = bench.start(
            ["nats-server", "-a", HOST, "-p", self.port, "-js", "-sd", "."]
        )
        self.process.wait_for("Server is ready")
        self.url = f"nats://{HOST}:{self.port}"


class Seaweed:
    """An S3 server with one bucket."""

    bucket = "bench"

    def __init__(self, bench: Bench) -> None:
        names = [
            f"{service}.port{protocol}"
            for service in ("master", "volume", "filer", "s3")
            for protocol in ("", ".grpc")
        ]
        self.ports = dict(zip(names, free_ports(len(names)), strict=True))
        key_id, secret = secrets.token_hex(8), secrets.token_hex(16)
        flags = f"""-dir=. -ip={HOST} -ip.bind={HOST} -master.telemetry=false -master.peers=none
            -master.volumeSizeLimitMB=1024 -volume.max=100 -s3 -s3.port.iceberg=0
            -filer.localSocket=filer.sock -s3.localSocket=s3.sock""".split()
        flags += [f"-{name}={port}" for name, port in self.ports.items()]
        keys = {"AWS_ACCESS_KEY_ID": key_id, "AWS_SECRET_ACCESS_KEY": secret}
        # Or it makes seven volumes at a time, which can take ten seconds.
        growth = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        bench.start(["weed", "server", *flags], keys | growth)
        wait_for_port(self.ports["s3.port"])
        self.credential = {
            "access_key_id": key_id,
            "secret_access_key": secret,
            "endpoint": f"http://{HOST}:{self.ports['s3.port']}",
        }
        self.folder = f"http://{HOST}:{self.ports['filer.port']}/buckets/{self.bucket}"
        # The first put takes seconds, while the server makes its volumes.
        first = request.Request(f"{self.folder}/first", b"1", method="PUT")
        request.urlopen(first, timeout=PATIENCE).close()

    def sha256(self, key: str) -> str:
        with request.urlopen(f"{self.folder}/{key}") as reply:
            return hashlib.file_digest(reply, "sha256").hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def reply(self, body: bytes) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        if self.protocol_version == "HTTP/1.1":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        # A client may hang up on a reply that is too long.
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


def _serve(bench: Bench, handler: type[_Handler]) -> str:
    server = bench.cleanup.enter_context(_Server((HOST, 0), handler))
    threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
    bench.cleanup.callback(server.shutdown)
    return f"{HOST}:{server.server_port}"


def model_stand_in(bench: Bench) -> str:
    """The address of an Ollama that gives `VERDICT` at once, so that only Stepwell's time is measured."""

    class Ollama(_Handler):
        def do_GET(self) -> None:
            self.reply(
                json.dumps(
                    {"version": "0.12.0", "models": [{"name": MODEL, "model": MODEL}]}
                ).encode()
            )

        def do_POST(self) -> None:
            self.reply(
                json.dumps(
                    {
                        "message": {"content": json.dumps(VERDICT)},
                        "done": True,
                        "done_reason": "stop",
                    }
                ).encode()
            )

    return _serve(bench, Ollama)


class Outage:
    """A service that answers 503 for as long as it `is_down`."""

    is_down = True

    def __init__(self, bench: Bench) -> None:
        outage = self

        class Service(_Handler):
            def do_GET(self) -> None:
                if outage.is_down:
                    self.send_error(503)
                else:
                    self.reply(b"{}")

        self.url = f"http://{_serve(bench, Service)}"


def answering(bench: Bench, answer: Callable[[str, bytes], bytes]) -> str:
    """A URL whose replies are made from each request's path and body."""

    class Answering(_Handler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            del self.headers["Content-Length"]
            self.reply(answer(self.path, body))

        do_POST = do_GET

    return f"http://{_serve(bench, Answering)}"


def oversized_reply(bench: Bench, size: int) -> str:
    """A URL that answers with `size` bytes and no stated length. Below it, `/again` redirects to itself."""

    class Oversized(_Handler):
        def do_GET(self) -> None:
            if self.path == "/again":
                self.send_response(302)
                self.send_header("Location", self.path)
                self.end_headers()
            else:
                self.reply(b" " * size)

        do_POST = do_GET

    return f"http://{_serve(bench, Oversized)}"


def paged_api(bench: Bench, pages: list[bytes]) -> str:
    """A URL that answers `?cursor=N` with that page, and no cursor with the first."""

    class Paged(_Handler):
        def do_GET(self) -> None:
            self.reply(pages[int(self.path.partition("cursor=")[2] or 0)])

    return f"http://{_serve(bench, Paged)}"
