//! Variables, aliases, ifuncs and the headers of functions.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use tinsel_mir::{Result, SymbolFlags, TlsModel, Visibility};

use super::constants::{ConstantReader, is_operator};
use super::lexer::{Kind, Name, Tokens};
use super::outline::Entity;
use super::{BodyPlace, Text};
use crate::ir::attributes::{Attributes, alignment};
use crate::ir::constants::{Constants, ValueId};
use crate::ir::types::{FunctionType, Shape, Type, TypeList, Types};
use crate::ir::{Global, GlobalKind, Linkage, Unit};
use crate::limits::Budget;

/// Each linkage, and whether a variable with it is a declaration.
const LINKAGES: [(&str, (Linkage, bool)); 11] = [
    ("private", (Linkage::Private, false)),
    ("internal", (Linkage::Internal, false)),
    ("external", (Linkage::External, true)),
    ("linkonce_odr", (Linkage::Weak, false)),
    ("linkonce", (Linkage::Weak, false)),
    ("weak_odr", (Linkage::Weak, false)),
    ("weak", (Linkage::Weak, false)),
    ("extern_weak", (Linkage::Weak, true)),
    ("common", (Linkage::Common, false)),
    ("available_externally", (Linkage::AvailableExternally, false)),
    ("appending", (Linkage::Appending, false)),
];

const TLS_MODELS: [(&str, TlsModel); 3] = [
    ("localdynamic", TlsModel::LocalDynamic),
    ("initialexec", TlsModel::InitialExec),
    ("localexec", TlsModel::LocalExec),
];

pub(super) struct GlobalReader<'r, 'a> {
    text: &'r Text<'a>,
    unit: &'r mut Unit<'a>,
    types: &'r mut Types,
    constants: &'r mut Constants,
    tokens: Tokens<'a>,
    sections: FxHashMap<Cow<'a, [u8]>, u32>,
    budget: Budget,
}

impl<'r, 'a> GlobalReader<'r, 'a> {
    pub(super) fn new(
        text: &'r Text<'a>,
        unit: &'r mut Unit<'a>,
        types: &'r mut Types,
        constants: &'r mut Constants,
    ) -> Self {
        let budget = Budget::for_function(text.bytes.len());
        GlobalReader {
            text,
            unit,
            types,
            constants,
            tokens: Tokens::new(&[], 0),
            sections: FxHashMap::default(),
            budget,
        }
    }

    /// Adds the next global to the unit.
    pub(super) fn read(&mut self, entity: &Entity<'a>) -> Result<BodyPlace> {
        let name = if entity.name.number().is_some() { Cow::default() } else { entity.name.bytes() };
        let mut global = Global::new(name, GlobalKind::Variable { initializer: None }, Type::VOID);
        global.offset = Some(entity.name.start);
        let mut place =
            BodyPlace { brace: entity.body.as_ref().map_or(0, |body| body.start), subprogram: None };
        self.tokens = self.text.tokens_at(entity.span.start);
        self.read_all(entity, &mut global, &mut place).map_err(|error| entity.name.blame(error))?;
        self.unit.globals.push(global);
        Ok(place)
    }

    fn read_all(
        &mut self,
        entity: &Entity<'a>,
        global: &mut Global<'a>,
        place: &mut BodyPlace,
    ) -> Result<()> {
        let mut attributes = Attributes::default();
        if self.tokens.next().kind == Kind::Word {
            self.read_function(entity, global, &mut attributes)?;
        } else {
            self.tokens.expect(b'=')?;
            self.read_variable_or_alias(global)?;
        }
        let end = entity.body.as_ref().map_or(entity.span.end, |body| body.start);
        while self.tokens.token.start < end {
            self.tokens.eat(b',');
            self.read_property(global, place, &mut attributes)?;
        }
        if !attributes.is_empty() {
            global.attributes = self.unit.attributes.len() as u32;
            self.unit.attributes.push(attributes);
        }
        let pointer = self.types.pointer(global.space.into());
        self.types.layout(pointer)?;
        self.constants.set_type(self.unit.globals.len() as ValueId, pointer);
        Ok(())
    }

    /// Reads the keywords before a global's type, and says whether they make a variable a declaration.
    fn read_keywords(&mut self, global: &mut Global) -> Result<bool> {
        let (linkage, is_declaration) = self.tokens.eat_from(&LINKAGES).unwrap_or((Linkage::External, false));
        global.linkage = linkage;
        self.read_qualifiers(global).map(|()| is_declaration)
    }

    fn read_qualifiers(&mut self, global: &mut Global) -> Result<()> {
        let tokens = &mut self.tokens;
        loop {
            if let Some(space) = tokens.address_space()? {
                global.space = u32::try_from(space).unwrap_or(u32::MAX);
            }
            match tokens.word_text() {
                b"dso_local" => global.flags |= SymbolFlags::DSO_LOCAL,
                b"unnamed_addr" => global.flags |= SymbolFlags::UNNAMED_ADDRESS,
                b"externally_initialized" => global.flags |= SymbolFlags::EXTERNALLY_INITIALIZED,
                b"hidden" => global.visibility = Visibility::Hidden,
                b"protected" => global.visibility = Visibility::Protected,
                b"default" | b"dso_preemptable" | b"local_unnamed_addr" | b"dllimport" | b"dllexport" => {}
                b"thread_local" if tokens.peek().mark == b'(' => {
                    tokens.advance();
                    let model = |tokens: &mut Tokens| {
                        tokens.eat_from(&TLS_MODELS).ok_or_else(|| tokens.unexpected("a model"))
                    };
                    global.tls = Some(tokens.parenthesized(model)?);
                    continue;
                }
                b"thread_local" => global.tls = Some(TlsModel::GeneralDynamic),
                _ => return Ok(()),
            }
            tokens.advance();
        }
    }

    fn ty(&mut self) -> Result<Type> {
        self.text.ty(&mut self.tokens, self.types)
    }

    fn constant(&mut self, ty: Type) -> Result<ValueId> {
        let (text, tokens, budget) = (self.text, &mut self.tokens, &mut self.budget);
        ConstantReader { text, tokens, types: self.types, constants: self.constants, budget }.read(ty)
    }

    fn read_variable_or_alias(&mut self, global: &mut Global) -> Result<()> {
        let is_declaration = self.read_keywords(global)?;
        let keyword = self.tokens.word_text();
        if !matches!(keyword, b"global" | b"constant" | b"alias" | b"ifunc") {
            return Err(self.tokens.unexpected("`global`, `constant`, `alias` or `ifunc`"));
        }
        self.tokens.advance();
        global.ty = self.ty()?;
        if let b"global" | b"constant" = keyword {
            global.flags.set(SymbolFlags::CONSTANT, keyword == b"constant");
            let initializer = if is_declaration { None } else { Some(self.constant(global.ty)?) };
            global.kind = GlobalKind::Variable { initializer };
            return Ok(());
        }
        self.tokens.expect(b',')?;
        // An expression comes without its type.
        let ty = if is_operator(self.tokens.word_text()) { Type::VOID } else { self.ty()? };
        let target = self.constant(ty)?;
        global.space =
            ty.llt.address_space().or(self.constants.get(target)?.ty.llt.address_space()).unwrap_or(0);
        global.kind = if keyword == b"alias" {
            GlobalKind::Alias { target }
        } else {
            GlobalKind::IFunc { resolver: target }
        };
        Ok(())
    }

    fn read_function(
        &mut self,
        entity: &Entity<'a>,
        global: &mut Global<'a>,
        attributes: &mut Attributes,
    ) -> Result<()> {
        while self.tokens.token.kind == Kind::Metadata {
            self.tokens.advance();
            self.tokens.skip_node()?;
        }
        self.read_keywords(global)?;
        let convention = self.tokens.convention()?;
        self.text.param_attributes(&mut self.tokens, self.types, 0, attributes)?;
        let result = self.ty()?;
        self.tokens.expect_kind(Kind::Global, "the function's name")?;
        let body = entity.body.as_ref().map(|body| self.tokens.token.start..body.end);
        let mut params = TypeList::new();
        let variadic =
            self.text.parameters(&mut self.tokens, self.types, attributes, |ty, _| params.push(ty))?;
        global.ty = self.types.intern(Shape::Function(FunctionType { result, params, variadic }));
        global.kind = GlobalKind::Function { convention, personality: None, body };
        self.read_qualifiers(global)
    }

    /// Reads one of the things that may follow a global's type or initializer.
    fn read_property(
        &mut self,
        global: &mut Global<'a>,
        place: &mut BodyPlace,
        attributes: &mut Attributes,
    ) -> Result<()> {
        let first = self.tokens.token;
        self.text.function_attributes(&mut self.tokens, attributes)?;
        if self.tokens.token.start != first.start {
            return Ok(());
        }
        if first.kind == Kind::Metadata {
            self.tokens.advance();
            let node = self.text.node_operand(&mut self.tokens)?;
            place.subprogram = place.subprogram.or(node.filter(|_| first.text == b"dbg"));
            return Ok(());
        }
        let tokens = self.tokens;
        self.tokens.advance();
        match (tokens.word_text(), &mut global.kind) {
            (b"align", _) => global.align = Some(alignment(self.tokens.unsigned()?)?),
            (b"section", _) => {
                let (name, sections) = (self.tokens.string()?, &mut self.unit.sections);
                global.section = (!name.is_empty()).then(|| {
                    *self.sections.entry(name).or_insert_with_key(|name| {
                        sections.push((**name).into());
                        sections.len() as u32 - 1
                    })
                });
            }
            (b"comdat", _) => {
                let name = match self.tokens.token.mark {
                    b'(' => self
                        .tokens
                        .parenthesized(|tokens| tokens.expect_kind(Kind::Comdat, "a comdat"))?
                        .bytes(),
                    _ => global.name.clone(),
                };
                let name = Name::Text(name);
                global.comdat =
                    Some(*self.text.comdats.get(&name).ok_or_else(|| invalid!("`${name}` is not defined"))?);
            }
            (b"personality", GlobalKind::Function { personality, .. }) => {
                *personality = Some(self.ty().and_then(|ty| self.constant(ty))?);
            }
            (b"code_model", _) if self.tokens.token.text == b"small" => self.tokens.advance(),
            (b"gc", GlobalKind::Function { body: None, .. }) => _ = self.tokens.string()?,
            (b"no_sanitize_address" | b"no_sanitize_hwaddress" | b"sanitize_address_dyninit", _) => {}
            (word @ (b"gc" | b"prefix" | b"prologue" | b"partition" | b"code_model"), _) => {
                return Err(first.blame(unsupported!("`{}`", word.escape_ascii())));
            }
            _ => return Err(tokens.unexpected("an attribute")),
        }
        Ok(())
    }
}

impl<'a> Text<'a> {
    /// Reads a function's parameters, hands each one's type and name to `each`, and says whether `...` ends them.
    pub(super) fn parameters(
        &self,
        tokens: &mut Tokens<'a>,
        types: &mut Types,
        attributes: &mut Attributes,
        mut each: impl FnMut(Type, Option<super::lexer::Token<'a>>),
    ) -> Result<bool> {
        tokens.parenthesized(|tokens| {
            let mut position = 0;
            while tokens.token.mark != b')' && (position == 0 || tokens.eat(b',')) {
                if tokens.eat_word("...") {
                    return Ok(true);
                }
                position += 1;
                let ty = self.ty(tokens, types)?;
                self.param_attributes(tokens, types, position, attributes)?;
                each(ty, (tokens.token.kind == Kind::Local).then(|| tokens.next()));
            }
            Ok(false)
        })
    }
}
