//! Rewrites the expressions that only add to a value or pass it on, so that a long one is not copied.
//!
//! Anything else is left to the ordinary rules, under which no operand is a `LongText`.

use minijinja::machinery::ast::{BinOp, BinOpKind, Call, CallArg, Expr, Filter};

use super::words::{label, quoted};
use super::{Missing, Rewriter, Rewritten};
use crate::template::program::{Form, Input};
use crate::template::read::Read;
use crate::template::times;

/// A constant of up to this many bytes cannot equal a long text.
const SHORT_CONSTANT: usize = 64;

/// What the user of an expression's value can take.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Takes {
    /// A `LongText`, but none inside a list or a map.
    Text,
    /// It only turns the value into ours.
    Anything,
}

impl Rewriter<'_> {
    pub(super) fn grown(&mut self, expr: &Expr, missing: Missing, takes: Takes) -> Rewritten {
        self.deeper(expr, |it| it.rewrite_grown(expr, missing, takes))
    }

    pub(super) fn needed_grown(&mut self, expr: &Expr, takes: Takes) -> Rewritten {
        match expr {
            Expr::Const(_) => self.needed(expr),
            _ => Ok(format!(
                "{}|_need({})",
                self.grown(expr, Missing::Field, takes)?,
                quoted(&label(expr))
            )),
        }
    }

    pub(super) fn rewrite_grown(
        &mut self,
        expr: &Expr,
        missing: Missing,
        takes: Takes,
    ) -> Rewritten {
        if let Some(read) = Read::of(expr).filter(|read| !self.is_local(&read.root)) {
            self.reads.push(read.path());
            let optional = missing == Missing::Name;
            return Ok(self.input(Input::Read { read, optional, form: Form::Uncopied }));
        }
        let code = match expr {
            _ if let Some(carrier) = self.carrier(expr) => Some(carrier),
            Expr::GetItem(_) | Expr::GetAttr(_) if self.is_part_of_local(expr) => None,
            Expr::GetItem(item) => {
                let key = self.expr(&item.subscript_expr, missing)?;
                Some(self.grown_field(expr, &item.expr, &format!("[{key}]"), missing)?)
            }
            Expr::GetAttr(field) if !times::PARTS.contains(&field.name) => {
                Some(self.grown_field(expr, &field.expr, &format!(".{}", field.name), missing)?)
            }
            Expr::BinOp(binary) => self.grown_operation(binary, missing, takes)?,
            Expr::IfExpr(choice) => {
                let otherwise = if missing == Missing::Name { "none" } else { "\"\"" };
                Some(self.choice(choice, otherwise, |it, arm| it.grown(arm, missing, takes))?)
            }
            Expr::Filter(filter) => self.grown_filter(filter, missing, takes)?,
            Expr::Call(call) => self.grown_call(call, missing, takes)?,
            Expr::List(list) if takes == Takes::Anything => {
                Some(format!("[{}]", self.grown_items(&list.items)?))
            }
            Expr::Map(map) if takes == Takes::Anything => {
                let entries = map.keys.iter().zip(&map.values);
                let entries = entries.map(|(key, value)| {
                    Ok(self.needed(key)? + ":" + &self.grown_items([value])?)
                });
                Some(format!("({{{}}})", entries.collect::<Rewritten>()?))
            }
            _ => None,
        };
        code.map_or_else(|| self.rewrite(expr, missing), Ok)
    }

    /// For `x == ''` and the like, where the other side tells any long text apart.
    pub(super) fn compared(&mut self, side: &Expr, other: &Expr) -> Rewritten {
        let is_short = matches!(other, Expr::Const(constant)
            if constant.value.as_str().is_some_and(|text| text.len() <= SHORT_CONSTANT));
        match is_short && Read::of(side).is_some() {
            true => self.grown(side, Missing::Field, Takes::Text),
            false => self.expr(side, Missing::Field),
        }
    }

    /// Such as a row's field in a `for`, where each step of the VM counts.
    fn is_part_of_local(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Var(name) => self.is_local(name.id),
            Expr::GetAttr(field) => self.is_part_of_local(&field.expr),
            Expr::GetItem(item) => self.is_part_of_local(&item.expr),
            _ => false,
        }
    }

    fn grown_field(
        &mut self,
        whole: &Expr,
        parent: &Expr,
        key: &str,
        missing: Missing,
    ) -> Rewritten {
        self.deeper(whole, |it| {
            let (code, is_open) = it.access(parent, missing, true)?;
            Ok(format!("({code}|_uncopying){key}{}", if is_open { "|_close" } else { "" }))
        })
    }

    fn grown_items<'e, 's: 'e>(
        &mut self,
        items: impl IntoIterator<Item = &'e Expr<'s>>,
    ) -> Rewritten {
        let item = |item| Ok(self.grown(item, Missing::Field, Takes::Anything)? + ",");
        items.into_iter().map(item).collect()
    }

    fn grown_operation(
        &mut self,
        binary: &BinOp,
        missing: Missing,
        takes: Takes,
    ) -> Rewritten<Option<String>> {
        let filter = match binary.op {
            BinOpKind::Add => "_add",
            BinOpKind::Concat => "_concat",
            BinOpKind::ScAnd | BinOpKind::ScOr => {
                return self.logic(binary, |it, side| it.grown(side, missing, takes)).map(Some);
            }
            _ => return Ok(None),
        };
        let left = self.needed_grown(&binary.left, Takes::Anything)?;
        Ok(Some(format!("{left}|{filter}({})", self.needed_grown(&binary.right, Takes::Anything)?)))
    }

    fn grown_filter(
        &mut self,
        filter: &Filter,
        missing: Missing,
        takes: Takes,
    ) -> Rewritten<Option<String>> {
        let (Some(input), Some(arguments)) = (&filter.expr, by_position(&filter.args)) else {
            return Ok(None);
        };
        let is_kept = takes == Takes::Anything;
        Ok(Some(match (filter.name, input, &arguments[..]) {
            ("default" | "d", _, [fallback, flags @ ..]) => {
                let input = self.grown(input, Missing::Name, takes)?;
                let mut arguments = self.grown(fallback, Missing::Name, takes)?;
                for flag in flags {
                    arguments = arguments + "," + &self.expr(flag, Missing::Name)?;
                }
                format!("{input}|default({arguments})")
            }
            (name @ ("string" | "safe"), _, []) => {
                format!("{}|_apply(\"{name}\")", self.grown(input, missing, Takes::Text)?)
            }
            ("join", Expr::List(_), [] | [_]) => {
                let items = self.grown(input, missing, Takes::Anything)?;
                format!("{items}|_apply(\"join\",{})", self.needed_arguments(&filter.args)?)
            }
            ("format", pattern, values) if writes_texts_whole(pattern, '%') => {
                format!("{}|_format({})", self.expr(pattern, missing)?, self.texts(values)?)
            }
            ("list", Expr::Filter(inner), []) if is_kept && inner.name == "chain" => {
                self.grown(input, missing, takes)? + "|_list"
            }
            ("list", _, []) if is_kept => self.expr(input, missing)? + "|_list",
            ("chain", _, [more]) if is_kept => {
                format!("{}|_extend({})", self.expr(input, missing)?, self.needed(more)?)
            }
            _ => return Ok(None),
        }))
    }

    fn grown_call(
        &mut self,
        call: &Call,
        missing: Missing,
        takes: Takes,
    ) -> Rewritten<Option<String>> {
        Ok(Some(match (&call.expr, &call.args[..], by_position(&call.args).as_deref()) {
            (Expr::Var(function), [first, later @ ..], _)
                if function.id == "dict"
                    && takes == Takes::Anything
                    && !self.is_local(function.id)
                    && !matches!(first, CallArg::PosSplat(_))
                    && later
                        .iter()
                        .all(|it| matches!(it, CallArg::Kwarg(..) | CallArg::KwargSplat(_))) =>
            {
                let part = |argument: &CallArg| {
                    let (before, value, after) = match argument {
                        CallArg::Pos(map) | CallArg::PosSplat(map) => (String::new(), map, ","),
                        CallArg::Kwarg(name, value) => {
                            (format!("{{{}:", quoted(name)), value, "},")
                        }
                        CallArg::KwargSplat(map) => (String::new(), map, "|_unpacked,"),
                    };
                    Ok(before + &self.grown(value, Missing::Field, takes)? + after)
                };
                format!("_dict({})", call.args.iter().map(part).collect::<Rewritten>()?)
            }
            (Expr::GetAttr(method), _, Some(values))
                if method.name == "format" && writes_texts_whole(&method.expr, '{') =>
            {
                format!("{}|_fill({})", self.expr(&method.expr, missing)?, self.texts(values)?)
            }
            (Expr::GetAttr(method), arguments, _)
                if method.name == "get" && !self.is_part_of_local(&method.expr) =>
            {
                let map = self.expr(&method.expr, missing)?;
                format!("({map}|_uncopying).get({})", self.needed_arguments(arguments)?)
            }
            _ => return Ok(None),
        }))
    }

    fn texts(&mut self, values: &[&Expr]) -> Rewritten {
        values.iter().map(|value| Ok(self.needed_grown(value, Takes::Text)? + ",")).collect()
    }
}

fn by_position<'e, 's>(arguments: &'e [CallArg<'s>]) -> Option<Vec<&'e Expr<'s>>> {
    let value = |argument: &'e CallArg<'s>| match argument {
        CallArg::Pos(value) => Some(value),
        _ => None,
    };
    arguments.iter().map(value).collect()
}

/// Whether it is a constant pattern whose fields, which start with `opening`, neither pad nor cut a text.
fn writes_texts_whole(pattern: &Expr, opening: char) -> bool {
    let Expr::Const(constant) = pattern else { return false };
    let is_plain = |field: &str| {
        let rest = field.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
        match opening {
            '%' => field.starts_with('s') || rest.starts_with(['d', 'f']),
            _ => rest.starts_with('}') && !field[..field.len() - rest.len()].contains('.'),
        }
    };
    constant.value.as_str().is_some_and(|text| text.split(opening).skip(1).all(is_plain))
}
