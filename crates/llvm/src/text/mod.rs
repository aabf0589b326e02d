//! Reads LLVM's text, from version 3.7 on.
//!
//! Anything may be named before it is defined, so a first pass notes where each top-level entity is. It skips
//! whatever is in brackets without making tokens of it, and that is nearly everything.

mod attributes;
mod calls;
mod constants;
mod function;
mod globals;
mod instructions;
mod lexer;
mod metadata;
mod numbers;
mod outline;
mod types;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tinsel_mir::Result;

pub(crate) use self::function::Buffers;
use self::lexer::{Name, Token, Tokens};
use self::outline::Outline;
use crate::ReadOptions;
use crate::ir::Unit;
use crate::ir::attributes::Attributes;
use crate::ir::constants::{ConstantKind, Constants, ValueId};
use crate::ir::metadata::{Metadata, MetadataId};
use crate::ir::types::Type;

/// What the names in a module's text stand for.
#[derive(Debug, Default)]
pub(crate) struct Text<'a> {
    bytes: &'a [u8],
    types: FxHashMap<Name<'a>, Type>,
    globals: FxHashMap<Name<'a>, ValueId>,
    comdats: FxHashMap<Name<'a>, u32>,
    /// Where each attribute group's list starts, and what it says.
    groups: FxHashMap<u32, (u32, Attributes)>,
    /// Where each numbered node starts.
    nodes: FxHashMap<u32, MetadataId>,
    /// The names of the blocks that `blockaddress` names, and their numbers in constants.
    label_names: Vec<Name<'a>>,
    label_numbers: FxHashMap<Name<'a>, u32>,
    /// Indexed by [`ValueId`].
    bodies: Vec<BodyPlace>,
    has_debug_info: bool,
}

/// What a function's header says about its body.
#[derive(Clone, Copy, Debug, Default)]
struct BodyPlace {
    /// Where the body's `{` is.
    brace: u32,
    subprogram: Option<MetadataId>,
}

/// Fills in `unit` from the text in `bytes`.
pub(crate) fn read_module<'a>(
    bytes: &'a [u8],
    options: &ReadOptions,
    unit: &mut Unit<'a>,
) -> Result<Text<'a>> {
    let mut text = Text { bytes, ..Text::default() };
    let outline = Outline::read(&mut text, unit)?;
    let mut types =
        unit.new_types(&outline.layout, options).map_err(|error| error.at(outline.layout_offset))?;
    text.define_types(&outline.types, &mut types)?;
    let mut constants = Constants::default();
    for _ in &outline.globals {
        constants.push(Type::VOID, ConstantKind::Global);
    }
    let mut reader = globals::GlobalReader::new(&text, unit, &mut types, &mut constants);
    let bodies = outline.globals.iter().map(|entity| reader.read(entity)).collect::<Result<_>>()?;
    text.bodies = bodies;
    (unit.types, unit.constants) = (Arc::new(types), Arc::new(constants));

    let named = text.named_metadata(&outline.named_nodes)?;
    unit.apply_metadata(&named, &text)?;
    text.has_debug_info = named.has_debug_info;
    for &file in outline.files.iter().filter(|_| named.has_debug_info) {
        unit.source_files.extend(text.path(Some(file))?);
    }
    Ok(text)
}

impl<'a> Text<'a> {
    fn tokens_at(&self, offset: u32) -> Tokens<'a> {
        Tokens::new(self.bytes, offset as usize)
    }

    fn global(&self, token: &Token<'a>) -> Result<ValueId> {
        let name = token.name();
        self.globals.get(&name).copied().ok_or_else(|| token.blame(invalid!("`@{name}` is not defined")))
    }
}
