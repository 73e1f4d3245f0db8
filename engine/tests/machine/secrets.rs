//! Secrets are looked up for each attempt, and never show in events.

use base64::Engine;
use proptest::prelude::*;
use serde_json::json;
use stepwell_engine::Secrets;

use crate::world::{PASSWORD, World, compile, http_error, ok};

fn shown(world: &World) -> String {
    let masked: Vec<_> =
        world.events().map(|event| event.masked(world.execution.state().secrets())).collect();
    serde_json::to_string(&masked).unwrap()
}

#[test]
fn what_is_made_from_a_secret_is_masked_and_still_reaches_later_steps() {
    let workflow = "workflow:
  - step: a
    set: {ctx.basic: \"Basic {{ ('me:' ~ keychain.vault.token) | b64encode }}\"}
    next: b
  - step: b
    tool: {kind: http, url: 'http://h/', headers: {a: '{{ ctx.basic }}', b: '{{ ctx.basic | upper }}'}}
    next: c
  - {step: c, tool: {kind: noop, result: '{{ b.data.name | upper }}'}}";
    let world = World::run(workflow, |task| {
        ok(json!({"data": {"name": "public", "echo": task.config["headers"]}}))
    });
    let encoded = base64::prelude::BASE64_STANDARD.encode(format!("me:{PASSWORD}"));
    assert_eq!(world.started[0].1.config["headers"]["a"], format!("Basic {encoded}"));
    let (shown, start) = (shown(&world), &encoded[..16]);
    assert!(
        ![PASSWORD, start, &start.to_uppercase()].iter().any(|secret| shown.contains(secret)),
        "{shown}"
    );
    assert!(shown.contains("PUBLIC") && shown.contains("Basic ***"), "{shown}");
}

#[test]
fn what_is_made_from_a_secret_is_masked_as_a_key_and_beside_another() {
    let workflow = r#"keychain: [{name: shop, kind: static, map: {token: k3y-Of-the-sh0p, pin: wq7z}}]
workflow:
  - step: a
    tool:
      kind: noop
      result:
        keys: "{{ [{keychain.shop.token | reverse: 1, 'plain': 2}] }}"
        both: "{{ keychain.shop.token ~ keychain.shop.pin }} {{ keychain.shop.pin ~ keychain.shop.token }}"
"#;
    let shown = shown(&World::run(workflow, |_| ok(json!(null))));
    assert!(shown.contains(r#"[{"***":1,"plain":2}]"#) && !shown.contains("wq7z"), "{shown}");
}

#[test]
fn a_payload_value_that_the_keychain_takes_is_masked_from_the_first_event() {
    let workflow = "workload: {key: ''}
keychain: [{name: api, kind: bearer, token: '{{ key }}'}]
workflow: [{step: a, tool: {kind: http, url: 'http://h/', auth: api}}]";
    let world =
        World::start(compile(workflow), json!({"key": PASSWORD}), None).finish(|_| ok(json!(1)));
    assert_eq!(world.started[0].1.credentials["auth"].data["token"], PASSWORD);
    assert!(!shown(&world).contains(PASSWORD));
}

#[test]
fn a_reported_error_shows_no_part_of_a_secret_where_it_is_cut() {
    let workflow = "workflow: [{step: a, tool: {kind: http, url: 'http://h/', auth: vault}}]";
    for shift in [0, 7] {
        let error = "x".repeat(shift) + &PASSWORD.repeat(1000);
        let world = World::run(workflow, |_| ok(json!({"status": "error", "error": error})));
        let shown = shown(&world);
        assert!(shown.contains("the result reports an error"), "{shown}");
        assert!(!["hun", "rse"].iter().any(|end| shown.contains(end)), "{shown}");
    }
}

#[test]
fn each_attempt_looks_its_credential_up_again() {
    let workflow = "workflow: [{step: a, tool: {kind: http, url: 'http://h/', auth: vault, retry: {max_attempts: 3}}}]";
    assert_eq!(World::run(workflow, |_| http_error(503)).lookups, 3);
}

#[test]
fn a_short_secret_is_masked_only_as_a_word() {
    let secrets: Secrets = ["demo".to_owned()].into_iter().collect();
    assert_eq!(
        secrets.mask("postgres://demo:demo@db/demo_data"),
        "postgres://***:***@db/demo_data"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn no_secret_survives_masking(known in prop::collection::vec("[a-cé\"/ ]{0,4}[a-c]{8}", 1..8), filler in "[a-cé ]{0,6}") {
        let mut secrets = Secrets::default();
        known.iter().for_each(|secret| secrets.extend([secret.clone()]));
        let text = format!("{}{}", known.join(&filler), json!(known));
        let masked = secrets.mask(&text);
        prop_assert!(known.iter().all(|secret| !masked.contains(secret.trim())), "{masked}");
    }
}

#[test]
fn parsing_a_json_secret_leaves_its_public_fields_alone() {
    let workflow = "workload: {file: '', base: 'http://shop.test'}
keychain: [{name: account, kind: static, map: {file: '{{ file }}'}}]
workflow:
  - {step: a, set: {ctx.account: '{{ keychain.account.file | fromjson }}'}, next: b}
  - step: b
    tool: {kind: http, url: '{{ base }}/{{ (keychain.account.file | fromjson).project_id }}'}";
    let file = json!({"project_id": "orders", "private_key": PASSWORD}).to_string();
    let world = World::start(compile(workflow), json!({"file": file}), None)
        .finish(|_| ok(json!("12 orders shipped")));
    let shown = shown(&world);
    assert!(
        shown.contains("12 orders shipped") && shown.contains("http://shop.test/orders"),
        "{shown}"
    );
    assert!(!shown.contains(PASSWORD), "{shown}");
}
