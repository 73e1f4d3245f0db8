//! The `stepwell` binary: arguments, settings and terminal output.

mod arguments;
mod client;
mod commands;
mod describe;
mod error;
mod files;
mod limits;
mod logging;
mod progress;
mod session;
mod settings;
mod snippets;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use rustix::process::Signal;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::commands::Arguments;
use crate::error::{Error, Exit, Result};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// As much as the main thread has: templates and values are walked by recursion. Unused stack costs nothing.
const STACK_BYTES: usize = 8 * 1024 * 1024;
/// A command mostly waits, and each further thread adds to its start-up and its memory.
const COMMAND_THREADS: usize = 2;
/// How long the allocator keeps freed memory. Its own second adds a quarter to a busy server's data, and no speed.
const PURGE_DELAY_MS: std::ffi::c_long = 100;

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MS);
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // The message repeats what was typed, which may hold anything.
        Err(refusal) if refusal.use_stderr() => {
            terminal::note(refusal.to_string().trim_end());
            return ExitCode::from(Exit::Usage as u8);
        }
        Err(help) => help.exit(),
    };
    let as_json = arguments.global.json;
    let exit = run(arguments).unwrap_or_else(|error| report(&error, as_json));
    ExitCode::from(exit as u8)
}

fn run(arguments: Arguments) -> Result<Exit> {
    // One core is left to SQLite, NATS and tasks' processes. On two cores, handing work between two
    // threads costs more than the second one does.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let most = if arguments.command.is_service() { usize::MAX } else { COMMAND_THREADS };
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads((cores - 1).clamp(1, most));
    let runtime = builder.thread_stack_size(STACK_BYTES).enable_all().build();
    let runtime = runtime.map_err(Error::broken)?;
    let exit = runtime.block_on(async {
        // Past a limit on file size, a write should fail as on a full disk, and not end the process.
        let _handled =
            signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).map_err(Error::broken)?;
        commands::dispatch(arguments).await
    });
    // A thread may be blocked on standard input or a name look-up, and nothing needs its answer.
    runtime.shutdown_background();
    exit
}

fn report(error: &Error, as_json: bool) -> Exit {
    let document = match error {
        Error::Mistakes(problems) => {
            terminal::note_problems(problems);
            let lines: Vec<_> = problems.errors().map(ToString::to_string).collect();
            json!({"error": lines.join("\n"), "problems": problems})
        }
        _ => {
            terminal::note_error(error);
            json!({"error": error.to_string()})
        }
    };
    if as_json {
        // The error is on standard error already, and the exit status must stay its own.
        let _ = terminal::print_json(&document);
    }
    error.exit()
}
