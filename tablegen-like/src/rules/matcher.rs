//! From a pattern to the tests that match it.

use tinsel_mir::{Op, OpTraits};

use super::body::{Scope, Typed};
use super::pattern::{ANY_TYPE, Pattern, Shape, leading_integer};
use super::types::Ty;
use super::{Context, row_entry};
use crate::source::Result;

/// A line of Rust on the way to a rule's body. Variables are named for their place in the pattern, so rules
/// that start alike have equal steps and can share them.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Step {
    Let(String),
    /// What follows `if`.
    Test(String),
}

pub(super) struct Matcher<'c> {
    context: &'c Context<'c>,
    pub steps: Vec<Step>,
    pub scope: Scope,
    /// Whether a variable stands twice, and so asks for equal values.
    pub repeats: bool,
}

impl<'c> Matcher<'c> {
    pub(super) fn new(context: &'c Context<'c>) -> Matcher<'c> {
        Matcher { context, steps: Vec::new(), scope: Scope::default(), repeats: false }
    }

    pub(super) fn test(&mut self, condition: String) {
        self.steps.push(Step::Test(condition));
    }

    /// Matches an instruction whose operation is known.
    pub(super) fn root(&mut self, pattern: &Pattern, place: &str) -> Result<()> {
        self.bind(pattern, place)?;
        let Shape::Op { op, args, .. } = &pattern.shape else { return Ok(()) };
        let leading = leading_integer(self.context, *op).map(|(_, method)| format!("{method}({place})"));
        let accessor = if op.has(OpTraits::LIST) { "operand" } else { "arg" };
        let reads = leading.into_iter().chain((0..).map(|index| format!("{accessor}({place}, {index})")));
        for (index, read) in reads.take(args.len()).enumerate() {
            self.steps.push(Step::Let(format!("let {place}_{index} = s.{read};")));
        }
        self.arguments(args, place)
    }

    fn arguments(&mut self, args: &[Pattern], place: &str) -> Result<()> {
        args.iter().enumerate().try_for_each(|(index, arg)| self.nested(arg, &format!("{place}_{index}")))
    }

    pub(super) fn nested(&mut self, pattern: &Pattern, place: &str) -> Result<()> {
        match &pattern.shape {
            Shape::Any => self.bind(pattern, place),
            Shape::Among(ranges) => {
                let ranges: Vec<_> = ranges.iter().map(|range| format!("{range:?}")).collect();
                self.test(format!("matches!({place}, {})", ranges.join(" | ")));
                self.bind(pattern, place)
            }
            Shape::Op { op, shared, .. } => {
                self.test(format!("s.op({place}) == Op::{op:?}"));
                if *op == Op::Load {
                    self.test(format!("s.can_fold({place})"));
                } else if !shared && !op.has(OpTraits::LEAF) {
                    self.test(format!("s.can_merge({place})"));
                }
                self.root(pattern, place)
            }
            Shape::Extract { path, args } => {
                let places: Vec<_> = (0..args.len()).map(|index| format!("{place}_{index}")).collect();
                self.test(format!("let Some(({})) = {path}(s, {place})", places.join(", ")));
                self.bind(pattern, place)?;
                self.arguments(args, place)
            }
        }
    }

    /// Tests the value's type and gives it its names.
    fn bind(&mut self, pattern: &Pattern, place: &str) -> Result<()> {
        if pattern.types != ANY_TYPE {
            self.test(format!("s.has_type({place}, {} as u64)", row_entry(pattern.types as i64)));
        }
        let ty = match (&pattern.shape, &pattern.subject) {
            (Shape::Among(ranges), Ty::Int(_, title)) => {
                let (low, high) =
                    (ranges.iter().map(|r| *r.start()).min(), ranges.iter().map(|r| *r.end()).max());
                Ty::Int(low.unwrap_or(0)..=high.unwrap_or(0), title.clone())
            }
            (_, subject) => subject.clone(),
        };
        for name in &pattern.names {
            match self.scope.get(&name.text) {
                None => self.scope.bind(&name.text, Typed::pure(place, ty.clone())),
                Some(earlier) if earlier.ty.rust() == ty.rust() => {
                    self.repeats = true;
                    self.test(format!("{} == {place}", earlier.code));
                }
                Some(earlier) => return Err(name.span.error(format!("`{name}` is already {}", earlier.ty))),
            }
        }
        Ok(())
    }
}
