//! A task or an outcome as it travels: JSON, or compressed parts if it holds large values.

use std::mem::take;
use std::sync::Arc;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Serialize};
use stepwell_engine::value::parts::{self, Joiner, LARGE_BYTES};
use stepwell_engine::{Code, Map, Outcome, Task, TaskError, Value};

use super::limits::INLINE_BYTES;

#[derive(Clone, Serialize, Deserialize)]
pub enum Body {
    Json(Arc<String>),
    /// Of a list: the JSON of all but its data, and then its data. It is always fetched, and read on a thread of its own.
    Parts(Arc<Vec<u8>>),
}

pub trait Carried: Clone + Serialize + DeserializeOwned + Send + 'static {
    fn is_large(&self) -> bool;
    fn take_data(&mut self) -> Vec<Value>;
    fn put_data(&mut self, data: &[Value]) -> Option<()>;
}

impl Carried for Outcome {
    fn is_large(&self) -> bool {
        self.result.outweighs(LARGE_BYTES)
    }

    fn take_data(&mut self) -> Vec<Value> {
        vec![take(&mut self.result)]
    }

    fn put_data(&mut self, data: &[Value]) -> Option<()> {
        data.first().map(|result| self.result = result.clone())
    }
}

impl Carried for Task {
    fn is_large(&self) -> bool {
        Value::outweigh(self.data(), LARGE_BYTES)
    }

    fn take_data(&mut self) -> Vec<Value> {
        let context = self.context.take().map_or(Value::Null, Value::from);
        let bulk = take(&mut self.bulk).into();
        vec![take(&mut self.input).into(), take(&mut self.bindings).into(), context, bulk]
    }

    fn put_data(&mut self, data: &[Value]) -> Option<()> {
        let [input, bindings, context, bulk] = data else { return None };
        (self.input, self.bindings) = (Map::clone(input.as_map()?), bindings.as_list()?.to_vec());
        self.context = context.as_map().cloned();
        self.bulk = Map::clone(bulk.as_map()?);
        Some(())
    }
}

pub fn write(carried: &impl Carried) -> serde_json::Result<Body> {
    if !carried.is_large() {
        return serde_json::to_string(carried).map(Body::new);
    }
    let mut rest = carried.clone();
    let mut all = rest.take_data();
    all.insert(0, serde_json::to_string(&rest)?.into());
    Ok(Body::Parts(Arc::new(parts::split(&Value::from(all)).concat())))
}

impl Body {
    pub fn new(json: String) -> Self {
        Self::Json(Arc::new(json))
    }

    /// From what [`Self::bytes`] gave.
    pub fn from_bytes(bytes: Vec<u8>) -> Option<Self> {
        if parts::are_parts(&bytes) {
            return Some(Self::Parts(Arc::new(bytes)));
        }
        String::from_utf8(bytes).ok().map(Self::new)
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Json(json) => json.as_bytes(),
            Self::Parts(bytes) => bytes,
        }
    }

    pub fn is_json_within(&self, bytes: usize) -> bool {
        matches!(self, Self::Json(json) if json.len() <= bytes)
    }

    fn unload<T: Carried>(&self) -> serde_json::Result<T> {
        let mut joiner = Joiner::default();
        match self {
            Self::Json(json) => return serde_json::from_str(json),
            Self::Parts(bytes) => joiner.add(bytes)?,
        }
        let (all, misfit) = (joiner.finish()?, || serde_json::Error::custom("a part is missing"));
        let (rest, data) = all.as_list().and_then(<[_]>::split_first).ok_or_else(misfit)?;
        let mut carried: T = serde_json::from_str(rest.as_str().ok_or_else(misfit)?)?;
        carried.put_data(data).map(|()| carried).ok_or_else(misfit)
    }
}

/// A large body is read on a thread of its own, so that heartbeats go on meanwhile.
pub async fn decode<T: Carried>(body: Body, what: &'static str) -> Result<T, Box<TaskError>> {
    if body.is_json_within(INLINE_BYTES) {
        return read(&body, what);
    }
    let decoded = tokio::task::spawn_blocking(move || read(&body, what)).await;
    decoded.unwrap_or_else(|end| {
        Err(TaskError::new(Code::InternalError, format!("{what} cannot be read: {end}")))
    })
}

pub fn read<T: Carried>(body: &Body, what: &str) -> Result<T, Box<TaskError>> {
    body.unload().map_err(|cause| {
        if cause.to_string().starts_with("recursion limit") {
            let limit = stepwell_engine::limits::VALUE_DEPTH;
            return TaskError::new(
                Code::LimitExceeded,
                format!("{what} is nested more than {limit} levels deep"),
            );
        }
        let remedy = "do servers and workers run the same version?";
        TaskError::new(Code::InternalError, format!("{what} cannot be read; {remedy}"))
    })
}
