//! What a loop gathers is stored once, and comes back whole after a restart.

use crate::*;

in_both_modes!(
    every_way_outlasts_a_restart_in_little_room,
    results_that_grow_side_by_side_take_little_room,
    a_growing_result_with_a_secret_is_stored_once_and_never_shown
);

const ITEMS: usize = 400;

fn every_way_outlasts_a_restart_in_little_room(mode: Mode) {
    let site = Site::new(mode);
    let mut server = site.serve();
    let pad = "x".repeat(200);
    let first = json!({"text": "", "map": {}, "front": {}, "nested": {"rows": []}, "passed": [], "pad": pad});
    let task = json!({"kind": "noop", "result": "{{ ctx.passed + [pad ~ n] }}", "set": {
        "ctx.text": "{{ ctx.text }}{{ pad }}{{ n }}\n",
        "ctx.map": "{{ dict(ctx.map, **{'k' ~ n: pad}) }}",
        "ctx.front": "{{ dict({'k' ~ n: pad, 'k0': 'not kept' if n else pad}, **ctx.front) }}",
        "ctx.nested": {"rows": "{{ [pad ~ n] + ctx.nested.rows }}", "last": "{{ n }}"},
        "ctx.passed": "{{ output.data }}",
    }});
    let gather = json!({"loop": {"in": ITEMS, "iterator": "n"}, "tool": task});
    let steps = [gather, wait_for_go(), giving("{{ dict(ctx, earlier=s0[300]) }}")];
    server.http.register(&with(playbook("job", steps), json!({"workload": first})).to_string());
    let id = start(&server, "job");
    await_approvals(&server, 1);
    server.process.stop(Signal::TERM).success();
    // Whole versions would take 16 MB for each of the five.
    assert_stores_under(&site, 3_000_000);

    let server = site.serve();
    let variables = server.http.get(&format!("/api/vars/{id}")).json();
    go(&server, &id);
    let mut result = server.http.completed(&id);
    let rows: Vec<_> = (0..ITEMS).map(|n| format!("{pad}{n}")).collect();
    assert!(
        result.as_object_mut().unwrap().shift_remove("earlier").unwrap() == json!(rows[..=300])
    );
    let map: Value = (0..ITEMS).map(|n| (format!("k{n}"), pad.clone())).collect();
    let nested = json!({"rows": rows.iter().rev().collect::<Vec<_>>(), "last": ITEMS - 1});
    let text = rows.join("\n") + "\n";
    let expected =
        json!({"text": text, "map": map, "front": map, "nested": nested, "passed": rows});
    assert!(result == expected && variables["variables"] == expected);
}

fn assert_stores_under(site: &Site, most_bytes: usize) {
    let bytes = site.sql(
        "SELECT (SELECT sum(length(body)) FROM journal) + (SELECT coalesce(sum(length(bytes)), 0) FROM blobs)",
    );
    assert!(bytes.trim().parse::<usize>().unwrap() < most_bytes, "{bytes}");
}

fn results_that_grow_side_by_side_take_little_room(mode: Mode) {
    const PAGES: usize = 80;
    let site = Site::new(mode);
    site.target.on("/page", [Reply::text(200, "")]);
    let mut server = site.serve();
    let again = json!({"when": format!("{{{{ output.data | length < {PAGES} }}}}"), "then": {"do": "jump", "to": "get"}});
    let keep = json!({
        "name": "keep",
        "kind": "noop",
        "result": "{{ iter.all | default([]) + [n ~ 'x' * 1000] }}",
        "set": {"iter.all": "{{ output.data }}"},
        "spec": {"policy": {"rules": [again]}},
    });
    let tasks = [with(call("page"), json!({"name": "get"})), keep];
    let gather =
        json!({"loop": {"in": 3, "iterator": "n", "spec": {"mode": "parallel"}}, "tool": tasks});
    register(&server, "job", [gather, wait_for_go(), giving("{{ s0.results }}")]);
    let id = start(&server, "job");
    await_approvals(&server, 1);
    server.process.stop(Signal::TERM).success();
    // Whole versions would take 10 MB.
    assert_stores_under(&site, 2_500_000);

    let server = site.serve();
    go(&server, &id);
    let rows = |item: usize| vec![format!("{item}{}", "x".repeat(1000)); PAGES];
    assert!(server.http.completed(&id) == json!([rows(0), rows(1), rows(2)]));
}

#[test]
fn what_is_made_from_a_secret_is_masked_however_much_has_been_gathered() {
    let site = Site::on(None);
    let server = site.serve();
    let (token, late) = ("keychain.shop.token", format!("n == {}", ITEMS - 9));
    let line = format!("'row' ~ n ~ ' ' ~ ({token} | reverse if {late} else {token}) ~ '\\n'");
    let task = json!({"kind": "noop", "set": {
        "ctx.text": format!("{{{{ ctx.text ~ {line} }}}}"),
        "ctx.keys": format!("{{{{ dict(ctx.keys, **{{({token} | replace('-', 'x') if {late} else 'key number ' ~ n): n}}) }}}}"),
        "ctx.rows": format!("{{{{ ctx.rows + [{{'key': {token} | replace('-', 'y') if {late} else {token}, 'id': 'row' ~ n}}] }}}}"),
        "ctx.map": format!("{{{{ dict(ctx.map, **{{'k' ~ n: {token} | replace('-', 'z') if {late} else {token}}}) }}}}"),
    }});
    let gather = json!({"loop": {"in": ITEMS, "iterator": "n"}, "tool": task});
    let root = json!({
        "workload": {"text": "", "rows": [], "map": {}, "keys": {}},
        "keychain": [{"name": "shop", "kind": "static", "map": {"token": "k3y-Of-the-sh0p"}}],
    });
    let steps = [gather, giving("{{ ctx }}")];
    server.http.register(&with(playbook("job", steps), root).to_string());
    let expected = json!({
        "keys": (0..ITEMS).map(|n| (if n == ITEMS - 9 { "***".into() } else { format!("key number {n}") }, n)).collect::<Value>(),
        "text": (0..ITEMS).map(|n| format!("row{n} ***\n")).collect::<String>(),
        "rows": (0..ITEMS).map(|n| json!({"key": "***", "id": format!("row{n}")})).collect::<Value>(),
        "map": (0..ITEMS).map(|n| (format!("k{n}"), "***")).collect::<Value>(),
    });
    assert_eq!(server.http.completed(&start(&server, "job")), expected);
}

fn a_growing_result_with_a_secret_is_stored_once_and_never_shown(mode: Mode) {
    const TOKEN: &str = "k3y-Of-the-sh0p";
    const PLAIN_ITEMS: usize = 50;
    let site = Site::new(mode);
    site.target.on("/sink", [Reply::text(200, "")]);
    let mut server = site.serve();
    let key = format!("keychain.shop.token if n >= {PLAIN_ITEMS} else 'none'");
    let result = format!("{{{{ ctx.rows + [{{'key': {key}, 'pad': n ~ 'x' * 200}}] }}}}");
    let task = json!({"kind": "noop", "result": result, "set": {"ctx.rows": "{{ output.data }}"}});
    let gather = json!({"loop": {"in": ITEMS, "iterator": "n"}, "tool": task});
    let send = with(call("sink"), json!({"method": "POST", "json": "{{ s0.results[300] }}"}));
    let keychain = json!([{"name": "shop", "kind": "static", "map": {"token": TOKEN}}]);
    let root = json!({"workload": {"rows": []}, "keychain": keychain});
    server.http.register(&with(playbook("job", [gather, wait_for_go(), send]), root).to_string());
    let id = start(&server, "job");
    await_approvals(&server, 1);
    server.process.stop(Signal::TERM).success();
    // Whole versions would take 18 MB, and as much again sealed.
    assert_stores_under(&site, 2_000_000);
    let sealed = site.sql("SELECT sum(length(sealed)) FROM journal");
    assert!(sealed.trim().parse::<usize>().unwrap() < 2_000_000, "{sealed}");

    let server = site.serve();
    go(&server, &id);
    server.http.completed(&id);
    let rows = |key: &str| -> Value {
        let row = |n| json!({"key": if n < PLAIN_ITEMS { "none" } else { key }, "pad": format!("{n}{}", "x".repeat(200))});
        (0..=300).map(row).collect()
    };
    assert!(site.target.requests("/sink")[0].json() == rows(TOKEN));
    let shown =
        server.http.get(&format!("/api/executions/{id}?include_large=true")).json().to_string();
    assert!(shown.contains(&rows("***").to_string()) && !shown.contains(TOKEN));
}
