//! Owns running executions: commits their events in groups, and then has their tasks run.
//!
//! `core` decides everything, with no I/O and no clock: `(input, now) -> actions`. `driver` carries
//! the actions out, and `simulation` does the same in a world that fails on purpose. [`Scheduler`]
//! is the handle that callers use, and [`Host`] is all that the scheduler needs of them.

mod archive;
mod blobs;
mod core;
mod deadlock;
mod driver;
mod error;
mod garbage;
mod handle;
mod host;
pub mod journal;
pub mod large_reads;
mod ledger;
pub mod limits;
mod metrics;
mod playbook_metrics;
mod recall;
mod series;
#[cfg(test)]
mod simulation;

pub use self::archive::Archive;
pub use self::core::{Config, Dedup, Finished};
pub use self::driver::{Nats, patiently};
pub use self::error::{Error, Result};
pub use self::handle::{
    Accepted, Caller, Delivery, Scheduler, SignalRequest, StartRequest, Unready,
};
pub use self::host::{Answer, Host, Programs, TaskRules};
pub use self::ledger::{Backlog, Blocker, WorkerView};
pub use self::metrics::Metrics;
