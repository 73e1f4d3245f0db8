use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use stepwell_engine::{ErrorKind, ExecutionId, Failure, Seq, Status, TaskError};
use stepwell_store::*;

use crate::fixtures::*;

on_both!(
    every_field_comes_back,
    one_batch_may_start_and_end_an_execution,
    a_journal_is_read_from_any_event,
    bodies_are_opaque,
    a_taken_sequence_fails_the_whole_batch,
    only_the_owner_at_its_epoch_may_write,
    an_execution_ends_once,
    an_execution_is_resumed_once_as_a_child_too,
    a_blob_is_kept_once_for_its_tree,
    an_abandoned_commit_is_all_or_nothing,
);

async fn every_field_comes_back(place: Place) {
    let (store, lease) = place.process().await;
    let new = NewExecution {
        version: Some(u32::MAX),
        catalog_id: Some(CatalogId(i64::MAX)),
        pin: Pin::Bundled { bundle: ContentHash::of(b"text"), file: 3 },
        directory: Some(OsString::from_vec(b"/not/utf-8/\xff".to_vec()).into()),
        role: Role::Admin,
        accepted_by: Acceptor::Command,
        resumed_from: Some(ExecutionId(77)),
        path: "caf\u{e9}/it's \"{here}\"".into(),
        ..child(&lease, &execution(&lease, "parent"), 9)
    };
    store.commit(starting(&lease, &[&new])).await.unwrap();
    store.commit(appending(&lease, append(new.id, 1, 4))).await.unwrap();
    let running = Execution {
        accepted: new.clone(),
        owner: lease.owner(),
        epoch: Epoch(0),
        status: Status::Running,
        ended_at: None,
        events: 5,
        result: None,
        warnings: Vec::new(),
        failure: None,
    };
    assert_eq!(store.execution(new.id).await.unwrap().as_ref(), Some(&running));

    let error = TaskError::relayed(ErrorKind::Exit, "it broke\0");
    let failure = Some(Failure {
        step: None,
        item: Some(2),
        task: None,
        tool: None,
        attempts: 3,
        event: Seq(4),
        error,
    });
    let result = Some(StoredResult::Blob(ContentHash::of(b"large")));
    let end = Ending {
        events: 5,
        result: result.clone(),
        failure: failure.clone(),
        ..ending(new.id, Status::Failed)
    };
    let ended = Execution {
        status: Status::Failed,
        ended_at: Some(end.ended_at),
        result,
        failure,
        ..running
    };
    store.commit(finishing(&lease, end)).await.unwrap();
    assert_eq!(place.open().await.execution(new.id).await.unwrap(), Some(ended));
    assert_eq!(store.execution(ExecutionId(1)).await.unwrap(), None);
}

async fn one_batch_may_start_and_end_an_execution(place: Place) {
    let (store, lease) = place.process().await;
    let (older, new) = (start(&store, &lease).await, execution(&lease, "quick"));
    let result = Some(StoredResult::Json("{\"n\":1}".into()));
    let mut batch = starting(&lease, &[&new]);
    for id in [new.id, older] {
        batch.appends.extend([append(id, 1, 2), append(id, 3, 1)]);
        batch.endings.push(Ending {
            events: 4,
            result: result.clone(),
            ..ending(id, Status::Completed)
        });
    }
    store.commit(batch.clone()).await.unwrap();
    for id in [new.id, older] {
        let row = store.execution(id).await.unwrap().unwrap();
        assert_eq!((row.status, row.events, &row.result), (Status::Completed, 4, &result));
        assert_eq!(store.journal(id, Seq(0), 10).await.unwrap().len(), 3);
    }
}

async fn a_journal_is_read_from_any_event(place: Place) {
    let (store, lease) = place.process().await;
    let id = start(&store, &lease).await;
    start(&store, &lease).await;
    for (first_seq, events) in [(1, 3), (4, 2), (6, 1)] {
        store.commit(appending(&lease, append(id, first_seq, events))).await.unwrap();
    }
    let pages: [(u32, u32, &[u32]); 5] =
        [(0, 9, &[0, 1, 4, 6]), (3, 2, &[1, 4]), (4, 9, &[4, 6]), (6, 9, &[6]), (7, 9, &[])];
    for (from, max_rows, expected) in pages {
        let rows = store.journal(id, Seq(from), max_rows).await.unwrap();
        assert_eq!(rows.iter().map(|row| row.first_seq.0).collect::<Vec<_>>(), expected);
    }
    let row = store.journal_row(id, Seq(5)).await.unwrap().unwrap();
    assert_eq!((row.next_seq(), row.body.as_str()), (Seq(6), "[4]"));
    assert_eq!(store.journal_row(id, Seq(7)).await.unwrap(), None);
}

async fn bodies_are_opaque(place: Place) {
    let (store, lease) = place.process().await;
    let id = start(&store, &lease).await;
    let bodies = ["", "NULL", "{a,\"b\"}", "\\u0000 \\ ' $1 ?", "\u{1f30a}\u{e9}\r\n", "007"];
    let seals = [Some(vec![]), None, Some(vec![0]), Some((0..=255).collect())];
    let mut batch = Batch::new(lease.owner());
    for (seq, (body, sealed)) in
        (1..).zip(bodies.iter().cycle().zip(seals.iter().cycle()).take(600))
    {
        batch.appends.push(Append {
            body: body.to_string().into(),
            sealed: sealed.clone(),
            ..append(id, seq, 1)
        });
    }
    store.commit(batch.clone()).await.unwrap();
    let read = store
        .journal(id, Seq(1), 1000)
        .await
        .unwrap()
        .into_iter()
        .map(|row| (row.body, row.sealed));
    assert!(
        read.eq(batch.appends.into_iter().map(|append| (append.body.to_string(), append.sealed)))
    );
}

async fn a_taken_sequence_fails_the_whole_batch(place: Place) {
    let (store, lease) = place.process().await;
    let id = start(&store, &lease).await;
    store.commit(appending(&lease, append(id, 1, 3))).await.unwrap();
    // The last would leave a gap.
    for taken in [0, 1, 3, 5] {
        let bystander = execution(&lease, "bystander");
        let mut batch = starting(&lease, &[&bystander]);
        batch.appends.push(append(id, taken, 2));
        assert_moved(store.commit(batch.clone()).await, id);
        assert_eq!(store.execution(bystander.id).await.unwrap(), None);
        assert_eq!(store.journal(bystander.id, Seq(0), 1).await.unwrap(), []);
    }
    store.commit(appending(&lease, append(id, 4, 1))).await.unwrap();
}

async fn only_the_owner_at_its_epoch_may_write(place: Place) {
    let ((store, lease), (_, stranger)) = (place.process().await, place.process().await);
    let id = start(&store, &lease).await;
    for (writer, epoch) in [(&stranger, Epoch(0)), (&lease, Epoch(1))] {
        assert_moved(
            store.commit(appending(writer, Append { epoch, ..append(id, 1, 1) })).await,
            id,
        );
        assert_moved(
            store.commit(finishing(writer, Ending { epoch, ..ending(id, Status::Failed) })).await,
            id,
        );
    }
    let unknown = lease.next_id();
    assert_moved(store.commit(appending(&lease, append(unknown, 0, 1))).await, unknown);
    let row = store.execution(id).await.unwrap().unwrap();
    assert_eq!((row.status, row.events), (Status::Running, 1));
}

async fn an_execution_ends_once(place: Place) {
    let (store, lease) = place.process().await;
    let id = start(&store, &lease).await;
    store.commit(finishing(&lease, ending(id, Status::Cancelled))).await.unwrap();
    assert_moved(store.commit(finishing(&lease, ending(id, Status::Completed))).await, id);
    assert_eq!(store.execution(id).await.unwrap().unwrap().status, Status::Cancelled);
}

async fn an_execution_is_resumed_once_as_a_child_too(place: Place) {
    let (store, lease) = place.process().await;
    let (resumed_from, parent) = (Some(start(&store, &lease).await), execution(&lease, "parent"));
    let first = NewExecution { resumed_from, ..execution(&lease, "child") };
    let second = NewExecution { resumed_from, ..child(&lease, &parent, 1) };
    let refused = refused(second.id, StartConflict::AlreadyResumed);
    assert_eq!(store.commit(starting(&lease, &[&parent, &first, &second])).await, refused);
    store.commit(starting(&lease, &[&first])).await.unwrap();
    assert_eq!(store.commit(starting(&lease, &[&parent, &second])).await, refused);
}

async fn a_blob_is_kept_once_for_its_tree(place: Place) {
    let (store, lease) = place.process().await;
    let (root, other) = (start(&store, &lease).await, start(&store, &lease).await);
    let bytes: Vec<u8> = (0..=250).cycle().take(1_000_000).collect();
    let blob = Blob { root, hash: ContentHash::of(&bytes), bytes };
    for _ in 0..2 {
        store
            .commit(Batch { blobs: vec![blob.clone(); 2], ..Batch::new(lease.owner()) })
            .await
            .unwrap();
    }
    assert_eq!(store.blob(other, blob.hash).await.unwrap(), None);
    assert!(store.blob(root, blob.hash).await.unwrap() == Some(blob.bytes));
}

async fn an_abandoned_commit_is_all_or_nothing(place: Place) {
    let ((store, lease), (other_store, other)) = (place.process().await, place.process().await);
    for millis in 0..4 {
        let many: Vec<_> = (0..200).map(|_| execution(&lease, &format!("try {millis}"))).collect();
        let batch = starting(&lease, &many.iter().collect::<Vec<_>>());
        drop(
            tokio::time::timeout(Duration::from_millis(millis), store.commit(batch.clone())).await,
        );
        // Neither this process nor another is left waiting for its lock.
        start(&other_store, &other).await;
        start(&store, &lease).await;
        let filter = ExecutionFilter {
            path: Some(format!("try {millis}")),
            limit: 999,
            ..Default::default()
        };
        let rows = store.executions(&filter).await.unwrap();
        assert!([0, 200].contains(&rows.len()) && rows.iter().all(|row| row.events == 1));
    }
}

#[tokio::test]
async fn postgres_reporting_a_full_disk_is_told_from_a_conflict() {
    let database = stepwell_tests::Database::fresh();
    let (store, lease) = Place::Postgres(database.clone()).process().await;
    database.sql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER no_room BEFORE INSERT ON journal EXECUTE FUNCTION no_room()",
    );
    let outcome = store.commit(starting(&lease, &[&execution(&lease, "job")])).await;
    assert!(matches!(outcome, Err(Error::DiskFull(_))), "{outcome:?}");
    assert!(matches!(store.check_room().await, Err(Error::DiskFull(_))));
    database.sql("DROP TRIGGER no_room ON journal");
    store.check_room().await.unwrap();
}
