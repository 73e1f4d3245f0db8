//! Large values travel and are stored in parts, and a long loop packs its results. Nothing of that shows.

use crate::*;

in_both_modes!(
    large_rows_and_packed_results_outlast_a_restart_unchanged,
    a_child_gets_a_large_payload_whole
);

const ITEMS: usize = 40;

fn large_rows_and_packed_results_outlast_a_restart_unchanged(mode: Mode) {
    let row = |id: usize| json!({"id": id, "note": format!("é{id}").repeat(40), "share": 0.5});
    let rows: Value = (0..6000).map(row).collect();
    let page: Value = (0..300).map(row).collect();
    let site = Site::new(mode);
    site.target.on("/rows", [Reply::json(200, rows.clone())]);
    site.target.on("/page", [Reply::json(200, page.clone())]);
    site.target.on("/sink", [Reply::text(200, "")]);
    let mut server = site.serve();
    let send = with(call("sink"), json!({"method": "POST", "json": "{{ s0.data }}"}));
    let code = "result = {'rows': rows, 'pages': [page['body'] == page['data'] for page in pages], 'last': last}";
    let input = json!({"rows": "{{ s0.data }}", "pages": "{{ s1.results }}", "last": "{{ s1.results[-1].data }}"});
    let python = json!({"kind": "python", "input": input, "code": code});
    register(
        &server,
        "job",
        [call("rows"), each(ITEMS, call("page")), wait_for_go(), send, python],
    );
    let id = start(&server, "job");
    await_approvals(&server, 1);
    server.process.stop(Signal::TERM).success();

    let server = site.serve();
    go(&server, &id);
    let result = server.http.completed(&id);
    assert!(result == json!({"rows": rows, "pages": vec![true; ITEMS], "last": page}));
    let sent = site.target.requests("/sink");
    assert_eq!((sent.len(), sent[0].header("content-type")), (1, Some("application/json")));
    assert!(sent[0].json() == rows);
    assert_eq!((site.target.count("/rows"), site.target.count("/page")), (1, ITEMS));
}

fn a_child_gets_a_large_payload_whole(mode: Mode) {
    let rows: Value = (0..12_000).map(|id| json!({"id": id, "note": "é".repeat(40)})).collect();
    let site = Site::new(mode);
    site.target.on("/rows", [Reply::json(200, rows.clone())]);
    let server = site.serve();
    register(&server, "echo", [giving("{{ [few, rows] }}")]);
    let given = json!({"input": {"few": 1, "rows": 2}, "payload": {"rows": "{{ s0.data }}"}});
    register(&server, "job", [call("rows"), with(child("echo"), given)]);
    assert!(server.http.completed(&start(&server, "job")) == json!([1, rows]));
}
