//! What holds for the processes of both `shell` and `python`.

use std::fs;

use serde_json::{Value, json};
use stepwell_tests::{SECRET_KEY, Signal, Stepwell, wait_for, wait_until};

use crate::{assert_fields, assert_has, error, playbook, result};

/// Leaves its session, its parent and its environment behind, and writes its id.
const DAEMON: &str =
    "(setsid env -i /bin/sh -c 'echo $$ > pid.new; /bin/mv pid.new pid; exec /bin/sleep 600' &)";

/// A task of each kind that runs `script`.
fn both_kinds(script: &str) -> [Value; 2] {
    let code = "import subprocess\nresult = {'stdout': subprocess.run(script, shell=True, stdout=out).stdout}";
    let python = json!({"kind": "python", "input": {"script": script, "out": null}, "code": code});
    [json!({"kind": "shell", "cmds": script}), python]
}

fn daemon(stepwell: &Stepwell) -> String {
    wait_for("the daemon to start", || fs::read_to_string(stepwell.work().join("pid")).ok())
        .trim()
        .to_owned()
}

pub fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn a_timeout_kills_daemons_and_keeps_the_output() {
    for mut tool in both_kinds(&format!("{DAEMON}; echo still working; sleep 600")) {
        let stepwell = Stepwell::embedded();
        tool["timeout"] = 3.into();
        let failed = error(&stepwell, tool);
        assert_fields(
            &failed,
            json!({"kind": "timeout", "retryable": true, "excerpt": "still working"}),
        );
        let pid = daemon(&stepwell);
        wait_until("the daemon to die", || !is_alive(&pid));
    }
}

#[test]
fn daemons_die_with_a_cancelled_or_killed_run() {
    for signal in [Signal::INT, Signal::KILL] {
        for tool in both_kinds(&format!("{DAEMON}; sleep 600")) {
            let stepwell = Stepwell::embedded();
            let mut run = stepwell.run(&playbook(tool)).spawn();
            let pid = daemon(&stepwell);
            assert!(is_alive(&pid));
            run.stop(signal);
            wait_until("the daemon to die", || !is_alive(&pid));
        }
    }
}

#[test]
fn what_a_finished_task_left_in_the_background_lives_on() {
    for tool in
        both_kinds("(for i in $(seq 600); do [ -f go ] && exec touch alive; sleep 0.1; done) &")
    {
        let stepwell = Stepwell::embedded();
        result(&stepwell, tool);
        stepwell.write("go", "");
        wait_until("the background process to act", || stepwell.work().join("alive").exists());
    }
}

#[test]
fn children_get_their_task_and_none_of_our_keys() {
    for tool in both_kinds("env | grep -e ^STEPWELL_ -e ^OTHER | sort > seen") {
        let stepwell = Stepwell::embedded()
            .env("STEPWELL_SECRET_KEY", SECRET_KEY)
            .env("STEPWELL_TOKEN", "t")
            .env("OTHER", "kept");
        let run = stepwell.run(&playbook(tool)).json();
        let seen = fs::read_to_string(stepwell.work().join("seen")).unwrap();
        let names: Vec<_> = seen.lines().filter_map(|line| line.split('=').next()).collect();
        assert_eq!(names, ["OTHER", "STEPWELL_EXECUTION_ID", "STEPWELL_IDEMPOTENCY_KEY"]);
        assert_has(
            &seen.into(),
            &format!("STEPWELL_EXECUTION_ID={}\n", run["execution_id"].as_str().unwrap()),
        );
    }
}
