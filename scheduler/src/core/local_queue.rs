//! The slots of a process that runs its own tasks.
//!
//! A task that finds no slot is recorded as queued, and its claim is on disk before it begins. So
//! after any stop or crash, the journal says which tasks never began, and those use up nothing.
//!
//! Trees take turns at the slots that come free, and on a server the last few are kept for trees that hold few.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use stepwell_engine::machine::{Claim, Handover};
use stepwell_engine::{ExecutionId, Task};
use stepwell_store::Acceptor;
use stepwell_worker::remote::wire::{AttemptId, Peer};

use super::dispatch::Effect;
use super::live::Job;
use super::{Action, Core, Queue, Work};
use crate::limits::{PROCESS_SLOTS, SLOTS_PER_SPARE};

/// Stands where a cluster's journal names the worker.
const WORKER_NAME: &str = "local";

pub struct LocalQueue {
    claim: Claim,
    slots: usize,
    /// A command has one tree, which may have them all.
    keeps_spares: bool,
    used: Usage,
    used_by: HashMap<ExecutionId, Usage>,
    entries: BTreeMap<AttemptId, Entry>,
    /// By whether the task is a process, by root, and then in order of arrival.
    waiting: BTreeMap<(bool, ExecutionId, u64), AttemptId>,
    /// The trees with such tasks, by the same kind and then by whose turn it is.
    line: BTreeMap<(bool, u64), ExecutionId>,
    places_in_line: HashMap<(bool, ExecutionId), u64>,
    arrivals: u64,
}

/// Slots in use, and how many of those by processes.
#[derive(Default, Clone, Copy)]
struct Usage {
    all: usize,
    processes: usize,
}

pub struct Entry {
    pub root: ExecutionId,
    is_process: bool,
    stage: Stage,
}

enum Stage {
    Waiting(u64, Box<Task>),
    /// It has a slot, and waits for the disk.
    Reserved(Box<Task>),
    Running,
}

impl LocalQueue {
    pub fn new(me: Peer, slots: usize, acceptor: Acceptor) -> Self {
        Self {
            claim: Claim { holder: me.0, request: 0 },
            slots: slots.max(1),
            keeps_spares: acceptor == Acceptor::Server,
            used: Usage::default(),
            used_by: HashMap::new(),
            entries: BTreeMap::new(),
            waiting: BTreeMap::new(),
            line: BTreeMap::new(),
            places_in_line: HashMap::new(),
            arrivals: 0,
        }
    }

    pub fn has_slots_in_use(&self) -> bool {
        self.used.all > 0
    }

    pub fn remove(&mut self, attempt: AttemptId) -> Option<Entry> {
        let entry = self.entries.remove(&attempt)?;
        let (root, is_process) = (entry.root, entry.is_process);
        match entry.stage {
            Stage::Waiting(arrival, _) => {
                self.waiting.remove(&(is_process, root, arrival));
                if let Some(place) = self.places_in_line.remove(&(is_process, root)) {
                    self.line.remove(&(is_process, place));
                }
                if self.first_waiting(is_process, root).is_some() {
                    self.join_line(is_process, root);
                }
            }
            Stage::Reserved(_) | Stage::Running => {
                let own = self.used_by.entry(root).or_default();
                for used in [&mut self.used, &mut *own] {
                    used.all -= 1;
                    used.processes -= usize::from(is_process);
                }
                if own.all == 0 {
                    self.used_by.remove(&root);
                }
            }
        }
        Some(entry)
    }

    fn put(&mut self, attempt: AttemptId, entry: Entry) {
        let (root, is_process) = (entry.root, entry.is_process);
        match entry.stage {
            Stage::Waiting(arrival, _) => {
                if self.first_waiting(is_process, root).is_none() {
                    self.join_line(is_process, root);
                }
                self.waiting.insert((is_process, root, arrival), attempt);
            }
            Stage::Reserved(_) | Stage::Running => {
                for used in [&mut self.used, self.used_by.entry(root).or_default()] {
                    used.all += 1;
                    used.processes += usize::from(is_process);
                }
            }
        }
        self.entries.insert(attempt, entry);
    }

    fn join_line(&mut self, is_process: bool, root: ExecutionId) {
        self.arrivals += 1;
        self.line.insert((is_process, self.arrivals), root);
        self.places_in_line.insert((is_process, root), self.arrivals);
    }

    fn first_waiting(&self, is_process: bool, root: ExecutionId) -> Option<AttemptId> {
        let mut own = self.waiting.range((is_process, root, 0)..=(is_process, root, u64::MAX));
        own.next().map(|(_, attempt)| *attempt)
    }

    fn has_slot(&self, is_process: bool) -> bool {
        self.used.all < self.slots && !(is_process && self.used.processes >= PROCESS_SLOTS)
    }

    fn has_slot_for(&self, is_process: bool, root: ExecutionId) -> bool {
        let may_take = |slots: usize, count: fn(&Usage) -> usize| {
            let spares = if self.keeps_spares { slots / SLOTS_PER_SPARE } else { 0 };
            count(&self.used) + spares < slots || self.used_by.get(&root).map_or(0, count) < spares
        };
        self.has_slot(is_process)
            && may_take(self.slots, |used| used.all)
            && (!is_process || may_take(PROCESS_SLOTS, |used| used.processes))
    }

    /// The first waiting task of the first tree in line that there is a slot for.
    fn next_up(&self, is_present: impl Fn(ExecutionId) -> bool) -> Option<AttemptId> {
        let kinds = [false, true].into_iter().filter(|is_process| self.has_slot(*is_process));
        let firsts = kinds.filter_map(|kind| {
            let mut line = self.line.range((kind, 0)..=(kind, u64::MAX));
            line.find(|(_, root)| self.has_slot_for(kind, **root) && is_present(**root))
        });
        let ((is_process, _), root) = firsts.min_by_key(|((_, place), _)| *place)?;
        self.first_waiting(*is_process, *root)
    }
}

impl Core {
    pub(super) fn queue_locally(&mut self, attempt: AttemptId, task: Box<Task>) {
        let Queue::Local(queue) = &mut self.queue else { return };
        let Some(live) = self.live.get_mut(&attempt.task.execution) else { return };
        let (root, started) = (live.row.root, attempt.task.started);
        let is_process = task.kind.spec().starts_process;
        let before = live.execution.state().next_seq();
        let has_slot = queue.has_slot_for(is_process, root) && self.stop_by.is_none();
        let stage = if has_slot {
            if task.at_most_once || live.execution.handover(started) == Some(Handover::Queued) {
                live.execution.claim(started, WORKER_NAME.into(), queue.claim, self.now.wall);
            }
            Stage::Reserved(task)
        } else {
            live.execution.queue(started, self.now.wall);
            queue.arrivals += 1;
            Stage::Waiting(queue.arrivals, task)
        };
        queue.put(attempt, Entry { root, is_process, stage });
        if live.execution.state().next_seq() > before {
            self.touch(attempt.task.execution);
        }
        if has_slot {
            self.uncommitted(root).effects.push(Effect::BeginQueued(attempt));
        }
    }

    /// Just before a commit, so that a claim shares it with the outcome that freed the slot.
    pub(super) fn fill_slots(&mut self) {
        while let Queue::Local(queue) = &mut self.queue
            && self.stop_by.is_none()
            && let Some(attempt) =
                queue.next_up(|root| self.trees.get(&root).is_none_or(|it| it.turn.is_none()))
        {
            if let Some(Entry { stage: Stage::Waiting(_, task), .. }) = queue.remove(attempt)
                && self.awaits(attempt)
            {
                self.queue_locally(attempt, task);
            }
        }
    }

    pub(super) fn begin_locally(&mut self, attempt: AttemptId) {
        let is_awaited = self.awaits(attempt);
        let Queue::Local(queue) = &mut self.queue else { return };
        let Some(entry) = queue.entries.get_mut(&attempt).filter(|_| is_awaited) else { return };
        let Stage::Reserved(task) = std::mem::replace(&mut entry.stage, Stage::Running) else {
            return;
        };
        if self.stop_by.is_some() {
            queue.remove(attempt);
            self.queue_locally(attempt, task);
        } else {
            self.actions.push(Action::Begin(attempt, Work::Run(task)));
        }
    }

    /// Remembers whether the task has begun, while its tree is out of memory. False if it is not in this queue.
    pub(super) fn keep_local_task(&mut self, root: ExecutionId, attempt: AttemptId) -> bool {
        let Queue::Local(queue) = &mut self.queue else { return false };
        let Some(entry) = queue.entries.get(&attempt) else { return false };
        if let Stage::Running = entry.stage {
            self.tree(root).kept.running.insert(attempt);
        } else {
            queue.remove(attempt);
            self.tree(root).kept.unbegun.insert(attempt);
        }
        true
    }

    /// After a replay: a task that may have begun, and does not run here, went down with its process.
    pub(super) fn reconcile_local_tasks(&mut self, root: ExecutionId, ids: &[ExecutionId]) {
        let Queue::Local(queue) = &self.queue else { return };
        let ours = queue.claim;
        let kept = &mut self.tree(root).kept;
        let (mut running, unbegun) = (std::mem::take(&mut kept.running), kept.unbegun.clone());
        for id in ids {
            let Some(live) = self.live.get_mut(id) else { continue };
            for (started, handover) in live.execution.worker_attempts() {
                let Some(attempt) = live.attempt(started) else { continue };
                let is_anothers = matches!(handover, Handover::Claimed(claim) if claim != ours);
                if running.remove(&attempt) {
                    live.jobs.insert(started, (attempt, Job::Queued));
                } else if handover == Handover::Queued
                    || (unbegun.contains(&attempt) && !is_anothers)
                {
                    live.execution.queue(started, self.now.wall);
                } else {
                    live.execution.lose(started, self.now.wall);
                }
            }
        }
        running.into_iter().for_each(|attempt| self.stop_task(attempt));
    }
}
