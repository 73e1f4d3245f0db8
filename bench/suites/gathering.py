"""Every way of gathering in a loop, at a size and at ten times that."""

import json
import resource
from dataclasses import dataclass, replace
from itertools import pairwise

from harness.bench import Bench, check
from harness.playbooks import NOOP, Fields, each, playbook, total
from harness.services import Target
from harness.stepwell import Stepwell

TABLE = "Gathering"
SIZES = (500, 5000, 50_000)
LINE = "'line ' ~ n ~ ' of the report\\n'"
ROW = "{'id': n, 'name': 'row ' ~ n}"
GROUP = "('g' ~ (n % 100))"
PAIR = "('k' ~ (n // 2))"

KEYCHAIN = "keychain: [{name: shop, kind: static, map: {token: k3y-Of-the-sh0p}}]\n"
LINK = "'/orders/' ~ n ~ '?key=' ~ keychain.shop.token"
SIDE_BY_SIDE = 5


@dataclass
class Way:
    first: object
    steps: list[Fields]
    #: An expression for the number of items that `ctx.all` holds in the end.
    count: str
    #: The step to go back to while `ctx.n` is below the count.
    back_to: str = ""
    has_secret: bool = False

    def playbook(self, count: int, url: str) -> str:
        last = total(self.count)
        if self.back_to:
            arc = {"step": self.back_to, "when": "{{ ctx.n < count }}"}
            last["next"] = {"arcs": [arc]}
        steps = [*self.steps, last]
        text = playbook("gather", steps, all=self.first, count=count, n=0, url=url)
        return text + (KEYCHAIN if self.has_secret else "")


def setting(value: object) -> Fields:
    return {**NOOP, "set": {"ctx.all": value}}


def in_turn(tool: object) -> list[Fields]:
    loop = {"in": "{{ count }}", "iterator": "n"}
    return [{"step": "each", "loop": loop, "tool": tool}]


def text(template: str) -> Way:
    return Way("", in_turn(setting(template)), "ctx.all | lines | length")


def items(first: object, expression: str, count: str = "ctx.all | length") -> Way:
    return Way(first, in_turn(setting(f"{{{{ {expression} }}}}")), count)


def paging(task: Fields, value: str) -> list[Fields]:
    """One pipeline that jumps back, as it would for each page."""
    more = {"when": "{{ ctx.n < count }}", "then": {"do": "jump", "to": "page"}}
    page = {
        **task,
        "name": "page",
        "set": {"ctx.all": value, "ctx.n": "{{ ctx.n + 1 }}"},
        "spec": {"policy": {"rules": [more]}},
    }
    return [{"step": "pages", "tool": [page]}]


def side_by_side() -> list[Fields]:
    """Each item pages by itself, and its task gives all that it has so far."""
    has_more = f"{{{{ output.data | length < count // {SIDE_BY_SIDE} }}}}"
    row = "{'of': n, 'page': iter.all | default([]) | length}"
    page = {
        **NOOP,
        "name": "page",
        "result": f"{{{{ iter.all | default([]) + [{row}] }}}}",
        "set": {"iter.all": "{{ output.data }}"},
        "spec": {
            "policy": {
                "rules": [{"when": has_more, "then": {"do": "jump", "to": "first"}}]
            }
        },
    }
    # A real task, so that the items take turns.
    first = {"name": "first", "kind": "http", "url": "{{ url }}"}
    loop = {"in": SIDE_BY_SIDE, "iterator": "n", "spec": {"mode": "parallel"}}
    return [{"step": "each", "loop": loop, "tool": [first, page]}]


def with_secret(way: Way) -> Way:
    return replace(way, has_secret=True)


GROWN = f"{{{{ ctx.all + [{ROW}] }}}}"
LINKS = f"{{{{ ctx.all + [{LINK}] }}}}"
WAYS = {
    "Text by `~`": text(f"{{{{ ctx.all ~ {LINE} }}}}"),
    "Text around a value": text("{{ ctx.all }}line {{ n }} of the report\n"),
    "Text in blocks": text("{{ ctx.all }}{% if n >= 0 %}line {{ n + 1 }}\n{% endif %}"),
    "Text by `format`": text("{{ '%sline %d\\n' | format(ctx.all, n) }}"),
    "Text by `join`": text(f"{{{{ [ctx.all, {LINE}] | join }}}}"),
    "Text with a separator": text(
        "{{ ctx.all + ('\\n' if ctx.all else '') + 'line ' ~ n }}"
    ),
    "Text at its start": text(f"{{{{ {LINE} ~ ctx.all }}}}"),
    "Text by `set`": text(f"{{% set new = ctx.all ~ {LINE} %}}{{{{ new }}}}"),
    "Text in a namespace": text(
        "{% set ns = namespace(all=ctx.all) %}{% for word in ['line ', n, '\\n'] %}"
        "{% set ns.all = ns.all ~ word %}{% endfor %}{{ ns.all }}"
    ),
    "Text with a secret": with_secret(text(f"{{{{ ctx.all ~ {LINK} ~ '\\n' }}}}")),
    "A list with a secret": with_secret(items([], f"ctx.all + [{{'link': {LINK}}}]")),
    "A map with a secret": with_secret(
        items({}, f"dict(ctx.all, **{{'k' ~ n: {LINK}}})")
    ),
    "A result with a secret": with_secret(
        Way(
            [],
            paging({**NOOP, "result": LINKS}, "{{ output.data }}"),
            "ctx.all | length",
        )
    ),
    "A list in each item's result": Way(
        [], side_by_side(), "each.results | map('length') | sum"
    ),
    "A map at its start": items({}, f"dict({{'k' ~ n: {ROW}}}, **ctx.all)"),
    "A map whose first value stays": items(
        {}, f"dict({{'k' ~ (n // 3): 0, 'k' ~ n: {ROW}}}, **ctx.all)"
    ),
    "A list by `+`": items([], f"ctx.all + [{ROW}]"),
    "A list at its start": items([], f"[{ROW}] + ctx.all"),
    "A list by `chain`": items([], f"ctx.all | chain([{ROW}]) | list"),
    "A list, in parallel": Way([], [each(setting(GROWN))], "ctx.all | length"),
    "A list, by `jump`": Way([], paging(NOOP, GROWN), "ctx.all | length"),
    "A list, by `next`": Way(
        [],
        [{"step": "add", "set": {"ctx.all": GROWN, "ctx.n": "{{ ctx.n + 1 }}"}}],
        "ctx.all | length",
        back_to="add",
    ),
    "A list in a task's result": Way(
        [], paging({**NOOP, "result": GROWN}, "{{ output.data }}"), "ctx.all | length"
    ),
    "A list in YAML": Way(
        {"rows": []},
        in_turn(setting({"rows": "{{ ctx.all.rows + [n] }}", "last": "{{ n }}"})),
        "ctx.all.rows | length",
    ),
    "A map by `dict`": items({}, f"dict(ctx.all, **{{'k' ~ n: {ROW}}})"),
    "Counters": items(
        {},
        f"dict(ctx.all, **{{{PAIR}: ctx.all.get({PAIR}, 0) + 1}})",
        "ctx.all | values | sum",
    ),
    "Groups of rows": items(
        {},
        f"dict(ctx.all, **{{{GROUP}: ctx.all[{GROUP}] | default([]) + [{ROW}]}})",
        "ctx.all | values | map('length') | sum",
    ),
}


def _cost(bench: Bench, way: Way, count: int, url: str) -> dict[str, float]:
    stepwell = Stepwell(bench)
    file = stepwell.file(way.playbook(count, url))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    ended, peak = stepwell.weigh("run", file, "--json")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    check(ended.status == 0, ended.errors + ended.output.decode())
    result = json.loads(ended.output)["result"]
    check(result == {"total": count}, result)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    disk = stepwell.database.stat().st_size / 1e6
    return {"CPU, s": seconds, "Disk, MB": disk, "Memory, MB": peak}


def gathering(bench: Bench) -> None:
    url = Target(bench).url
    for name, way in WAYS.items():
        with bench.attempt(name), bench.part() as part:
            costs = [_cost(part, way, bench.size(count), url) for count in SIZES]
            cells: dict[str, float | str] = {}
            for what, largest in costs[-1].items():
                ratios = (more[what] / less[what] for less, more in pairwise(costs))
                cells[f"{what} at {bench.size(SIZES[-1]):,}"] = largest
                cells[f"{what.partition(',')[0]}, most for 10x"] = max(ratios)
            bench.report.add(TABLE, name, cells)
