//! Text that is written out when it is first read.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

type Write = Box<dyn FnOnce() -> String + Send>;

/// In a commit to SQLite, the connection's thread writes it. That has time to spare, and the scheduler's has none.
#[derive(Clone)]
pub struct LazyText(Arc<LazyLock<String, Write>>);

impl LazyText {
    pub fn new(write: impl FnOnce() -> String + Send + 'static) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(write))))
    }

    pub fn write_now(&self) {
        LazyLock::force(&self.0);
    }
}

impl From<String> for LazyText {
    fn from(text: String) -> Self {
        Self::new(|| text)
    }
}

impl Deref for LazyText {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for LazyText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}
