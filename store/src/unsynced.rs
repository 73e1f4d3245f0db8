//! Writes that need not wait for the disk.

use crate::sql::{Row, Sql};
use crate::{Backend, Result, Store};

impl Store {
    /// As [`Self::write_serially`], for a write that a crash just before it would do no harm to lose.
    ///
    /// SQLite's log keeps its order, so the next commit syncs this one too. Only a machine that stops can lose it,
    /// and every process that saw it stops with that. Postgres can stop alone, so there it is synced as usual.
    pub(crate) async fn write_unsynced(&self, statements: Vec<Sql<'_>>) -> Result<Vec<Row>> {
        if self.backend() == Backend::Postgres {
            return self.write_serially(statements).await;
        }
        // A connection that does not get to the end is closed, so the setting reaches no other write.
        let settings = ["PRAGMA synchronous = NORMAL; ", "; PRAGMA synchronous = FULL"];
        self.write_between(settings, statements).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::only;

    #[tokio::test]
    async fn the_next_write_is_synced_however_this_one_ends() {
        const FULL: i64 = 2;
        let home = tempfile::tempdir().unwrap();
        let store = Store::open_sqlite(home.path()).await.unwrap();
        for (table, works) in [("holds", true), ("absent", false)] {
            let written =
                store.write_unsynced(vec![Sql::new(format!("DELETE FROM {table}"))]).await;
            assert_eq!(written.is_ok(), works);
            let setting = store.write(Sql::new("PRAGMA synchronous")).await.unwrap();
            assert_eq!(only(&setting).unwrap().get::<i64>("synchronous").unwrap(), FULL);
        }
    }
}
