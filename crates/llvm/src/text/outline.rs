//! The first pass: where each top-level entity is.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::ops::Range;

use rustc_hash::FxHashMap;
use tinsel_mir::{Comdat, Result};

use super::Text;
use super::lexer::{Kind, Name, Token, Tokens};
use crate::ir::Unit;
use crate::ir::metadata::MetadataId;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A global or a named type.
pub(super) struct Entity<'a> {
    pub name: Token<'a>,
    /// From its first token to the next entity's.
    pub span: Range<u32>,
    /// A function's body, with its braces.
    pub body: Option<Range<u32>>,
}

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub layout: Cow<'a, [u8]>,
    pub layout_offset: usize,
    pub types: Vec<Entity<'a>>,
    pub globals: Vec<Entity<'a>>,
    /// Each name such as `!llvm.module.flags`, and where its list is.
    pub named_nodes: Vec<(Token<'a>, MetadataId)>,
    pub files: Vec<MetadataId>,
}

impl<'a> Outline<'a> {
    /// Reads the entities that need no types, and notes the others.
    pub(super) fn read(text: &mut Text<'a>, unit: &mut Unit<'a>) -> Result<Outline<'a>> {
        let start = if text.bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let (mut outline, mut tokens) = (Outline::default(), Tokens::new(text.bytes, start));
        while tokens.token.kind != Kind::End {
            if !starts_entity(&tokens) {
                return Err(tokens.unexpected("a definition or a declaration"));
            }
            let first = tokens.token;
            outline.read_entity(&mut tokens, text, unit).map_err(|error| first.blame(error))?;
        }
        for entity in &outline.globals {
            text.find_labels(entity, unit)?;
        }
        Ok(outline)
    }

    fn read_entity(
        &mut self,
        tokens: &mut Tokens<'a>,
        text: &mut Text<'a>,
        unit: &mut Unit<'a>,
    ) -> Result<()> {
        let first = tokens.next();
        if first.kind != Kind::Word {
            tokens.expect(b'=')?;
        }
        let lossy = |bytes: Cow<[u8]>| String::from_utf8_lossy(&bytes).into_owned();
        match (first.kind, first.text) {
            (Kind::Local, _) => self.types.push(skip_entity(tokens, first)?),
            (Kind::Global, _) | (Kind::Word, b"define" | b"declare") => {
                let entity = skip_entity(tokens, first)?;
                define(&mut text.globals, entity.name.name(), self.globals.len() as u32, &entity.name)?;
                self.globals.push(entity);
            }
            (Kind::Comdat, _) => {
                const KINDS: [(&str, bool); 6] = [
                    ("any", true),
                    ("exactmatch", true),
                    ("largest", true),
                    ("samesize", true),
                    ("nodeduplicate", false),
                    ("noduplicates", false),
                ];
                tokens.expect_word("comdat")?;
                let deduplicate =
                    tokens.eat_from(&KINDS).ok_or_else(|| tokens.unexpected("a kind of comdat"))?;
                define(&mut text.comdats, Name::Text(first.bytes()), unit.comdats.len() as u32, &first)?;
                unit.comdats.push(Comdat { name: first.bytes().into(), deduplicate });
            }
            (Kind::Metadata, _) => {
                tokens.eat_word("distinct");
                let node = tokens.token;
                tokens.skip_node()?;
                match first.number() {
                    Some(number) => define(&mut text.nodes, number, node.start, &first)?,
                    None => self.named_nodes.push((first, node.start)),
                }
                self.files.extend((node.text == b"DIFile").then_some(node.start));
            }
            (Kind::Summary, _) => {
                tokens.expect_kind(Kind::Label, "a summary")?;
                if tokens.token.kind == Kind::Number { tokens.advance() } else { _ = tokens.skip_group()? }
            }
            (_, b"attributes") => {
                let id = tokens.expect_kind(Kind::Hash, "a group's number")?;
                let number = id.number().ok_or_else(|| invalid!("a group of attributes needs a number"))?;
                tokens.expect(b'=')?;
                tokens.expect(b'{')?;
                let start = tokens.token.start;
                define(&mut text.groups, number, (start, super::attributes::read_group(tokens)?), &id)?;
            }
            (_, b"target") if tokens.eat_word("triple") => unit.triple = lossy(assigned_string(tokens)?),
            (_, b"target") => {
                tokens.expect_word("datalayout")?;
                (self.layout, self.layout_offset) = (assigned_string(tokens)?, first.start as usize);
            }
            (_, b"source_filename") => unit.source_name = lossy(assigned_string(tokens)?),
            (_, b"module") => {
                tokens.expect_word("asm")?;
                unit.add_assembly(&tokens.string()?)?;
            }
            _ => tokens.skip_use_list_order()?,
        }
        Ok(())
    }
}

fn assigned_string<'a>(tokens: &mut Tokens<'a>) -> Result<Cow<'a, [u8]>> {
    tokens.expect(b'=')?;
    tokens.string()
}

/// Adds the meaning of a name, which `token` spells, unless it has one.
pub(super) fn define<K: Eq + Hash, V>(
    table: &mut FxHashMap<K, V>,
    key: K,
    value: V,
    token: &Token,
) -> Result<()> {
    match table.entry(key) {
        Entry::Vacant(entry) => _ = entry.insert(value),
        Entry::Occupied(_) => return Err(token.blame(invalid!("`{}` is defined twice", token.name()))),
    }
    Ok(())
}

fn starts_entity(tokens: &Tokens) -> bool {
    match (tokens.token.kind, tokens.token.text) {
        (Kind::Local | Kind::Global | Kind::Comdat | Kind::Metadata | Kind::Summary, _) => {
            tokens.peek().mark == b'='
        }
        (Kind::Word, b"target") => tokens.peek().mark != b'(',
        (Kind::Word, word) => matches!(
            word,
            b"define"
                | b"declare"
                | b"attributes"
                | b"source_filename"
                | b"module"
                | b"uselistorder"
                | b"uselistorder_bb"
        ),
        _ => false,
    }
}

/// Skips the rest of the entity that starts with `first`.
fn skip_entity<'a>(tokens: &mut Tokens<'a>, first: Token<'a>) -> Result<Entity<'a>> {
    let (mut name, mut body) = ((first.kind != Kind::Word).then_some(first), None);
    let has_body = first.kind == Kind::Word && first.text == b"define";
    while tokens.token.kind != Kind::End && !starts_entity(tokens) && body.is_none() {
        let token = tokens.token;
        match (token.kind, token.mark) {
            (Kind::Unclosed, _) => return Err(tokens.unexpected("a string")),
            (_, b'!') => tokens.skip_node()?,
            (_, b'(' | b'[' | b'{') => {
                let end = tokens.skip_group()? as u32;
                // Before the name, braces are a result's type.
                body = (has_body && name.is_some() && token.mark == b'{').then_some(token.start..end);
            }
            _ => {
                name = name.or((token.kind == Kind::Global).then_some(token));
                tokens.advance();
            }
        }
    }
    let name = name.ok_or_else(|| invalid!("a function needs a name"))?;
    ensure!(has_body == body.is_some(), "a definition needs a body");
    Ok(Entity { name, span: first.start..tokens.token.start, body })
}

impl Tokens<'_> {
    /// Skips the operands of `uselistorder`, which say nothing about the code.
    pub(super) fn skip_use_list_order(&mut self) -> Result<()> {
        loop {
            self.skip_item()?;
            self.expect(b',')?;
            if self.token.mark == b'{' {
                return self.skip_group().map(drop);
            }
        }
    }
}

impl<'a> Text<'a> {
    /// Notes each `blockaddress` in `entity`.
    fn find_labels(&mut self, entity: &Entity<'a>, unit: &mut Unit) -> Result<()> {
        static FINDER: std::sync::LazyLock<memchr::memmem::Finder> =
            std::sync::LazyLock::new(|| memchr::memmem::Finder::new(b"blockaddress"));
        if FINDER.find(&self.bytes[entity.span.start as usize..entity.span.end as usize]).is_none() {
            return Ok(());
        }
        let mut tokens = self.tokens_at(entity.span.start);
        while tokens.token.start < entity.span.end {
            if !tokens.eat_word("blockaddress") {
                tokens.advance();
                continue;
            }
            let (function, block) = self.label_operands(&mut tokens)?;
            let number = *self.label_numbers.entry(block.clone()).or_insert_with(|| {
                self.label_names.push(block);
                self.label_names.len() as u32 - 1
            });
            unit.labels.insert((function, number));
        }
        Ok(())
    }

    /// What follows `blockaddress`: a function and the name of a block.
    pub(super) fn label_operands(&self, tokens: &mut Tokens<'a>) -> Result<(u32, Name<'a>)> {
        tokens.parenthesized(|tokens| {
            let function = self.global(&tokens.expect_kind(Kind::Global, "a function")?)?;
            tokens.expect(b',')?;
            Ok((function, tokens.expect_kind(Kind::Local, "a block")?.name()))
        })
    }
}
