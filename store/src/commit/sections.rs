//! A batch as a few statements, each over a table `r` of its rows.
//!
//! A check that fails puts a null into a column that refuses one. That aborts the whole commit
//! inside the database, with no second round trip to look at row counts. `$1` is the owner.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;

use stepwell_engine::machine::Awaited;
use stepwell_engine::{Rights, Status};

use super::batch::{Append, Batch, Ending, SavedState, Waits};
use crate::limits::BATCH_BYTES;
use crate::search::Postings;
use crate::sql::{Param, nul_refused, to_json};
use crate::{Epoch, Error, NewExecution, Owner, Refusal, Result, StoredResult, dedup};

pub(super) struct Section<'a> {
    /// `{rows}` is what an `INSERT` adds. So is `{sorted rows}`, whose order keeps two commits from
    /// locking each other out. After `{from r}`, a statement can name a row's columns.
    pub statement: &'static str,
    /// Separated by ", ".
    pub columns: &'static str,
    pub rows: Vec<Vec<Param<'a>>>,
}

macro_rules! row {
    ($($value:expr),* $(,)?) => { vec![$(Param::of($value)),*] };
}

/// With their size in bytes.
pub(super) fn storable(batch: &Batch) -> Result<(Vec<Section<'_>>, usize)> {
    let sections = of(batch)?;
    let cells = || sections.iter().flat_map(|section| &section.rows).flatten();
    if cells().any(Param::holds_nul) {
        return Err(Refusal::Unstorable(nul_refused().to_string()).into());
    }
    let bytes: usize = cells().map(Param::bytes).sum();
    if bytes > BATCH_BYTES {
        let (size, limit) = (bytes >> 20, BATCH_BYTES >> 20);
        let cause =
            format!("{size} MiB would have to be stored at once, and the limit is {limit} MiB");
        return Err(Refusal::Unstorable(cause).into());
    }
    Ok((sections, bytes))
}

fn of(batch: &Batch) -> Result<Vec<Section<'_>>> {
    // Parts of one Postgres statement cannot see each other's rows, so an execution that starts
    // here is inserted with its ending, and an append that follows it, or another append, is not checked.
    let fresh: HashSet<_> = batch.executions.iter().map(|execution| execution.id).collect();
    let endings: HashMap<_, _> =
        batch.endings.iter().map(|ending| (ending.execution, ending)).collect();
    if endings.len() < batch.endings.len() {
        return Err(Error::Invalid("an execution ends twice in one commit".into()));
    }
    let started =
        |execution| execution_row(execution, batch.owner, endings.get(&execution.id).copied());
    let ended_later = batch.endings.iter().filter(|ending| !fresh.contains(&ending.execution));
    let mut written = fresh.clone();
    Ok(vec![
        Section {
            statement: "INSERT INTO executions {rows}",
            columns: "id, owner, epoch, root, parent, parent_task, depth, path, version, catalog_id, pin, directory, \
                role, rights, for_path, started_by, started_with, accepted_by, resumed_from, reaction, started_at, status, ended_at, events, result, result_blob, failure, warnings",
            rows: batch.executions.iter().map(started).collect::<Result<_>>()?,
        },
        Section {
            statement: "INSERT INTO blobs (root) SELECT NULL {from r} WHERE (
                r.epoch = (SELECT epoch FROM executions WHERE id = r.execution AND owner = $1)
                AND r.first_seq = coalesce((SELECT j.first_seq + j.events FROM journal j
                    WHERE j.execution = r.execution ORDER BY j.first_seq DESC LIMIT 1), 0)
            ) IS NOT TRUE",
            columns: "execution, epoch, first_seq",
            rows: (batch.appends.iter().filter(|append| written.insert(append.execution)))
                .map(|append| row![append.execution, append.epoch, append.first_seq])
                .collect(),
        },
        Section {
            statement: "INSERT INTO journal {rows}",
            columns: "execution, first_seq, events, version, body, sealed",
            rows: batch.appends.iter().map(append_row).collect(),
        },
        Section {
            statement: crate::keys::COMMIT_FENCE,
            columns: "key_id",
            rows: batch.sealed_with.iter().map(|id| row![id]).collect(),
        },
        Section {
            statement: "INSERT INTO blobs {rows} ON CONFLICT DO NOTHING",
            columns: "root, hash, bytes",
            rows: batch.blobs.iter().map(|blob| row![blob.root, blob.hash, &blob.bytes[..]]).collect(),
        },
        Section {
            statement: "UPDATE executions SET
                status = CASE WHEN owner = $1 AND executions.epoch = r.epoch AND executions.status = 'RUNNING' THEN r.status END,
                ended_at = r.ended_at, events = r.events, result = r.result, result_blob = r.result_blob,
                failure = r.failure, warnings = r.warnings {from r} WHERE id = r.execution",
            columns: "execution, epoch, status, ended_at, events, result, result_blob, failure, warnings",
            rows: ended_later.map(ending_row).collect::<Result<_>>()?,
        },
        Section {
            statement: "DELETE FROM inbox WHERE id IN (SELECT r.message {from r})",
            columns: "message",
            rows: batch.consumed.iter().map(|message| row![*message]).collect(),
        },
        Section {
            statement: "INSERT INTO dedup {sorted rows} ON CONFLICT (hash) DO UPDATE SET
                execution = CASE WHEN dedup.expires_at <= excluded.claimed_at THEN excluded.execution END,
                claimed_at = excluded.claimed_at, expires_at = excluded.expires_at",
            columns: "hash, execution, claimed_at, expires_at",
            rows: (batch.dedup.iter().filter(|claim| claim.window_ms > 0))
                .map(|claim| {
                    let expires_at = claim.claimed_at.plus_ms(claim.window_ms);
                    row![dedup::hash(&claim.path, &claim.key), claim.execution, claim.claimed_at, expires_at]
                })
                .collect(),
        },
        Section {
            statement: "INSERT INTO states {sorted rows} ON CONFLICT (path) DO UPDATE SET
                revision = CASE WHEN states.revision + 1 = excluded.revision THEN excluded.revision END,
                content = excluded.content, changed_at = excluded.changed_at, changed_by = excluded.changed_by",
            columns: "path, revision, content, changed_at, changed_by",
            rows: batch.states.iter().map(state_row).collect::<Result<_>>()?,
        },
        Section {
            statement: "INSERT INTO open_failures {rows}",
            columns: "execution, path, failed_at",
            rows: batch.open_failures.iter().map(|it| row![it.execution, &it.path, it.failed_at]).collect(),
        },
        Section {
            statement: "INSERT INTO recoveries {rows}",
            columns: "execution, path, origin",
            rows: batch.recoveries.iter().map(|it| row![it.execution, &it.path, it.execution]).collect(),
        },
        Section {
            statement: "DELETE FROM open_failures WHERE execution IN (SELECT r.resumed {from r})",
            columns: "resumed",
            rows: batch.executions.iter().filter_map(|new| Some(row![new.resumed_from?])).collect(),
        },
        Section {
            statement: "INSERT INTO labels {rows}",
            columns: "execution, labels",
            rows: (batch.descriptions.iter().filter(|it| !it.labels.is_empty()))
                .map(|it| Ok(row![it.execution, to_json(&it.labels)?]))
                .collect::<Result<_>>()?,
        },
        Section {
            statement: "INSERT INTO search_queue {rows}",
            columns: "postings",
            rows: postings(batch).encode().map(|postings| row![postings]).into_iter().collect(),
        },
        Section {
            statement: "INSERT INTO waits {rows} ON CONFLICT (execution)
                DO UPDATE SET for_signal = excluded.for_signal, waits = excluded.waits",
            columns: "execution, root, for_signal, waits",
            rows: batch.waits.iter().filter(|now| !now.waits.is_empty()).map(waits_row).collect::<Result<_>>()?,
        },
        Section {
            statement: "DELETE FROM waits WHERE execution IN (SELECT r.execution {from r})",
            columns: "execution",
            rows: batch.waits.iter().filter(|now| now.waits.is_empty()).map(|now| row![now.execution]).collect(),
        },
        Section {
            statement: "UPDATE executions SET owner = 0, wake_at = r.wake_at {from r}
                WHERE id = r.execution AND owner = $1 AND executions.epoch = r.epoch",
            columns: "execution, epoch, wake_at",
            rows: batch.parked.iter().map(|parking| row![parking.execution, parking.epoch, parking.wake_at]).collect(),
        },
        Section {
            statement: "INSERT INTO feed_incoming {rows}",
            columns: "ended, notice",
            rows: feed_rows(batch)?,
        },
    ])
}

/// One for each notice, and one for all the executions that the commit ends.
fn feed_rows(Batch { endings, notices, .. }: &Batch) -> Result<Vec<Vec<Param<'_>>>> {
    let mut rows = Vec::new();
    for notice in notices {
        rows.push(row![None::<String>, to_json(notice)?]);
    }
    if !endings.is_empty() {
        let ended: Vec<_> = endings.iter().map(|ending| ending.execution.0).collect();
        rows.push(row![to_json(&ended)?, None::<String>]);
    }
    Ok(rows)
}

fn postings(batch: &Batch) -> Postings {
    let mut postings = Postings::default();
    for new in &batch.executions {
        postings.add_start(new.id, &new.path, new.parent.is_some());
    }
    for description in &batch.descriptions {
        postings.add_labels(description.execution, &description.labels);
        postings.add_inputs(description.execution, &description.inputs);
    }
    for ending in &batch.endings {
        postings.add_end(ending.execution, ending.status, ending.failure.as_ref());
    }
    postings
}

fn execution_row<'a>(
    new: &'a NewExecution,
    owner: Owner,
    ending: Option<&'a Ending>,
) -> Result<Vec<Param<'a>>> {
    let mut row = row![
        new.id,
        owner,
        Epoch::default(),
        new.root,
        new.parent.map(|parent| parent.execution),
        new.parent.and_then(|parent| parent.task),
        new.depth,
        &new.path,
        new.version,
        new.catalog_id,
        new.pin,
        new.directory.as_ref().map(|directory| directory.as_os_str().as_bytes()),
        new.role,
        (new.rights != Rights::default()).then(|| to_json(&new.rights)).transpose()?,
        new.rights.behalf.as_ref().map(|behalf| &behalf.path),
        new.started_by.as_ref().map(|by| &*by.name),
        new.started_by.as_ref().and_then(|by| by.token),
        new.accepted_by,
        new.resumed_from,
        new.reaction,
        new.started_at,
    ];
    row.extend(outcome_columns(ending)?);
    Ok(row)
}

fn append_row(append: &Append) -> Vec<Param<'_>> {
    let Append { execution, epoch: _, first_seq, events, version, body, sealed } = append;
    row![*execution, *first_seq, *events, *version, &**body, sealed.as_deref()]
}

fn state_row(SavedState { execution, path, change, at }: &SavedState) -> Result<Vec<Param<'_>>> {
    let by = format!("execution {execution}");
    Ok(row![path, change.revision + 1, to_json(&change.values)?, *at, by])
}

fn waits_row(Waits { execution, root, waits }: &Waits) -> Result<Vec<Param<'_>>> {
    let for_signal = waits.iter().any(|wait| matches!(wait.awaited, Awaited::Signal(_)));
    Ok(row![*execution, *root, i64::from(for_signal), to_json(waits)?])
}

fn ending_row(ending: &Ending) -> Result<Vec<Param<'_>>> {
    let mut row = row![ending.execution, ending.epoch];
    row.extend(outcome_columns(Some(ending))?);
    Ok(row)
}

fn outcome_columns(ending: Option<&Ending>) -> Result<Vec<Param<'_>>> {
    let (json, blob) = match ending.and_then(|ending| ending.result.as_ref()) {
        Some(StoredResult::Json(json)) => (Some(json), None),
        Some(StoredResult::Blob(hash)) => (None, Some(*hash)),
        None => (None, None),
    };
    Ok(row![
        ending.map_or(Status::Running, |ending| ending.status),
        ending.map(|ending| ending.ended_at),
        ending.map(|ending| ending.events),
        json,
        blob,
        ending.and_then(|ending| ending.failure.as_ref()).map(to_json).transpose()?,
        ending
            .map(|ending| &ending.warnings)
            .filter(|all| !all.is_empty())
            .map(to_json)
            .transpose()?,
    ])
}
