//! The group commit: one round trip and one fsync, however many executions it carries.

mod batch;
mod lazy_text;
mod postgres;
mod refusal;
mod sections;
mod sqlite;

use std::sync::Arc;

pub use batch::{Append, Batch, Blob, Description, Ending, Parking, SavedState, Waits};
pub use lazy_text::LazyText;

use crate::pool::Connection;
use crate::silence::{Length, unless_silent};
use crate::{Error, Result, Store, dedup};

impl Store {
    /// Writes all of the batch durably, or none of it.
    pub async fn commit(&self, batch: impl Into<Arc<Batch>>) -> Result<()> {
        let batch = batch.into();
        if batch.is_empty() {
            return Ok(());
        }
        dedup::check_distinct(&batch.dedup)?;
        let mut pooled = self.0.writers.lend().await?;
        self.bound_log(&mut pooled.connection).await?;
        let outcome = match &mut pooled.connection {
            Connection::Sqlite(session) => {
                let batch = batch.clone();
                session.run(move |connection| sqlite::commit(connection, &batch)).await
            }
            Connection::Postgres(connection, target) => {
                let (sections, bytes) = sections::storable(&batch)?;
                let work = postgres::commit(connection, batch.owner, &sections);
                unless_silent(target, Length::Bounded(bytes), work).await
            }
        };
        match pooled.give_back(outcome) {
            Err(Error::Conflict(cause)) => Err(Box::pin(self.refusal_of(&batch))
                .await?
                .map_or(Error::Other(cause), Error::from)),
            outcome => outcome,
        }
    }
}
