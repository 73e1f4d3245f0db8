//! Finds what a template made out of a secret, such as its Base64, so that it is masked too.
//!
//! The template is rendered a second time with the secrets masked. Words that only the real
//! rendering holds came from them.

use std::sync::Arc;

use super::evaluate::Evaluator;
use super::new_words::Renderings;
use crate::masking::{Secrets, json_object_in};
use crate::template::{Binding, Notes, Scope, Template, View};
use crate::time::Timestamp;
use crate::value::{Name, Value};

impl Evaluator<'_> {
    /// `first_binding` is where this rendering's bindings begin.
    pub(super) fn learn_derived_secrets(
        &mut self,
        template: &Template,
        rendered: &Value,
        first_binding: usize,
    ) {
        if self.secrets.is_empty() || template.only_copies() {
            return;
        }
        let reads_secret = template.reads().iter().any(|path| {
            let value = deepest_value(&self.names, path);
            value.is_some_and(|value| self.check.may_hold_secret(value, &self.secrets))
        });
        if !reads_secret {
            return;
        }
        let (bindings, files) =
            (vec![Value::Null; first_binding], self.notes.files.as_ref().map(|_| Vec::new()));
        let mut notes = Notes { bindings, files, ..Notes::default() };
        let innocent = template
            .render(&MaskedScope { scope: &self.names, secrets: &self.secrets }, &mut notes);
        let mut renderings = Renderings { real: Vec::new(), innocent: notes.bindings };
        let real = self.secrets.mask_sharing(rendered);
        match innocent {
            Ok(innocent) => renderings.add(&real, &innocent),
            // If it fails, as `int` does on a mask, the words that it read are still not made from a secret.
            Err(_) => {
                let read =
                    template.reads().iter().filter_map(|path| deepest_value(&self.names, path));
                renderings.innocent.extend(read.map(|value| disguised(&value, &self.secrets)));
                renderings.real.push(real);
            }
        }
        let bindings = self.notes.bindings[first_binding..].iter();
        renderings.real.extend(bindings.map(|value| self.secrets.mask_value(value)));
        renderings.innocent.push(template.source().into());
        self.learn(renderings.new_words());
    }
}

/// A path may end in a method, as `password.upper` does, so this stops at the last field that exists.
fn deepest_value(scope: &dyn Scope, path: &[Name]) -> Option<Value> {
    let (root, fields) = path.split_first()?;
    let mut binding = scope.lookup(root)?;
    for field in fields {
        match binding.field(field) {
            Binding::Undefined => break,
            deeper => binding = deeper,
        }
    }
    binding.whole()
}

/// Masked, but a JSON secret stays JSON, so that its public fields do not become secrets when it is parsed.
fn disguised(value: &Value, secrets: &Secrets) -> Value {
    let fields = match value {
        Value::Text(text) if text.pieces().is_none() && secrets.appear_in(value) => {
            json_object_in(text)
        }
        _ => None,
    };
    fields.map_or_else(
        || secrets.mask_sharing(value),
        |fields| secrets.mask_value(&fields).to_json().to_string().into(),
    )
}

struct MaskedScope<'a> {
    scope: &'a dyn Scope,
    secrets: &'a Arc<Secrets>,
}

impl Scope for MaskedScope<'_> {
    fn lookup(&self, name: &str) -> Option<Binding> {
        self.scope.lookup(name).map(|binding| Masked::bind(binding, self.secrets))
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn now(&self) -> Timestamp {
        self.scope.now()
    }

    fn schedule_zones(&self) -> Vec<String> {
        self.scope.schedule_zones()
    }
}

/// Masks only the parts that are read.
#[derive(Debug)]
struct Masked(Binding, Arc<Secrets>);

impl Masked {
    fn bind(binding: Binding, secrets: &Arc<Secrets>) -> Binding {
        match binding {
            Binding::Undefined => Binding::Undefined,
            defined => Binding::View(Arc::new(Self(defined, secrets.clone()))),
        }
    }
}

impl View for Masked {
    fn whole(&self) -> Value {
        disguised(&self.0.clone().whole().unwrap_or_default(), &self.1)
    }

    fn field(&self, name: &str) -> Binding {
        Self::bind(self.0.field(name), &self.1)
    }
}
