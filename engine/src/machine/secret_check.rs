//! Remembers which large values hold a secret, so that a loop does not search one for each item.

use std::collections::HashMap;

use crate::masking::Secrets;
use crate::value::{Shared, Value};

const WORTH_REMEMBERING_BYTES: usize = 4096;
const MOST_REMEMBERED: usize = 32;

#[derive(Default)]
pub(super) struct SecretCheck {
    /// Holding the value keeps its address from being used again.
    by_address: HashMap<usize, (Value, bool)>,
}

impl SecretCheck {
    pub fn may_hold_secret(&mut self, value: Value, secrets: &Secrets) -> bool {
        let address = match &value {
            _ if !value.outweighs(WORTH_REMEMBERING_BYTES) => return secrets.may_appear_in(&value),
            // Their pieces remember for themselves.
            Value::List(Shared::Pieces(_)) | Value::Map(Shared::Pieces(_)) => {
                return secrets.may_appear_in(&value);
            }
            Value::Text(text) if text.pieces().is_some() => return secrets.may_appear_in(&value),
            Value::Text(text) => text.address(),
            Value::List(items) => items.address(),
            Value::Map(map) => map.address(),
            _ => return false,
        };
        if self.by_address.len() > MOST_REMEMBERED {
            self.by_address.clear();
        }
        self.by_address
            .entry(address)
            .or_insert_with(|| (value.clone(), secrets.may_appear_in(&value)))
            .1
    }
}
