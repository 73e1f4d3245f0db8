//! Stores the versions of a value that keeps growing, each as edits of the one before.
//!
//! Blobs are not sealed. So if it holds a secret, they have its masked versions, and the real ones
//! go in the sealed part of their rows, which only a replay from the start reads.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use stepwell_engine::edits::{self, Edit};
use stepwell_engine::machine::Version;
use stepwell_engine::{ExecutionId, Secrets, Value};
use stepwell_store::{Blob, ContentHash};

use crate::Result;
use crate::blobs::{self, damaged};

/// The blob of the latest version in each of an execution's series, and the edition of the secrets masked in it.
#[derive(Default)]
pub struct LatestVersions(HashMap<usize, (ContentHash, Option<u64>)>);

#[derive(Serialize, Deserialize)]
pub(crate) struct SealedVersion {
    series: usize,
    change: Change,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Change {
    Whole(Value),
    Edits(Vec<Edit>),
}

impl LatestVersions {
    /// Gives the blob that users may see, and the real version if that is another.
    pub(crate) fn write(
        &mut self,
        blobs: &mut Vec<Blob>,
        root: ExecutionId,
        secrets: &Secrets,
        Version { series, edits, .. }: Version,
        value: Value,
    ) -> (ContentHash, Option<SealedVersion>) {
        let masking = secrets.may_appear_in(&value).then(|| secrets.edition());
        let base = self.0.get(&series).filter(|(_, masked)| *masked == masking);
        let shown = edits.as_ref().and_then(|edits| match masking {
            None => Some(edits.clone()),
            Some(_) => edits.iter().map(|edit| edit.masked(secrets)).collect(),
        });
        let (hash, change) = match (base, shown, edits) {
            (Some((base, _)), Some(shown), Some(real)) => {
                (blobs::write_edits(blobs, root, *base, shown), Change::Edits(real))
            }
            _ => (blobs::write(blobs, root, &secrets.mask_value(&value)), Change::Whole(value)),
        };
        self.0.insert(series, (hash, masking));
        (hash, masking.map(|_| SealedVersion { series, change }))
    }
}

/// The latest real version in each series that a replay has met.
#[derive(Default)]
pub(crate) struct Replayed(HashMap<usize, Value>);

impl Replayed {
    pub fn read(&mut self, SealedVersion { series, change }: SealedVersion) -> Result<Value> {
        let value = match change {
            Change::Whole(value) => Some(value),
            Change::Edits(edits) => self.0.remove(&series).and_then(|it| edits::apply(&edits, it)),
        };
        let value = value.ok_or_else(|| damaged("a value does not fit its last version"))?;
        self.0.insert(series, value.clone());
        Ok(value)
    }
}
