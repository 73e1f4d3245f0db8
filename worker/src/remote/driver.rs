//! Connects a [`Holder`] to NATS, the clock and the tools.

use std::collections::HashMap;
use std::pin::pin;
use std::time::{Duration, Instant};

use async_nats::Message;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt};
use stepwell_engine::{Outcome, Task, TaskError, TaskId, ToolKind};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::channel::{NEW_SERVER, PoolKey};
use super::connection::{Error, NatsOptions};
use super::holder::{Action, Holder};
use super::limits::{ANSWER_WITHIN, DEFAULT_SLOTS, SLOTS, TICK};
use super::link::{Address, Link};
use super::tickets::Puller;
use super::wire::{AttemptId, Body, Profile, ToServer, ToWorker, decode, read, write};
use crate::limits::OUTPUT_PATIENCE;
use crate::threads::{HEAVY_BYTES, aside, on_own_thread};
use crate::{
    LockReply, LockRequest, OutputSink, PackageLocks, Piece, Worker, WorkerOptions, without_panic,
};

const INPUTS_PER_TURN: usize = 256;
const TASK: &str = "the task";
const HOST_NAME_FILE: &str = "/proc/sys/kernel/hostname";

enum Event {
    Fetched(AttemptId, Option<Body>),
    Finished(AttemptId, Body),
}

struct Driver {
    link: Link,
    tools: Worker,
    name: String,
    tasks: Handle,
    holder: Holder,
    started: Instant,
    events: mpsc::UnboundedSender<Event>,
    puller: Puller,
    wants_ticket: bool,
    slots: usize,
    jobs: HashMap<AttemptId, JoinHandle<()>>,
}

pub struct WorkerSettings {
    pub nats: NatsOptions,
    /// What `token worker-key` prints.
    pub worker_key: String,
    pub pool: Option<String>,
    pub slots: Option<usize>,
    pub tools: WorkerOptions,
}

/// Runs a pool's tasks. After `drain` it returns once all that it holds is recorded; after `abort`, at once.
///
/// Tasks run on the caller's runtime. NATS and the bookkeeping get a thread of their own, so that a
/// task that keeps the runtime busy with a large value cannot make the worker seem dead.
pub fn work(
    settings: WorkerSettings,
    drain: CancellationToken,
    abort: CancellationToken,
) -> BoxFuture<'static, Result<(), Error>> {
    Box::pin(async {
        let served = on_own_thread(serve(settings, Handle::current(), drain, abort)).await;
        served.map_err(|cause| Error::Unavailable(format!("the worker cannot run: {cause}")))?
    })
}

async fn serve(
    settings: WorkerSettings,
    tasks: Handle,
    drain: CancellationToken,
    abort: CancellationToken,
) -> Result<(), Error> {
    let key = PoolKey::read(&settings.worker_key, settings.pool.as_deref());
    let PoolKey { pool, channel } = key.map_err(Error::Invalid)?;
    let slots = settings.slots.unwrap_or(DEFAULT_SLOTS);
    if !(1..=SLOTS).contains(&slots) {
        return Err(Error::Invalid(format!("a worker has from 1 to {SLOTS} slots, not {slots}")));
    }
    let link = Link::connect(&settings.nats, channel).await?;
    let (mut drain, mut abort) = (pin!(drain.cancelled().fuse()), pin!(abort.cancelled()));
    tokio::select! {
        found = link.find_server() => found?,
        () = &mut drain => return Ok(()),
    }
    let mut messages = link.listen(Address::Workers).await?.ready_chunks(INPUTS_PER_TURN);
    let (sender, mut events) = mpsc::unbounded_channel();
    let mut tickets = link.subscribe(Address::Puller(link.me())).await?;
    let mut new_servers = link.subscribe_to(NEW_SERVER.into()).await?;
    let puller = Puller::new(link.clone(), &pool);

    let host = tokio::fs::read_to_string(HOST_NAME_FILE).await.unwrap_or("worker".into());
    let name = format!("{}:{}", host.trim(), std::process::id());
    tracing::info!(name, pool, slots, "the worker is ready");
    let version = env!("CARGO_PKG_VERSION").into();
    let holder = Holder::new(Profile { id: link.me(), name: name.clone(), pool, slots, version });
    let mut driver = Driver {
        link,
        tools: Worker::new(settings.tools),
        name,
        tasks,
        holder,
        started: Instant::now(),
        events: sender,
        puller,
        wants_ticket: false,
        slots,
        jobs: HashMap::new(),
    };

    let mut tick = tokio::time::interval(TICK);
    tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut batch = Vec::new();
    while !driver.holder.has_drained() {
        tokio::select! {
            Some(messages) = messages.next() => messages.into_iter().for_each(|m| driver.receive(m)),
            Some(message) = tickets.next() => {
                if let Some(ticket) = driver.link.open(&message) {
                    driver.puller.keep(ticket).await;
                }
            }
            _ = events.recv_many(&mut batch, INPUTS_PER_TURN) => {
                batch.drain(..).for_each(|event| driver.handle(event));
            }
            Some(_) = new_servers.next() => driver.holder.beat_at_once(),
            _ = tick.tick() => {}
            () = &mut drain => {
                tracing::info!(tasks = driver.jobs.len(), "draining");
                driver.holder.drain();
                driver.puller.leave().await;
            }
            () = &mut abort => break,
        }
        driver.act().await;
    }
    driver.leave().await;
    Ok(())
}

impl Driver {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn receive(&mut self, message: Message) {
        match self.link.open(&message) {
            Some(ToWorker::Answer { server, request, grants, over }) => {
                self.holder.answer(server, request, grants, &over, self.now())
            }
            Some(ToWorker::Notice { server, mine, over }) => {
                self.holder.notice(server, &mine, &over, self.now())
            }
            Some(ToWorker::RollCall(call)) => self.holder.roll_call(call),
            Some(ToWorker::Fetch(fetch)) => {
                self.link.serve(message, fetch.offset, self.holder.outcome(fetch.task).cloned())
            }
            None => {}
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Fetched(task, input) => {
                self.jobs.remove(&task);
                self.holder.fetched(task, input);
            }
            Event::Finished(task, outcome) => {
                self.jobs.remove(&task);
                self.holder.finished(task, outcome);
            }
        }
    }

    async fn act(&mut self) {
        self.advance().await;
        while self.wants_ticket
            && let Some(ticket) = self.puller.take().await
        {
            self.wants_ticket = false;
            self.holder.ticket(Some(ticket), self.now());
            self.advance().await;
        }
        if self.jobs.len() >= self.slots || self.puller.has_left() {
            self.puller.give_back().await;
        }
    }

    async fn advance(&mut self) {
        for action in self.holder.advance(self.now()) {
            match action {
                Action::Send(server, request) => {
                    self.link.send(Address::Peer(server), &ToServer::Request(request)).await
                }
                Action::Beat(heartbeat) => {
                    self.link.send(Address::Servers, &ToServer::Heartbeat(heartbeat)).await;
                    self.puller.renew().await;
                }
                Action::Pull => self.wants_ticket = true,
                Action::Fetch { task, server, bytes } => {
                    let link = self.link.clone();
                    self.spawn(self.tasks.clone(), task, async move {
                        Event::Fetched(task, link.fetch(server, task, bytes, ToServer::Fetch).await)
                    });
                }
                Action::Run(task, input) => {
                    let small = input.is_json_within(HEAVY_BYTES).then(|| read(&input, TASK));
                    let runtime = self.runtime_for(small.as_ref().and_then(|it| it.as_ref().ok()));
                    let tools = self.tools.clone();
                    let (name, link) = (self.name.clone(), self.link.clone());
                    let job = async move {
                        let input = match small {
                            Some(small) => small,
                            None => decode(input, TASK).await,
                        };
                        Event::Finished(task, run(tools, name, link, input).await)
                    };
                    self.spawn(runtime, task, job);
                }
                Action::Stop(task) => self.jobs.remove(&task).iter().for_each(JoinHandle::abort),
            }
        }
    }

    /// An HTTP call only waits, or moves aside. Handing it to a lone other thread and back would gain nothing.
    fn runtime_for(&self, small: Option<&Task>) -> Handle {
        let stays = self.tasks.metrics().num_workers() == 1
            && small.is_some_and(|task| task.kind == ToolKind::Http);
        if stays { Handle::current() } else { self.tasks.clone() }
    }

    fn spawn(
        &mut self,
        on: Handle,
        task: AttemptId,
        job: impl Future<Output = Event> + Send + 'static,
    ) {
        let events = self.events.clone();
        self.jobs.insert(task, on.spawn(async move { _ = events.send(job.await) }));
    }

    /// Tasks are stopped before the servers hear, so that none runs beside its own restart.
    async fn leave(self) {
        self.jobs.values().for_each(JoinHandle::abort);
        let now = self.now();
        futures_util::future::join_all(self.jobs.into_values()).await;
        self.link.send(Address::Servers, &ToServer::Heartbeat(self.holder.leave(now))).await;
        _ = tokio::time::timeout(ANSWER_WITHIN, self.link.client.flush()).await;
    }
}

impl OutputSink for Link {
    fn keep<'a>(&'a self, task: TaskId, piece: &'a Piece) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            let message = ToServer::Output(task, piece.clone());
            self.has_connection()
                && self.ask(Address::Servers, &message, OUTPUT_PATIENCE).await.is_some()
        })
    }

    fn locks(&self) -> Option<&dyn PackageLocks> {
        Some(self)
    }
}

impl PackageLocks for Link {
    fn settle<'a>(&'a self, request: &'a LockRequest) -> BoxFuture<'a, Option<LockReply>> {
        Box::pin(async move {
            let message = ToServer::Lock(request.clone());
            serde_json::from_slice(&self.ask(Address::Servers, &message, OUTPUT_PATIENCE).await?)
                .ok()
        })
    }
}

async fn run(tools: Worker, name: String, link: Link, input: Result<Task, Box<TaskError>>) -> Body {
    let outcome: Outcome = match input {
        Ok(task) => {
            let may_use_files = task.kind.spec().starts_process;
            let mut outcome = without_panic(tools.run(task, Some(&link))).await;
            if may_use_files {
                outcome.observed.get_or_insert_default().environment.worker = Some(name);
            }
            outcome
        }
        Err(error) => Err(error).into(),
    };
    let is_heavy = outcome.result.outweighs(HEAVY_BYTES);
    aside(is_heavy, move || write(&outcome).expect("an outcome is plain data"))
}
