//! Rewrites a parsed template into Jinja source that follows the playbook language's rules.
//!
//! minijinja has no hooks for its operators, so those that differ become calls of the filters in
//! [`super::operators`]. Reads of the scope become numbered inputs. Each tag gets a line of its
//! own, which leads an error back to what the author wrote.

mod carriers;
mod expression;
mod growing;
mod origin;
mod words;

use minijinja::machinery::Span;
use minijinja::machinery::ast::{Expr, Macro, Stmt};

use self::carriers::Uses;
use self::growing::Takes;
use self::words::{label, quoted};
use super::compiled::{Body, Template};
use super::error::{SyntaxError, too_complex};
use super::program::{Form, INPUT_PREFIX, Input, Program, Tables};
use super::read::Read;
use super::scope::ReadPath;
use crate::text::Origin;
use crate::text::Syntax;
use crate::wording::short_line;

/// Bytes of a tag that an error quotes.
const TAG_SHOWN: usize = 200;

type Rewritten<T = String> = Result<T, SyntaxError>;

/// What may be missing without an error, at this point of an expression.
#[derive(Clone, Copy, PartialEq)]
enum Missing {
    Field,
    /// Under `default` or `is defined`, even the root name.
    Name,
}

/// What a whole expression is for.
#[derive(Clone, Copy)]
pub enum Role {
    Value,
    Condition,
}

pub struct Rewriter<'s> {
    pub tables: Tables,
    pub reads: Vec<ReadPath>,
    pub token_arguments: Vec<Template>,
    source: &'s str,
    syntax: Syntax,
    code: String,
    /// Names that the template has set itself, innermost last.
    locals: Vec<(String, Origin)>,
    /// Names set only inside an `if`. Where it is not taken, they are the scope's.
    fallbacks: Vec<String>,
    /// How those names are used: so far, and in all of the template as a first pass found.
    uses: Uses,
    known_uses: Uses,
    /// Inside a macro, a `set` block or a recursive loop, whose output is a value like any other.
    capturing: bool,
    depth: usize,
}

/// A template whose value is that of one expression.
pub fn compile_expression(source: &str, expr: &Expr, role: Role) -> Result<Template, SyntaxError> {
    if let Some(read) = Read::of(expr) {
        let reads = vec![read.path()];
        return Ok(Template::new(source, Syntax::Plain, Body::Copy(read), reads, Vec::new()));
    }
    let mut rewriter = Rewriter::new(source, Syntax::Plain);
    let code = rewriter.whole(expr, role)?;
    let program = Program::expression(code, label(expr), rewriter.tables);
    let body = Body::Run(program.map_err(|error| too_complex(source, &error))?);
    Ok(Template::new(source, Syntax::Plain, body, rewriter.reads, rewriter.token_arguments))
}

/// Stands for `{` in Python comments while the source is parsed. Code cannot hold it otherwise.
pub const HIDDEN_BRACE: &str = "\0";

/// The author's text, with hidden braces put back.
pub fn literal(raw: &str, syntax: Syntax) -> std::borrow::Cow<'_, str> {
    if syntax == Syntax::Plain { raw.into() } else { raw.replace(HIDDEN_BRACE, "{").into() }
}

impl<'s> Rewriter<'s> {
    pub fn new(source: &'s str, syntax: Syntax) -> Self {
        Self {
            tables: Tables::default(),
            reads: Vec::new(),
            token_arguments: Vec::new(),
            source,
            syntax,
            code: String::new(),
            locals: Vec::new(),
            fallbacks: Vec::new(),
            uses: Uses::default(),
            known_uses: Uses::default(),
            capturing: false,
            depth: 0,
        }
    }

    pub fn whole(&mut self, expr: &Expr, role: Role) -> Rewritten {
        self.tables.tags.push(short_line(self.source, TAG_SHOWN));
        match (role, expr) {
            (Role::Condition, _) => self.condition(expr),
            (Role::Value, Expr::Filter(filter))
                if !matches!(filter.name, "default" | "d" | "first" | "last") =>
            {
                self.needed_grown(expr, Takes::Anything)
            }
            (Role::Value, Expr::IfExpr(choice)) => {
                self.choice(choice, "none", |it, arm| it.whole(arm, role))
            }
            (Role::Value, _) => self.grown(expr, Missing::Field, Takes::Anything),
        }
    }

    pub fn template(&mut self, statements: &[Stmt]) -> Rewritten {
        self.block(statements)?;
        if self.uses.has_assignments() {
            let known_uses = std::mem::take(&mut self.uses);
            *self = Self { known_uses, ..Self::new(self.source, self.syntax) };
            self.block(statements)?;
        }
        let mut code = String::new();
        for name in std::mem::take(&mut self.fallbacks) {
            let input = self.input(Input::Read {
                read: Read::name(&name),
                optional: true,
                form: Form::Ordinary,
            });
            code.push_str(&format!("{{% set {name} = {input} %}}"));
        }
        Ok(code + &self.code)
    }

    fn block(&mut self, statements: &[Stmt]) -> Rewritten<()> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Stmt) -> Rewritten<()> {
        match statement {
            Stmt::Template(template) => self.block(&template.children)?,
            Stmt::EmitRaw(raw) => {
                self.code
                    .push_str(&format!("{{{{ {} }}}}", quoted(&literal(raw.raw, self.syntax))));
            }
            Stmt::EmitExpr(output) => {
                let tag = self.tag_of(&output.expr);
                let value = self.output(&output.expr, tag.trim_matches(['{', '}', '-', ' ']))?;
                self.code.push_str(&format!("{{{{ {value}\n}}}}"));
                self.tables.tags.push(tag);
            }
            Stmt::IfCond(branch) => {
                let (test, known) = (self.condition(&branch.expr)?, self.locals.len());
                self.open(&format!("if {test}"), &branch.expr);
                self.block(&branch.true_body)?;
                self.bare("else");
                self.block(&branch.false_body)?;
                self.bare("endif");
                self.merge_branches(known);
            }
            Stmt::ForLoop(each) => {
                if each.recursive {
                    self.refuse_in_code("a recursive loop", each.span())?;
                }
                let (items, known) = (self.needed(&each.iter)?, self.locals.len());
                let target = self.target(&each.target, Origin::Data)?;
                let filter =
                    each.filter_expr.as_ref().map(|test| self.condition(test)).transpose()?;
                let filter = filter.map(|test| format!(" if {test}")).unwrap_or_default();
                let recursive = if each.recursive { " recursive" } else { "" };
                self.open(
                    &format!("for {target} in {items}|_listed{filter}{recursive}"),
                    &each.iter,
                );
                self.locals.push(("loop".into(), Origin::Data));
                let outer = self.capturing;
                self.capturing |= each.recursive;
                self.block(&each.body)?;
                self.locals.truncate(known);
                if !each.else_body.is_empty() {
                    self.bare("else");
                    self.block(&each.else_body)?;
                    self.locals.truncate(known);
                }
                self.capturing = outer;
                self.bare("endfor");
            }
            Stmt::Set(set) => self.assign(&set.target, &set.expr)?,
            Stmt::WithBlock(with) => {
                let known = self.locals.len();
                self.bare("with");
                with.assignments
                    .iter()
                    .try_for_each(|(target, value)| self.assign(target, value))?;
                self.block(&with.body)?;
                self.bare("endwith");
                self.locals.truncate(known);
            }
            Stmt::SetBlock(set) => {
                let filter = set
                    .filter
                    .as_ref()
                    .map(|filter| self.expr(filter, Missing::Field))
                    .transpose()?;
                let target = self.target(&set.target, Origin::Data)?;
                self.open(&format!("set {target}{}", filter.unwrap_or_default()), &set.target);
                self.captured(&set.body, "endset")?;
            }
            Stmt::FilterBlock(block) => {
                self.refuse_in_code("a `filter` block", block.span())?;
                let filter = self.expr(&block.filter, Missing::Field)?;
                self.open(&format!("filter {}", filter.trim_start_matches('|')), &block.filter);
                self.captured(&block.body, "endfilter")?;
            }
            Stmt::Macro(declaration) => self.declare(declaration)?,
            Stmt::Do(action) => {
                let call = self.call(&action.call, Missing::Field)?;
                self.open(&format!("set __unused = {call}"), &action.call.expr);
            }
            Stmt::Continue(_) => self.bare("continue"),
            Stmt::Break(_) => self.bare("break"),
            Stmt::CallBlock(it) => return Err(self.unsupported("call", it.span())),
            Stmt::AutoEscape(it) => return Err(self.unsupported("autoescape", it.span())),
            Stmt::Block(it) => return Err(self.unsupported("block", it.span())),
            Stmt::Import(it) => return Err(self.unsupported("import", it.span())),
            Stmt::FromImport(it) => return Err(self.unsupported("from", it.span())),
            Stmt::Extends(it) => return Err(self.unsupported("extends", it.span())),
            Stmt::Include(it) => return Err(self.unsupported("include", it.span())),
        }
        Ok(())
    }

    /// After an `if`, a name set inside it may have come from any branch, or from none.
    fn merge_branches(&mut self, known: usize) {
        for (name, origin) in self.locals.split_off(known) {
            let earlier =
                self.locals.iter().rfind(|(local, _)| *local == name).map(|(_, origin)| *origin);
            if earlier.is_none() {
                self.fallbacks.push(name.clone());
            }
            self.locals.push((
                name,
                if earlier.is_none_or(|it| it == origin) { origin } else { Origin::Data },
            ));
        }
    }

    /// Each arm of an inline `if` is an output of its own: one may be `| safe` and the other not.
    fn output(&mut self, expr: &Expr, written: &str) -> Rewritten {
        if let Expr::IfExpr(choice) = expr {
            return self.choice(choice, "\"\"", |it, arm| it.output(arm, written));
        }
        if self.syntax == Syntax::Plain && !self.capturing {
            return Ok(self.needed_grown(expr, Takes::Anything)? + "|_write");
        }
        let value = self.needed(expr)?;
        if self.capturing {
            return Ok(format!("{value}|_text"));
        }
        self.tables.holes.push((self.origin(expr), written.to_owned()));
        Ok(format!("{value}|_hole({})", self.tables.holes.len() - 1))
    }

    fn assign(&mut self, target: &Expr, value: &Expr) -> Rewritten<()> {
        let [target, code] = self.assignment(target, value)?;
        self.open(&format!("set {target} = {code}"), value);
        Ok(())
    }

    fn target(&mut self, target: &Expr, origin: Origin) -> Rewritten {
        let names = match target {
            Expr::Var(name) => {
                self.uses.loosen(name.id);
                self.locals.push((name.id.to_owned(), origin));
                return Ok(name.id.to_owned());
            }
            Expr::List(names) => &names.items,
            Expr::Tuple(names) => &names.items,
            field => {
                let read = Read::of(field).filter(|read| self.is_local(&read.root));
                let refusal = || {
                    self.error("only the fields of a `namespace()` can be set", None, field.span())
                };
                return read.map(|read| read.label).ok_or_else(refusal);
            }
        };
        let names = names.iter().map(|name| Ok(self.target(name, Origin::Data)? + ","));
        Ok(format!("({})", names.collect::<Rewritten>()?))
    }

    fn declare(&mut self, declaration: &Macro) -> Rewritten<()> {
        self.locals.push((declaration.name.to_owned(), Origin::Data));
        let (known, required) =
            (self.locals.len(), declaration.args.len() - declaration.defaults.len());
        let mut parameters = Vec::new();
        for (position, name) in declaration.args.iter().enumerate() {
            let default = position
                .checked_sub(required)
                .map(|at| self.expr(&declaration.defaults[at], Missing::Field));
            let default = default.transpose()?.map(|value| format!("={value}")).unwrap_or_default();
            parameters.push(self.target(name, Origin::Data)? + &default);
        }
        self.bare(&format!("macro {}({})", declaration.name, parameters.join(",")));
        self.captured(&declaration.body, "endmacro")?;
        self.locals.truncate(known);
        Ok(())
    }

    fn captured(&mut self, body: &[Stmt], end: &str) -> Rewritten<()> {
        let outer = std::mem::replace(&mut self.capturing, true);
        self.block(body)?;
        self.capturing = outer;
        self.bare(end);
        Ok(())
    }

    /// A tag that evaluates `expr`, and so ends a line.
    fn open(&mut self, tag: &str, expr: &Expr) {
        self.code.push_str(&format!("{{% {tag}\n%}}"));
        self.tables.tags.push(self.tag_of(expr));
    }

    fn bare(&mut self, tag: &str) {
        self.code.push_str(&format!("{{% {tag} %}}"));
    }

    /// The author's tag around `expr`.
    fn tag_of(&self, expr: &Expr) -> String {
        let end = self.source.floor_char_boundary(expr.span().end_offset as usize);
        let (before, after) = self.source.split_at(end);
        // One search for both, as one for a kind that is absent would read back to the start for every tag.
        let start = before
            .as_bytes()
            .windows(2)
            .rposition(|pair| matches!(pair, b"{{" | b"{%"))
            .unwrap_or(0);
        let closing = if before[start..].starts_with("{{") { "}}" } else { "%}" };
        let tag =
            &self.source[start..after.find(closing).map_or(end, |at| end + at + closing.len())];
        short_line(tag, TAG_SHOWN)
    }

    fn is_local(&self, name: &str) -> bool {
        self.locals.iter().any(|(local, _)| local == name)
    }

    fn input(&mut self, input: Input) -> String {
        let (position, _) = self.tables.inputs.insert_full(input);
        format!("{INPUT_PREFIX}{position}")
    }

    /// These blocks take their output back as text, where values and code can no longer be told apart.
    fn refuse_in_code(&self, what: &str, span: Span) -> Rewritten<()> {
        if self.syntax == Syntax::Plain || self.capturing {
            return Ok(());
        }
        let hint = "wrap it in `{% set name %}` and `{% endset %}`, then write `{{ name }}`";
        Err(self.error(format!("{what} cannot write code"), Some(hint.into()), span))
    }

    fn unsupported(&self, tag: &str, span: Span) -> SyntaxError {
        self.error(format!("`{{% {tag} %}}` is not supported in a playbook"), None, span)
    }

    fn error(&self, message: impl Into<String>, hint: Option<String>, span: Span) -> SyntaxError {
        let bytes = |offset: u32| self.source.floor_char_boundary(offset as usize);
        SyntaxError {
            message: message.into(),
            hint,
            span: bytes(span.start_offset)..bytes(span.end_offset),
        }
    }
}
