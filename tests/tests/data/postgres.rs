use serde_json::json;
use stepwell_tests::*;

use crate::{assert_says, outcomes, playbook, sql, step, with, with_database};

in_both_modes!(values_come_back_whole, statements_are_atomic, a_timeout_stops_the_query);

fn values_come_back_whole(mode: Mode) {
    let (stepwell, database) = with_database(mode);
    database.sql("CREATE TYPE mood AS ENUM ('fine', 'so so');
        CREATE DOMAIN count AS int; CREATE DOMAIN small AS count; CREATE DOMAIN doc AS jsonb; CREATE DOMAIN pair AS int[]");
    let cases = [
        ("9223372036854775807", json!(i64::MAX)),
        ("19.90", json!(19.9)),
        ("12345678901234567890.123456789", "12345678901234567890.123456789".parse().unwrap()),
        ("0.1::float8 + 0.2", json!(0.1 + 0.2)),
        ("'NaN'::float8", json!("NaN")),
        ("NULL::int", json!(null)),
        ("true", json!(true)),
        ("'007'", json!("007")),
        (
            "timestamptz '2024-02-29 23:59:59.123456+05:30'",
            json!("2024-02-29T18:29:59.123456+00:00"),
        ),
        ("timestamp '2024-02-29 01:02:03'", json!("2024-02-29T01:02:03")),
        ("timestamp 'infinity'", json!("infinity")),
        ("date '2024-02-29'", json!("2024-02-29")),
        ("interval '1 month 2 hours'", json!("1 mon 02:00:00")),
        (
            "uuid 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'",
            json!("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ),
        (r"bytea '\x00ff'", json!(r"\x00ff")),
        ("ARRAY[[1, NULL], [3, 4]]", json!([[1, null], [3, 4]])),
        (r#"ARRAY['NULL', '', 'a,"b"\', NULL]"#, json!(["NULL", "", r#"a,"b"\"#, null])),
        ("ARRAY['fine', 'so so']::mood[]", json!(["fine", "so so"])),
        ("ARRAY[1, NULL]::small[]", json!([1, null])),
        (r#"ARRAY['{"a": true}']::doc[]"#, json!([{"a": true}])),
        ("ARRAY['{1,2}'::pair, '{3}'::pair]", json!([[1, 2], [3]])),
        ("ARRAY[jsonb '[1]']", json!([[1]])),
        (
            r#"jsonb '{"a": [0.5, 0.10000000000000000001]}'"#,
            r#"{"a": [0.5, 0.10000000000000000001]}"#.parse().unwrap(),
        ),
        ("int4range(1, 5)", json!("[1,5)")),
    ];
    // Every column has the same name, and none may be lost to that.
    let columns: Vec<_> = cases.iter().map(|(value, _)| format!("{value} AS v")).collect();
    let result = stepwell.result_of(&step(sql(&format!("SELECT {}", columns.join(", ")))));
    assert_eq!(result["columns"].as_array().unwrap().len(), cases.len());
    for (n, (value, expected)) in cases.iter().enumerate() {
        assert_eq!(&result["rows"][0][result["columns"][n].as_str().unwrap()], expected, "{value}");
    }
}

#[test]
fn input_is_read_with_the_settings_of_the_database_and_role() {
    let (stepwell, database) = with_database(Mode::Embedded);
    let name = &database.name;
    database.sql(&format!(
        "ALTER DATABASE {name} SET timezone = 'America/Lima'; ALTER DATABASE {name} SET datestyle = 'SQL, DMY';
        ALTER ROLE CURRENT_USER IN DATABASE {name} SET timezone = 'Asia/Tokyo';
        ALTER DATABASE {name} SET extra_float_digits = 0; ALTER DATABASE {name} SET bytea_output = escape;
        CREATE TABLE t (at timestamptz)"
    ));
    let read = r"SELECT at, ARRAY[at] AS list, at::date AS day, at::timestamp AS local, timestamptz '1800-01-01' AS old,
        0.1::float8 + 0.2 AS float, '\x00ff'::bytea AS bytes FROM t";
    let done = outcomes(
        &stepwell,
        [
            with(sql("INSERT INTO t VALUES ($1)"), "params", json!(["03/04/2027 00:00:00.25"])),
            sql("SET timezone = 'UTC'; SET datestyle = 'German, MDY'"),
            sql(read),
        ],
    );
    assert_eq!(database.sql("SELECT at = '03/04/2027 00:00:00.25' FROM t"), "t");
    let at = "2027-04-02T15:00:00.25+00:00";
    let row = json!({
        "at": at, "list": [at], "day": "2027-04-03", "local": "2027-04-03T00:00:00.25",
        "old": "1799-12-31T14:41:01+00:00", "float": 0.1 + 0.2, "bytes": r"\x00ff",
    });
    assert_eq!(done[2]["rows"], json!([row]));
}

#[test]
fn the_first_suitable_host_is_used() {
    let (stepwell, database) = with_database(Mode::Embedded);
    let (other_server, closed) = (Postgres::start(), Port::reserve());
    let read_only = other_server.database();
    read_only.sql("ALTER ROLE CURRENT_USER SET default_transaction_read_only = on");
    let hosts = format!("{},127.0.0.1:{},127.0.0.1:", closed.address, read_only.port);
    let url = Database { name: "postgres".into(), ..database.clone() }
        .url()
        .replace("127.0.0.1:", &hosts);
    for (wanted, port) in
        [("any", read_only.port), ("read-write", database.port), ("prefer-standby", read_only.port)]
    {
        stepwell.set_credential(
            "db",
            "postgres",
            &json!({"url": format!("{url}?target_session_attrs={wanted}")}),
        );
        let result = stepwell.result_of(&step(sql("SELECT inet_server_port() AS port")));
        assert_eq!(result["rows"][0]["port"], port, "{wanted}");
    }
    stepwell.set_credential(
        "db",
        "postgres",
        &json!({"url": format!("{url}?target_session_attrs=standby")}),
    );
    assert_says(&outcomes(&stepwell, [sql("SELECT 1")])[0], "target_session_attrs=standby");
}

#[test]
fn each_kind_of_password_logs_in() {
    let (stepwell, mut postgres) = (Stepwell::embedded(), Postgres::start());
    let database = postgres.database();
    database.sql("SET password_encryption = md5; CREATE ROLE md5 LOGIN PASSWORD 'pä:ss w0rd'; CREATE ROLE plain LOGIN PASSWORD 'pä:ss w0rd'");
    std::fs::write(
        postgres.data().join("pg_hba.conf"),
        "host all md5 all md5\nhost all plain all password",
    )
    .unwrap();
    postgres.start_again();
    let file =
        stepwell.write("passwords", "*:*:*:md5:wrong\r\n127.0.0.1:*:*:plain:pä\\:ss w0rd\r\n");
    std::fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    let place = format!("host=127.0.0.1 port={} dbname=postgres", database.port);
    for (name, login) in [
        ("md5", "user=md5 password='pä:ss w0rd'".to_owned()),
        ("filed", format!("user=plain passfile={}", file.display())),
        ("none", "user=plain".to_owned()),
    ] {
        stepwell.set_credential(name, "postgres", &json!({"dsn": format!("{place} {login}")}));
    }
    let done = outcomes(
        &stepwell,
        ["md5", "filed", "none"].map(|name| with(sql("SELECT 1"), "auth", name.into())),
    );
    assert_eq!(
        json!([done[0]["row_count"], done[1]["row_count"], done[2]["kind"]]),
        json!([1, 1, "auth"])
    );
}

#[test]
fn each_statement_has_its_result() {
    let (stepwell, _database) = with_database(Mode::Embedded);
    let result = stepwell.result_of(&step(sql(
        "BEGIN; CREATE TABLE t (n int); -- a comment; with a semicolon
        INSERT INTO t VALUES (1), (2); DO $$ BEGIN PERFORM 1; END $$;
        DELETE FROM t WHERE n > 2 RETURNING n; SELECT sum(n) AS total FROM t; COMMIT",
    )));
    assert_eq!(
        result["command_2"],
        json!({"rows": [], "columns": [], "row_count": 2, "affected_rows": 2})
    );
    assert_eq!(
        result["command_4"],
        json!({"rows": [], "columns": ["n"], "row_count": 0, "affected_rows": 0})
    );
    assert_eq!((&result["rows"], &result["row_count"]), (&json!([{"total": 3}]), &json!(1)));
}

#[test]
fn large_params_arrive_whole() {
    let texts: Vec<_> = (0..30_000).map(|n| format!("é{n} O'Brien \\ \"a\",\r\n")).collect();
    for mode in [Mode::Embedded, Mode::Cluster] {
        let (stepwell, _database) = with_database(mode);
        let params = json!([texts, {"texts": texts}, 7]);
        let in_postgres = sql("SELECT $1::text[] AS list, $2::json AS map, $3::int AS n");
        let in_duckdb = json!({"kind": "duckdb", "sql": "SELECT $1 AS list, -- a note\n$2::JSON AS map, $3 AS n"});
        for done in outcomes(
            &stepwell,
            [in_postgres, in_duckdb].map(|it| with(it, "params", params.clone())),
        ) {
            assert!(
                done["rows"] == json!([{"list": texts, "map": {"texts": texts}, "n": 7}]),
                "{:.300}",
                done.to_string()
            );
        }
    }
}

#[test]
fn params_take_the_type_of_their_place() {
    let (stepwell, database) = with_database(Mode::Embedded);
    database.sql(
        "CREATE TABLE t (n int, t text, day date, tags text[], list jsonb, map jsonb, no int)",
    );
    let row = json!({
        "n": -7, "t": "O'Brien \\ $2\r\n", "day": "2024-02-29", "tags": ["a\"b", null, "c,d"],
        "list": ["x", 1], "map": {"k": "'"}, "no": null,
    });
    let params: Vec<_> = row.as_object().unwrap().values().collect();
    let both = "INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7); SELECT * FROM t WHERE n = $1 AND $2 = ANY(ARRAY[t])";
    let done = outcomes(
        &stepwell,
        [
            with(sql(both), "params", json!(params)),
            with(sql("DELETE FROM t; SELECT $2"), "params", json!([1])),
        ],
    );
    assert_eq!(done[0]["rows"], json!([row]));
    assert_says(&done[1], "parameter 2");
    assert_eq!(database.rows("SELECT * FROM t"), json!([row]));
}

fn statements_are_atomic(mode: Mode) {
    let (stepwell, database) = with_database(mode);
    database.sql("CREATE TABLE t (n int PRIMARY KEY)");
    let done = outcomes(
        &stepwell,
        [
            sql("INSERT INTO t VALUES (1); INSERT INTO t VALUES (1)"),
            sql(
                "BEGIN; INSERT INTO t VALUES (2); COMMIT; BEGIN; INSERT INTO t VALUES (3); SELECT 1/0; COMMIT",
            ),
            sql("BEGIN; INSERT INTO t VALUES (4)"),
            sql("INSERT INTO t VALUES (5); VACUUM t; CREATE INDEX CONCURRENTLY ON t (n)"),
        ],
    );
    assert_eq!((&done[0]["code"], &done[0]["retryable"]), (&json!("23505"), &json!(false)));
    assert_says(&done[0], "(statement 2 of 2)");
    assert_eq!(done[0]["excerpt"], "DETAIL: Key (n)=(1) already exists.");
    assert_says(&done[2], "add COMMIT");
    assert_eq!(done[3]["command_0"]["affected_rows"], 1);
    assert_eq!(database.sql("SELECT n FROM t ORDER BY n"), "2\n5");
}

#[test]
fn a_session_is_reused_without_its_state() {
    let (stepwell, database) = with_database(Mode::Embedded);
    database
        .sql(&format!("ALTER DATABASE {} SET standard_conforming_strings = off", database.name));
    let state = r"SELECT pg_backend_pid() AS pid, current_setting('search_path') AS path, '\n' AS text,
        to_regclass('pg_temp.scratch') AS scratch, (SELECT count(*) FROM pg_prepared_statements) AS prepared,
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()) AS locks";
    let done = outcomes(
        &stepwell,
        [
            sql(state),
            sql(
                "SET search_path = other; CREATE TEMP TABLE scratch (); PREPARE p AS SELECT 1; SELECT pg_advisory_lock(1)",
            ),
            sql("BEGIN; SELECT 1/0; COMMIT"),
            sql(state),
        ],
    );
    assert_eq!(done[0]["rows"][0]["text"], r"\n");
    assert_eq!(done[1]["row_count"], 1);
    assert_eq!(done[0], done[3]);
}

#[test]
fn the_pool_is_bounded() {
    let (stepwell, database) = (Stepwell::embedded(), Database::fresh());
    stepwell.set_credential(
        "db",
        "postgres",
        &json!({"url": database.url(), "max_connections": "2"}),
    );
    database.sql("CREATE TABLE seen (pid int)");
    stepwell.result_of(&playbook(json!({"workflow": [{
        "step": "start",
        "loop": {"in": 12, "iterator": "n", "spec": {"mode": "parallel", "max_in_flight": 12}},
        "tool": sql("INSERT INTO seen SELECT pg_backend_pid() FROM pg_sleep(0.02)"),
    }]})));
    assert_eq!(database.sql("SELECT count(*), count(DISTINCT pid) <= 2 FROM seen"), "12|t");
}

#[test]
fn a_server_follows_a_changed_credential_and_a_restarted_database() {
    let (stepwell, mut postgres) = (Stepwell::embedded(), Postgres::start());
    let server = stepwell.server(&[]);
    let run = || {
        stepwell
            .run(&step(sql("SELECT current_database() AS name")))
            .via(&server)
            .args(["--json", "--no-diagnose"])
    };
    for database in [postgres.database(), postgres.database()] {
        stepwell.set_credential("db", "postgres", &database.credential());
        assert_eq!(run().success().json()["result"]["rows"][0]["name"], database.name);
    }
    postgres.start_again();
    run().success();
    postgres.stop();
    run().exits(1).stdout_has("refused");
}

#[test]
fn errors_say_whether_to_retry() {
    let (stepwell, database) = with_database(Mode::Embedded);
    let closed = Port::reserve();
    stepwell.set_credential(
        "down",
        "postgres",
        &with(database.credential(), "port", closed.number().into()),
    );
    stepwell.set_credential(
        "stale",
        "postgres",
        &with(database.credential(), "password", "old-password".into()),
    );
    let done = outcomes(
        &stepwell,
        [
            with(sql("SELECT 1"), "auth", "down".into()),
            with(sql("SELECT 1"), "auth", "stale".into()),
            sql("DO $$ BEGIN RAISE deadlock_detected; END $$"),
            sql("SELECT 1,\n  FROM nowhere"),
        ],
    );
    let found: Vec<_> =
        done.iter().map(|error| json!([error["kind"], error["retryable"]])).collect();
    assert_eq!(
        json!(found),
        json!([["connection", true], ["auth", false], ["sql", true], ["sql", false]])
    );
    assert_eq!(done[1]["credential"], "stale");
    assert_eq!(done[3]["excerpt"], "LINE: FROM nowhere");
}

fn a_timeout_stops_the_query(mode: Mode) {
    let (stepwell, database) = with_database(mode);
    let sleep = sql("SELECT pg_sleep(3600) AS forever");
    let done = outcomes(&stepwell, [with(sleep, "timeout", json!(1)), sql("SELECT 1 AS n")]);
    assert_eq!((&done[0]["kind"], &done[1]["rows"]), (&json!("timeout"), &json!([{"n": 1}])));
    wait_until("the query has ended", || sleepers(&database) == "0");
}

#[test]
fn a_cancel_stops_the_query_on_a_server_that_does_not_watch_its_clients() {
    let (stepwell, database) = with_database(Mode::Embedded);
    let server = stepwell.server(&[]);
    stepwell
        .register(&step(sql("SET client_connection_check_interval = 0; SELECT pg_sleep(3600)")));
    let started = server.http.post("/api/execute", &json!({"path": "test"})).is(200).json();
    wait_until("the query runs", || sleepers(&database) == "1");
    stepwell.local(&["cancel", started["execution_id"].as_str().unwrap()]).via(&server).success();
    wait_until("the query has ended", || sleepers(&database) == "0");
}

pub fn sleepers(database: &Database) -> String {
    database.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()")
}
