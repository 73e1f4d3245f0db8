//! Notices a result or a variable that comes back larger time after time, so that the journal can
//! store each version as edits of the one before. Events still hold whole values.

use std::collections::HashMap;

use super::event::{Event, Next, Write};
use super::place::Place;
use crate::edits::{self, Edit, Growth};
use crate::ids::Seq;
use crate::masking::Secrets;
use crate::value::{Name, Value};

/// What it takes to fetch one set of edits, as bytes of a whole value.
const FETCH_BYTES: usize = 1024;

/// A value of an event that belongs to a series.
#[derive(Debug)]
pub struct Version {
    pub event: Seq,
    /// Its position in [`Event::values_mut`].
    pub slot: usize,
    pub series: usize,
    /// From the last version of the series. `None` if it is to be stored whole.
    pub edits: Option<Vec<Edit>>,
}

/// With its step's name.
#[derive(PartialEq, Eq, Hash)]
enum Source {
    Task(Name, Name),
    Variable(Name, Name),
}

#[derive(Default)]
struct Series {
    number: usize,
    growth: Growth,
    /// The last version, but made by the edits, so that events share their memory whatever made them.
    stored: Option<Value>,
    /// What edits may still add before a whole version is due. Reading any then costs about its own size.
    budget: usize,
}

#[derive(Default)]
pub(super) struct AllSeries {
    by_source: HashMap<Source, Series>,
    /// By task, for the items under way. Those that run side by side may each have a result that grows.
    of_items: HashMap<Place, HashMap<Name, Series>>,
    begun: usize,
    pub versions: Vec<Version>,
}

impl AllSeries {
    pub fn follow(&mut self, seq: Seq, event: &mut Event, secrets: &Secrets) {
        let Self { by_source, of_items, begun, versions } = self;
        let mut begin = || {
            *begun += 1;
            Series { number: *begun, ..Series::default() }
        };
        if let Event::TaskSettled { place, next: Next::Done | Next::Fail(_), .. } = event
            && !of_items.is_empty()
        {
            of_items.remove(place);
        }
        let (step, writes): (&Name, &mut Vec<Write>) = match event {
            Event::TaskFinished { place, task, result, .. } => {
                if !Growth::is_worth_following(result) {
                    return;
                }
                let of_task = by_source.entry(Source::Task(place.step.clone(), task.clone()));
                let mut version =
                    of_task.or_insert_with(&mut begin).follow(seq, 0, result, secrets);
                if version.is_none() && place.item.is_some() {
                    let of_item = of_items.entry(place.clone()).or_default().entry(task.clone());
                    version = of_item.or_insert_with(begin).follow(seq, 0, result, secrets);
                }
                return versions.extend(version);
            }
            Event::Assigned { place, writes } | Event::TaskSettled { place, writes, .. } => {
                (&place.step, writes)
            }
            Event::StepFinished { step, writes } | Event::Routed { step, writes, .. } => {
                (&*step, writes)
            }
            _ => return,
        };
        for (slot, write) in writes.iter_mut().enumerate().filter(|(_, it)| it.edit().is_none()) {
            if Growth::is_worth_following(&write.value) {
                let series = by_source.entry(Source::Variable(step.clone(), write.key.clone()));
                versions.extend(series.or_insert_with(&mut begin).follow(
                    seq,
                    slot,
                    &mut write.value,
                    secrets,
                ));
            }
        }
    }

    /// The values that an event which has just been followed adds to memory.
    pub fn added_by<'a>(
        &'a self,
        seq: Seq,
        event: &'a mut Event,
    ) -> impl Iterator<Item = &'a Value> {
        let versions = self.versions.iter().rev().take_while(move |version| version.event == seq);
        let edited = versions.filter_map(|version| Some((version.slot, version.edits.as_ref()?)));
        let edits = edited.clone().flat_map(|(_, edits)| edits).map(|edit| &edit.value);
        let values = event.values_mut().into_iter().enumerate();
        let whole =
            values.filter(move |(slot, _)| edited.clone().all(|(edited, _)| edited != *slot));
        whole.map(|(_, value)| &*value).chain(edits)
    }
}

impl Series {
    /// `None` if the value is no version of one that has kept growing.
    fn follow(
        &mut self,
        event: Seq,
        slot: usize,
        value: &mut Value,
        secrets: &Secrets,
    ) -> Option<Version> {
        let Some(edits) = self.growth.edits_to(value, secrets) else {
            self.stored = None;
            return None;
        };
        Some(Version { event, slot, series: self.number, edits: self.store(value, edits) })
    }

    /// Gives the edits back, unless this version is to be stored whole.
    fn store(&mut self, value: &mut Value, edits: Vec<Edit>) -> Option<Vec<Edit>> {
        let cost = FETCH_BYTES + edits.iter().map(|edit| edit.value.weight()).sum::<usize>();
        let base = self.stored.take().filter(|_| cost <= self.budget);
        match base.and_then(|base| edits::apply(&edits, base)) {
            Some(edited) => {
                *value = self.stored.insert(edited).clone();
                self.budget -= cost;
                Some(edits)
            }
            None => {
                (self.stored, self.budget) = (Some(value.clone()), self.growth.weight());
                None
            }
        }
    }
}
