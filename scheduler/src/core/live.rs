//! An execution in memory.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use stepwell_catalog::Program;
use stepwell_engine::language::EventKind;
use stepwell_engine::machine::{Entry, Event, Execution, Wait};
use stepwell_engine::trace::{TraceContext, Tracer};
use stepwell_engine::{
    Code, ExecutionId, Secrets, Seq, Status, TaskError, TaskId, Timestamp, Value,
};
use stepwell_store::{Epoch, NewExecution, Notice, Waits};
use stepwell_worker::remote::wire::AttemptId;

use super::Finished;
use super::calls::CallStage;
use super::concurrency::Permit;
use crate::series::LatestVersions;

pub struct Live {
    pub row: NewExecution,
    pub epoch: Epoch,
    pub program: Arc<Program>,
    pub execution: Lendable,
    /// It has followed the events up to `gathered`.
    pub tracer: Option<Box<Tracer>>,
    /// The first event that is in no commit yet, and the first that is not on disk yet.
    pub gathered: Seq,
    pub stored: Seq,
    pub is_dirty: bool,
    /// A restored child stands still until its parent has rendered the call again.
    pub awaits_parent: bool,
    /// It stands still until a [turn](super::turns) takes it.
    pub awaits_turn: bool,
    pub permit: Permit,
    /// An execution above it has the same playbook.
    pub is_recursive: bool,
    /// The nearest execution, from itself upwards, that has a place under `concurrency`; else the root.
    pub lane: ExecutionId,
    pub wake_at: Option<Timestamp>,
    pub memory: Memory,
    pub latest_versions: LatestVersions,
    /// What the store says that it waits for.
    pub waits: Vec<Wait>,
    pub jobs: BTreeMap<Seq, (AttemptId, Job)>,
}

/// An execution, which must not be looked at while a turn has it.
#[expect(clippy::large_enum_variant, reason = "it is nearly always here")]
pub enum Lendable {
    Here(Execution),
    /// Its running tasks' output is still to be masked.
    Lent(Arc<Secrets>),
}

impl Lendable {
    pub fn lend(&mut self) -> Option<Execution> {
        let Self::Here(execution) = self else { return None };
        let lent = Self::Lent(execution.state().shared_secrets());
        match std::mem::replace(self, lent) {
            Self::Here(execution) => Some(execution),
            Self::Lent(_) => None,
        }
    }
}

impl From<Execution> for Lendable {
    fn from(execution: Execution) -> Self {
        Self::Here(execution)
    }
}

impl Deref for Lendable {
    type Target = Execution;

    fn deref(&self) -> &Execution {
        let Self::Here(execution) = self else { panic!("an execution is read during its turn") };
        execution
    }
}

impl DerefMut for Lendable {
    fn deref_mut(&mut self) -> &mut Execution {
        let Self::Here(execution) = self else { panic!("an execution is changed during its turn") };
        execution
    }
}

/// Where a started task is.
pub enum Job {
    /// With the local queue, or the cluster's.
    Queued,
    /// It needs the engine's own data, and runs in this process with no slot.
    Begun,
    /// It is being completed, or is large and being serialised, for the cluster's queue.
    Incomplete {
        is_adopted: bool,
    },
    Call(CallStage),
}

/// An estimate, from above, of the memory that an execution's data takes.
#[derive(Default, Clone, Copy)]
pub struct Memory {
    pub bytes: usize,
    measured: usize,
    /// What has been counted of the events that are in no commit yet.
    pub counted_output: usize,
}

impl Memory {
    /// Gives the size of the events since it was last asked. New values may have replaced old ones, so
    /// each time that the estimate doubles, the state is measured, unless the estimate is past `most`.
    pub fn weigh(&mut self, execution: &Execution, most: usize) -> usize {
        const UNMEASURED_BYTES: usize = 1024 * 1024;
        let gained = execution.output_bytes() - self.counted_output;
        self.counted_output += gained;
        self.bytes += gained;
        if self.bytes > 2 * self.measured + UNMEASURED_BYTES && self.bytes <= most {
            self.measured = execution.state().footprint();
            self.bytes = self.measured;
        }
        gained
    }
}

/// A fault of ours fails this execution. It would otherwise bring down each server that adopts it.
pub fn without_panic(
    execution: &mut Execution,
    now: Timestamp,
    decide: impl FnOnce(&mut Execution),
) {
    if catch_unwind(AssertUnwindSafe(|| decide(execution))).is_err() {
        let message = "internal error: the engine panicked; see the log";
        execution.abort(TaskError::new(Code::InternalError, message), now);
    }
}

impl Live {
    pub fn new(
        row: NewExecution,
        program: Arc<Program>,
        execution: Execution,
        tracer: Option<Box<Tracer>>,
    ) -> Self {
        Self {
            waits: listed_waits(&execution),
            lane: row.root,
            row,
            epoch: Epoch::default(),
            program,
            execution: execution.into(),
            tracer,
            gathered: Seq(0),
            stored: Seq(0),
            is_dirty: false,
            awaits_parent: false,
            awaits_turn: false,
            permit: Permit::Held,
            is_recursive: false,
            wake_at: None,
            memory: Memory::default(),
            latest_versions: LatestVersions::default(),
            jobs: BTreeMap::new(),
        }
    }

    pub fn restored(self, epoch: Epoch, bytes: usize) -> Self {
        let on_disk = self.execution.state().next_seq();
        let memory = Memory { bytes, measured: bytes, counted_output: 0 };
        Self { epoch, gathered: on_disk, stored: on_disk, memory, ..self }
    }

    /// One that is queued holds itself back, and still has its deadlines to keep.
    pub fn may_advance(&self) -> bool {
        !self.awaits_parent && matches!(self.permit, Permit::Held | Permit::Queued)
    }

    /// With what has not been weighed yet.
    pub fn bytes(&self) -> usize {
        self.memory.bytes + self.execution.output_bytes() - self.memory.counted_output
    }

    /// If it awaits the task that this event started.
    pub fn secrets_for(&self, started: Seq) -> Option<&Secrets> {
        match &self.execution {
            Lendable::Here(it) => it.state().awaits(started).then(|| it.state().secrets()),
            Lendable::Lent(secrets) => self.jobs.contains_key(&started).then_some(&**secrets),
        }
    }

    /// The attempt that this event started, if it has no outcome yet.
    pub fn attempt(&self, started: Seq) -> Option<AttemptId> {
        let since = self.execution.state().started_at(started)?;
        Some(AttemptId { task: TaskId { execution: self.row.id, started }, since })
    }

    /// For the task or child that this event started.
    pub fn trace_below(&self, started: Seq) -> Option<TraceContext> {
        Some(self.tracer.as_ref()?.context_below(started))
    }

    pub fn awaits(&self, attempt: AttemptId) -> bool {
        self.attempt(attempt.task.started) == Some(attempt)
    }

    /// The task that waits for it.
    pub fn caller(&self) -> Option<TaskId> {
        let parent = self.row.parent?;
        Some(TaskId { execution: parent.execution, started: parent.task? })
    }

    /// What it waits for, if that differs from what the store was last told.
    pub fn changed_waits(&mut self) -> Option<Waits> {
        let waits = listed_waits(&self.execution);
        (waits != self.waits).then(|| {
            self.waits.clone_from(&waits);
            Waits { execution: self.row.id, root: self.row.root, waits }
        })
    }

    /// What the feed is to say of this event.
    pub fn notice_of(&self, Entry(at, event): &Entry) -> Option<Notice> {
        let Event::Late(warning) = event else { return None };
        Some(Notice {
            kind: EventKind::Late,
            path: self.row.path.clone(),
            execution: Some(self.row.id),
            at: *at,
            subject: String::new(),
            summary: self.execution.state().secrets().mask(&warning.message).into(),
        })
    }

    /// How it ended, but for its result, which may take long to mask.
    pub fn ending(&self) -> Option<Finished> {
        let state = Some(self.execution.state()).filter(|it| it.status() != Status::Running)?;
        let mut failure = state.failure().cloned();
        failure.iter_mut().for_each(|failure| failure.error.mask(state.secrets()));
        let (id, status, warnings) = (self.row.id, state.status(), state.warnings());
        Some(Finished { id, status, result: Value::Null, failure, warnings })
    }
}

fn listed_waits(execution: &Execution) -> Vec<Wait> {
    /// Of one execution, so that a wide loop of waits does not rewrite a long list for each.
    const MOST_LISTED: usize = 100;
    execution.state().open_waits().take(MOST_LISTED).cloned().collect()
}
