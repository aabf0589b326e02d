//! Directives: data, alignment, symbols, sections and unwind rules.

use tinsel_emit::{NativeTarget, Padding};
use tinsel_mir::code::UnwindStep;
use tinsel_mir::{Align, Error, Linkage, Result, Visibility};

use super::lex::{self, Token};
use super::parser::{Parser, Scope};
use super::program::{MAX_BYTES, Name, Section, Usage, fits};
use super::register::Kind;
use crate::X86;
use crate::tables::TABLES;

const MAX_ALIGN_LOG2: u64 = 21;
/// The frame's address at a function's first instruction: a DWARF register and an offset.
const FRAME_AT_ENTRY: (u16, i32) = (7, 8);

impl Parser<'_> {
    /// The rest of the directive called `name`.
    pub(super) fn directive(&mut self, name: &str) -> Result<()> {
        match name {
            ".byte" => self.data(1),
            ".short" | ".word" | ".hword" | ".value" | ".2byte" => self.data(2),
            ".long" | ".int" | ".4byte" => self.data(4),
            ".quad" | ".8byte" => self.data(8),
            ".ascii" => self.strings(b""),
            ".asciz" | ".string" => self.strings(b"\0"),
            ".zero" | ".skip" | ".space" => self.fill(false),
            ".fill" => self.fill(true),
            ".p2align" => self.count(MAX_ALIGN_LOG2).and_then(|log2| self.align(1 << log2)),
            ".align" | ".balign" => {
                self.count(1 << MAX_ALIGN_LOG2).and_then(|bytes| self.align(bytes.max(1)))
            }
            ".set" | ".equ" => self.assignment(","),
            ".rept" => self.count(MAX_BYTES).and_then(|count| self.start_repeat(count)),
            ".endr" => self.end_repeat(),
            ".intel_syntax" | ".att_syntax" => {
                self.is_intel = name == ".intel_syntax";
                self.eat(if self.is_intel { "noprefix" } else { "prefix" });
                Ok(())
            }
            // A symbol's type and size follow from its section.
            ".type" if !self.rest().contains("indirect") => Ok(()),
            ".size" | ".ident" | ".file" | ".extern" | ".code64" | ".addrsig" => {
                self.rest();
                Ok(())
            }
            _ if name.starts_with(".cfi_") && self.scope != Scope::Statement => self.unwind_rule(name),
            _ if self.scope == Scope::Module => self.module_directive(name),
            _ => Err(Error::unsupported(format_args!("the directive `{name}` inside a function"))),
        }
    }

    fn module_directive(&mut self, name: &str) -> Result<()> {
        match name {
            ".globl" | ".global" => {
                self.describe(|name| name.linkage = name.linkage.or(Some(Linkage::External)))
            }
            ".weak" => self.describe(|name| name.linkage = Some(Linkage::Weak)),
            ".local" => self.describe(|name| name.linkage = None),
            ".hidden" | ".internal" => self.describe(|name| name.visibility = Some(Visibility::Hidden)),
            ".protected" => self.describe(|name| name.visibility = Some(Visibility::Protected)),
            ".symver" => {
                let symbol = self.name()?;
                self.expect(",")?;
                let versioned = self.text_up_to_comma();
                self.program.versions.push((symbol, versioned));
                Ok(())
            }
            ".text" | ".data" | ".bss" => self.enter(name.to_owned(), None, None),
            ".section" => self.section(),
            ".pushsection" => {
                self.section_stack.push((self.program.current, self.previous_section));
                self.section()
            }
            ".popsection" => {
                let outer =
                    self.section_stack.pop().ok_or_else(|| Error::invalid("no section was pushed"))?;
                (self.program.current, self.previous_section) = outer;
                Ok(())
            }
            ".previous" => {
                std::mem::swap(&mut self.program.current, &mut self.previous_section);
                Ok(())
            }
            _ => Err(Error::unsupported(format_args!("the directive `{name}`"))),
        }
    }

    /// The tokens up to a comma, run together.
    fn text_up_to_comma(&mut self) -> String {
        let mut text = String::new();
        while !self.at_end() && !self.sees(",") {
            if let Token::Word(part) | Token::Number(part) | Token::Text(part) | Token::Punctuation(part) =
                self.next()
            {
                text += part;
            }
        }
        text
    }

    /// The rest of the statement, run together.
    fn rest(&mut self) -> String {
        self.list(|parser| Ok(parser.text_up_to_comma())).unwrap_or_default().concat()
    }

    fn data(&mut self, bytes: usize) -> Result<()> {
        let item = |parser: &mut Self| {
            let value = parser.value()?;
            match value.as_number() {
                Some(number) if fits(number, bytes) => parser.program.put(&number.to_le_bytes()[..bytes]),
                _ => parser.program.field(bytes, value, Usage::Plain),
            }
            Ok(())
        };
        self.list(item).map(drop)
    }

    fn strings(&mut self, terminator: &[u8]) -> Result<()> {
        let item = |parser: &mut Self| {
            let Token::Text(text) = parser.peek() else { return Err(parser.unexpected("a string")) };
            parser.next();
            parser.program.put(&[&lex::unescape(text), terminator].concat());
            Ok(())
        };
        self.list(item).map(drop)
    }

    /// A later argument, which may be empty or left out.
    fn optional<T>(&mut self, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        (self.eat(",") && !self.sees(",") && !self.at_end()).then(|| item(self)).transpose()
    }

    fn fill(&mut self, has_size: bool) -> Result<()> {
        let count = self.count(MAX_BYTES)?;
        let size = if has_size { self.optional(|parser| parser.count(8))? } else { None };
        // Only the low 32 bits of the value count.
        let value = u64::from(self.optional(Self::number)?.unwrap_or(0) as u32);
        let unit = &value.to_le_bytes()[..size.unwrap_or(1) as usize];
        if count * unit.len() as u64 > MAX_BYTES {
            return Err(Error::unsupported(format_args!("more than {MAX_BYTES} bytes")));
        }
        self.program.put(&unit.repeat(count as usize));
        Ok(())
    }

    fn align(&mut self, bytes: u64) -> Result<()> {
        const NOP: u8 = 0x90;
        if !bytes.is_power_of_two() {
            return Err(Error::invalid(format_args!("{bytes} is not a power of two")));
        }
        let stated = self.optional(Self::number)?.map(|fill| fill as u8);
        let is_code = self.program.sections[self.program.current].is_code;
        let fill = if is_code { stated.filter(|&fill| fill != NOP) } else { stated.or(Some(0)) };
        let limit = self.optional(|parser| parser.count(u32::MAX.into()))?.filter(|&limit| limit > 0);
        self.program.pad(Padding {
            align: Align::covering(bytes),
            fill,
            limit: limit.map_or(u32::MAX, |limit| limit as u32),
        });
        Ok(())
    }

    fn describe(&mut self, change: fn(&mut Name)) -> Result<()> {
        self.list(Self::name)?.into_iter().for_each(|name| change(&mut self.program.names[name]));
        Ok(())
    }

    /// `name, "flags", @type, entry size, group, comdat`, where the flags say which of the last three there are.
    fn section(&mut self) -> Result<()> {
        let arguments = self.list(|parser| Ok(parser.text_up_to_comma()))?;
        let name = arguments.first().ok_or_else(|| self.unexpected("a section's name"))?;
        let flags = arguments.get(1).map(String::as_str);
        let has = |flag| flags.is_some_and(|flags| flags.contains(flag));
        if let Some(flag) = flags.and_then(|flags| flags.chars().find(|&flag| !"awxGMS".contains(flag))) {
            return Err(Error::unsupported(format_args!("the section flag `{flag}`")));
        }
        let group = arguments.get(3 + usize::from(has('M'))).filter(|_| has('G'));
        self.enter(name.clone(), flags, group.cloned())
    }

    fn enter(&mut self, name: String, flags: Option<&str>, group: Option<String>) -> Result<()> {
        let is_one_of = |stems: &[&str]| {
            stems
                .iter()
                .filter_map(|stem| name.strip_prefix(stem))
                .any(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let is_code = flags.map_or(is_one_of(&[".text", ".init", ".fini"]), |flags| flags.contains('x'));
        let is_writable = flags
            .map_or(is_one_of(&[".data", ".bss", ".init_array", ".fini_array"]), |flags| flags.contains('w'));
        if is_one_of(&[".tdata", ".tbss"]) || is_code && is_writable {
            return Err(Error::unsupported(format_args!("the section `{name}`")));
        }
        self.previous_section = self.program.current;
        self.program.enter(Section::new(name, group, is_code, is_writable));
        Ok(())
    }

    fn unwind_rule(&mut self, name: &str) -> Result<()> {
        if self.frame_addresses.is_empty() {
            self.frame_addresses.push(FRAME_AT_ENTRY);
        }
        let last = self.frame_addresses.len() - 1;
        let (mut register, mut offset) = self.frame_addresses[last];
        // A section is one function to the unwinder, so each procedure hands the rules back as it found them.
        match name {
            ".cfi_startproc" | ".cfi_remember_state" => {
                self.frame_addresses.push((register, offset));
                self.program.unwind(UnwindStep::Remember);
                return Ok(());
            }
            ".cfi_endproc" | ".cfi_restore_state" if last > 0 => {
                self.frame_addresses.pop();
                self.program.unwind(UnwindStep::Recall);
                return Ok(());
            }
            ".cfi_offset" | ".cfi_rel_offset" => {
                let (saved, at) =
                    (self.dwarf_register()?, self.expect(",").and_then(|()| self.frame_offset())?);
                let offset = if name == ".cfi_offset" { at } else { at.wrapping_sub(offset) };
                if offset % 8 != 0 {
                    return Err(Error::invalid("a register is saved at an offset that is no multiple of 8"));
                }
                self.program.unwind(UnwindStep::Saved { register: saved, offset });
                return Ok(());
            }
            ".cfi_restore" => {
                return self.dwarf_register().map(|saved| self.program.unwind(UnwindStep::Restored(saved)));
            }
            ".cfi_def_cfa" => {
                (register, offset) =
                    (self.dwarf_register()?, self.expect(",").and_then(|()| self.frame_offset())?)
            }
            ".cfi_def_cfa_register" => register = self.dwarf_register()?,
            ".cfi_def_cfa_offset" => offset = self.frame_offset()?,
            ".cfi_adjust_cfa_offset" => offset = offset.wrapping_add(self.frame_offset()?),
            _ => return Err(Error::unsupported(format_args!("the directive `{name}` here"))),
        }
        self.frame_addresses[last] = (register, offset);
        self.program.unwind(UnwindStep::Cfa { register, offset });
        Ok(())
    }

    fn frame_offset(&mut self) -> Result<i32> {
        self.number()?.try_into().map_err(|_| Error::invalid("an offset does not fit 32 bits"))
    }

    fn dwarf_register(&mut self) -> Result<u16> {
        if matches!(self.peek(), Token::Number(_)) {
            return Ok(self.count(u16::MAX.into())? as u16);
        }
        let register = self.register()?;
        match register.physical() {
            Some(physical) => Ok(TABLES.registers.register(physical).dwarf),
            None if register.kind == Kind::InstructionPointer => Ok(X86::ELF.return_address),
            None => Err(Error::unsupported(format_args!("`{register}` in an unwind rule"))),
        }
    }
}
