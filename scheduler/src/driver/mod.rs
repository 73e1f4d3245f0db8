//! Carries out the core's actions, and feeds it what comes of them. It decides nothing.

mod computing;
mod housekeeping;
mod keys;
mod nats;
mod output;
mod package_locks;
mod watchers;

use std::any::Any;
use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashMapExt};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use parking_lot::Mutex;
use stepwell_engine::{ExecutionId, Secrets, Seq, Status, TaskId, Value};
use stepwell_store::{Lease, Store, now};
use stepwell_worker::remote::wire::{AttemptId, Peer};
use stepwell_worker::threads::{HEAVY_BYTES, aside, polled_aside};
use stepwell_worker::without_panic;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::computing::Computing;
pub use self::nats::Nats;
pub use self::output::keep_output;
use self::watchers::Watchers;
use crate::core::{
    Action, Admission, Core, Done, Finished, HeldLease, Identity, Input, NewRun, Now, ToCluster,
    Work, offer_of,
};
use crate::garbage::discard;
use crate::ledger::Ledger;
use crate::limits::RETRY_PAUSE;
use crate::recall::Recall;
use crate::{Config, Error, Host, Metrics, Result};

/// After this, callers hear that a run has completed, and its review goes on without them.
const REVIEW_WAIT: Duration = Duration::from_secs(2);
const MESSAGES_PER_ROUND: usize = 512;
/// After such a round, the next is taken to be slow too, and kept from holding up requests.
const SLOW_ROUND: Duration = Duration::from_millis(20);
/// The core is looked at this often even with nothing due, so that a commit that hangs is noticed.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub type Sender = mpsc::UnboundedSender<Message>;
pub type EndWaiter = oneshot::Sender<Result<Finished>>;

pub enum Message {
    Input(Input),
    Start(Box<NewRun>, oneshot::Sender<Result<Admission>>, EndWaiter),
    /// The next three drop their sender if the execution is not in memory, or leaves it.
    Cancel(ExecutionId, Option<String>, EndWaiter),
    AwaitEnd(ExecutionId, EndWaiter),
    AwaitEvents(ExecutionId, Seq, oneshot::Sender<()>),
    Adopt(ExecutionId, oneshot::Sender<Result<bool>>),
    Reviewed(Box<Finished>),
    Lease(Arc<Lease>),
    /// Drops its sender unless the task is running for this scheduler.
    ReadSecrets(TaskId, oneshot::Sender<Secrets>),
    ReadLedger(Box<dyn FnOnce(&Ledger) + Send>),
    /// It happened on another thread, in work for the core.
    Panic(Box<dyn Any + Send>),
}

/// What the driver shares with the handle, and with its own background tasks.
pub struct Shared {
    pub began: Instant,
    pub store: Store,
    pub config: Config,
    pub metrics: Arc<Metrics>,
    /// Each has the store looked at before the next poll.
    pub has_mail: Notify,
    pub has_taken: Notify,
    /// Set once an execution here has had a `concurrency`.
    pub has_tickets: CancellationToken,
    pub trouble: Mutex<Option<Error>>,
    /// Output is stored one piece at a time, so that it keeps its order and leaves the store to the commits.
    pub output_turn: tokio::sync::Mutex<()>,
    pub has_panicked: CancellationToken,
    pub has_ended: CancellationToken,
}

struct Driver {
    core: Core,
    shared: Arc<Shared>,
    host: Arc<dyn Host>,
    sender: Sender,
    lease: watch::Sender<Arc<Lease>>,
    cluster: Option<mpsc::UnboundedSender<ToCluster>>,
    commit: Option<BoxFuture<'static, stepwell_store::Result<()>>>,
    jobs: HashMap<AttemptId, AbortOnDropHandle<()>>,
    computing: Computing,
    watchers: Watchers,
    /// They have ended, and those who wait for them hear of it after the host's review.
    in_review: HashSet<ExecutionId>,
    actions: Vec<Action>,
}

/// Takes a lease, and runs the scheduler until it is stopped.
pub async fn start(
    shared: Arc<Shared>,
    host: Arc<dyn Host>,
    nats: Option<Nats>,
) -> Result<(Sender, watch::Receiver<Arc<Lease>>)> {
    let first_lease = Arc::new(shared.lease().await?);
    let ((sender, inbox), (lease, leases)) =
        (mpsc::unbounded_channel(), watch::channel(first_lease.clone()));
    let identity = match &nats {
        Some(nats) => Identity::InCluster(nats.hub.me()),
        None => Identity::Alone(Peer(first_lease.owner().0.unsigned_abs())),
    };
    let cluster = nats.map(|nats| nats.serve(shared.clone(), leases.clone(), sender.clone()));
    tokio::spawn(housekeeping::keep_house(shared.clone(), leases.clone(), sender.clone()));
    let at_start = Now { wall: now(), steady: shared.began.elapsed(), is_leased: false };
    let mut driver = Driver {
        core: Core::new(
            shared.config.clone(),
            identity,
            host.clone(),
            shared.metrics.clone(),
            at_start,
        ),
        shared,
        host,
        sender: sender.clone(),
        lease,
        cluster,
        commit: None,
        jobs: HashMap::new(),
        computing: Computing::new(sender.clone()),
        watchers: Watchers::default(),
        in_review: HashSet::new(),
        actions: Vec::new(),
    };
    driver.receive(Message::Lease(first_lease));
    tokio::spawn(driver.run_to_end(inbox));
    Ok((sender, leases))
}

impl Driver {
    async fn run_to_end(mut self, inbox: mpsc::UnboundedReceiver<Message>) {
        let has_panicked = AssertUnwindSafe(self.run(inbox)).catch_unwind().await.is_err();
        let (shared, lease) = (self.shared.clone(), self.lease.borrow().clone());
        if has_panicked {
            tracing::error!("the scheduler panicked, and hands its executions over");
            shared.has_panicked.cancel();
        }
        // Tasks are stopped before anyone can adopt them.
        drop(self);
        if let Err(error) = lease.release().await {
            tracing::warn!(%error, "the lease was not released, and will lapse");
        }
        shared.has_ended.cancel();
    }

    async fn run(&mut self, mut inbox: mpsc::UnboundedReceiver<Message>) {
        let mut messages = Vec::with_capacity(MESSAGES_PER_ROUND);
        let mut alarm = pin!(tokio::time::sleep(Duration::ZERO));
        let mut was_slow = false;
        while !self.core.has_stopped() || !self.in_review.is_empty() {
            let pause = self.core.pause(self.now()).unwrap_or(LONGEST_PAUSE);
            let due = Instant::now() + pause;
            // An early alarm is harmless, and costs less than setting one at every round.
            if !pause.is_zero() && (alarm.is_elapsed() || due < alarm.deadline()) {
                alarm.as_mut().reset(due);
            }
            tokio::select! {
                biased;
                Some(result) = OptionFuture::from(self.commit.as_mut()) => {
                    self.commit = None;
                    self.feed(Input::Committed(result));
                    // Its tasks get under way before the next commit is put together.
                    tokio::task::yield_now().await;
                }
                _ = inbox.recv_many(&mut messages, MESSAGES_PER_ROUND) => {}
                () = tokio::task::yield_now(), if pause.is_zero() => {}
                () = &mut alarm, if !pause.is_zero() => {}
            }
            // Whatever has arrived by now shares the next commit.
            while messages.len() < MESSAGES_PER_ROUND
                && let Ok(message) = inbox.try_recv()
            {
                messages.push(message);
            }
            let began = Instant::now();
            aside(was_slow || messages.iter().any(Message::is_heavy), || {
                messages.drain(..).for_each(|message| self.receive(message));
                self.feed(Input::Tick);
                self.feed(Input::Flush);
            });
            was_slow = began.elapsed() > SLOW_ROUND;
            *self.shared.trouble.lock() = self.core.trouble();
        }
    }

    fn now(&self) -> Now {
        let is_leased = !self.lease.borrow().time_left().is_zero();
        Now { wall: now(), steady: self.shared.began.elapsed(), is_leased }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Input(input) => {
                if let Input::Done(attempt, _) = &input {
                    self.jobs.remove(attempt).map(AbortOnDropHandle::detach);
                }
                self.feed(input);
            }
            Message::Start(run, admitted, ended) => {
                let call = self.watchers.add_caller(admitted, ended);
                self.feed(Input::Start(call, run));
            }
            Message::Cancel(id, reason, waiter) => {
                self.receive(Message::AwaitEnd(id, waiter));
                self.feed(Input::Cancel(id, reason));
            }
            Message::AwaitEnd(id, waiter) => {
                if self.core.stored(id).is_some() || self.in_review.contains(&id) {
                    self.watchers.await_end(id, waiter);
                }
            }
            Message::AwaitEvents(id, seen, waiter) => match self.core.stored(id) {
                Some(stored) if stored > seen => _ = waiter.send(()),
                Some(_) => self.watchers.await_events(id, waiter),
                None => {}
            },
            Message::Adopt(root, waiter) => {
                self.watchers.await_adoption(root, waiter);
                self.feed(Input::Adopt(root));
            }
            Message::Reviewed(finished) => {
                self.in_review.remove(&finished.id);
                self.tell_end(*finished);
            }
            Message::Lease(lease) => {
                let held_lease = HeldLease { owner: lease.owner(), ids: lease.ids() };
                self.lease.send_replace(lease);
                self.feed(Input::Leased(held_lease));
            }
            Message::ReadSecrets(task, reply) => {
                _ = self.core.secrets_for(task).map(|secrets| reply.send(secrets.clone()));
            }
            Message::ReadLedger(read) => self.core.ledger(self.now()).map_or((), read),
            Message::Panic(panic) => std::panic::resume_unwind(panic),
        }
    }

    fn feed(&mut self, input: Input) {
        let (now, mut actions) = (self.now(), std::mem::take(&mut self.actions));
        actions.extend(self.core.handle(input, now));
        actions.drain(..).for_each(|action| self.act(action));
        self.actions = actions;
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Commit(batch) => {
                let shared = self.shared.clone();
                self.commit = Some(Box::pin(async move { shared.commit(batch).await }));
            }
            Action::Take(roots) => {
                let lease = self.lease.borrow().clone();
                self.ask(|shared, _| async move {
                    let taken = lease.take(&roots, shared.config.acceptor).await;
                    if taken.as_ref().is_ok_and(|trees| !trees.is_empty()) {
                        shared.has_taken.notify_waiters();
                    }
                    Input::Taken(taken)
                })
            }
            Action::Load(root, epoch, members) => self.ask(|shared, host| async move {
                let recall = shared.recall(&*host);
                let loaded = AssertUnwindSafe(recall.tree(&members)).catch_unwind().await;
                let panicked = |_| Err(Error::Damaged("its replay panicked; see the log".into()));
                Input::Loaded(root, epoch, loaded.unwrap_or_else(panicked))
            }),
            Action::ChangeTickets(changes) => self.ask(|shared, _| async move {
                shared.has_tickets.cancel();
                let admitted = shared.store.change_tickets(&changes).await;
                shared.has_mail.notify_waiters();
                Input::TicketsChanged(admitted)
            }),
            Action::Resolve(id, program, directory, need) => self.ask(|_, host| async move {
                let answer = host.look_up(id, &program, directory, &need).await;
                Input::Resolved(id, need, answer)
            }),
            Action::Begin(attempt, work) => {
                let (shared, host, sender) =
                    (self.shared.clone(), self.host.clone(), self.sender.clone());
                let job = tokio::spawn(async move {
                    let is_heavy = work.is_heavy();
                    let work = pin!(carry_out(&shared, &*host, attempt, work));
                    let done = polled_aside(is_heavy, work).await;
                    _ = sender.send(Message::Input(Input::Done(attempt, done)));
                });
                self.jobs.insert(attempt, AbortOnDropHandle::new(job));
            }
            Action::Turn(turn) => _ = tokio::spawn(self.computing.clone().run_turn(turn)),
            Action::Draft(draft) => {
                tokio::spawn(self.computing.clone().write_draft(draft, self.shared.clone()));
            }
            Action::Discard(garbage) => discard(garbage),
            Action::Abort(attempt) => _ = self.jobs.remove(&attempt),
            Action::Admitted(call, answer) => self.watchers.admitted(call, answer),
            Action::Adopted(root, answer) => self.watchers.adopted(root, &answer),
            Action::Stored(id) => self.watchers.stored(id),
            Action::Ended(finished, path) => self.ended(finished, path),
            Action::Export(spans) => self.host.export(spans),
            Action::Released(id, error) => self.watchers.ended(id, error.map(Err)),
            Action::Cluster(message) => {
                _ = self.cluster.as_ref().map(|cluster| cluster.send(message))
            }
        }
    }

    fn ended(&mut self, mut finished: Box<Finished>, path: Option<String>) {
        let path = path.filter(|_| finished.status == Status::Completed);
        let Some(review) = path.and_then(|path| self.host.review(finished.id, &path)) else {
            return self.tell_end(*finished);
        };
        self.in_review.insert(finished.id);
        let sender = self.sender.clone();
        tokio::spawn(async move {
            finished
                .warnings
                .extend(tokio::time::timeout(REVIEW_WAIT, review).await.unwrap_or_default());
            _ = sender.send(Message::Reviewed(finished));
        });
    }

    fn tell_end(&mut self, finished: Finished) {
        let large = finished.result.outweighs(HEAVY_BYTES).then(|| finished.result.clone());
        self.watchers.ended(finished.id, Some(Ok(finished)));
        large.into_iter().for_each(discard);
    }

    fn ask<F: Future<Output = Input> + Send + 'static>(
        &self,
        question: impl FnOnce(Arc<Shared>, Arc<dyn Host>) -> F,
    ) {
        let (answer, sender) =
            (question(self.shared.clone(), self.host.clone()), self.sender.clone());
        tokio::spawn(async move { _ = sender.send(Message::Input(answer.await)) });
    }
}

async fn carry_out(shared: &Shared, host: &dyn Host, attempt: AttemptId, work: Work) -> Done {
    let failed = |error| Done::Outcome(Box::new(Err(error).into()));
    match work {
        Work::Run(task) => Done::Outcome(Box::new(without_panic(host.run(*task)).await)),
        Work::Complete(task) => {
            let offer = host.complete(*task).await.and_then(|task| offer_of(attempt, &task));
            offer.map_or_else(failed, |offer| Done::Completed(Box::new(offer)))
        }
        Work::Prepare(call) => {
            let recall = shared.recall(host);
            match Box::pin(patiently(|| recall.child(&call))).await {
                Ok(child) => Done::Prepared(Box::new(child)),
                Err(error) => failed(error.into_task_error()),
            }
        }
    }
}

impl Shared {
    pub fn recall<'a>(&'a self, host: &'a dyn Host) -> Recall<'a, Store> {
        Recall { archive: &self.store, programs: host, keys: &self.config.keys }
    }
}

impl Message {
    fn is_heavy(&self) -> bool {
        match self {
            Self::Start(run, ..) => Value::outweigh(run.payload.values(), HEAVY_BYTES),
            Self::Input(Input::Loaded(_, _, Ok(loaded))) => loaded.bytes > HEAVY_BYTES,
            _ => false,
        }
    }
}

/// Waits out a database outage, which must not fail a task.
pub async fn patiently<T, E: Into<Error>, F: Future<Output = Result<T, E>>>(
    mut attempt: impl FnMut() -> F,
) -> Result<T> {
    loop {
        match attempt().await.map_err(Into::into) {
            Err(Error::Unavailable(_)) => {}
            settled => return settled,
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}
