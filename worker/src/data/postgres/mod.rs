//! The `postgres` tool.
//!
//! Statements go over the simple protocol, in which the server spells every value as text. So each type
//! comes back whole, those of extensions too, and a parameter takes the type of its place.

mod columns;
mod errors;
mod leftovers;
mod pool;
mod session;
mod shapes;
mod values;

use stepwell_engine::{Observed, Outcome, Task, Value};
use stepwell_postgres::{Reply, Row};

pub use self::columns::tables_named_in;
pub use self::errors::error;
pub use self::pool::Pools;
pub use self::session::{Server, Session};
pub use self::shapes::{Scalar, Shape};
pub use self::values::array_item;
use self::values::write_array;
use super::limits::ROWS_BYTES;
use super::literal::Sql;
use super::prepared::Prepared;
use super::statement::{self, Params, Statement, Transaction};
use super::table::{self, Table};
use crate::credentials;
use crate::failure::{Details, Result, config_error, outcome_of, too_large};
use crate::threads::{HEAVY_BYTES, aside};

const UNDEFINED_COLUMN: &str = "42703";

pub async fn run(pools: &Pools, task: &Task) -> Outcome {
    let mut outcome = outcome_of(query(pools, task).await);
    let lacks_column =
        outcome.error.as_ref().is_some_and(|it| it.code.as_deref() == Some(UNDEFINED_COLUMN));
    if let Some(credential) = task.credentials.get("auth").filter(|_| lacks_column)
        && let Ok(settings) = statement::Settings::read(&task.config)
        && let Some(sql) = settings.sql.get()
    {
        let tables = tables_named_in(pools, credential, sql).await;
        outcome.observed = Observed { tables, ..Observed::default() }.boxed();
    }
    outcome
}

async fn query(pools: &Pools, task: &Task) -> Result<Value> {
    let settings = statement::Settings::read(&task.config)?;
    let statements = statement::split(settings.sql.required()?)?;
    if statements
        .iter()
        .any(|statement| statement.starts(&["COPY"]) && statement.mentions(&["STDIN", "STDOUT"]))
    {
        return Err(config_error(
            "a postgres task has no STDIN or STDOUT to COPY; use a `transfer` task",
        ));
    }
    let params = Params::of(task, settings.params, false).check(&statements)?;
    let pool = pools.get(credentials::required(task, "auth")?)?;
    let mut lease = pool.lease().await?;
    let mut room = ROWS_BYTES;
    let tables = execute_all(&mut lease.session, &statements, params, &mut room).await;
    let tables = lease.end(tables).await;
    let tables = tables.map_err(|error| error.with_target(pool.server.name()))?;
    Ok(table::result(tables))
}

/// Has the server parse each statement and bind it to its tables.
pub async fn prepare(pools: &Pools, task: &Task) -> Result<Prepared> {
    let settings = statement::Settings::read(&task.config)?;
    let statements = statement::split(settings.sql.required()?)?;
    let mut params = Params::of(task, settings.params, false).check(&statements)?;
    let pool = pools.get(credentials::required(task, "auth")?)?;
    let mut lease = pool.lease().await?;
    let mut refusal = None;
    for (index, &statement) in statements.iter().enumerate() {
        let session = &mut lease.session;
        let parsed = async {
            let sql = bind(session, statement, &mut params).await?;
            let types = session.connection().parameter_types(&sql).await;
            types.map_err(|cause| errors::in_statement(cause, &sql))
        };
        if let Err(error) = parsed.await {
            refusal = Some((index, error));
            break;
        }
    }
    lease.end(Ok(Prepared::of(&statements, refusal))).await
}

async fn execute_all(
    session: &mut Session,
    statements: &[Statement<'_>],
    mut params: Params,
    room: &mut usize,
) -> Result<Vec<Table>> {
    // Behind a pooler, only a transaction keeps one server. A lone procedure may want to commit.
    let needs_server = |only: &Statement| session.is_pooled() && !only.starts(&["CALL", "DO"]);
    let wrap = (statements.len() > 1 || statements.iter().any(needs_server))
        && !statement::manages_transactions(statements)
        && !statements.iter().copied().any(refuses_transaction);
    if wrap {
        session.begin("").await?;
    }
    let mut tables = Vec::new();
    for (index, &statement) in statements.iter().enumerate() {
        let is_last = index + 1 == statements.len();
        let table = match statement.transaction() {
            Some(Transaction::Closes) if is_last => {
                session.end(statement.0).await.map(|()| Table::of_commit())
            }
            _ => execute(session, statement, &mut params, room).await,
        };
        let table = table.map_err(|mut error| {
            error.message += &statement::place(index, statements.len());
            error
        });
        tables.push(table?);
    }
    if wrap {
        session.end("COMMIT").await?;
    }
    Ok(tables)
}

fn refuses_transaction(statement: Statement) -> bool {
    const ALWAYS: &[&str] = &[
        "VACUUM",
        "CLUSTER",
        "REINDEX",
        "ALTER SYSTEM",
        "DISCARD ALL",
        "CREATE DATABASE",
        "ALTER DATABASE",
        "DROP DATABASE",
        "CREATE TABLESPACE",
        "DROP TABLESPACE",
        "CREATE SUBSCRIPTION",
        "ALTER SUBSCRIPTION",
        "DROP SUBSCRIPTION",
    ];
    statement.starts(ALWAYS)
        || (statement.starts(&["CREATE", "DROP", "ALTER"]) && statement.mentions(&["CONCURRENTLY"]))
        // An enum's new value cannot be used until it is committed.
        || (statement.starts(&["ALTER TYPE"]) && statement.mentions(&["VALUE"]))
}

async fn execute(
    session: &mut Session,
    statement: Statement<'_>,
    params: &mut Params,
    room: &mut usize,
) -> Result<Table> {
    let sql = bind(session, statement, params).await?;
    let (mut table, mut types) = (Table::default(), Vec::new());
    let mut known: Vec<Option<Shape>> = Vec::new();
    let failed = |cause| errors::in_statement(cause, &sql);
    session.note(Statement(&sql));
    session.connection().send(&sql).await.map_err(failed)?;
    while let Some(reply) = session.connection().next().await.map_err(failed)? {
        match reply {
            Reply::Columns(columns) => {
                table = Table::new(columns.iter().map(|column| column.name.clone()).collect());
                types = columns.iter().map(|column| column.type_oid).collect();
                known = types.iter().map(|oid| session.known_shape(*oid)).collect();
            }
            Reply::Row(row) => {
                let weight = weight(&row);
                *room = room
                    .checked_sub(weight)
                    .ok_or_else(|| too_large("the query's result (see `transfer`)", ROWS_BYTES))?;
                table.add(aside(weight > HEAVY_BYTES, || decode(&row, &known))?.into_iter());
            }
            Reply::Done(count) => table.affected_rows = (!statement.is_query()).then_some(count),
            Reply::Parameters(_) | Reply::CopyIn | Reply::CopyOut(_) => {}
        }
    }
    // A type cannot be looked up while rows are arriving, so its cells have waited as text.
    let shapes = session.shapes(&types).await?;
    for (column, shape) in shapes.into_iter().enumerate().filter(|(at, _)| known[*at].is_none()) {
        let decode = |cell: &Value| cell.as_str().map_or(Value::Null, |it| shape.decode(it).into());
        aside(ROWS_BYTES - *room > HEAVY_BYTES, || table.change_column(column, decode));
    }
    table.controls_transaction = statement.transaction().is_some();
    Ok(table)
}

/// About what the row takes as JSON.
fn weight(row: &Row) -> usize {
    let cells = row.columns().iter().enumerate();
    cells
        .map(|(at, column)| {
            row.bytes(at).map_or(0, <[u8]>::len) + column.name.len() + r#""":"","#.len()
        })
        .sum()
}

fn decode(row: &Row, shapes: &[Option<Shape>]) -> Result<Vec<Value>> {
    let cell = |(index, shape): (usize, &Option<Shape>)| {
        Ok(match (row.text(index).map_err(error)?, shape) {
            (None, _) => Value::Null,
            (Some(text), Some(shape)) if !shape.is_text() => shape.decode(text).into(),
            (Some(text), _) => text.into(),
        })
    };
    shapes.iter().enumerate().map(cell).collect()
}

/// A list is an array where the server expects one, and JSON elsewhere.
async fn bind(
    session: &mut Session,
    statement: Statement<'_>,
    params: &mut Params,
) -> Result<String> {
    let mut arrays = Vec::new();
    if params.values.iter().any(|value| matches!(value, Value::List(_))) {
        // The server cannot tell the type of a parameter that the statement skips, so only lists stay parameters.
        let mut lists = 0;
        let probe = params.fill(statement, |value, sql| match value {
            Value::List(_) => {
                lists += 1;
                sql.push(&format!("${lists}"));
            }
            other => spell(other, sql),
        })?;
        if lists > 0 {
            let types = session.connection().parameter_types(&probe).await;
            let types = types.map_err(|cause| errors::in_statement(cause, &probe))?;
            arrays = session.shapes(&types).await?.iter().map(|shape| shape.is_array()).collect();
        }
    }
    let mut arrays = arrays.into_iter();
    params.fill(statement, |value, sql| match value {
        Value::List(_) if arrays.next() == Some(true) => {
            sql.push_literal(|quoted| write_array(value, &mut |text| quoted.push(text.as_bytes())));
        }
        other => spell(other, sql),
    })
}

fn spell(value: &Value, sql: &mut Sql) {
    if value.is_null() { sql.push("NULL") } else { sql.push_quoted(value) }
}
