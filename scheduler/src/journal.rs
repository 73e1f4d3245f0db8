//! Events as the store keeps them: masked for reading, sealed for replay, and large values apart.

use std::collections::VecDeque;
use std::mem::take;
use std::pin::pin;

use serde::{Deserialize, Serialize};
use stepwell_catalog::{Keys, SecretKey, binding};
use stepwell_engine::machine::{Entry, Event, JOURNAL_FORMAT, Version};
use stepwell_engine::{Code, ExecutionId, Secrets, Seq, Timestamp, Value, Warning};
use stepwell_store::{
    Append, Batch, ContentHash, Epoch, Execution, JournalRow, LazyText, RowPlace, SealedIn,
    StoredResult,
};
use stepwell_worker::threads::polled_aside;

pub use crate::blobs::Blobs;
pub(crate) use crate::blobs::damaged;
use crate::blobs::{self, from_json, to_json};
use crate::series::{LatestVersions, Replayed, SealedVersion};
use crate::{Archive, Error, Result, large_reads};

/// Stands for a value that is stored apart, and was not fetched.
pub const OMITTED: &str = "(too large to show here)";
const UNOPENABLE: &str = "cannot open sealed data: another key sealed it, or it was altered";
/// A page of history costs whole rows.
const EVENTS_PER_ROW: usize = 1024;
/// A value of this size is stored once for its execution tree, however many events hold it.
const BLOB_BYTES: usize = 32 * 1024;
/// A reader that must wait for its turn holds its latest rows meanwhile, so it begins with few.
const FIRST_ROWS: u32 = 32;
const ROWS_PER_READ: u32 = 256;
/// A journal of this length takes milliseconds to replay.
const HEAVY_EVENTS: u32 = 5000;
/// Whoever shows a long journal lets other requests go first after so many events.
const EVENTS_AT_A_STRETCH: u32 = 256;

/// Whether to fetch the values that are stored apart, or leave a note in their place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Large {
    Load,
    Omit,
    /// Only inputs, loops' items and results, of which the other values are made.
    OfData,
}

#[derive(Serialize, Deserialize)]
struct Body {
    events: Vec<Entry>,
    /// The event's position in the row, the value's position in the event, and its blob.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    blobs: Vec<(usize, usize, ContentHash)>,
    /// Placed likewise. Only a sealed body has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    versions: Vec<(usize, usize, SealedVersion)>,
}

/// Writes one execution's events and result.
pub(crate) struct Writer<'a> {
    pub execution: ExecutionId,
    pub root: ExecutionId,
    pub secrets: &'a Secrets,
    pub keys: &'a Keys,
    pub batch: &'a mut Batch,
    /// In the order of the events.
    pub versions: VecDeque<Version>,
    pub latest: &'a mut LatestVersions,
}

impl Writer<'_> {
    pub fn append(&mut self, epoch: Epoch, first_seq: Seq, events: Vec<Entry>) {
        let (firsts, mut events) = ((first_seq.0..).step_by(EVENTS_PER_ROW), events.into_iter());
        for first in firsts.take(events.len().div_ceil(EVENTS_PER_ROW)) {
            let row = self.row(epoch, Seq(first), events.by_ref().take(EVENTS_PER_ROW).collect());
            self.batch.appends.push(row);
        }
    }

    fn row(&mut self, epoch: Epoch, first_seq: Seq, events: Vec<Entry>) -> Append {
        let mut real = Body { events, blobs: Vec::new(), versions: Vec::new() };
        let mut shown_blobs = Vec::new();
        for (position, Entry(_, event)) in real.events.iter_mut().enumerate() {
            for (slot, value) in event.values_mut().into_iter().enumerate() {
                let event = Seq(first_seq.0 + position as u32);
                let version = self.versions.pop_front_if(|it| (it.event, it.slot) == (event, slot));
                let (hash, sealed) = match version {
                    Some(version) => {
                        let (blobs, value) = (&mut self.batch.blobs, take(value));
                        self.latest.write(blobs, self.root, self.secrets, version, value)
                    }
                    None if !value.outweighs(BLOB_BYTES) || self.secrets.appear_in(value) => {
                        continue;
                    }
                    None => (self.blob(&take(value)), None),
                };
                shown_blobs.push((position, slot, hash));
                match sealed {
                    Some(version) => real.versions.push((position, slot, version)),
                    None => real.blobs.push((position, slot, hash)),
                }
            }
        }
        let masked = (!self.secrets.is_empty())
            .then(|| {
                real.events
                    .iter()
                    .map(|Entry(at, event)| Entry(*at, event.masked(self.secrets)))
                    .collect::<Vec<_>>()
            })
            .filter(|masked| !real.versions.is_empty() || *masked != real.events);
        let count = real.events.len() as u32;
        let (shown, sealed) = match masked {
            None => (real, None),
            Some(events) => {
                let (key, place) = (self.keys.sealing(), place(self.execution, first_seq));
                let sealed = key.seal(to_json(&real).as_bytes(), &binding(&place));
                self.batch.sealed_with.insert(key.id());
                (Body { events, blobs: shown_blobs, versions: Vec::new() }, Some(sealed))
            }
        };
        Append {
            execution: self.execution,
            epoch,
            first_seq,
            events: count,
            version: JOURNAL_FORMAT,
            body: LazyText::new(move || to_json(&shown)),
            sealed,
        }
    }

    pub fn result(&mut self, masked: &Value) -> Option<StoredResult> {
        match masked {
            Value::Null => None,
            large if large.outweighs(BLOB_BYTES) => Some(StoredResult::Blob(self.blob(large))),
            small => Some(StoredResult::Json(to_json(small))),
        }
    }

    fn blob(&mut self, value: &Value) -> ContentHash {
        blobs::write(&mut self.batch.blobs, self.root, value)
    }
}

/// A row's events as users may see them. A warning stands for those of a damaged row.
pub async fn shown(
    store: &impl Archive,
    root: ExecutionId,
    row: &JournalRow,
    large: Large,
) -> Result<Vec<(Seq, Entry)>> {
    shown_in_turn(store, root, row, large, &mut Blobs::default()).await
}

/// [`shown`], for one of many rows that are read with the same `blobs`.
pub async fn shown_in_turn(
    store: &impl Archive,
    root: ExecutionId,
    row: &JournalRow,
    large: Large,
    blobs: &mut Blobs,
) -> Result<Vec<(Seq, Entry)>> {
    let is_long = row.first_seq.0 / EVENTS_AT_A_STRETCH < row.next_seq().0 / EVENTS_AT_A_STRETCH;
    if is_long {
        tokio::task::yield_now().await;
    }
    let reading = pin!(read_body(store, root, row, row.body.as_bytes(), large, blobs));
    match polled_aside(is_long, reading).await {
        Err(Error::Damaged(message)) => {
            let warning = Box::new(Warning::new(Code::CannotReplay, message));
            let warning = Entry(Timestamp(0), Event::Warned(warning));
            Ok(vec![(Seq(row.next_seq().0.saturating_sub(1)), warning)])
        }
        body => Ok((row.first_seq.0..).map(Seq).zip(body?.events).collect()),
    }
}

pub async fn result_of(store: &impl Archive, execution: &Execution) -> Result<Value> {
    match &execution.result {
        None => Ok(Value::Null),
        Some(StoredResult::Json(text)) => from_json(text.as_bytes()),
        Some(StoredResult::Blob(hash)) => {
            large_reads::taking_turns(Blobs::default().read(store, execution.root, *hash)).await
        }
    }
}

/// Hands over all of an execution's real events, a row at a time.
pub async fn replay(
    store: &impl Archive,
    keys: &Keys,
    execution: &Execution,
    blobs: &mut Blobs,
    mut each: impl FnMut(Vec<Entry>) -> Result<()>,
) -> Result<()> {
    let reading = pin!(async {
        let (mut from, mut wanted) = (Seq(0), FIRST_ROWS);
        let mut replayed = Replayed::default();
        loop {
            let rows = store.journal(execution.id, from, wanted).await?;
            large_reads::count(rows.iter().map(|row| row.body.len()).sum()).await;
            for row in &rows {
                if row.first_seq != from {
                    return Err(damaged(format!("event {} is missing", from.0)));
                }
                let opened = match &row.sealed {
                    Some(sealed) => {
                        let opened = keys.open(sealed, &place(execution.id, row.first_seq)).await?;
                        Some(opened.ok_or_else(|| damaged(UNOPENABLE))?)
                    }
                    None => None,
                };
                let json = opened.as_deref().unwrap_or(row.body.as_bytes());
                let Body { mut events, versions, .. } =
                    read_body(store, execution.root, row, json, Large::Load, blobs).await?;
                for (position, slot, version) in versions {
                    *value_at(&mut events, position, slot)? = replayed.read(version)?;
                }
                each(events)?;
                from = row.next_seq();
            }
            if rows.len() < wanted as usize {
                let is_whole = from.0 >= execution.events.max(1);
                return is_whole
                    .then_some(())
                    .ok_or_else(|| damaged("its last events are missing"));
            }
            wanted = ROWS_PER_READ.min(wanted * 2);
        }
    });
    polled_aside(execution.events > HEAVY_EVENTS, reading).await
}

async fn read_body(
    store: &impl Archive,
    root: ExecutionId,
    row: &JournalRow,
    json: &[u8],
    large: Large,
    reader: &mut Blobs,
) -> Result<Body> {
    if row.version > JOURNAL_FORMAT {
        let cause = "a newer release of Stepwell wrote this journal; upgrade Stepwell";
        return Err(Error::Internal(cause.into()));
    }
    let Body { mut events, blobs, versions } = from_json(json)?;
    if events.len() != row.events as usize {
        return Err(damaged("a row has lost some of its events"));
    }
    for (position, slot, hash) in blobs {
        use Event::{ItemsListed, Prepared, Started, TaskFinished};
        let is_data = matches!(
            events.get(position),
            Some(Entry(
                _,
                Started { .. } | Prepared { .. } | ItemsListed { .. } | TaskFinished { .. }
            ))
        );
        *value_at(&mut events, position, slot)? = match large {
            Large::Omit => OMITTED.into(),
            Large::OfData if !is_data => OMITTED.into(),
            Large::Load | Large::OfData => reader.read(store, root, hash).await?,
        };
    }
    Ok(Body { events, blobs: Vec::new(), versions })
}

fn value_at(events: &mut [Entry], position: usize, slot: usize) -> Result<&mut Value> {
    let value = events.get_mut(position).and_then(|it| it.1.values_mut().into_iter().nth(slot));
    value.ok_or_else(|| damaged("a value has no place in its row"))
}

/// The same batch under another key, for when a rotation has overtaken it.
pub(crate) fn resealed(batch: &Batch, keys: &Keys, to: &SecretKey) -> Batch {
    let mut batch = Batch { sealed_with: [to.id()].into(), ..batch.clone() };
    for Append { execution, first_seq, sealed, .. } in &mut batch.appends {
        if let Some(sealed) = sealed {
            let anew = keys.reseal(sealed, &place(*execution, *first_seq), to);
            *sealed = anew.expect("a process keeps every key that it has sealed with");
        }
    }
    batch
}

fn place(execution: ExecutionId, first_seq: Seq) -> SealedIn {
    SealedIn::Journal(RowPlace(execution, first_seq))
}
