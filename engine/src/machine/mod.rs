//! The execution state machine: inputs and the time go in, events and commands come out.
//!
//! `fold` is the only code that changes [`state`], and it evaluates nothing. The deciders
//! (`lifecycle`, `step`, `pipeline`) only read the state and name the next event, so an execution
//! goes on from any prefix of its journal.

mod attempts;
mod authorship;
mod checks;
mod command;
mod conversation;
mod current_task;
mod deadlines;
mod derived_secrets;
mod dispatch;
mod evaluate;
mod event;
mod execution;
mod fold;
mod footprint;
mod hook;
mod joins;
mod keychain;
mod keyring;
mod labels;
mod lifecycle;
mod loops;
mod names;
mod new_words;
mod pipeline;
mod place;
mod policy;
mod position;
mod produced;
mod refusal;
mod repeats;
mod reuse;
mod reuse_lookup;
mod saved_state;
mod secret_check;
mod series;
mod state;
mod state_access;
mod state_readers;
mod step;
mod step_times;
mod trial;
mod turns;
mod value_errors;
mod views;
mod wait;
mod waiting;

pub use authorship::{Ancestor, Authorship, Lineage};
pub use command::{Command, Environment, Need};
pub use place::{Claim, Place};

pub use crate::playbook::{REPAIR_PATH, TROUBLESHOOT_FOLDER, TROUBLESHOOT_PATH};
pub use event::{Entry, Event, JOURNAL_FORMAT, Next, Subject, Write};
pub use execution::{Execution, Start};
pub use fold::CorruptJournal;
pub use footprint::footprint;
pub use keyring::{Issued, Keyring};
pub use position::{Activity, Position};
pub use repeats::Rerun;
pub use reuse::{Reading, Reuse};
pub use saved_state::{StateChange, StateRead, StoredState};
pub use series::Version;
pub use state::{Handover, State};
pub use trial::Trial;
pub use wait::{Awaited, Signal, Wait, WaitId, WaitKey};
