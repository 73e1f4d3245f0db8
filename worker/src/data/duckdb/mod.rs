//! The `duckdb` tool, which runs DuckDB's own command-line program.

mod columns;
mod output;
mod params;
mod script;
mod secrets;
mod types;

use std::path::{Path, PathBuf};

use futures_util::future::OptionFuture;
use stepwell_engine::{Code, ErrorKind, Json, JsonMap, Observed, Outcome, Task, TaskError, Value};
use stepwell_logs::Stream;

use self::script::Script;
pub use self::types::Type;
use super::literal::literal;
use super::prepared::Prepared;
use super::statement::{self, Params, Statement};
use super::table;
use crate::failure::{Details, Result, config_error, outcome_of};
use crate::keyed_lock::KeyedLock;
use crate::output::OutputSink;
use crate::process::{self, Printed, Watchdog};
use crate::settings::{Text, settings};
use crate::threads::{HEAVY_BYTES, aside};

const PROGRAM: &str = "duckdb";
const IN_MEMORY: &str = ":memory:";

/// DuckDB lets one process at a time open a file, so this worker's tasks take turns.
pub type Files = KeyedLock<PathBuf>;

/// What the program says to `--version`.
pub async fn version() -> Result<String> {
    let missing = || TaskError::new(Code::ProgramNotFound, "no working `duckdb` is on PATH");
    process::version(&process::companion(PROGRAM)).await.unwrap_or_else(|_| Err(missing()))
}

settings! {
    pub struct Settings<'a> {
        database: Text<'a>,
        scopes: Option<&'a JsonMap>,
        ..query: statement::Settings<'a>,
    }
}

pub async fn run(
    files: &Files,
    watchdog: &Watchdog,
    task: &Task,
    sink: Option<&dyn OutputSink>,
) -> Outcome {
    let printed = Printed::new(&task.secrets);
    let result = printed.sent_during(query(files, watchdog, task, &printed), task.id, sink).await;
    let mut outcome = Outcome { log: printed.into_log(), ..outcome_of(result) };
    let Some(error) = outcome.error.as_deref() else { return outcome };
    let mut observed = Observed::default();
    match error.code.as_deref() {
        Some("Binder") if error.message.to_lowercase().contains("column") => {
            observed.tables =
                observe(files, watchdog, task, columns::tables).await.unwrap_or_default();
        }
        Some(code)
            if code == "Conversion" || (code == "Binder" && error.message.contains("VARCHAR")) =>
        {
            observed.misfits =
                observe(files, watchdog, task, columns::misfits).await.unwrap_or_default();
        }
        _ => {}
    }
    outcome.observed = observed.boxed();
    outcome
}

/// The rows of the statements that `ask` writes for the task's SQL and folder.
async fn observe<Row: serde::de::DeserializeOwned>(
    files: &Files,
    watchdog: &Watchdog,
    task: &Task,
    ask: fn(&str, &std::path::Path) -> Vec<String>,
) -> Result<Vec<Row>> {
    let Settings { database, query, .. } = Settings::read(&task.config)?;
    let texts = ask(query.sql.required()?, &process::directory(task, None)?);
    if texts.is_empty() {
        return Ok(Vec::new());
    }
    let statements: Vec<_> = texts.iter().map(|text| Statement(text)).collect();
    let mut script = Script::new();
    script.start(false);
    statements.iter().try_for_each(|statement| script.add(*statement))?;
    let (file, printed) = (file(database.get(), task)?, Printed::new(&task.secrets));
    let text = execute(files, watchdog, task, file, script, &printed).await?;
    let rows = output::tables(text, &statements)?.into_iter().flat_map(|table| table.rows);
    let cells = |row: Value| row.children().map(Value::to_json).collect::<Json>();
    Ok(rows.filter_map(|row| serde_json::from_value(cells(row)).ok()).collect())
}

async fn query(
    files: &Files,
    watchdog: &Watchdog,
    task: &Task,
    printed: &Printed<'_>,
) -> Result<Value> {
    let Settings { database, scopes, query } = Settings::read(&task.config)?;
    let statements = statement::split(query.sql.required()?)?;
    let mut params = Params::of(task, query.params, true).check(&statements)?;
    let file = file(database.get(), task)?;
    // A transaction cannot write to two databases, nor hold a checkpoint.
    let wrap = file.is_some()
        && !statement::manages_transactions(&statements)
        && !statements
            .iter()
            .any(|s| s.starts(&["ATTACH", "DETACH", "CHECKPOINT", "FORCE", "VACUUM"]));
    let mut script = Script::new();
    for (alias, credential) in &task.credentials {
        script.set_up(&secrets::create(
            alias,
            credential,
            scopes.and_then(|scopes| scopes.get(alias)),
        )?)?;
    }
    script.start(wrap);
    for &statement in &statements {
        params::add(&mut script, statement, &mut params)?;
    }
    let rows = execute(files, watchdog, task, file, script, printed).await?;
    aside(rows.len() > HEAVY_BYTES, || output::tables(rows, &statements).map(table::result))
}

/// Has DuckDB plan each statement. It loads no extension, so it can reach no other machine.
pub async fn prepare(files: &Files, watchdog: &Watchdog, task: &Task) -> Result<Prepared> {
    let Settings { database, query, .. } = Settings::read(&task.config)?;
    let statements = statement::split(query.sql.required()?)?;
    let mut params = Params::of(task, query.params, true).check(&statements)?;
    let file = file(database.get(), task)?;
    // Opening a file would create it.
    if file.as_ref().is_some_and(|file| !file.exists()) {
        return Ok(Prepared::Unknown);
    }
    for (index, &statement) in statements.iter().enumerate() {
        let sql = params.fill(statement, params::spell)?;
        if !statement.can_be_prepared() {
            continue;
        }
        let mut script = Script::new();
        script.set_up("SET autoload_known_extensions = false")?;
        script.set_up("SET disabled_filesystems = 'HTTPFileSystem,S3FileSystem'")?;
        script.start(false);
        script.set_up(&format!("EXPLAIN {sql}"))?;
        let printed = Printed::new(&task.secrets);
        if let Err(error) = execute(files, watchdog, task, file.clone(), script, &printed).await {
            // Any other class may come of this process's own files and extensions.
            let is_of_sql = matches!(error.code.as_deref(), Some("Binder" | "Parser"));
            return Ok(match is_of_sql {
                true => Prepared::of(&statements, Some((index, error))),
                false => Prepared::Unknown,
            });
        }
    }
    Ok(Prepared::Accepted)
}

/// Writes the rows of a transfer's source to `path`, as one JSON list, and gives its columns.
pub async fn export(
    files: &Files,
    watchdog: &Watchdog,
    task: &Task,
    database: Option<&str>,
    query: &str,
    path: &Path,
) -> Result<Vec<(String, Type)>> {
    let mut script = Script::new();
    if let Some(credential) = task.credentials.get("source") {
        script.set_up(&secrets::create("source", credential, None)?)?;
    }
    script.start(false);
    let path = literal(&path.to_string_lossy());
    let describe = format!("DESCRIBE FROM ({query}\n)");
    let copy = format!("COPY ({query}\n) TO {path} (FORMAT json, ARRAY true, USE_TMP_FILE false)");
    let statements = [Statement(&describe), Statement(&copy)];
    statements.iter().try_for_each(|statement| script.add(*statement))?;
    // To the user it is one statement, so an error should not count them.
    script.statements = 1;
    let printed = Printed::new(&task.secrets);
    let rows = execute(files, watchdog, task, file(database, task)?, script, &printed).await?;
    let described = output::tables(rows, &statements)?.swap_remove(0).rows;
    let column = |row: &Value| {
        let mut cells = row.children().map(Value::as_str);
        Some((cells.next()??.to_owned(), Type::parse(cells.next()??)))
    };
    Ok(described.iter().filter_map(column).collect())
}

/// The path is absolute, so it cannot pass for an option.
fn file(database: Option<&str>, task: &Task) -> Result<Option<PathBuf>> {
    let Some(name) = database.filter(|name| !name.is_empty() && *name != IN_MEMORY) else {
        return Ok(None);
    };
    let path = std::path::absolute(process::directory(task, None)?.join(name));
    path.map(Some)
        .map_err(|error| config_error(format!("`database` is not a usable path: {error}")))
}

async fn execute(
    files: &Files,
    watchdog: &Watchdog,
    task: &Task,
    file: Option<PathBuf>,
    script: Script,
    printed: &Printed<'_>,
) -> Result<String> {
    let target = file.as_ref().map_or(PROGRAM.into(), |file| file.display().to_string());
    let mut command = process::command(process::companion(PROGRAM), task, None, None)?;
    command.args(["-json", "-batch", "-bail", "-init", "/dev/null"]).args(&file);
    let _lock = OptionFuture::from(file.map(|file| files.lock(file))).await;
    let count = script.statements;
    // Its standard output is the rows.
    let heard = |stream, bytes: &[u8]| {
        if stream == Stream::Err {
            printed.push(stream, bytes);
        }
    };
    let finished = process::run(watchdog, task, command, &script.parts(), heard).await;
    let finished = finished.map_err(|mut error| {
        if error.is(Code::ProgramNotFound) {
            error.message = "the program `duckdb` is not on the worker's PATH; install it with \
                `pip install duckdb-cli`, or from https://duckdb.org/install"
                .into();
        }
        error
    })?;
    match finished.status? {
        status if status.success() => Ok(finished.stdout),
        status => {
            let error =
                sql_error(&finished.stderr, output::failed_statement(&finished.stdout), count);
            Err(error
                .unwrap_or_else(|| {
                    process::explained(
                        process::exit_error(PROGRAM, status),
                        &printed.findings(None),
                    )
                })
                .with_target(target))
        }
    }
}

/// `failed` is absent when it broke before the first statement.
fn sql_error(stderr: &str, failed: Option<usize>, count: usize) -> Option<Box<TaskError>> {
    let (line, (class, _)) =
        stderr.lines().find_map(|line| Some((line, line.split_once(" Error: ")?)))?;
    let class = class.rsplit(": ").next().unwrap_or(class);
    let place = failed
        .filter(|&index| index < count)
        .map(|index| statement::place(index, count))
        .unwrap_or_default();
    let mut error = TaskError::relayed(ErrorKind::Sql, format!("{line}{place}")).with_code(class);
    error.retryable = line.contains("Could not set lock on file");
    // Before the first statement, the line that DuckDB quotes may be one that creates a secret.
    let details =
        stderr.lines().filter(|line| !line.starts_with("hint: -")).collect::<Vec<_>>().join("\n");
    Some(if failed.is_some() { error.with_excerpt(details) } else { error })
}
