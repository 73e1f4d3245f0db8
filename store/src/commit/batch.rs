//! What one commit writes.

use std::collections::BTreeSet;

use stepwell_engine::machine::{StateChange, Wait};
use stepwell_engine::{ExecutionId, Failure, Labels, Seq, Status, Timestamp, Value, Warning};

use crate::{
    ContentHash, DedupKey, Epoch, MessageId, NewExecution, Notice, OpenFailure, Owner, StoredResult,
};

/// Changes to any number of one owner's executions. It may start, append to and end the same one.
#[derive(Debug, Clone)]
pub struct Batch {
    pub owner: Owner,
    pub executions: Vec<NewExecution>,
    pub appends: Vec<Append>,
    /// The ids of the keys that sealed any of them.
    pub sealed_with: BTreeSet<String>,
    pub blobs: Vec<Blob>,
    pub endings: Vec<Ending>,
    pub descriptions: Vec<Description>,
    /// Those of the endings that are open failures. Starting a resumption closes one.
    pub open_failures: Vec<OpenFailure>,
    /// Those of them that a server may resume by itself.
    pub recoveries: Vec<OpenFailure>,
    /// Of the endings that complete a run. At most one for each path.
    pub states: Vec<SavedState>,
    /// Inbox messages that these changes act on.
    pub consumed: Vec<MessageId>,
    pub dedup: Vec<DedupKey>,
    pub waits: Vec<Waits>,
    pub parked: Vec<Parking>,
    /// For the feed, which gets the endings anyway.
    pub notices: Vec<Notice>,
}

impl Batch {
    pub fn new(owner: Owner) -> Self {
        let (descriptions, open_failures, notices) = Default::default();
        let (executions, appends, blobs, endings, consumed, dedup, waits, parked) =
            Default::default();
        Self {
            owner,
            executions,
            appends,
            sealed_with: BTreeSet::new(),
            blobs,
            endings,
            descriptions,
            open_failures,
            recoveries: Vec::new(),
            states: Vec::new(),
            consumed,
            dedup,
            waits,
            parked,
            notices,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.executions.is_empty()
            && self.appends.is_empty()
            && self.blobs.is_empty()
            && self.endings.is_empty()
            && self.consumed.is_empty()
            && self.dedup.is_empty()
            && self.waits.is_empty()
            && self.parked.is_empty()
            && self.notices.is_empty()
    }
}

/// The next events of one execution. The store does not look into them.
#[derive(Debug, Clone)]
pub struct Append {
    pub execution: ExecutionId,
    pub epoch: Epoch,
    pub first_seq: Seq,
    pub events: u32,
    /// The format of the events.
    pub version: u32,
    /// JSON, with secrets masked.
    pub body: super::LazyText,
    pub sealed: Option<Vec<u8>>,
}

/// What an execution can be found by, besides its row. All of it is masked.
#[derive(Debug, Clone)]
pub struct Description {
    pub execution: ExecutionId,
    /// Only one description of an execution may have any.
    pub labels: Labels,
    pub inputs: Value,
}

/// A large value, kept once for each tree that uses it.
#[derive(Debug, Clone)]
pub struct Blob {
    pub root: ExecutionId,
    pub hash: ContentHash,
    pub bytes: Vec<u8>,
}

#[derive(Debug, Clone)]
pub struct Ending {
    pub execution: ExecutionId,
    pub epoch: Epoch,
    pub status: Status,
    pub ended_at: Timestamp,
    /// The length of the whole journal.
    pub events: u32,
    pub result: Option<StoredResult>,
    pub failure: Option<Failure>,
    pub warnings: Vec<Warning>,
}

/// The commit is refused if the playbook's state has changed since the execution read it.
#[derive(Debug, Clone)]
pub struct SavedState {
    pub execution: ExecutionId,
    pub path: String,
    pub change: StateChange,
    pub at: Timestamp,
}

/// Replaces what an execution is known to wait for. At most one for each in a batch.
#[derive(Debug, Clone)]
pub struct Waits {
    pub execution: ExecutionId,
    pub root: ExecutionId,
    pub waits: Vec<Wait>,
}

/// Gives up an execution that only waits. All the running executions of a tree are parked together.
#[derive(Debug, Clone)]
pub struct Parking {
    pub execution: ExecutionId,
    pub root: ExecutionId,
    pub epoch: Epoch,
    /// Absent if only mail can wake it.
    pub wake_at: Option<Timestamp>,
}
