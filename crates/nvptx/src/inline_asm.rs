//! The constraints and the templates of inline PTX.

use smallvec::SmallVec;
use tinsel_mir::{Error, Function, InlineAsm, Llt, Result, Value};

/// What an input is.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    /// A register with this integer's width.
    Register(Llt),
    /// A literal.
    Number,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Input {
    pub(crate) kind: Kind,
    /// The output whose register it is in.
    pub(crate) tied: Option<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Constraints {
    /// The width of each output's register.
    pub(crate) outputs: SmallVec<[Llt; 8]>,
    pub(crate) inputs: SmallVec<[Input; 8]>,
}

/// The text and constraints of an `inline_asm` instruction.
pub(crate) fn source(function: &Function, inst: Value) -> &InlineAsm {
    &function.inline_asm[function[function.operands(inst)[0]].immediate() as usize]
}

impl Constraints {
    /// Clobbers mean nothing here: every value has a register of its own.
    pub(crate) fn of(function: &Function, inst: Value) -> Result<Constraints> {
        let mut all = Constraints::default();
        for text in
            source(function, inst).constraints.split_terminator(',').filter(|text| !text.starts_with('~'))
        {
            all.add(text)
                .ok_or_else(|| Error::unsupported(format_args!("the constraint `{text}` of inline PTX")))?;
        }
        Ok(all)
    }

    fn add(&mut self, text: &str) -> Option<()> {
        let register = |letter: &str| match letter {
            "b" => Some(Llt::I1),
            "c" | "h" => Some(Llt::I16),
            "r" | "f" => Some(Llt::I32),
            "l" | "N" | "d" => Some(Llt::I64),
            "q" => Some(Llt::I128),
            _ => None,
        };
        if let Some(output) = text.strip_prefix('=') {
            self.outputs.push(register(output.trim_start_matches('&'))?);
            return Some(());
        }
        let tied = text.parse::<usize>().ok();
        let kind = match tied {
            Some(output) => Kind::Register(*self.outputs.get(output)?),
            None if matches!(text, "n" | "i") => Kind::Number,
            None => Kind::Register(register(text)?),
        };
        self.inputs.push(Input { kind, tied });
        Some(())
    }
}

/// A part of a template.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Piece<'t> {
    Text(&'t str),
    Operand(usize),
    /// A number that no other piece of inline PTX in the function gets.
    Unique,
}

/// Takes the first piece off `rest`.
pub(crate) fn next_piece<'t>(rest: &mut &'t str) -> Result<Piece<'t>> {
    let Some(after) = rest.strip_prefix('$') else {
        let text;
        (text, *rest) = rest.split_at(rest.find('$').unwrap_or(rest.len()));
        return Ok(Piece::Text(text));
    };
    let digits = after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len());
    let braced = after.strip_prefix('{').and_then(|inside| inside.split_once('}'));
    let name;
    (name, *rest) = braced.or(after.split_at_checked(digits.max(1))).unwrap_or_default();
    match name {
        "$" => Ok(Piece::Text("$")),
        // Clang writes braces and bars this way, since they part dialects on other targets.
        "(" => Ok(Piece::Text("{")),
        ")" => Ok(Piece::Text("}")),
        "|" => Ok(Piece::Text("|")),
        ":uid" => Ok(Piece::Unique),
        _ => match name.trim_end_matches(":r").parse() {
            Ok(number) => Ok(Piece::Operand(number)),
            Err(_) => Err(Error::unsupported(format_args!("the operand `${name}` in inline PTX"))),
        },
    }
}
