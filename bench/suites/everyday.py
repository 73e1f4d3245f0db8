"""Ordinary runs, on which `scripts/optimised` trains the compiler. They differ from those that the engines are compared on."""

import json
from functools import partial

from harness.bench import PATIENCE, Bench, Measurement
from harness.client import drive
from harness.playbooks import NOOP, Fields, playbook, total, totals
from harness.services import answering
from harness.stepwell import Stepwell

RUNS, IN_FLIGHT = 2500, 24
LINES = 12
ORDER = {
    "id": "ord_8f3a2c91d4e7b6051a2b3c4d",
    "placed_at": "2027-01-04T09:30:00Z",
    "customer": {"name": 'Café "Central"', "vat": None, "is_new": False},
    "lines": [
        {"sku": f"SKU-{n:05}", "quantity": n + 1, "price": n * 3.25, "tags": ["a", "b"]}
        for n in range(LINES)
    ],
}
STEPS: list[Fields] = [
    {
        "step": "fetch",
        "tool": {"kind": "http", "url": "{{ shop }}/orders/{{ number }}"},
        "set": {"ctx.customer": "{{ fetch.data.customer.name }}"},
    },
    {
        "step": "check",
        "when": "{{ fetch.data.lines | length > 0 }}",
        "tool": {**NOOP, "result": {"first": "{{ fetch.data['lines'][0].sku }}"}},
    },
    {
        "step": "send",
        "tool": {
            "kind": "http",
            "method": "POST",
            "url": "{{ shop }}/invoices",
            "headers": {"Idempotency-Key": "{{ idempotency_key }}"},
            "params": {"sku": "{{ check.first }}"},
            "json": {"to": "{{ ctx.customer }}"},
            "retry": {"max_attempts": 3},
        },
    },
    total("(send.data.lines | length) + (fetch.data.lines | length)"),
]


def everyday(bench: Bench, in_cluster: bool = False) -> None:
    stepwell, reply = Stepwell(bench), json.dumps(ORDER).encode()
    shop = answering(bench, lambda *_: reply)
    invoice = playbook("invoice", STEPS, shop=shop, number=1)
    if in_cluster:
        stepwell.make_cluster()
    server = stepwell.serve(invoice)
    if in_cluster:
        stepwell.work()
    request = server.running("invoice", totals(2 * LINES), shop=shop, number=7)
    driven = drive(bench, request, IN_FLIGHT, PATIENCE, most=RUNS)
    where = "A cluster" if in_cluster else "One server"
    bench.report.add("Everyday runs", where, {"Runs/s": driven.per_s})


MEASUREMENTS: dict[str, Measurement] = {
    "everyday": everyday,
    "everyday-cluster": partial(everyday, in_cluster=True),
}
