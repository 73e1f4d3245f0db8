//! Databases to test on, and rows to put in them.

use stepwell_engine::Json;
use stepwell_engine::{ExecutionId, Seq, Status};
use stepwell_store::*;
use stepwell_store::{NewResource, ResourceKind, Triggers};
use stepwell_tests::Database;
use tempfile::TempDir;

/// An empty database. Each `open` stands for another process.
pub enum Place {
    Sqlite(TempDir),
    Postgres(Database),
}

impl Place {
    pub fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().unwrap())
    }

    pub fn postgres() -> Self {
        Self::Postgres(Database::fresh())
    }

    pub async fn try_open(&self) -> Result<Store> {
        match self {
            Self::Sqlite(home) => Store::open_sqlite(home.path()).await,
            Self::Postgres(database) => Store::open_postgres(&database.url()).await,
        }
    }

    pub async fn open(&self) -> Store {
        self.try_open().await.unwrap()
    }

    pub async fn process(&self) -> (Store, Lease) {
        let store = self.open().await;
        let lease = store.lease().await.unwrap();
        // So that a slow machine cannot let it lapse in mid-test.
        if let Self::Postgres(database) = self {
            let owner = lease.owner();
            database.sql(&format!(
                "UPDATE leases SET expires_at = expires_at + 3600000 WHERE owner = {owner}"
            ));
        }
        (store, lease)
    }
}

pub fn someone() -> Actor {
    Actor { name: "ci".into(), token: Some(7) }
}

pub fn execution(lease: &Lease, path: &str) -> NewExecution {
    let id = lease.next_id();
    NewExecution {
        rights: Default::default(),
        id,
        root: id,
        parent: None,
        depth: 0,
        path: path.into(),
        version: None,
        catalog_id: None,
        pin: Pin::Entry(CatalogId(1)),
        directory: None,
        role: Role::Run,
        started_by: Some(someone()),
        accepted_by: Acceptor::Server,
        resumed_from: None,
        reaction: None,
        started_at: now(),
    }
}

pub fn child(lease: &Lease, parent: &NewExecution, task: u32) -> NewExecution {
    NewExecution {
        root: parent.root,
        parent: Some(Parent { execution: parent.id, task: Some(Seq(task)) }),
        depth: parent.depth + 1,
        accepted_by: parent.accepted_by,
        ..execution(lease, "child")
    }
}

pub fn append(execution: ExecutionId, first_seq: u32, events: u32) -> Append {
    let body = format!("[{first_seq}]");
    Append {
        execution,
        epoch: Epoch(0),
        first_seq: Seq(first_seq),
        events,
        version: 1,
        body: body.into(),
        sealed: None,
    }
}

pub fn ending(execution: ExecutionId, status: Status) -> Ending {
    Ending {
        execution,
        epoch: Epoch(0),
        status,
        ended_at: now(),
        events: 1,
        result: None,
        failure: None,
        warnings: Vec::new(),
    }
}

/// A batch that starts these executions, each with one event.
pub fn starting(lease: &Lease, executions: &[&NewExecution]) -> Batch {
    Batch {
        executions: executions.iter().copied().cloned().collect(),
        appends: executions.iter().map(|new| append(new.id, 0, 1)).collect(),
        ..Batch::new(lease.owner())
    }
}

pub fn appending(lease: &Lease, append: Append) -> Batch {
    Batch { appends: vec![append], ..Batch::new(lease.owner()) }
}

pub fn finishing(lease: &Lease, ending: Ending) -> Batch {
    Batch { endings: vec![ending], ..Batch::new(lease.owner()) }
}

pub async fn start(store: &Store, lease: &Lease) -> ExecutionId {
    let new = execution(lease, "job");
    store.commit(starting(lease, &[&new])).await.unwrap();
    new.id
}

pub fn ids(executions: &[Execution]) -> Vec<ExecutionId> {
    executions.iter().map(|execution| execution.id).collect()
}

pub fn refused(start: ExecutionId, conflict: StartConflict) -> Result<()> {
    Err(Refusal::Starts(vec![(start, conflict)]).into())
}

#[track_caller]
pub fn assert_moved(outcome: Result<()>, execution: ExecutionId) {
    assert_eq!(outcome, Err(Refusal::Moved(vec![execution]).into()));
}

pub fn resource<'a>(
    path: &'a str,
    kind: ResourceKind,
    content: &'a str,
    document: &'a Json,
) -> NewResource<'a> {
    NewResource {
        author: None,
        path,
        kind,
        content,
        document,
        triggers: Triggers::default(),
        scripts: Default::default(),
    }
}
