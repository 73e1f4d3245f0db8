//! A note in the target's database, committed with the rows that a task adds.
//!
//! A crash or a lost connection just after the commit makes the task run again. It then finds the note.

use stepwell_engine::Json;

use super::table::Table;
use crate::data::limits::RECEIPT_DAYS;
use crate::data::literal::literal;
use crate::data::postgres::Session;
use crate::failure::Result;

pub struct Receipt {
    table: String,
    /// As SQL.
    key: String,
}

impl Receipt {
    /// `None` if the role may neither use nor create the table of receipts.
    pub async fn prepare(session: &mut Session, target: &Table, key: &str) -> Result<Option<Self>> {
        let schema = &target.quoted_schema;
        let table = format!("{schema}.stepwell_receipts");
        let found = format!("to_regclass({})", literal(&table));
        let rights = ["SELECT", "INSERT", "UPDATE", "DELETE"]
            .map(|right| format!("has_table_privilege({found}, '{right}')"))
            .join(" AND ");
        let may_create =
            format!("has_schema_privilege({}::regnamespace, 'CREATE')", literal(schema));
        let check = format!("SELECT {rights}, {found} IS NULL AND {may_create}");
        let mut state = session.rows(&check).await?;
        if state.first().is_some_and(|row| row.bytes(1) == Some(b"t")) {
            let create = format!(
                "CREATE TABLE {table} (task text PRIMARY KEY, result json NOT NULL, at timestamptz NOT NULL DEFAULT now());
                CREATE INDEX ON {table} (at)"
            );
            // Another transfer may have been quicker.
            _ = session.execute(&create).await;
            state = session.rows(&check).await?;
        }
        let is_usable = state.first().is_some_and(|row| row.bytes(0) == Some(b"t"));
        if !is_usable {
            tracing::warn!(
                "without rights on {table}, a crash could make a transfer add its rows twice"
            );
        }
        Ok(is_usable.then(|| Self { table, key: literal(key) }))
    }

    /// The result of the attempt that has added the rows already.
    pub async fn find(&self, session: &mut Session) -> Result<Option<Json>> {
        let Self { table, key } = self;
        let rows = session.rows(&format!("SELECT result FROM {table} WHERE task = {key}")).await?;
        Ok(rows.first().and_then(|row| serde_json::from_slice(row.bytes(0)?).ok()))
    }

    /// In the transaction that adds the rows. False if another attempt has committed meanwhile.
    pub async fn write(&self, session: &mut Session, result: &Json) -> Result<bool> {
        let (Self { table, key }, result) = (self, literal(&result.to_string()));
        let sql = format!(
            "DELETE FROM {table} WHERE task IN (SELECT task FROM {table}
                WHERE at < now() - interval '{RECEIPT_DAYS} days' FOR UPDATE SKIP LOCKED);
            INSERT INTO {table} VALUES ({key}, {result}) ON CONFLICT DO NOTHING RETURNING task"
        );
        Ok(!session.rows(&sql).await?.is_empty())
    }
}
