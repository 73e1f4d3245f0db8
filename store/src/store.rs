//! The handle, and the ways in which a topic's queries reach the database.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use crate::pool::Pool;
use crate::sql::{Row, Sql, nul_refused};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Backend {
    Sqlite,
    Postgres,
}

impl Backend {
    /// A query for the numbers of the JSON list in `$1`.
    pub(crate) fn listed_ids(self) -> &'static str {
        match self {
            Self::Sqlite => "SELECT value FROM json_each($1)",
            Self::Postgres => "SELECT value::BIGINT FROM json_array_elements_text($1::JSON)",
        }
    }
}

#[derive(Clone)]
pub struct Store(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    /// The folder of a SQLite database.
    pub home: Option<PathBuf>,
    pub writers: Pool,
    pub readers: Pool,
    pub commits: AtomicU32,
    /// Processes may race to make a page, but within one that would only waste work.
    pub extending_feed: tokio::sync::Mutex<()>,
}

impl Store {
    pub(crate) fn new(home: Option<PathBuf>, writers: Pool, readers: Pool) -> Self {
        let (writers, readers) = (writers.proven(), readers.proven());
        let (commits, extending_feed) = Default::default();
        Self(Arc::new(Shared { home, writers, readers, commits, extending_feed }))
    }

    pub fn backend(&self) -> Backend {
        if self.0.home.is_some() { Backend::Sqlite } else { Backend::Postgres }
    }

    pub async fn ping(&self) -> Result<()> {
        self.exists(Sql::new("SELECT 1 FROM facts LIMIT 1")).await.map(drop)
    }

    /// Closes the connections that are not in use. The last process to do so folds SQLite's log
    /// into the database file.
    pub async fn close(&self) {
        self.0.readers.close_idle().await;
        self.0.writers.close_idle().await;
    }

    pub(crate) async fn read<T>(
        &self,
        sql: Sql<'_>,
        decode: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.fetch_from_reader(&sql).await?.iter().map(decode).collect()
    }

    pub(crate) async fn read_one<T>(
        &self,
        sql: Sql<'_>,
        decode: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.fetch_briefly(sql).await?.first().map(decode).transpose()
    }

    /// For look-ups by key. They borrow SQLite's idle writer sooner than open a second connection,
    /// which a short command then never needs.
    pub(crate) async fn fetch_briefly(&self, sql: Sql<'_>) -> Result<Vec<Row>> {
        let borrow = self.backend() == Backend::Sqlite && !self.0.readers.has_idle();
        match borrow.then(|| self.0.writers.lend_idle()).flatten() {
            Some(writer) => writer.fetch(&sql).await,
            None => self.fetch_from_reader(&sql).await,
        }
    }

    pub(crate) async fn exists(&self, sql: Sql<'_>) -> Result<bool> {
        Ok(self.read_one(sql, |_| Ok(())).await?.is_some())
    }

    pub(crate) async fn fetch_from_reader(&self, sql: &Sql<'_>) -> Result<Vec<Row>> {
        if sql.holds_nul() {
            return Ok(Vec::new());
        }
        match self.0.readers.lend().await?.fetch(sql).await {
            // The connection was stale. A read is safe to repeat on a new one.
            Err(Error::Unavailable(_)) => self.0.readers.lend().await?.fetch(sql).await,
            outcome => outcome,
        }
    }

    /// One durable statement. Gives the rows of its `RETURNING`.
    pub(crate) async fn write(&self, sql: Sql<'_>) -> Result<Vec<Row>> {
        if sql.entry.is_some() {
            return self.write_serially(vec![sql]).await;
        }
        if sql.holds_nul() {
            return Err(nul_refused());
        }
        self.0.writers.lend().await?.fetch(&sql).await
    }

    /// As [`Self::write`]. False if its `RETURNING` gave no row.
    pub(crate) async fn change_any(&self, sql: Sql<'_>) -> Result<bool> {
        Ok(!self.write(sql).await?.is_empty())
    }

    /// One transaction, while no process runs another through this method. Gives the last statement's rows.
    pub(crate) async fn write_serially(&self, statements: Vec<Sql<'_>>) -> Result<Vec<Row>> {
        self.write_between(["", ""], statements).await
    }

    /// As [`Self::write_serially`], with SQL to run before the transaction and after it.
    pub(crate) async fn write_between(
        &self,
        [before, after]: [&str; 2],
        statements: Vec<Sql<'_>>,
    ) -> Result<Vec<Row>> {
        if statements.iter().any(Sql::holds_nul) {
            return Err(nul_refused());
        }
        let mut pooled = self.0.writers.lend().await?;
        let transaction = async {
            let begin = format!("{before}{}", pooled.connection.serial_begin());
            pooled.connection.script(&begin).await?;
            let mut rows = Vec::new();
            for sql in &statements {
                rows = pooled.connection.fetch(sql).await?;
                if let Some((entry, row)) = sql.entry.as_ref().zip(rows.first()) {
                    let recording = entry(row)?.statement();
                    pooled.connection.fetch(&recording).await?;
                }
            }
            pooled.connection.script(&format!("COMMIT{after}")).await?;
            Ok(rows)
        };
        let rows = transaction.await;
        pooled.give_back(rows)
    }
}

/// The row of a statement that always gives one.
pub(crate) fn only(rows: &[Row]) -> Result<&Row> {
    rows.first().ok_or_else(|| {
        Error::Other("the database returned no row where there is always one".into())
    })
}
