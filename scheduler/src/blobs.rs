//! Values that are stored apart from their events: whole, as edits of an earlier one, or in pieces.
//!
//! The blob of a large value lists the blobs that hold its pieces, so that nobody has the whole of its JSON.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use stepwell_engine::edits::{self, Edit};
use stepwell_engine::value::parts::{self, Joiner, LARGE_BYTES};
use stepwell_engine::{ExecutionId, Value};
use stepwell_store::{Blob, ContentHash};
use stepwell_worker::threads::{HEAVY_BYTES, aside};

use crate::limits::LARGE_READ_BYTES;
use crate::{Archive, Error, Result, garbage, large_reads};

/// These start a blob of edits and a list of pieces, and no JSON.
const EDITS_MARK: &str = "+";
const PIECES_MARK: &str = "#";
/// These hold some 10 MB of JSON.
const MANY_PIECES: usize = 8;
/// Series that can be read side by side without going back to their whole versions.
const LATEST_KEPT: usize = 256;

#[derive(Serialize, Deserialize)]
struct Edited {
    base: ContentHash,
    edits: Vec<Edit>,
}

pub(crate) fn write(blobs: &mut Vec<Blob>, root: ExecutionId, value: &Value) -> ContentHash {
    if !value.outweighs(LARGE_BYTES) {
        return add(blobs, blob(root, to_json(value).into()), Vec::new());
    }
    let pieces: Vec<_> = parts::split(value).into_iter().map(|bytes| blob(root, bytes)).collect();
    let list = PIECES_MARK.bytes().chain(pieces.iter().flat_map(|piece| piece.hash.0)).collect();
    add(blobs, blob(root, list), pieces)
}

pub(crate) fn write_edits(
    blobs: &mut Vec<Blob>,
    root: ExecutionId,
    base: ContentHash,
    edits: Vec<Edit>,
) -> ContentHash {
    let text = EDITS_MARK.to_owned() + &to_json(&Edited { base, edits });
    add(blobs, blob(root, text.into()), Vec::new())
}

fn blob(root: ExecutionId, bytes: Vec<u8>) -> Blob {
    Blob { root, hash: ContentHash::of(&bytes), bytes }
}

fn add(blobs: &mut Vec<Blob>, new: Blob, its_pieces: Vec<Blob>) -> ContentHash {
    let hash = new.hash;
    if !blobs.iter().rev().take(4).any(|blob| (blob.root, blob.hash) == (new.root, hash)) {
        blobs.extend(its_pieces.into_iter().chain([new]));
    }
    hash
}

/// Reads them. By default it keeps only what the next version of a series will need.
#[derive(Clone, Default)]
pub struct Blobs {
    all: Option<HashMap<ContentHash, Value>>,
    latest: VecDeque<(ContentHash, Value)>,
}

impl Blobs {
    /// Each is read once, and shared by all the events that hold it.
    pub fn remembered() -> Self {
        Self { all: Some(HashMap::new()), ..Self::default() }
    }

    pub(crate) async fn read(
        &mut self,
        store: &impl Archive,
        root: ExecutionId,
        hash: ContentHash,
    ) -> Result<Value> {
        let (mut at, mut newest_first) = (hash, Vec::new());
        let base = loop {
            if let Some(known) = self.all.as_ref().and_then(|all| all.get(&at)) {
                break known.clone();
            }
            if let Some((_, known)) = self.latest.iter().find(|(latest, _)| *latest == at) {
                break known.clone();
            }
            let blob = fetch(store, root, at).await?;
            if let Some(hashes) = blob.strip_prefix(PIECES_MARK.as_bytes()) {
                break join(store, root, hashes).await?;
            }
            large_reads::count(blob.len()).await;
            let Some(json) = blob.strip_prefix(EDITS_MARK.as_bytes()) else {
                break from_json(&blob)?;
            };
            // So that damage cannot lead in a circle.
            if ContentHash::of(&blob) != at {
                return Err(damaged(format!("blob {at} was altered")));
            }
            let Edited { base, edits } = from_json(json)?;
            newest_first.push(edits);
            at = base;
        };
        let value = newest_first.iter().rev().try_fold(base, |base, it| edits::apply(it, base));
        let value = value.ok_or_else(|| damaged(format!("blob {hash} does not fit its base")))?;
        if let Some(all) = &mut self.all {
            all.insert(hash, value.clone());
        } else if !newest_first.is_empty() {
            self.latest.retain(|(latest, _)| *latest != at);
            self.latest.truncate(LATEST_KEPT - 1);
            self.latest.push_front((hash, value.clone()));
        }
        Ok(value)
    }
}

async fn join(store: &impl Archive, root: ExecutionId, hashes: &[u8]) -> Result<Value> {
    large_reads::count(LARGE_READ_BYTES).await;
    let (mut joiner, hashes) = (Joiner::default(), hashes.as_chunks::<32>().0);
    if hashes.len() > MANY_PIECES {
        garbage::make_room().await;
    }
    for hash in hashes {
        let piece = fetch(store, root, ContentHash(*hash)).await?;
        if ContentHash::of(&piece).0 != *hash {
            return Err(damaged("a piece of a blob was altered"));
        }
        aside(true, || joiner.add(&piece)).map_err(damaged)?;
    }
    joiner.finish().map_err(damaged)
}

async fn fetch(store: &impl Archive, root: ExecutionId, hash: ContentHash) -> Result<Vec<u8>> {
    store.blob(root, hash).await?.ok_or_else(|| damaged(format!("blob {hash} is missing")))
}

pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("events and values have only text keys")
}

pub(crate) fn from_json<T: serde::de::DeserializeOwned>(json: &[u8]) -> Result<T> {
    aside(json.len() > HEAVY_BYTES, || serde_json::from_slice(json)).map_err(damaged)
}

pub(crate) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Damaged(format!("the journal is damaged, and cannot be read: {cause}"))
}
