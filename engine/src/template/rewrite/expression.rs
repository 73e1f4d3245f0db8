//! Rewrites expressions. Every result can be followed by `|filter` without brackets.

use minijinja::machinery::Span;
use minijinja::machinery::ast::{
    BinOp, BinOpKind, Call, CallArg, Compare, CompareOpKind, Expr, Filter, GetAttr, IfExpr,
    Spanned, UnaryOpKind,
};
use minijinja::value::ValueKind;

use super::growing::Takes;
use super::words::{label, quoted};
use super::{Missing, Rewriter, Rewritten, Role, compile_expression};
use crate::number::Number;
use crate::suggest::closest;
use crate::template::filters::{FILTERS, FUNCTIONS, TESTS};
use crate::template::limits::EXPRESSION_DEPTH;
use crate::template::program::{Form, Input};
use crate::template::read::Read;
use crate::template::times;

fn is_slot_time(expr: &Expr) -> bool {
    Read::of(expr).is_some_and(|read| read.label.rsplit('.').next() == Some("scheduled_at"))
}

impl Rewriter<'_> {
    pub(super) fn expr(&mut self, expr: &Expr, missing: Missing) -> Rewritten {
        self.deeper(expr, |it| it.rewrite(expr, missing))
    }

    /// An expression that must not be undefined.
    pub(super) fn needed(&mut self, expr: &Expr) -> Rewritten {
        let code = self.expr(expr, Missing::Field)?;
        Ok(if let Expr::Const(_) = expr {
            code
        } else {
            format!("{code}|_need({})", quoted(&label(expr)))
        })
    }

    /// In a condition, text such as `false` or `no` is false, under `not`, `and` and `or` too.
    pub(super) fn condition(&mut self, expr: &Expr) -> Rewritten {
        self.deeper(expr, |it| match expr {
            Expr::UnaryOp(not) if matches!(not.op, UnaryOpKind::Not) => {
                Ok(format!("(not {})", it.condition(&not.expr)?))
            }
            Expr::BinOp(both) if matches!(both.op, BinOpKind::ScAnd | BinOpKind::ScOr) => {
                it.logic(both, Self::condition)
            }
            _ => Ok(it.rewrite_grown(expr, Missing::Field, Takes::Text)? + "|_holds"),
        })
    }

    pub(super) fn choice(
        &mut self,
        choice: &IfExpr,
        otherwise: &str,
        mut arm: impl FnMut(&mut Self, &Expr) -> Rewritten,
    ) -> Rewritten {
        self.deeper(&choice.test_expr, |it| {
            let (yes, test) = (arm(it, &choice.true_expr)?, it.condition(&choice.test_expr)?);
            let no = choice.false_expr.as_ref().map(|no| arm(it, no)).transpose()?;
            Ok(format!("({yes} if {test} else {})", no.as_deref().unwrap_or(otherwise)))
        })
    }

    pub(super) fn deeper(
        &mut self,
        expr: &Expr,
        rewrite: impl FnOnce(&mut Self) -> Rewritten,
    ) -> Rewritten {
        if self.depth == EXPRESSION_DEPTH {
            let message =
                format!("this expression nests more than the limit of {EXPRESSION_DEPTH} levels");
            return Err(self.error(message, Some("split it with `{% set %}`".into()), expr.span()));
        }
        self.depth += 1;
        let code = rewrite(self);
        self.depth -= 1;
        code
    }

    pub(super) fn rewrite(&mut self, expr: &Expr, missing: Missing) -> Rewritten {
        Ok(match expr {
            Expr::Var(_) | Expr::GetAttr(_) | Expr::GetItem(_) => {
                match self.access(expr, missing, false)? {
                    (code, true) => code + "|_close",
                    (code, false) => code,
                }
            }
            Expr::Const(constant) => match constant.value.kind() {
                ValueKind::String => quoted(constant.value.as_str().unwrap_or_default()),
                _ => match self.long_number(constant.span()) {
                    Some(number) => format!("\"{number}\"|_number"),
                    None => format!("({:?})", constant.value),
                },
            },
            Expr::Slice(slice) => {
                let list = self.expr(&slice.expr, missing)?;
                let mut bound = |bound: &Option<Expr>| {
                    bound.as_ref().map_or(Ok("none".into()), |at| self.needed(at))
                };
                format!(
                    "{list}|_slice({})",
                    [bound(&slice.start)?, bound(&slice.stop)?, bound(&slice.step)?].join(",")
                )
            }
            Expr::UnaryOp(unary) => match unary.op {
                UnaryOpKind::Not => format!("(not {})", self.condition(&unary.expr)?),
                UnaryOpKind::Neg => self.needed(&unary.expr)? + "|_negate",
            },
            Expr::BinOp(binary) => self.binary(binary, missing)?,
            Expr::Compare(compare) => self.compare(compare)?,
            Expr::IfExpr(choice) => {
                let otherwise = if missing == Missing::Name { "none" } else { "\"\"" };
                self.choice(choice, otherwise, |it, arm| it.expr(arm, missing))?
            }
            Expr::Filter(filter) => self.filter(filter, missing)?,
            Expr::Test(test) => {
                self.known("test", test.name, TESTS, test.span())?;
                let missing = if matches!(test.name, "defined" | "undefined") {
                    Missing::Name
                } else {
                    Missing::Field
                };
                let value = match test.name {
                    "defined" | "undefined" | "none" => {
                        self.grown(&test.expr, missing, Takes::Text)?
                    }
                    _ => self.expr(&test.expr, missing)?,
                };
                let arguments = self.arguments(&test.args, Missing::Field)?;
                format!("({value} is {}({arguments}))", test.name)
            }
            Expr::Call(call) => self.call(call, missing)?,
            Expr::List(list) => format!("[{}]", self.items(&list.items)?),
            Expr::Tuple(tuple) => format!("({})", self.items(&tuple.items)?),
            Expr::Map(map) => {
                let entries = map.keys.iter().zip(&map.values);
                let entries = entries
                    .map(|(key, value)| Ok(self.needed(key)? + ":" + &self.items([value])?));
                format!("({{{}}})", entries.collect::<Rewritten>()?)
            }
        })
    }

    /// The parser has rounded it, so it is read again from the source.
    fn long_number(&self, span: Span) -> Option<Number> {
        let written = self.source.get(span.start_offset as usize..span.end_offset as usize)?;
        written.replace('_', "").parse().ok().filter(Number::is_long)
    }

    /// A name with fields and subscripts, and whether the result may still be a view.
    pub(super) fn access(
        &mut self,
        expr: &Expr,
        missing: Missing,
        subscripted: bool,
    ) -> Rewritten<(String, bool)> {
        if let Some(read) = Read::of(expr).filter(|read| !self.is_local(&read.root)) {
            return Ok((self.read(read, missing, subscripted), subscripted));
        }
        let (parent, key) = match expr {
            _ if let Some(local) = self.ordinary_local(expr) => return Ok((local, false)),
            Expr::GetAttr(field) => (&field.expr, format!(".{}", field.name)),
            Expr::GetItem(item) => {
                (&item.expr, format!("[{}]", self.expr(&item.subscript_expr, missing)?))
            }
            other => return Ok((format!("({})", self.expr(other, missing)?), false)),
        };
        let mut open = false;
        let code = self.deeper(expr, |it| {
            let code;
            (code, open) = it.access(parent, missing, true)?;
            Ok(match expr {
                Expr::GetAttr(field) if times::PARTS.contains(&field.name) => {
                    format!("({code}|_part({}))", quoted(field.name))
                }
                _ => code + &key,
            })
        })?;
        Ok((code, open))
    }

    fn read(&mut self, read: Read, missing: Missing, subscripted: bool) -> String {
        self.reads.push(read.path());
        let form = if subscripted { Form::Subscripted } else { Form::Ordinary };
        self.input(Input::Read { read, optional: missing == Missing::Name, form })
    }

    fn binary(&mut self, binary: &BinOp, missing: Missing) -> Rewritten {
        let (before, between, after) = match binary.op {
            BinOpKind::ScAnd | BinOpKind::ScOr => {
                return self.logic(binary, |it, side| it.expr(side, missing));
            }
            BinOpKind::Add => ("", "|_add(", ")"),
            BinOpKind::Concat => ("", "|_concat(", ")"),
            BinOpKind::Eq => ("(", " is eq(", "))"),
            BinOpKind::Ne => ("(", " is ne(", "))"),
            BinOpKind::In => ("(", " is in(", "))"),
            BinOpKind::Lt => ("(", " is lt(", "))"),
            BinOpKind::Lte => ("(", " is le(", "))"),
            BinOpKind::Gt => ("(", " is gt(", "))"),
            BinOpKind::Gte => ("(", " is ge(", "))"),
            BinOpKind::Sub => ("", "|_calculate('-',", ")"),
            BinOpKind::Mul => ("", "|_calculate('*',", ")"),
            BinOpKind::Div => ("", "|_calculate('/',", ")"),
            BinOpKind::FloorDiv => ("", "|_calculate('//',", ")"),
            BinOpKind::Rem => ("", "|_calculate('%',", ")"),
            BinOpKind::Pow => ("", "|_calculate('**',", ")"),
        };
        let mut operand = |side, other| match binary.op {
            BinOpKind::Eq | BinOpKind::Ne => self.compared(side, other),
            BinOpKind::In => self.expr(side, Missing::Field),
            _ => self.needed(side),
        };
        let (left, right) = (&binary.left, &binary.right);
        Ok([before, &operand(left, right)?, between, &operand(right, left)?, after].concat())
    }

    pub(super) fn logic(
        &mut self,
        both: &BinOp,
        mut side: impl FnMut(&mut Self, &Expr) -> Rewritten,
    ) -> Rewritten {
        let word = if matches!(both.op, BinOpKind::ScAnd) { "and" } else { "or" };
        Ok(format!("({} {word} {})", side(self, &both.left)?, side(self, &both.right)?))
    }

    fn compare(&mut self, compare: &Compare) -> Rewritten {
        let mut links = String::new();
        for link in &compare.ops {
            let test = match link.op {
                CompareOpKind::Eq => "eq",
                CompareOpKind::Ne => "ne",
                CompareOpKind::Lt => "lt",
                CompareOpKind::Lte => "le",
                CompareOpKind::Gt => "gt",
                CompareOpKind::Gte => "ge",
                CompareOpKind::In => "in",
                CompareOpKind::NotIn => "not in",
            };
            links += &format!("\"{test}\",{}", self.items([&link.expr])?);
        }
        Ok(format!("{}|_chain({links})", self.expr(&compare.expr, Missing::Field)?))
    }

    fn filter(&mut self, filter: &Spanned<Filter>, missing: Missing) -> Rewritten {
        self.known("filter", filter.name, FILTERS, filter.span())?;
        let is_default = matches!(filter.name, "default" | "d");
        let input = filter.expr.as_ref().map(|input| match filter.name {
            "length" | "count" if filter.args.is_empty() => self.grown(input, missing, Takes::Text),
            _ => self.expr(input, if is_default { Missing::Name } else { missing }),
        });
        let input = input.transpose()?.unwrap_or_default();
        Ok(match filter.args.as_slice() {
            [] if is_default => format!("{input}|default(\"\")"),
            arguments if is_default => {
                format!("{input}|default({})", self.arguments(arguments, Missing::Name)?)
            }
            arguments => {
                format!("{input}|_apply(\"{}\",{})", filter.name, self.needed_arguments(arguments)?)
            }
        })
    }

    pub(super) fn call(&mut self, call: &Spanned<Call>, missing: Missing) -> Rewritten {
        let callee = match &call.expr {
            Expr::Var(local) if self.is_local(local.id) => local.id.to_owned(),
            Expr::Var(function) => match (function.id, call.args.as_slice()) {
                ("now", []) => return Ok(self.input(Input::Now)),
                ("token", [CallArg::Pos(credential)]) => {
                    self.token_arguments.push(compile_expression(
                        self.source,
                        credential,
                        Role::Value,
                    )?);
                    let tokens = self.read(Read::name("token"), Missing::Field, true);
                    return Ok(format!("{tokens}[{}]|_close", self.needed(credential)?));
                }
                ("now", _) => {
                    return Err(self.error("`now()` takes no arguments", None, call.span()));
                }
                ("token", _) => {
                    return Err(self.error(
                        "`token()` takes one credential's name",
                        None,
                        call.span(),
                    ));
                }
                (name, _) => self
                    .known("function", name, FUNCTIONS, function.span())
                    .map(|()| name.to_owned())?,
            },
            Expr::GetAttr(method) => {
                return self.method(method, &call.args, missing, "");
            }
            other => format!("({})", self.needed(other)?),
        };
        Ok(format!("{callee}({})", self.arguments(&call.args, Missing::Field)?))
    }

    /// From one method of a time to the next, the time keeps its zone's name.
    fn method(
        &mut self,
        method: &GetAttr,
        arguments: &[CallArg],
        missing: Missing,
        prefix: &str,
    ) -> Rewritten {
        let value = match &method.expr {
            Expr::Call(call)
                if times::is_method(method.name)
                    && let Expr::GetAttr(inner) = &call.expr
                    && times::is_method(inner.name) =>
            {
                self.deeper(&method.expr, |it| {
                    it.method(inner, &call.args, missing, times::KEEP_ZONE)
                })?
            }
            slot if times::CALENDAR_METHODS.contains(&method.name) && is_slot_time(slot) => {
                let (time, zones) = (self.expr(slot, missing)?, self.input(Input::ScheduleZones));
                format!("{time}|_on_clock_of({zones})")
            }
            other => self.expr(other, missing)?,
        };
        Ok(format!("({value}).{prefix}{}({})", method.name, self.needed_arguments(arguments)?))
    }

    fn items<'e, 's: 'e>(&mut self, items: impl IntoIterator<Item = &'e Expr<'s>>) -> Rewritten {
        items.into_iter().map(|item| Ok(self.expr(item, Missing::Field)? + ",")).collect()
    }

    fn arguments(&mut self, arguments: &[CallArg], missing: Missing) -> Rewritten {
        join_arguments(arguments, |value| self.expr(value, missing))
    }

    pub(super) fn needed_arguments(&mut self, arguments: &[CallArg]) -> Rewritten {
        join_arguments(arguments, |value| self.needed(value))
    }

    fn known(&self, kind: &str, name: &str, names: &[&str], span: Span) -> Rewritten<()> {
        if names.contains(&name) {
            return Ok(());
        }
        let as_filter = match name {
            "len" => "length",
            "str" => "string",
            other => other,
        };
        let hint = if FILTERS.contains(&as_filter) {
            Some(format!("write `value | {as_filter}`"))
        } else if matches!(name, "timedelta" | "relativedelta" | "date_add" | "dateadd") {
            Some("move a time with its `shift` method, as in `now().shift(days=-1)`".into())
        } else if times::is_method(name) {
            Some(format!("it is a method of a time: write `value.{name}(...)`"))
        } else {
            closest(name, names.iter().copied()).map(|known| format!("did you mean `{known}`?"))
        };
        Err(self.error(format!("unknown {kind} `{name}`"), hint, span))
    }
}

fn join_arguments(arguments: &[CallArg], mut rewrite: impl FnMut(&Expr) -> Rewritten) -> Rewritten {
    let rewritten = arguments.iter().map(|argument| match argument {
        CallArg::Pos(value) => rewrite(value),
        CallArg::Kwarg(name, value) => Ok(format!("{name}={}", rewrite(value)?)),
        CallArg::PosSplat(values) => Ok(format!("*{}", rewrite(values)?)),
        CallArg::KwargSplat(values) => Ok(format!("**{}", rewrite(values)?)),
    });
    Ok(rewritten.collect::<Rewritten<Vec<_>>>()?.join(","))
}
