//! The grammar of patterns and expressions.

use super::ast::{Expr, ExprKind, Name, Pattern};
use super::parser::Parser;
use crate::source::Result;

/// Binary operators, loosest first. They bind as in Rust.
const OPERATORS: &[&[&str]] = &[
    &["||"],
    &["&&"],
    &["==", "!=", "<", "<=", ">", ">="],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/"],
];

impl Parser<'_> {
    pub(super) fn pattern(&mut self) -> Result<Pattern> {
        let pattern = self.nested(Self::untyped_pattern)?;
        Ok(match self.optional(":", Self::types)? {
            Some(types) => Pattern::Typed(Box::new(pattern), types),
            None => pattern,
        })
    }

    fn untyped_pattern(&mut self) -> Result<Pattern> {
        if self.sees("-") || self.sees_number() {
            let low = self.unary()?;
            let high = self.optional("..", Self::unary)?.unwrap_or_else(|| low.clone());
            return Ok(Pattern::Range(low, high));
        }
        let shared = self.eat("shared");
        let name = self.name()?;
        if shared || self.sees("<") || self.sees("(") {
            let keys = self.keys()?;
            return Ok(Pattern::Apply { shared, name, keys, args: self.parenthesized(Self::pattern)? });
        }
        if *name.text == *"const" {
            return Ok(Pattern::Const(name.span, Box::new(self.nested(Self::untyped_pattern)?)));
        }
        if self.eat("@") {
            return Ok(Pattern::Bind(name, Box::new(self.nested(Self::untyped_pattern)?)));
        }
        let others = self.optional("|", Self::types)?.unwrap_or_default();
        Ok(Pattern::Words(std::iter::once(name).chain(others).collect()))
    }

    fn sees_number(&self) -> bool {
        self.peek().is_some_and(|token| token.text.starts_with(|c: char| c.is_ascii_digit()))
    }

    pub(super) fn expression(&mut self) -> Result<Expr> {
        self.binary(0)
    }

    fn binary(&mut self, level: usize) -> Result<Expr> {
        if level == OPERATORS.len() {
            return self.unary();
        }
        let left = self.binary(level + 1)?;
        self.binary_tail(level, left)
    }

    fn binary_tail(&mut self, level: usize, left: Expr) -> Result<Expr> {
        let Some(operator) = OPERATORS[level].iter().find(|operator| self.eat(operator)) else {
            return Ok(left);
        };
        let (span, right) = (left.span, self.binary(level + 1)?);
        let joined = Expr { span, kind: ExprKind::Binary(operator, Box::new(left), Box::new(right)) };
        self.nested(|parser| parser.binary_tail(level, joined))
    }

    fn unary(&mut self) -> Result<Expr> {
        let span = self.span();
        Ok(Expr { span, kind: self.nested(Self::unary_kind)? })
    }

    fn unary_kind(&mut self) -> Result<ExprKind> {
        if let Some(operator) = ["-", "!", "~"].into_iter().find(|operator| self.eat(operator)) {
            return Ok(ExprKind::Unary(operator, Box::new(self.unary()?)));
        }
        if self.eat("fold") {
            return Ok(ExprKind::Fold(Box::new(self.unary()?)));
        }
        if self.eat("if") {
            let (condition, then) = (self.expression()?, self.unary()?);
            let otherwise = self.after("else", Self::unary)?;
            return Ok(ExprKind::If(Box::new(condition), Box::new(then), Box::new(otherwise)));
        }
        if self.sees("(") {
            let mut items = self.parenthesized(Self::expression)?;
            return Ok(if items.len() == 1 { items.remove(0).kind } else { ExprKind::Tuple(items) });
        }
        if self.eat("{") {
            return self.block();
        }
        if self.sees_number() {
            return number(&self.name()?).map(ExprKind::Number);
        }
        let name = self.name().map_err(|_| self.unexpected("an expression"))?;
        Ok(if self.sees("(") {
            ExprKind::Call(name, self.parenthesized(Self::expression)?)
        } else {
            ExprKind::Name(name)
        })
    }

    fn block(&mut self) -> Result<ExprKind> {
        let mut statements = Vec::new();
        loop {
            let span = self.span();
            if self.eat("}") {
                return Ok(ExprKind::Block(
                    statements,
                    Box::new(Expr { span, kind: ExprKind::Tuple(Vec::new()) }),
                ));
            }
            let names = self.optional("let", |p| {
                let names = if p.sees("(") { p.parenthesized(Self::name)? } else { vec![p.name()?] };
                p.expect("=").map(|()| names)
            })?;
            let value = self.expression()?;
            if names.is_none() && self.eat("}") {
                return Ok(ExprKind::Block(statements, Box::new(value)));
            }
            self.expect(";")?;
            statements.push((names.unwrap_or_default(), value));
        }
    }
}

/// A decimal, `0x` or `0b` number of up to 64 bits.
fn number(word: &Name) -> Result<i64> {
    let digits = word.text.replace('_', "");
    let parsed = match digits.split_at_checked(2) {
        Some(("0x", hexadecimal)) => u64::from_str_radix(hexadecimal, 16),
        Some(("0b", binary)) => u64::from_str_radix(binary, 2),
        _ => digits.parse(),
    };
    parsed.map(|bits| bits as i64).map_err(|_| word.span.error(format!("`{word}` is not a 64-bit number")))
}
