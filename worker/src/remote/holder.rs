//! A worker's bookkeeping: its slots, and the tasks that it holds. No I/O; time is an argument.
//!
//! | Stage | Input | Next |
//! |---|---|---|
//! | none | granted to an open request | running, or fetching if the input is large |
//! | fetching | the input came, or could not be had | running, or none |
//! | running | finished | done: offered until it is over |
//! | any | a server says that it is over | none |

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::limits::{ANSWER_WITHIN, HEARTBEAT_EVERY, INLINE_BYTES, STRAY_AFTER, TURN};
use super::wire::{
    AttemptId, Body, Heartbeat, Packer, Parcel, Peer, Profile, Request, RollCall, Ticket,
    WorkerPhase,
};

/// With this many claims open at a server, outcomes gather for the next one. So batches grow
/// with the load, and an idle worker adds no delay.
const CLAIMS_AT_ONCE: usize = 2;
/// Far more than can expire in the time that it takes to replace a server.
const UNANSWERED_KEPT: usize = 256;

pub enum Action {
    Send(Peer, Request),
    Beat(Heartbeat),
    /// Takes one ticket from the pool's queue, however long that takes.
    Pull,
    Fetch {
        task: AttemptId,
        server: Peer,
        bytes: usize,
    },
    Run(AttemptId, Body),
    Stop(AttemptId),
}

pub struct Holder {
    profile: Profile,
    shift: WorkerPhase,
    tasks: BTreeMap<AttemptId, Held>,
    /// Tasks that are fetching or running.
    busy: usize,
    /// Tasks whose outcome goes out with the next `advance`.
    to_offer: Vec<AttemptId>,
    claims: BTreeMap<u64, Claim>,
    /// The latest of those that expired.
    unanswered: VecDeque<u64>,
    unfetched: VecDeque<(u64, AttemptId)>,
    next_request: u64,
    beats: u64,
    beat_at: Duration,
    is_pulling: bool,
    turn_ends: Duration,
    /// Servers that left a ticket's claim unanswered. Their tickets would only tie up slots.
    mute: BTreeSet<Peer>,
    /// With the first request made after each was heard.
    rolls: Vec<(RollCall, u64)>,
    actions: Vec<Action>,
}

struct Held {
    server: Peer,
    vouched_at: Duration,
    stage: Stage,
}

enum Stage {
    Fetching { request: u64 },
    Running,
    Done { outcome: Body, offered_at: Option<Duration> },
}

/// A request that keeps slots free.
struct Claim {
    server: Peer,
    wants: usize,
    expires: Duration,
    has_ticket: bool,
}

impl Holder {
    pub fn new(profile: Profile) -> Self {
        Self {
            profile,
            shift: WorkerPhase::Working,
            tasks: BTreeMap::new(),
            busy: 0,
            to_offer: Vec::new(),
            claims: BTreeMap::new(),
            unanswered: VecDeque::new(),
            unfetched: VecDeque::new(),
            next_request: 1,
            beats: 0,
            beat_at: Duration::ZERO,
            is_pulling: false,
            turn_ends: Duration::ZERO,
            mute: BTreeSet::new(),
            rolls: Vec::new(),
            actions: Vec::new(),
        }
    }

    /// Ends a pull. `None` if what came was no ticket.
    pub fn ticket(&mut self, ticket: Option<Ticket>, now: Duration) {
        self.is_pulling = false;
        if let Some(ticket) = ticket.filter(|ticket| !self.mute.contains(&ticket.server)) {
            self.turn_ends = now + TURN;
            self.send(ticket.server, Some(ticket.number), self.free_slots(), Vec::new(), now);
        }
    }

    pub fn answer(
        &mut self,
        server: Peer,
        request: u64,
        grants: Vec<(AttemptId, Parcel)>,
        over: &[AttemptId],
        now: Duration,
    ) {
        self.notice(server, &[], over, now);
        // A late or repeated answer starts nothing. The next heartbeat tells the server so.
        self.expire_claims(now);
        let Some(claim) = self.claims.remove(&request) else { return };
        for (task, input) in grants.into_iter().take(claim.wants) {
            if self.tasks.contains_key(&task) {
                continue;
            }
            let (stage, action) = match input {
                Parcel::Inline(input) => (Stage::Running, Action::Run(task, input)),
                Parcel::Kept(bytes) => {
                    (Stage::Fetching { request }, Action::Fetch { task, server, bytes })
                }
            };
            self.tasks.insert(task, Held { server, vouched_at: now, stage });
            self.busy += 1;
            self.actions.push(action);
        }
    }

    pub fn notice(&mut self, server: Peer, mine: &[AttemptId], over: &[AttemptId], now: Duration) {
        self.mute.remove(&server);
        for task in mine {
            let Some(held) = self.tasks.get_mut(task) else { continue };
            held.vouched_at = now;
            if std::mem::replace(&mut held.server, server) != server {
                self.to_offer.push(*task);
            }
        }
        for task in over {
            if self.tasks.remove(task).is_some_and(|held| held.outcome().is_none()) {
                self.busy -= 1;
                self.actions.push(Action::Stop(*task));
            }
        }
    }

    pub fn roll_call(&mut self, call: RollCall) {
        self.rolls.push((call, self.next_request));
    }

    /// `None` if the input could not be had, which gives the task back.
    pub fn fetched(&mut self, task: AttemptId, input: Option<Body>) {
        let Some(held) = self.tasks.get_mut(&task) else { return };
        let Some(request) = held.fetching_for() else { return };
        if let Some(input) = input {
            held.stage = Stage::Running;
            self.actions.push(Action::Run(task, input));
        } else {
            self.tasks.remove(&task);
            self.busy -= 1;
            self.unfetched.push_front((request, task));
            self.unfetched.truncate(UNANSWERED_KEPT);
        }
    }

    pub fn finished(&mut self, task: AttemptId, outcome: Body) {
        let held = self.tasks.get_mut(&task);
        if let Some(held) = held.filter(|held| matches!(held.stage, Stage::Running)) {
            held.stage = Stage::Done { outcome, offered_at: None };
            self.busy -= 1;
            self.to_offer.push(task);
        }
    }

    pub fn outcome(&self, task: AttemptId) -> Option<&Body> {
        self.tasks.get(&task)?.outcome()
    }

    /// Takes no more tasks.
    pub fn drain(&mut self) {
        self.shift = WorkerPhase::Draining;
        self.beat_at_once();
    }

    pub fn beat_at_once(&mut self) {
        self.beat_at = Duration::ZERO;
    }

    pub fn has_drained(&self) -> bool {
        self.shift == WorkerPhase::Draining && self.tasks.is_empty() && self.claims.is_empty()
    }

    /// The last heartbeat, which spares the servers waiting out its silence.
    pub fn leave(mut self, now: Duration) -> Heartbeat {
        self.shift = WorkerPhase::Over;
        self.claims.clear();
        self.tasks.retain(|_, held| held.fetching_for().is_none());
        self.heartbeat(now)
    }

    /// What to do after the inputs so far. To be called after each batch of them, and every tick.
    pub fn advance(&mut self, now: Duration) -> Vec<Action> {
        self.expire_claims(now);
        let is_called = |(_, before): &(RollCall, u64)| *before <= self.first_open_request();
        if now >= self.beat_at || self.rolls.first().is_some_and(is_called) {
            let heartbeat = self.heartbeat(now);
            self.actions.push(Action::Beat(heartbeat));
            let overdue = self.tasks.iter().filter(|(_, held)| {
                matches!(held.stage, Stage::Done { offered_at: Some(at), .. } if at + ANSWER_WITHIN <= now)
            });
            self.to_offer.extend(overdue.map(|(task, _)| *task));
        }
        self.offer_outcomes(now);
        if !self.is_pulling && self.free_slots() > 0 {
            self.is_pulling = true;
            self.actions.push(Action::Pull);
        }
        std::mem::take(&mut self.actions)
    }

    fn expire_claims(&mut self, now: Duration) {
        for (request, claim) in self.claims.extract_if(.., |_, claim| claim.expires <= now) {
            self.mute.extend(claim.has_ticket.then_some(claim.server));
            self.unanswered.push_front(request);
        }
        self.unanswered.truncate(UNANSWERED_KEPT);
    }

    /// During its turn, a worker asks for the next tasks along with the outcomes, which saves a trip through the queue.
    fn offer_outcomes(&mut self, now: Duration) {
        let mut batches = BTreeMap::<Peer, (Packer, Vec<_>, usize)>::new();
        let mut large = Vec::new();
        for task in std::mem::take(&mut self.to_offer).into_iter().collect::<BTreeSet<_>>() {
            if let Some(Held { server, stage: Stage::Done { outcome, offered_at }, .. }) =
                self.tasks.get_mut(&task)
            {
                // A server keeps tasks for a claim, and answers only once it has stored the outcomes with it.
                if !outcome.is_json_within(INLINE_BYTES) {
                    *offered_at = Some(now);
                    large.push((*server, task, Packer::default().pack(outcome)));
                    continue;
                }
                let open = self.claims.values().filter(|claim| claim.server == *server);
                if now < self.turn_ends && open.count() >= CLAIMS_AT_ONCE {
                    self.to_offer.push(task);
                    continue;
                }
                let (packer, outcomes, freed) = batches.entry(*server).or_default();
                outcomes.push((task, packer.pack(outcome)));
                *freed += usize::from(offered_at.replace(now).is_none());
            }
        }
        for (server, (_, outcomes, freed)) in batches {
            let wants = if now < self.turn_ends { freed.min(self.free_slots()) } else { 0 };
            self.send(server, None, wants, outcomes, now);
        }
        for (server, task, outcome) in large {
            self.send(server, None, 0, vec![(task, outcome)], now);
        }
    }

    fn send(
        &mut self,
        server: Peer,
        ticket: Option<u64>,
        wants: usize,
        outcomes: Vec<(AttemptId, Parcel)>,
        now: Duration,
    ) {
        let (worker, number) = (self.profile.id, self.next_request);
        self.next_request += 1;
        if wants > 0 {
            let (expires, has_ticket) = (now + ANSWER_WITHIN, ticket.is_some());
            self.claims.insert(number, Claim { server, wants, expires, has_ticket });
        }
        let pool = self.profile.pool.clone();
        self.actions
            .push(Action::Send(server, Request { worker, pool, number, ticket, wants, outcomes }));
    }

    /// Outcomes that wait for a server hold no slot, until there are as many of them as slots.
    fn free_slots(&self) -> usize {
        if self.shift != WorkerPhase::Working {
            return 0;
        }
        let slots = self.profile.slots;
        let kept: usize = self.claims.values().map(|claim| claim.wants).sum();
        (slots - self.busy).min(2 * slots - self.tasks.len()) - kept
    }

    fn first_open_request(&self) -> u64 {
        let fetching = self.tasks.values().filter_map(Held::fetching_for);
        fetching.chain(self.claims.keys().copied()).min().unwrap_or(self.next_request)
    }

    fn heartbeat(&mut self, now: Duration) -> Heartbeat {
        self.beats += 1;
        self.beat_at = now + HEARTBEAT_EVERY;
        let first_open_request = self.first_open_request();
        let answered = self.rolls.extract_if(.., |(_, before)| *before <= first_open_request);
        let begun = || self.tasks.iter().filter(|(_, held)| held.fetching_for().is_none());
        let strays = begun().filter(|(_, held)| held.vouched_at + STRAY_AFTER <= now);
        let rolls: Vec<_> = answered.map(|(call, _)| call).collect();
        Heartbeat {
            unanswered: self.unanswered.iter().copied().filter(|_| !rolls.is_empty()).collect(),
            unfetched: self.unfetched.iter().copied().filter(|_| !rolls.is_empty()).collect(),
            rolls,
            worker: self.profile.clone(),
            number: self.beats,
            shift: self.shift,
            running: self.busy,
            held: begun().map(|(task, _)| *task).collect(),
            strays: strays.map(|(task, _)| *task).collect(),
            first_open_request,
        }
    }
}

impl Held {
    fn outcome(&self) -> Option<&Body> {
        match &self.stage {
            Stage::Done { outcome, .. } => Some(outcome),
            Stage::Fetching { .. } | Stage::Running => None,
        }
    }

    fn fetching_for(&self) -> Option<u64> {
        match self.stage {
            Stage::Fetching { request } => Some(request),
            Stage::Running | Stage::Done { .. } => None,
        }
    }
}
