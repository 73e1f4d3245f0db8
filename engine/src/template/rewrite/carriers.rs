//! Lets the names that a template sets, and a namespace's fields, hold a `LongText`.
//!
//! A loop or a macro can read what a later tag sets. So a first pass notes how each name is used anywhere.

use std::collections::HashSet;

use minijinja::machinery::ast::{CallArg, Expr};

use super::growing::Takes;
use super::{Missing, Rewriter, Rewritten};
use crate::template::times;

#[derive(Default)]
pub(super) struct Uses {
    assigned: HashSet<String>,
    given_a_namespace: HashSet<String>,
    /// Read as a whole or given anything else, so that its fields may be reached in ways that we don't see.
    loose: HashSet<String>,
}

impl Uses {
    pub fn has_assignments(&self) -> bool {
        !(self.assigned.is_empty() && self.given_a_namespace.is_empty())
    }

    pub fn loosen(&mut self, name: &str) {
        self.loose.insert(name.to_owned());
    }

    fn is_namespace(&self, name: &str) -> bool {
        self.given_a_namespace.contains(name) && !self.loose.contains(name)
    }
}

impl Rewriter<'_> {
    /// The two sides of a `set`.
    pub(super) fn assignment(&mut self, target: &Expr, value: &Expr) -> Rewritten<[String; 2]> {
        let origin = self.stored_origin(value);
        if let (Expr::Var(name), Some(fields)) = (target, self.namespace_fields(value)) {
            let carries = self.known_uses.is_namespace(name.id);
            let field = |(key, value)| Ok(format!("{key}={},", self.kept(value, carries)?));
            let fields = fields.into_iter().map(field).collect::<Rewritten>()?;
            self.uses.given_a_namespace.insert(name.id.to_owned());
            self.locals.push((name.id.to_owned(), origin));
            return Ok([name.id.to_owned(), format!("namespace({fields})")]);
        }
        let carries = match target {
            Expr::Var(name) => {
                self.uses.assigned.insert(name.id.to_owned());
                true
            }
            _ => {
                self.local_field(target).is_some_and(|(name, _)| self.known_uses.is_namespace(name))
            }
        };
        let code = self.kept(value, carries)?;
        Ok([self.target(target, origin)?, code])
    }

    fn kept(&mut self, value: &Expr, may_be_long: bool) -> Rewritten {
        match may_be_long {
            true => self.grown(value, Missing::Field, Takes::Text),
            false => self.expr(value, Missing::Field),
        }
    }

    /// Of `namespace(a=1, b=2)`.
    fn namespace_fields<'e, 's>(
        &self,
        value: &'e Expr<'s>,
    ) -> Option<Vec<(&'s str, &'e Expr<'s>)>> {
        let Expr::Call(call) = value else { return None };
        let is_it =
            matches!(&call.expr, Expr::Var(it) if it.id == "namespace" && !self.is_local(it.id));
        let field = |argument: &'e CallArg<'s>| match argument {
            CallArg::Kwarg(name, value) => Some((*name, value)),
            _ => None,
        };
        is_it.then(|| call.args.iter().map(field).collect())?
    }

    /// Of `name.field`, where the template has set `name`.
    fn local_field<'s>(&self, expr: &Expr<'s>) -> Option<(&'s str, &'s str)> {
        let Expr::GetAttr(field) = expr else { return None };
        let Expr::Var(name) = &field.expr else { return None };
        (self.is_local(name.id) && !times::PARTS.contains(&field.name))
            .then_some((name.id, field.name))
    }

    /// Reads a name that the template has set, or a namespace's field, for a user that takes a `LongText`.
    pub(super) fn carrier(&mut self, expr: &Expr) -> Option<String> {
        if let Expr::Var(name) = expr {
            self.uses.loosen(name.id);
            return Some(name.id.to_owned());
        }
        let (name, field) = self.local_field(expr)?;
        self.known_uses.is_namespace(name).then(|| format!("{name}.{field}"))
    }

    /// Reads such a name, or any field of one, for all other users.
    pub(super) fn ordinary_local(&mut self, expr: &Expr) -> Option<String> {
        let ordinary = |code: &str| format!("({code}|_ordinary)");
        let read = |uses: &Uses, name: &str| match uses.assigned.contains(name) {
            true => ordinary(name),
            false => name.to_owned(),
        };
        if let Expr::Var(name) = expr {
            self.uses.loosen(name.id);
            return Some(read(&self.known_uses, name.id));
        }
        let (name, field) = self.local_field(expr)?;
        let code = format!("{}.{field}", read(&self.known_uses, name));
        Some(if self.known_uses.is_namespace(name) { ordinary(&code) } else { code })
    }
}
