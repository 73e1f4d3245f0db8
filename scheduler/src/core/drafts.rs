//! Turns events into rows. Much data takes long to mask and serialise, so that is done away from the
//! core, as a draft of a later commit, while other trees' commits go ahead.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use stepwell_catalog::Keys;
use stepwell_engine::machine::{Entry, Version};
use stepwell_engine::{ExecutionId, Secrets, Seq, Timestamp, Value};
use stepwell_store::{Batch, Description, Ending, Epoch};

use super::commit::Part;
use super::{Action, Core, Finished};
use crate::journal::Writer;
use crate::series::LatestVersions;

/// What one execution adds to a commit, before any of its values is masked.
pub struct Record {
    pub execution: ExecutionId,
    pub root: ExecutionId,
    pub epoch: Epoch,
    pub first_seq: Seq,
    pub events: Vec<Entry>,
    pub versions: VecDeque<Version>,
    pub secrets: Arc<Secrets>,
    pub description: Option<Description>,
    /// How it ended, with what result, and when.
    pub end: Option<(Box<Finished>, Value, Timestamp)>,
}

impl Record {
    /// Gives how it ended.
    pub fn write(
        self,
        keys: &Keys,
        latest: &mut LatestVersions,
        batch: &mut Batch,
    ) -> Option<Box<Finished>> {
        let Self { execution, root, epoch, first_seq, events, versions, secrets, description, end } =
            self;
        if let Some(description) = description {
            let inputs = secrets.mask_value(&description.inputs);
            batch.descriptions.push(Description { inputs, ..description });
        }
        let length = first_seq.0 + events.len() as u32;
        let mut writer =
            Writer { execution, root, secrets: &secrets, keys, batch, versions, latest };
        writer.append(epoch, first_seq, events);
        let (mut finished, result, ended_at) = end?;
        finished.result = secrets.mask_value(&result);
        let ending = Ending {
            execution,
            epoch,
            status: finished.status,
            ended_at,
            events: length,
            result: writer.result(&finished.result),
            failure: finished.failure.clone(),
            warnings: finished.warnings.clone(),
        };
        writer.batch.endings.push(ending);
        Some(finished)
    }
}

/// Each with what its execution gets back afterwards.
pub type Records = Vec<(Record, LatestVersions)>;

pub struct Draft {
    number: u64,
    pub batch: Batch,
    records: Records,
    written: HashMap<ExecutionId, (Option<Box<Finished>>, LatestVersions)>,
}

impl Draft {
    pub fn write(&mut self, keys: &Keys) {
        for (record, mut latest) in self.records.drain(..) {
            let id = record.execution;
            let finished = record.write(keys, &mut latest, &mut self.batch);
            self.written.insert(id, (finished, latest));
        }
        self.batch.appends.iter().for_each(|append| append.body.write_now());
    }
}

impl Core {
    pub(super) fn draft(&mut self, batch: Batch, records: Records, parts: Vec<Part>) {
        self.commits.drafts_begun += 1;
        let number = self.commits.drafts_begun;
        self.commits.drafting.insert(number, parts);
        let draft = Draft { number, batch, records, written: HashMap::new() };
        self.actions.push(Action::Draft(Box::new(draft)));
    }

    pub(super) fn drafted(&mut self, mut draft: Box<Draft>) {
        // The lease may have ended meanwhile.
        let Some(mut parts) = self.commits.drafting.remove(&draft.number) else {
            return self.actions.push(Action::Discard(draft));
        };
        for progress in parts.iter_mut().flat_map(|part| &mut part.progress) {
            if let Some((finished, latest)) = draft.written.remove(&progress.id) {
                progress.finished = finished;
                self.live.entry(progress.id).and_modify(|live| live.latest_versions = latest);
            }
        }
        self.commits.drafted.push_back((draft.batch, parts));
    }
}
