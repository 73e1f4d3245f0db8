"""Builds, installs, runs the chosen measurements and prints their tables."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from chaos.faults import FAULTS
from harness import machine
from harness.bench import PROJECT, Bench, Measurement, Options
from harness.report import Report

from . import (
    everyday,
    fairness,
    faults,
    files,
    gathering,
    limits,
    loads,
    memory,
    peers,
    search,
    soak,
    targets,
    wide,
)

TARGET = PROJECT / "target"
BUILT = TARGET / f"{os.uname().machine}-unknown-linux-gnu/dist"
SUITES: dict[str, dict[str, Measurement]] = {
    "peers": peers.MEASUREMENTS,
    "targets": targets.MEASUREMENTS,
    "loads": {
        **loads.MEASUREMENTS,
        "python-task": targets.python_task,
        "python-steps": peers.python_steps,
        "files": files.large_file,
    },
    "fairness": fairness.MEASUREMENTS,
    "memory": memory.MEASUREMENTS,
    "search": {"search": search.search},
    "gathering": {"gathering": gathering.gathering},
    "wide": wide.MEASUREMENTS,
    "limits": limits.MEASUREMENTS,
    "training": everyday.MEASUREMENTS,
    "soak": {"soak": soak.soak},
    "faults": {"faults": faults.under_faults},
}
ONLY_BY_NAME = ("training", "soak", "faults")
BY_NAME = {name: each for suite in SUITES.values() for name, each in suite.items()}


def parse() -> argparse.Namespace:
    listing = "\n".join(
        f"  {suite}: {' '.join(names)}" for suite, names in SUITES.items()
    )
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=f"suites, and the names in them:\n{listing}",
    )
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="SUITE|NAME",
        help="every suite but training, soak and faults by default",
    )
    add("--seconds", type=float, help="of each timed load (5, or 1 with --quick)")
    add(
        "--quick",
        action="store_true",
        help="a hundredth of each size, to try the benchmarks themselves",
    )
    add(
        "--rounds",
        type=int,
        default=1,
        help="measure the engines in turn this many times, and give medians (1)",
    )
    add("--minutes", type=float, help="of soak (20) or faults (10)")
    add(
        "--rate",
        type=int,
        help="requests a second in soak (500); runs a second in faults (20)",
    )
    add("--seed", type=int, default=1, help="of the order and length of faults (1)")
    add(
        "--fault",
        action="append",
        default=[],
        choices=FAULTS,
        help="cause only these faults",
    )
    add(
        "--caller",
        choices=("run", "admin", "limited"),
        default="run",
        help="who starts the runs: a run token, an admin token, or a run token that "
        "has only the paths of the playbooks that the server starts with (run)",
    )
    add("--no-build", action="store_true", help="use the programs as they are")
    add(
        "--binary",
        type=Path,
        default=BUILT / "stepwell",
        help="another Stepwell to measure",
    )
    add(
        "--load",
        type=Path,
        default=TARGET / "release/examples/load",
        help="another load driver",
    )
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.names) - {*SUITES, *BY_NAME}:
        parser.error(f"no suite or measurement is named {', '.join(sorted(unknown))}")
    return arguments


def prepare(names: list[str], build: bool) -> None:
    """All that needs the network."""
    steps = [["bench/install", "tools"]]
    if set(names) & set(peers.OTHERS):
        steps.append(["bench/install", "peers"])
    elif "python-steps" in names:
        steps.append(["bench/install", "libraries"])
    if "paged-load" in names:
        steps.append(["bench/install", "dlt"])
    if build:
        cargo = ["cargo", "build", "--locked", "--package"]
        steps.append([*cargo, "stepwell-bench", "--release", "--example", "load"])
        steps.append(["scripts/optimised", *cargo, "stepwell", "--profile", "dist"])
    for step in steps:
        if subprocess.run(step, cwd=PROJECT, stdout=sys.stderr, check=False).returncode:
            sys.exit(f"{' '.join(step)} failed")


def extend_path() -> None:
    postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    # Debian's own psql is a Perl wrapper, whose start would count against Postgres.
    folders = [
        *postgres,
        os.environ["PATH"],
        TARGET / "needs/bin",
        TARGET / "venv/bin",
        "/usr/sbin",
    ]
    os.environ["PATH"] = os.pathsep.join(map(str, folders))


def measure(bench: Bench, names: list[str]) -> None:
    for name in names:
        print(name, file=sys.stderr)
        foreign = machine.ForeignLoad()
        with bench.attempt(name), bench.part() as part:
            BY_NAME[name](part)
            seconds = time.monotonic() - foreign.began
            bench.report.add(
                "Conditions",
                name,
                {"Took, s": seconds, "Foreign load, cores": foreign.cores()},
            )


def main() -> int:
    arguments = parse()
    chosen = arguments.names or [suite for suite in SUITES if suite not in ONLY_BY_NAME]
    names = list(
        dict.fromkeys(name for each in chosen for name in SUITES.get(each, [each]))
    )
    if not machine.is_isolated():
        prepare(names, not arguments.no_build)
        extend_path()
        machine.isolate([sys.executable, *sys.argv])
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    options = Options(
        arguments.binary.resolve(),
        arguments.load.resolve(),
        arguments.seconds or (1 if arguments.quick else 5),
        arguments.quick,
        arguments.minutes,
        arguments.rate,
        arguments.seed,
        arguments.fault,
        arguments.caller,
    )
    again = [name for name in names if name in peers.MEASUREMENTS]
    again *= arguments.rounds - 1
    machine.forget_cached([options.binary, *(TARGET / "bench").rglob("bin/*")])
    results = (
        TARGET
        / "bench/results"
        / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.jsonl"
    )
    results.parent.mkdir(parents=True, exist_ok=True)
    report = Report(results)
    # /tmp is often in memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(
        dir=os.environ.get("TMPDIR", "/var/tmp")
    ) as scratch:
        os.chmod(scratch, 0o711)
        setting = {
            "Hardware": machine.hardware(Path(scratch)),
            "Command": " ".join(["bench/run", *sys.argv[1:]]),
            "Network": "loopback only" if machine.is_isolated() else "the machine's",
        }
        if options.quick:
            setting["Sizes"] = "a hundredth of the usual"
        for row, value in setting.items():
            report.add("This run", row, {"Value": value})
        try:
            measure(Bench(options, report, Path(scratch), ExitStack()), names + again)
        except KeyboardInterrupt:
            report.fail("bench/run", InterruptedError("stopped early"))
    peers.compare(report)
    for last in ("Conditions", "Failed"):
        if last in report.tables:
            report.tables[last] = report.tables.pop(last)
    results.with_suffix(".md").write_text(report.markdown())
    print(report.markdown())
    print(f"Saved as {results} and .md", file=sys.stderr)
    return int(report.failed)
