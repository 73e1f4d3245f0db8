//! The callers in this process who wait for something of the core.

use foldhash::HashMap;
use stepwell_engine::ExecutionId;
use tokio::sync::oneshot::Sender;

use super::EndWaiter;
use crate::core::{Admission, CallId};
use crate::{Finished, Result};

#[derive(Default)]
pub struct Watchers {
    calls: u64,
    starts: HashMap<CallId, (Sender<Result<Admission>>, EndWaiter)>,
    ends: HashMap<ExecutionId, Vec<EndWaiter>>,
    events: HashMap<ExecutionId, Vec<Sender<()>>>,
    adoptions: HashMap<ExecutionId, Vec<Sender<Result<bool>>>>,
}

impl Watchers {
    pub fn add_caller(&mut self, admitted: Sender<Result<Admission>>, ended: EndWaiter) -> CallId {
        self.calls += 1;
        self.starts.insert(CallId(self.calls), (admitted, ended));
        CallId(self.calls)
    }

    pub fn await_end(&mut self, id: ExecutionId, waiter: EndWaiter) {
        add(self.ends.entry(id).or_default(), waiter);
    }

    pub fn await_events(&mut self, id: ExecutionId, waiter: Sender<()>) {
        add(self.events.entry(id).or_default(), waiter);
    }

    pub fn await_adoption(&mut self, root: ExecutionId, waiter: Sender<Result<bool>>) {
        add(self.adoptions.entry(root).or_default(), waiter);
    }

    pub fn admitted(&mut self, call: CallId, answer: Result<Admission>) {
        let Some((admitted, ended)) = self.starts.remove(&call) else { return };
        if let Ok(Admission::New(id)) = answer {
            self.await_end(id, ended);
        }
        _ = admitted.send(answer);
    }

    pub fn adopted(&mut self, root: ExecutionId, answer: &Result<bool>) {
        tell(self.adoptions.remove(&root), answer);
    }

    pub fn stored(&mut self, id: ExecutionId) {
        if !self.events.is_empty() {
            tell(self.events.remove(&id), &());
        }
    }

    /// With no answer, the waiters go on by polling the store.
    pub fn ended(&mut self, id: ExecutionId, answer: Option<Result<Finished>>) {
        self.events.remove(&id);
        let waiters = self.ends.remove(&id);
        answer.inspect(|answer| tell(waiters, answer));
    }
}

/// Drops those who gave up, so that polling a long execution takes no memory.
fn add<T>(waiters: &mut Vec<Sender<T>>, waiter: Sender<T>) {
    if waiters.len() == waiters.capacity() {
        waiters.retain(|waiter| !waiter.is_closed());
    }
    waiters.push(waiter);
}

fn tell<T: Clone>(waiters: Option<Vec<Sender<T>>>, answer: &T) {
    waiters.into_iter().flatten().for_each(|waiter| _ = waiter.send(answer.clone()));
}
