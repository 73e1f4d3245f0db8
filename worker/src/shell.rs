//! The `shell` tool.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde_json::json;
use stepwell_engine::language::join_commands;
use stepwell_engine::{Code, Json, JsonMap, Outcome, Task};
use stepwell_logs::Stream;

use crate::failure::Result;
use crate::output::OutputSink;
use crate::process::{self, Finished, Printed, Watchdog};
use crate::settings::{Setting, Text, as_text, settings};

/// Linux refuses an argument over 128 KiB, so a larger script goes through standard input.
const ARGUMENT_BYTES: usize = 96 * 1024;

settings! {
    pub struct Settings<'a> {
        commands: Option<&'a Json>,
        env: Option<&'a JsonMap>,
        cwd: Text<'a>,
        shell: Text<'a>,
    }
}

pub async fn run(
    watchdog: &Watchdog,
    task: &Task,
    output: Option<&dyn OutputSink>,
) -> Result<Outcome> {
    let settings = Settings::read(&task.config)?;
    let script = match settings.commands {
        Some(Json::Array(commands)) => join_commands(commands.iter().map(as_text)),
        text => Text::read("commands", text)?.required()?.to_owned(),
    };
    let printed = Printed::new(&task.secrets);
    let run_in = |shell| run_script(watchdog, task, &settings, shell, &script, &printed);
    let running = async {
        match settings.shell.get() {
            Some(shell) => run_in(shell).await,
            None => match run_in("bash").await {
                Err(error) if error.is(Code::ProgramNotFound) => run_in("sh").await,
                other => other,
            },
        }
    };
    let finished = printed.sent_during(running, task.id, output).await?;
    Ok(outcome(finished, printed))
}

/// The outcome of a script that ended this way.
pub fn rehearse(task: &Task, exit_code: i32, stdout: &str, stderr: &str) -> Outcome {
    let status = Ok(ExitStatus::from_raw((exit_code & 0xff) << 8));
    let printed = Printed::new(&task.secrets);
    printed.push(Stream::Out, stdout.as_bytes());
    printed.push(Stream::Err, stderr.as_bytes());
    outcome(
        Finished { status, stdout: stdout.into(), stderr: stderr.into(), warnings: Vec::new() },
        printed,
    )
}

fn outcome(Finished { status, stdout, stderr, warnings }: Finished, printed: Printed) -> Outcome {
    let code = status.as_ref().ok().and_then(|status| status.code());
    let error = match status {
        Ok(status) if status.success() => None,
        Ok(status) => Some(process::exit_error("shell", status)),
        Err(error) => Some(error),
    };
    let error = error.map(|error| process::explained(error, &printed.findings(None)));
    let mut result = json!({"exit_code": code, "returncode": code});
    (result["stdout"], result["stderr"]) = (stdout.into(), stderr.into());
    if !warnings.is_empty() {
        result["warnings"] = warnings.into();
    }
    Outcome { result: result.into(), error, log: printed.into_log(), ..Outcome::default() }
}

async fn run_script(
    watchdog: &Watchdog,
    task: &Task,
    settings: &Settings<'_>,
    shell: &str,
    script: &str,
    printed: &Printed<'_>,
) -> Result<Finished> {
    let mut command = process::command(shell, task, settings.env, settings.cwd.get())?;
    for (index, value) in task.bindings.iter().enumerate() {
        command.env(format!("STEPWELL_VALUE_{index}"), as_text(&value.to_json()).as_ref());
    }
    let (argument, stdin) = if script.len() <= ARGUMENT_BYTES {
        (script, None)
    } else {
        (r#"eval "$(cat)""#, Some(script))
    };
    command.args(["-e", "-c", "--", argument]);
    process::run(watchdog, task, command, stdin.as_slice(), |stream, bytes| {
        printed.push(stream, bytes)
    })
    .await
}
