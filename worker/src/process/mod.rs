//! Child processes: a clean environment, bounded output, and no survivors after a cancel or timeout.

mod auth;
mod capture;
mod companions;
mod decoder;
mod filters;
mod printed;
mod tree;

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::process::Signal;
use stepwell_engine::limits::RESULT_BYTES;
use stepwell_engine::trace::TraceContext;
use stepwell_engine::{Code, ErrorKind, JsonMap, Task, TaskError};
use stepwell_logs::Stream;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

pub use self::auth::auth_as_json;
pub use self::capture::Capture;
pub use self::companions::companion;
pub use self::printed::{Printed, explained};
pub use self::tree::{Tree, Watchdog};
use crate::failure::{Details, Result, config_error, too_large, within};
use crate::limits::STDERR_BYTES;
use crate::settings::{as_text, entries};
use crate::threads::aside;

/// How long output is still read after a process exits, when something in the background holds its pipes open.
const LATE_OUTPUT: Duration = Duration::from_millis(250);
/// Pipes close as their process exits, so this is long enough to spare most tasks the search for a filter.
const USUAL_CLOSE: Duration = Duration::from_millis(50);
const NOT_UTF8: &str = "the command printed bytes that are not UTF-8, and `\u{fffd}` stands in their place; \
    pipe text through `iconv -f ENCODING -t UTF-8`, and other data through `base64`";
const STILL_HELD: &str = "a background process still had the command's output, and what it prints later is lost; \
    `wait` for it, or redirect its output to a file";
const CHUNK_BYTES: usize = 64 * 1024;

/// A command that inherits none of Stepwell's settings, among which are its keys and the database's URL.
pub fn bare_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"STEPWELL_"))
    {
        command.env_remove(name);
    }
    tree::lead_a_tree(command.as_std_mut());
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// A command in the task's directory and environment.
pub fn command(
    program: impl AsRef<OsStr>,
    task: &Task,
    env: Option<&JsonMap>,
    cwd: Option<&str>,
) -> Result<Command> {
    let mut command = bare_command(program);
    command.envs(environment(task, env)?).current_dir(directory(task, cwd)?);
    Ok(command)
}

/// What a task's processes get beyond Stepwell's own environment.
pub fn environment(task: &Task, env: Option<&JsonMap>) -> Result<Vec<(String, String)>> {
    let mut variables = vec![
        ("STEPWELL_IDEMPOTENCY_KEY".to_owned(), task.idempotency_key.clone()),
        ("STEPWELL_EXECUTION_ID".to_owned(), task.id.execution.to_string()),
    ];
    let trace = task.trace.iter().flat_map(TraceContext::headers);
    variables.extend(trace.map(|(name, value)| (name.to_uppercase(), value)));
    variables.extend(authors_variables(task, env)?);
    Ok(variables)
}

/// Those of a task's `auth` and `env`, which don't change from run to run.
pub fn authors_variables(task: &Task, env: Option<&JsonMap>) -> Result<Vec<(String, String)>> {
    let mut variables = auth::variables(task)?;
    for (name, value) in entries(env) {
        let value = as_text(value);
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            return Err(config_error(format!(
                "`env` cannot hold {name:?}: a name has no `=`, and a value no NUL"
            )));
        }
        variables.push((name.clone(), value.into_owned()));
    }
    Ok(variables)
}

/// The task's `cwd`, taken from where `run` was started.
pub fn directory(task: &Task, cwd: Option<&str>) -> Result<PathBuf> {
    let mut directory = task.directory.clone().unwrap_or_else(|| ".".into());
    directory.extend(cwd);
    if !directory.is_dir() {
        return Err(config_error(format!(
            "the working directory {} does not exist",
            directory.display()
        )));
    }
    Ok(directory)
}

/// What a program says to `--version`.
pub async fn version(program: &Path) -> io::Result<Result<String>> {
    let output = bare_command(program).arg("--version").kill_on_drop(true).output().await?;
    if !output.status.success() {
        let error = exit_error(&program.display().to_string(), output.status);
        let said = String::from_utf8_lossy(&output.stderr);
        return Ok(Err(explained(error, &Printed::new(&[]).findings(Some((Stream::Err, &said))))));
    }
    Ok(Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()))
}

fn program_name(command: &Command) -> String {
    Path::new(command.as_std().get_program()).display().to_string()
}

/// Starts a command from [`command`] or [`bare_command`]. Dropping the tree kills it and all that it started.
pub fn spawn(watchdog: &Watchdog, command: &mut Command) -> Result<(Child, Tree)> {
    let program = program_name(command);
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => {
            TaskError::new(Code::ProgramNotFound, format!("the program {program} was not found"))
        }
        _ => config_error(format!("could not start {program}: {error}")),
    };
    watchdog.start(command).map_err(|error| failed(error).with_target(&program))
}

pub struct Finished {
    /// An error if the process ran out of time or printed too much, and was killed for it.
    pub status: Result<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
    /// How the output here may differ from what was printed.
    pub warnings: Vec<&'static str>,
}

/// Runs a command to its end, within the task's timeout. `heard` gets its output as it comes.
pub async fn run(
    watchdog: &Watchdog,
    task: &Task,
    mut command: Command,
    stdin: &[&str],
    mut heard: impl FnMut(Stream, &[u8]),
) -> Result<Finished> {
    if !stdin.is_empty() {
        command.stdin(Stdio::piped());
    }
    let program = program_name(&command);
    let (mut child, tree) = spawn(watchdog, &mut command)?;
    let session = child.id();
    let (input, mut out, mut err) =
        (child.stdin.take(), Output::new(child.stdout.take()), Output::new(child.stderr.take()));
    let mut stdout = Vec::new();
    let mut stderr = Capture::new(STDERR_BYTES, &task.secrets);

    let reading = async {
        while stdout.len() <= RESULT_BYTES {
            tokio::select! {
                Some(bytes) = out.next() => { stdout.extend_from_slice(bytes); heard(Stream::Out, bytes) }
                Some(bytes) = err.next() => { stderr.push(bytes); heard(Stream::Err, bytes) }
                else => return Ok(()),
            }
        }
        stdout = Vec::new();
        let mut error = too_large(&format!("the output of {program}"), RESULT_BYTES);
        error.message += "; write data to a file, and a log to standard error";
        Err(error)
    };
    let exiting = async {
        if let Some(mut input) = input {
            // A process may exit without reading its input, and its status then says why.
            for part in stdin {
                _ = input.write_all(part.as_bytes()).await;
            }
        }
        child.wait().await.map_err(|error| {
            TaskError::new(Code::ProcessFailed, format!("lost track of {program}: {error}"))
        })
    };
    let has_filter = || session.is_some_and(|session| aside(true, || filters::any_in(session)));
    let ended = while_reading(exiting, reading, has_filter);
    let status = within(task.timeout(), &program, ended).await.flatten();
    let is_held = status.is_ok() && out.pipe.is_some();
    if status.is_ok() {
        tree.spare();
        out.discard_rest();
        err.discard_rest();
    } else {
        drop(tree);
    }
    let stdout = String::from_utf8(stdout);
    let warnings = [(stdout.is_err() || !stderr.is_utf8(), NOT_UTF8), (is_held, STILL_HELD)];
    let stdout = stdout.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
    Ok(Finished {
        status: status.map_err(|error| error.with_target(program)),
        stdout,
        stderr: stderr.into_text(),
        warnings: warnings
            .into_iter()
            .filter_map(|(applies, text)| applies.then_some(text))
            .collect(),
    })
}

/// Awaits `work` while `reading` drains its output, and then what is left of that output: for a moment,
/// or for as long as `more_is_due`.
pub async fn while_reading<T>(
    work: impl Future<Output = Result<T>>,
    reading: impl Future<Output = Result<()>>,
    more_is_due: impl Fn() -> bool,
) -> Result<T> {
    tokio::pin!(work, reading);
    let done = tokio::select! {
        read = &mut reading => { read?; return work.await }
        done = &mut work => done,
    };
    let (mut patience, mut is_due) = (USUAL_CLOSE, true);
    loop {
        match tokio::time::timeout(patience, &mut reading).await {
            Ok(read) => return read.and(done),
            Err(_) if is_due => (patience, is_due) = (LATE_OUTPUT, more_is_due()),
            Err(_) => return done,
        }
    }
}

/// A pipe that a process prints to.
pub struct Output<R> {
    pipe: Option<R>,
    chunk: Vec<u8>,
}

impl<R: AsyncRead + Unpin + Send + 'static> Output<R> {
    pub fn new(pipe: Option<R>) -> Self {
        Self { pipe, chunk: Vec::with_capacity(CHUNK_BYTES) }
    }

    pub async fn next(&mut self) -> Option<&[u8]> {
        let was_large = self.chunk.len() > CHUNK_BYTES / 4;
        self.chunk.clear();
        // A pipe that is always full would keep the thread from other tasks.
        if was_large {
            tokio::task::yield_now().await;
        }
        if let Ok(1..) = self.pipe.as_mut()?.read_buf(&mut self.chunk).await {
            return Some(&self.chunk);
        }
        self.pipe = None;
        None
    }

    pub async fn copy_to(&mut self, mut heard: impl FnMut(&[u8])) {
        while let Some(bytes) = self.next().await {
            heard(bytes);
        }
    }

    /// Takes what is in the pipe now, of which the runtime may not have heard yet.
    pub fn drain_to(&mut self, mut heard: impl FnMut(&[u8]))
    where
        R: AsFd,
    {
        let Some(pipe) = &self.pipe else { return };
        self.chunk.clear();
        while let Ok(1..) = rustix::io::read(pipe, spare_capacity(&mut self.chunk)) {
            heard(&self.chunk);
            self.chunk.clear();
        }
    }

    /// Closing the pipe would kill a background process at its next print.
    pub fn discard_rest(self) {
        if let Some(mut pipe) = self.pipe {
            tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
    }
}

/// The error for a process that exited with a code other than 0 or was killed.
pub fn exit_error(program: &str, status: ExitStatus) -> Box<TaskError> {
    let Some(number) = status.signal() else {
        return code_error(program, status.code().unwrap_or_default());
    };
    let (name, meaning) = describe_signal(number);
    let error =
        TaskError::relayed(ErrorKind::Exit, format!("{program} was killed by {name}{meaning}"));
    error.with_code(name).with_target(program)
}

pub fn code_error(program: &str, code: i32) -> Box<TaskError> {
    let message = format!("{program} exited with code {code}");
    TaskError::relayed(ErrorKind::Exit, message).with_code(code.to_string()).with_target(program)
}

fn describe_signal(number: i32) -> (String, &'static str) {
    let (name, meaning) = match Signal::from_named_raw(number) {
        Some(Signal::KILL) => ("SIGKILL", " (by a user, or by the system when memory runs out)"),
        Some(Signal::SEGV) => ("SIGSEGV", " (segmentation fault)"),
        Some(Signal::ABORT) => ("SIGABRT", " (aborted)"),
        Some(Signal::BUS) => ("SIGBUS", " (bus error)"),
        Some(Signal::FPE) => ("SIGFPE", " (arithmetic fault)"),
        Some(Signal::ILL) => ("SIGILL", " (illegal instruction)"),
        Some(Signal::PIPE) => ("SIGPIPE", " (broken pipe)"),
        Some(Signal::XCPU) => ("SIGXCPU", " (CPU time limit exceeded)"),
        Some(Signal::XFSZ) => ("SIGXFSZ", " (file size limit exceeded)"),
        Some(Signal::TERM) => ("SIGTERM", ""),
        Some(Signal::INT) => ("SIGINT", ""),
        Some(Signal::HUP) => ("SIGHUP", ""),
        _ => return (format!("signal {number}"), ""),
    };
    (name.to_owned(), meaning)
}
