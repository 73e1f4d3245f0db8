//! A commit to the store in memory: all of it, or a refusal.

use std::collections::BTreeSet;

use stepwell_engine::Status;
use stepwell_store::{Batch, Epoch, Execution, JournalRow, Owner, Refusal, StartConflict};

use super::Store;
use crate::simulation::playbooks::UNSTORABLE_STEP;

impl Store {
    pub fn commit(&mut self, batch: &Batch) -> Result<(), Refusal> {
        self.check(batch)?;
        for new in &batch.executions {
            let (accepted, owner, epoch, status) =
                (new.clone(), batch.owner, Epoch(0), Status::Running);
            let (ended_at, events, result, failure, warnings) = Default::default();
            let row = Execution {
                accepted,
                owner,
                epoch,
                status,
                ended_at,
                events,
                result,
                failure,
                warnings,
            };
            self.rows.insert(new.id, row);
        }
        for append in &batch.appends {
            let (first_seq, events, version) = (append.first_seq, append.events, append.version);
            let row = JournalRow {
                first_seq,
                events,
                version,
                body: append.body.to_string(),
                sealed: None,
            };
            self.rows.entry(append.execution).and_modify(|it| it.events = row.next_seq().0);
            self.journals.entry(append.execution).or_default().push(row);
        }
        for ending in &batch.endings {
            let row = self.rows.get_mut(&ending.execution).expect("it has begun");
            (row.status, row.ended_at, row.failure) =
                (ending.status, Some(ending.ended_at), ending.failure.clone());
        }
        for parking in &batch.parked {
            let row = self.rows.get_mut(&parking.execution).expect("it has begun");
            if (row.owner, row.epoch) == (batch.owner, parking.epoch) {
                row.owner = Owner::PARKED;
                self.wake_at.extend(parking.wake_at.map(|at| (parking.execution, at)));
            }
        }
        self.blobs
            .extend(batch.blobs.iter().map(|blob| ((blob.root, blob.hash), blob.bytes.clone())));
        self.dedup.extend(batch.dedup.iter().map(|claim| (claim.key.clone(), claim.execution)));
        self.waits.extend(batch.waits.iter().map(|now| (now.execution, now.waits.clone())));
        self.inbox.retain(|mail| !batch.consumed.contains(&mail.id));
        Ok(())
    }

    fn check(&self, batch: &Batch) -> Result<(), Refusal> {
        if batch
            .appends
            .iter()
            .any(|append| append.body.contains(&format!("\"{UNSTORABLE_STEP}\"")))
        {
            return Err(Refusal::Unstorable("it is too large".into()));
        }
        if !self.leases.contains_key(&batch.owner) {
            return Err(Refusal::LeaseEnded);
        }
        let mut seen = BTreeSet::new();
        let firsts = batch.appends.iter().filter(|append| seen.insert(append.execution));
        let moved = firsts.filter(|append| match self.rows.get(&append.execution) {
            Some(row) => {
                (row.owner, row.epoch, row.events)
                    != (batch.owner, append.epoch, append.first_seq.0)
            }
            None => !batch.executions.iter().any(|new| new.id == append.execution),
        });
        let moved: Vec<_> = moved.map(|append| append.execution).collect();
        if !moved.is_empty() {
            return Err(Refusal::Moved(moved));
        }
        let duplicates = batch.dedup.iter().filter_map(|claim| {
            Some((claim.execution, StartConflict::DuplicateOf(*self.dedup.get(&claim.key)?)))
        });
        let mut resumed = BTreeSet::new();
        let resumed_twice = batch.executions.iter().filter(|new| {
            new.resumed_from
                .is_some_and(|from| !resumed.insert(from) || self.resumer(from).is_some())
        });
        let conflicts: Vec<_> = duplicates
            .chain(resumed_twice.map(|new| (new.id, StartConflict::AlreadyResumed)))
            .collect();
        if conflicts.is_empty() { Ok(()) } else { Err(Refusal::Starts(conflicts)) }
    }
}
