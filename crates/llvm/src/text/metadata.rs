//! Metadata. A node's id is its offset, and it is parsed each time that it is asked for.

use tinsel_mir::Result;

use super::Text;
use super::lexer::{Kind, Token, Tokens};
use super::numbers::narrow_integer;
use crate::ir::constants::sign_extend;
use crate::ir::metadata::{Metadata, MetadataId, Metadatum, NamedMetadata, Tuple};

impl Tokens<'_> {
    /// Skips `!7`, `!"text"`, `!{...}` or `!Name(...)`.
    pub(super) fn skip_node(&mut self) -> Result<()> {
        let is_named = self.token.kind == Kind::Metadata && self.token.number().is_none();
        if self.token.kind != Kind::Metadata && self.token.mark != b'!' {
            return Err(self.unexpected("metadata"));
        }
        match self.next().kind {
            Kind::Metadata if !is_named => Ok(()),
            Kind::Punctuation if self.token.kind == Kind::String => self.string().map(drop),
            _ => self.skip_group().map(drop),
        }
    }
}

impl<'a> Text<'a> {
    /// Reads a reference to a node, or skips one that is spelled out. `null` is none.
    pub(super) fn node_operand(&self, tokens: &mut Tokens<'a>) -> Result<Option<MetadataId>> {
        tokens.eat_word("distinct");
        let token = tokens.token;
        match (token.kind, token.number()) {
            (Kind::Metadata, Some(number)) => {
                tokens.advance();
                let id = self
                    .nodes
                    .get(&number)
                    .ok_or_else(|| token.blame(invalid!("`!{number}` is not defined")))?;
                return Ok(Some(*id));
            }
            _ if tokens.eat_word("null") => return Ok(None),
            _ if token.kind == Kind::Metadata || token.mark == b'!' => tokens.skip_node()?,
            _ => _ = tokens.skip_item()?,
        }
        Ok(Some(token.start))
    }

    pub(super) fn named_metadata(&self, lists: &[(Token<'a>, MetadataId)]) -> Result<NamedMetadata> {
        let mut named = NamedMetadata::default();
        for (name, list) in lists {
            let nodes: Vec<_> = self.tuple(Some(*list))?.into_iter().flatten().collect();
            named.add(name.text, nodes.into_iter()).map_err(|error| name.blame(error))?;
        }
        Ok(named)
    }

    fn tuple_operands(&self, tokens: &mut Tokens<'a>) -> Result<Tuple> {
        let mut operands = Tuple::new();
        tokens.expect(b'{')?;
        while tokens.token.mark != b'}' && (operands.is_empty() || tokens.eat(b',')) {
            operands.push(self.node_operand(tokens)?);
        }
        tokens.expect(b'}').map(|()| operands)
    }

    fn debug_node(&self, tokens: &mut Tokens<'a>) -> Result<Metadatum<'a>> {
        let kind = tokens.next().text;
        if !matches!(
            kind,
            b"DILocation" | b"DIFile" | b"DISubprogram" | b"DILexicalBlock" | b"DILexicalBlockFile"
        ) {
            return Ok(Metadatum::Other);
        }
        let (mut line, mut column, mut scope, mut file, mut name, mut directory) = Default::default();
        tokens.expect(b'(')?;
        while tokens.token.kind == Kind::Label {
            match tokens.next().text {
                b"line" => line = tokens.unsigned()? as u32,
                b"column" => column = tokens.unsigned()? as u32,
                b"scope" => scope = self.node_operand(tokens)?,
                b"file" => file = self.node_operand(tokens)?,
                b"filename" => name = self.node_operand(tokens)?,
                b"directory" => directory = self.node_operand(tokens)?,
                _ => _ = tokens.skip_item()?,
            }
            tokens.eat(b',');
        }
        Ok(match kind {
            b"DILocation" => Metadatum::Location { scope, line, column },
            b"DIFile" => Metadatum::File { name, directory },
            _ => Metadatum::Scope { file, line },
        })
    }

    /// A value after its type.
    fn wrapped_value(&self, tokens: &mut Tokens<'a>) -> Result<Metadatum<'a>> {
        let bits =
            tokens.word_text().strip_prefix(b"i").and_then(super::lexer::decimal).map(|bits| bits as u32);
        let number = bits.and_then(|bits| match tokens.peek().text {
            b"true" => Some(-1),
            b"false" => Some(0),
            digits => narrow_integer(digits, bits).map(|number| sign_extend(number, bits)),
        });
        Ok(match number {
            Some(number) => Metadatum::Int(number),
            None => tokens
                .skip_item()?
                .map_or(Ok(Metadatum::Other), |global| self.global(&global).map(Metadatum::Global))?,
        })
    }
}

impl Metadata for Text<'_> {
    fn get(&self, id: MetadataId) -> Result<Metadatum<'_>> {
        let tokens = &mut self.tokens_at(id);
        let has_mark = tokens.eat(b'!');
        match tokens.token.kind {
            Kind::String => tokens.string().map(Metadatum::String),
            _ if has_mark => self.tuple_operands(tokens).map(Metadatum::Tuple),
            Kind::Metadata => self.debug_node(tokens),
            _ => self.wrapped_value(tokens),
        }
    }

    fn is_shared(&self, _: MetadataId) -> bool {
        true
    }
}
