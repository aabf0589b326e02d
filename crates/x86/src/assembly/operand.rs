//! The operands of an instruction, in either syntax.

use tinsel_mir::{Error, Result};

use super::expression::Sum;
use super::lex::Token;
use super::parser::Parser;
use super::program::Value;
use super::register::{Kind, Register};

const SIZES: [(&str, u16); 10] = [
    ("byte", 8),
    ("word", 16),
    ("dword", 32),
    ("fword", 48),
    ("qword", 64),
    ("tbyte", 80),
    ("xword", 80),
    ("xmmword", 128),
    ("ymmword", 256),
    ("zmmword", 512),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Register(Register),
    Immediate(Value),
    Memory(Memory),
    /// The write mask of the operand before, such as `{k1}`.
    Mask(Register),
    /// `{z}`.
    Zeroing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Memory {
    pub segment: Option<Register>,
    pub base: Option<Register>,
    pub index: Option<Register>,
    /// The logarithm of the factor on the index.
    pub scale: u8,
    pub displacement: Value,
    /// The size, where the text states one.
    pub bits: Option<u16>,
    /// Whether it is an expression and no more, which a jump takes as its target.
    pub is_bare: bool,
}

impl Parser<'_> {
    /// The rest of the statement, destination first.
    pub(super) fn operands(&mut self) -> Result<Vec<Operand>> {
        let mut groups = self.list(|parser| {
            let mut group =
                vec![if parser.is_intel { parser.intel_operand() } else { parser.att_operand() }?];
            while parser.eat("{") {
                group.push(parser.decoration()?);
                parser.expect("}")?;
            }
            Ok(group)
        })?;
        if !self.is_intel {
            groups.reverse();
        }
        Ok(groups.concat())
    }

    fn decoration(&mut self) -> Result<Operand> {
        match self.peek() {
            _ if self.eat("z") => Ok(Operand::Zeroing),
            _ if self.sees_register() => match self.register()? {
                mask @ Register { kind: Kind::Mask, number: 1.., .. } => Ok(Operand::Mask(mask)),
                other => Err(Error::invalid(format_args!("`{other}` cannot be a write mask"))),
            },
            Token::Word(text) | Token::Number(text) => {
                Err(Error::unsupported(format_args!("the decoration `{{{text}}}`")))
            }
            _ => Err(self.unexpected("a mask")),
        }
    }

    pub(super) fn sees_register(&self) -> bool {
        self.sees("%")
            || self.is_intel && matches!(self.peek(), Token::Word(word) if Register::named(word).is_some())
    }

    pub(super) fn register(&mut self) -> Result<Register> {
        self.eat("%");
        let name = self.word()?;
        let mut register =
            Register::named(name).ok_or_else(|| Error::unsupported(format_args!("the register `{name}`")))?;
        if register.kind == Kind::Stack && self.eat("(") {
            register.number = self.count(7)? as u8;
            self.expect(")")?;
        }
        Ok(register)
    }

    /// `fs:`, if that comes next.
    fn segment(&mut self) -> Result<Option<Register>> {
        if !self.sees_register() || self.peek_at(1 + usize::from(self.sees("%"))) != Token::Punctuation(":") {
            return Ok(None);
        }
        let segment = self.register()?;
        self.expect(":")?;
        if segment.kind == Kind::Segment { Ok(Some(segment)) } else { Err(bad_address()) }
    }

    fn att_operand(&mut self) -> Result<Operand> {
        if self.eat("$") {
            return self.value().map(Operand::Immediate);
        }
        let is_indirect = self.eat("*");
        let mut memory = Memory { segment: self.segment()?, ..Memory::default() };
        if memory.segment.is_none() && self.sees_register() {
            return self.register().map(Operand::Register);
        }
        if !(self.sees("(") && matches!(self.peek_at(1), Token::Punctuation("%" | ","))) {
            memory.displacement = self.value()?;
        }
        if !self.eat("(") {
            return Ok(Operand::Memory(Memory {
                is_bare: !is_indirect && memory.segment.is_none(),
                ..memory
            }));
        }
        memory.base = self.sees_register().then(|| self.register()).transpose()?;
        if self.eat(",") {
            memory.index = Some(self.register()?);
            if self.eat(",") {
                memory.scale = scale(self.number()?)?;
            }
        }
        self.expect(")")?;
        Ok(Operand::Memory(memory))
    }

    fn intel_operand(&mut self) -> Result<Operand> {
        if self.eat("offset") {
            return self.value().map(Operand::Immediate);
        }
        let is_sized = matches!(self.peek_at(1), Token::Word(word) if word.eq_ignore_ascii_case("ptr"));
        let bits =
            SIZES.iter().find(|size| is_sized && self.eat(size.0) && self.eat("ptr")).map(|size| size.1);
        // A hint that says nothing, since every jump is made as short as it can be.
        if matches!(self.peek_at(1), Token::Word(_) | Token::Number(_)) {
            self.eat("short");
        }
        let segment = self.segment()?;
        let Sum { value, mut registers, is_bracketed } = self.sum()?;
        let is_bare = !is_bracketed && bits.is_none() && segment.is_none();
        match registers[..] {
            [(register, None)] if is_bare && value == Value::default() => {
                return Ok(Operand::Register(register));
            }
            [] if is_bare && (value.plus.is_none() || value.minus.is_some()) => {
                return Ok(Operand::Immediate(value));
            }
            [_, ..] if !is_bracketed => return Err(bad_address()),
            _ => {}
        }
        // The stack pointer can only be the base, and a vector only the index.
        let is_index =
            |(register, factor): &(Register, Option<i64>)| factor.is_some() || register.kind == Kind::Vector;
        registers.sort_by_key(|entry| (is_index(entry), entry.0.number != Register::STACK_POINTER.number));
        let (base, index) = match registers[..] {
            [only] if is_index(&only) => (None, Some(only)),
            [(_, Some(..=0 | 2..)), _] => return Err(bad_address()),
            _ => (registers.first().map(|entry| entry.0), registers.get(1).copied()),
        };
        let scale = scale(index.and_then(|entry| entry.1).unwrap_or(1))?;
        let index = index.map(|entry| entry.0);
        Ok(Operand::Memory(Memory { segment, base, index, scale, displacement: value, bits, is_bare }))
    }
}

fn scale(factor: i64) -> Result<u8> {
    match factor {
        1 | 2 | 4 | 8 => Ok(factor.ilog2() as u8),
        _ => Err(Error::invalid(format_args!("an index cannot be scaled by {factor}"))),
    }
}

pub(super) fn bad_address() -> Error {
    Error::invalid("no addressing mode has these registers")
}
