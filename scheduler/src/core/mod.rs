//! Every decision of the scheduler: `(input, now) -> actions`, with no I/O and no clock.
//!
//! Executions are owned a [tree](tree) at a time. Their events are [gathered](gather) into one
//! commit, and what they ask for happens once that is [settled](settle). When the store says
//! anything else than "stored" or "try again", the tree is dropped and [adopted](adoption) anew,
//! and only what no journal can give back is kept: outcomes, and which tasks have begun.

mod admission;
mod adoption;
mod calls;
mod child_call;
mod commit;
mod concurrency;
mod dispatch;
mod drafts;
mod findable;
mod gather;
mod live;
mod local_queue;
mod mail;
mod outcomes;
mod ownership;
mod parking;
mod protocol;
mod remote_queue;
mod restore;
mod room;
mod saving;
mod settle;
mod tree;
mod turns;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashMapExt};
use stepwell_catalog::Keys;
use stepwell_engine::{ExecutionId, Grants, Secrets, Seq, Status, TaskId, Timestamp, Value};
use stepwell_store::Acceptor;
use stepwell_worker::remote::wire::Peer;
use stepwell_worker::threads::HEAVY_BYTES;

use self::adoption::Adoptions;
pub use self::child_call::{ChildCall, config_text};
use self::commit::Commits;
use self::concurrency::Tickets;
pub use self::drafts::Draft;
use self::live::{Live, without_panic};
use self::local_queue::LocalQueue;
pub use self::mail::signal_in;
pub use self::protocol::*;
use self::remote_queue::RemoteQueue;
pub use self::remote_queue::offer_of;
use self::room::Room;
use self::saving::Savers;
use self::tree::Tree;
pub use self::turns::Turn;
use self::turns::Turns;
use crate::limits::{ADVANCES_IN_PLACE, POLL};
use crate::{Metrics, TaskRules};

#[derive(Clone)]
pub struct Config {
    pub acceptor: Acceptor,
    pub keys: Keys,
    /// Executions in memory at once, and the memory that their data may take.
    pub max_running: usize,
    pub data_bytes: usize,
    /// Tasks that run in this process at once. It has no meaning in a cluster.
    pub slots: usize,
    /// How long a stop waits for those.
    pub stop_grace: Duration,
    /// What templates read as `env`.
    pub env: Value,
    /// The same in a limited author's playbook.
    pub shared_env: Value,
    pub auto_troubleshoot: bool,
}

impl Config {
    pub(crate) fn env_for(&self, author: Option<&Grants>) -> &Value {
        if author.is_some() { &self.shared_env } else { &self.env }
    }
}

/// Where tasks go to be run.
enum Queue {
    Local(Box<LocalQueue>),
    Remote(Box<RemoteQueue>),
}

/// This life of the process, and where its tasks run.
#[derive(Clone, Copy)]
pub enum Identity {
    Alone(Peer),
    InCluster(Peer),
}

pub struct Core {
    config: Config,
    rules: Arc<dyn TaskRules>,
    metrics: Arc<Metrics>,
    now: Now,
    /// Absent between the end of one lease and the next.
    held_lease: Option<HeldLease>,
    /// By root.
    trees: BTreeMap<ExecutionId, Box<Tree>>,
    /// The executions of the trees that are in memory. Never walked, as its order differs between runs.
    live: HashMap<ExecutionId, Box<Live>>,
    /// The trees that are proposed with a dedup key, by path and key.
    proposed_keys: HashMap<(String, String), ExecutionId>,
    timers: BTreeSet<(Timestamp, ExecutionId)>,
    /// Executions that have something to decide at the next tick.
    busy: Vec<ExecutionId>,
    /// Trees with something for the next commit.
    booked: VecDeque<ExecutionId>,
    /// Trees that may have nothing left to do but wait.
    resting: BTreeSet<ExecutionId>,
    /// Trees that take long to replay, by when to look whether they have been idle for long enough.
    lingering: BTreeSet<(Duration, ExecutionId)>,
    /// From this much data on, an execution decides in turns, and its events are written in drafts.
    heavy_bytes: usize,
    turns: Turns,
    room: Room,
    commits: Commits,
    adoptions: Adoptions,
    tickets: Tickets,
    savers: Savers,
    queue: Queue,
    stop_by: Option<Duration>,
    actions: Vec<Action>,
}

impl Core {
    pub fn new(
        config: Config,
        identity: Identity,
        rules: Arc<dyn TaskRules>,
        metrics: Arc<Metrics>,
        now: Now,
    ) -> Self {
        Self {
            queue: match identity {
                Identity::Alone(me) => {
                    Queue::Local(LocalQueue::new(me, config.slots, config.acceptor).into())
                }
                Identity::InCluster(me) => Queue::Remote(RemoteQueue::new(me, now.steady).into()),
            },
            config,
            rules,
            metrics,
            now,
            held_lease: None,
            trees: BTreeMap::new(),
            live: HashMap::new(),
            proposed_keys: HashMap::new(),
            timers: BTreeSet::new(),
            busy: Vec::new(),
            booked: VecDeque::new(),
            resting: BTreeSet::new(),
            lingering: BTreeSet::new(),
            heavy_bytes: HEAVY_BYTES,
            turns: Turns::default(),
            room: Room::default(),
            commits: Commits::default(),
            adoptions: Adoptions::default(),
            tickets: Tickets::default(),
            savers: Savers::default(),
            stop_by: None,
            actions: Vec::new(),
        }
    }

    pub fn handle(&mut self, input: Input, now: Now) -> impl Iterator<Item = Action> + use<'_> {
        self.now = now;
        match input {
            Input::Tick => self.tick(),
            Input::Flush => self.flush(),
            Input::Start(call, run) => self.start(call, *run),
            Input::Cancel(id, reason) => self.between_turns(id, move |core| {
                let now = core.now.wall;
                core.change(id, |live| live.execution.cancel(reason, now))
            }),
            Input::Adopt(root) => self.adopt(root),
            Input::Stop => _ = self.stop_by.get_or_insert(now.steady + self.config.stop_grace),
            Input::Leased(held_lease) => {
                self.end_lease();
                self.held_lease = Some(held_lease);
            }
            Input::Found(roots) => self.want(roots),
            Input::Mail(mail) => self.read_mail(mail),
            Input::Abandoned(places) => self.tickets.add_abandoned(places),
            Input::Committed(result) => self.committed(result),
            Input::Taken(result) => self.taken(result),
            Input::Loaded(root, epoch, result) => self.loaded(root, epoch, result),
            Input::TicketsChanged(result) => self.tickets_changed(result),
            Input::Done(attempt, Done::Outcome(outcome)) => self.arrive(attempt, *outcome, None),
            Input::Done(attempt, Done::Completed(offer)) => self.completed(attempt, *offer),
            Input::Done(attempt, Done::Prepared(child)) => self
                .between_turns(attempt.task.execution, move |it| it.start_child(attempt, *child)),
            Input::Resolved(id, need, answer) => {
                self.between_turns(id, move |core| core.resolved(id, need, answer))
            }
            Input::Turned(turn) => self.end_turn(turn),
            Input::Drafted(draft) => self.drafted(draft),
            Input::Cluster(message) => self.hear(message),
        }
        self.actions.drain(..)
    }

    /// How long it may be left alone, if no input comes.
    pub fn pause(&self, now: Now) -> Option<Duration> {
        if !self.busy.is_empty() || !self.turns.wanted.is_empty() || self.can_gather() {
            return Some(Duration::ZERO);
        }
        // Capped, because timers are in wall-clock time and the machine may sleep.
        let timer = self.timers.first().map(|(at, _)| at.ms_since(now.wall).min(1000));
        let is_polling = !self.commits.is_empty()
            || self.room.expected > 0
            || self.tickets.has_changes()
            || !self.room.calling.is_empty()
            || !self.lingering.is_empty()
            || self.stop_by.is_some();
        let linger = self.next_linger().map(|until| until.saturating_sub(now.steady));
        [timer.map(Duration::from_millis), is_polling.then_some(POLL), linger]
            .into_iter()
            .flatten()
            .min()
    }

    /// After [`Input::Stop`]: all that it holds is on disk, or the time for that is up.
    pub fn has_stopped(&self) -> bool {
        let runs_tasks = matches!(&self.queue, Queue::Local(queue) if queue.has_slots_in_use());
        self.stop_by.is_some_and(|deadline| {
            self.now.steady >= deadline
                || !runs_tasks
                    && self.commits.is_empty()
                    && self.turns.under_way == 0
                    && self.trees.values().all(|tree| !tree.has_uncommitted() && !tree.holds_work())
        })
    }

    /// The first event of an execution in memory that is not on disk yet.
    pub fn stored(&self, id: ExecutionId) -> Option<Seq> {
        self.live.get(&id).map(|live| live.stored)
    }

    /// Those of the task's execution, if it is in memory and awaits the task.
    pub fn secrets_for(&self, task: TaskId) -> Option<&Secrets> {
        self.live.get(&task.execution)?.secrets_for(task.started)
    }

    /// Lets small executions stand for large ones.
    #[cfg(test)]
    pub fn heavy_from(self, heavy_bytes: usize) -> Self {
        Self { heavy_bytes, ..self }
    }

    /// Nothing is held, and every count has come back to zero.
    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        let Room { bytes, expected, preparing, preparing_bytes, .. } = self.room;
        let has_tasks = match &self.queue {
            Queue::Local(queue) => queue.has_slots_in_use(),
            Queue::Remote(queue) => queue.ledger.backlog() > 0,
        };
        (self.trees.len(), self.live.len(), self.proposed_keys.len(), self.timers.len())
            == (0, 0, 0, 0)
            && (bytes, expected, preparing, preparing_bytes) == (0, 0, 0, 0)
            && self.turns.under_way == 0
            && !has_tasks
    }

    fn tick(&mut self) {
        while let Some(&(_, id)) = self.timers.first().filter(|(at, _)| *at <= self.now.wall) {
            self.timers.pop_first();
            self.live.entry(id).and_modify(|live| live.wake_at = None);
            self.busy.push(id);
        }
        std::mem::take(&mut self.busy).into_iter().for_each(|id| self.advance(id));
        self.look_at_lingering();
    }

    fn flush(&mut self) {
        self.release_written();
        self.run_ledger();
        self.turn_away_if_stuck();
        self.fill_slots();
        self.begin_turns();
        self.next_commit();
        self.run_ledger();
        self.take_and_load();
        self.change_tickets();
    }

    fn change(&mut self, id: ExecutionId, change: impl FnOnce(&mut Live)) {
        if let Some(live) = self.live.get_mut(&id) {
            change(live);
            self.advance(id);
        }
    }

    /// Lets the execution decide what is quick, and leaves the rest to a turn.
    fn advance(&mut self, id: ExecutionId) {
        let Some(live) = self.live.get_mut(&id) else { return };
        let Some(tree) = self.trees.get_mut(&live.row.root) else { return };
        if tree.turn.is_some() {
            return self.ask_for_turn(id);
        }
        tree.uncommitted.advances += 1;
        let is_quick = !live.awaits_turn
            && tree.uncommitted.advances <= ADVANCES_IN_PLACE
            && tree.uncommitted.bytes.max(live.bytes()) <= self.heavy_bytes;
        if is_quick && live.may_advance() && self.stop_by.is_none() {
            let now = self.now.wall;
            without_panic(&mut live.execution, now, |execution| execution.advance_briefly(now));
        }
        self.decided(id, !is_quick);
    }

    /// Books the execution for the next commit, and for a turn or a timer.
    fn decided(&mut self, id: ExecutionId, was_passed_over: bool) {
        let Some(live) = self.live.get_mut(&id) else { return };
        let has_ended = live.execution.state().status() != Status::Running;
        // While stopping, outcomes are recorded and nothing new starts.
        let may_decide = live.may_advance() && self.stop_by.is_none() && !has_ended;
        let needs_turn = may_decide && (was_passed_over || live.execution.is_busy());
        let wake_at = live.execution.wake_at().filter(|_| may_decide && !needs_turn);
        if wake_at != live.wake_at {
            live.wake_at.map(|at| self.timers.remove(&(at, id)));
            self.timers.extend(wake_at.map(|at| (at, id)));
            live.wake_at = wake_at;
        }
        if needs_turn {
            self.ask_for_turn(id);
        }
        self.touch(id);
        if has_ended {
            self.report_to_parent(id);
        }
    }
}
