//! A function's body: its names, blocks and operands.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use tinsel_mir::{Block, Error, Function, Llt, Op, Result};

use super::Text;
use super::constants::ConstantReader;
use super::lexer::{Kind, Name, Token, Tokens};
use super::numbers::narrow_integer;
use crate::body::{Body, Operand, Site};
use crate::ir::attributes::Attributes;
use crate::ir::constants::{ValueId, sign_extend};
use crate::ir::metadata::{ATTACHMENT_KINDS, DEBUG_ATTACHMENT, Hints, Metadata, Metadatum};
use crate::ir::opcodes::by_name;
use crate::ir::types::Type;
use crate::limits::Budget;

/// What a name in a body stands for.
#[derive(Clone, Copy, Debug, Default)]
enum Local {
    #[default]
    Unseen,
    Value(ValueId),
    Block {
        block: Block,
        is_defined: bool,
    },
}

/// The memory that reading bodies reuses.
#[derive(Debug, Default)]
pub(crate) struct Buffers {
    numbered: Vec<Local>,
    /// The id of each number that has been an operand.
    numbers: FxHashMap<(Llt, i64), ValueId>,
    /// Where each name that came before its definition first stands.
    early_uses: Vec<u32>,
    /// The blocks in the order of the text.
    layout: Vec<Block>,
    pub(super) operands: Vec<Operand>,
}

pub(super) struct FunctionReader<'r, 'a, 'b> {
    pub text: &'r Text<'a>,
    pub tokens: Tokens<'a>,
    pub body: Body<'b>,
    pub buffers: &'r mut Buffers,
    /// The names that are not in `Buffers::numbered`.
    named: FxHashMap<Name<'a>, Local>,
    /// Numbers below this one are looked up by index. The body is too short to count to it.
    dense_numbers: u32,
    /// The number of the next value or block without a name.
    next_number: u32,
    budget: Budget,
}

impl<'a> Text<'a> {
    /// Reads the body whose parameters start `bytes` of the input.
    pub(crate) fn read_body<'b>(
        &self,
        bytes: Range<usize>,
        body: Body<'b>,
        buffers: &mut Buffers,
    ) -> Result<()>
    where
        'a: 'b,
    {
        buffers.numbered.clear();
        crate::body::clear_map(&mut buffers.numbers);
        buffers.early_uses.clear();
        buffers.layout.clear();
        let mut reader = FunctionReader {
            text: self,
            tokens: Tokens::new(self.bytes, bytes.start),
            body,
            buffers,
            named: FxHashMap::default(),
            dense_numbers: bytes.len() as u32 / 2,
            next_number: 0,
            budget: Budget::for_function(bytes.len()),
        };
        reader.read().map_err(|error| reader.body.locate_error(error))?;
        reorder_blocks(reader.body.finish()?, &buffers.layout);
        Ok(())
    }
}

/// Numbers the blocks, which were numbered as they were first named, in the order of `layout`. Later passes
/// break ties by number, and should treat text as they treat its bitcode.
fn reorder_blocks(function: &mut Function, layout: &[Block]) {
    if layout.iter().copied().eq(function.blocks.keys().take(layout.len())) {
        return;
    }
    let mut numbers = SecondaryMap::<Block, Option<Block>>::with_capacity(function.blocks.len());
    let old = function.blocks.clone();
    function.blocks.clear();
    for block in layout.iter().copied().chain(old.keys()) {
        numbers[block].get_or_insert_with(|| function.blocks.push(old[block]));
    }
    let renumber = |block: &mut Block| *block = numbers[*block].unwrap_or_default();
    function.edges.items.iter_mut().for_each(|edge| renumber(&mut edge.target));
    function.labels.iter_mut().for_each(|(_, block)| renumber(block));
    for node in function.nodes.values_mut().filter(|node| node.op == Op::Param) {
        *node = node.with_payload(numbers[Block::from_u32(node.payload())].unwrap_or_default().as_u32());
    }
}

impl<'a: 'b, 'b> FunctionReader<'_, 'a, 'b> {
    fn read(&mut self) -> Result<()> {
        self.name_parameters()?;
        let place = self.text.bodies[self.body.global() as usize];
        if let Some(subprogram) = place.subprogram.filter(|_| self.text.has_debug_info) {
            self.body.locate_function(subprogram, self.text)?;
        }
        self.tokens = self.text.tokens_at(place.brace + 1);
        loop {
            self.read_block()?;
            while self.tokens.eat_word("uselistorder") {
                self.tokens.skip_use_list_order()?;
            }
            if self.tokens.token.mark == b'}' {
                break;
            }
        }
        self.body.offset = place.brace;
        for at in 0..self.buffers.early_uses.len() {
            let token = self.text.tokens_at(self.buffers.early_uses[at]).token;
            let local = *self.local(token.name());
            match local {
                Local::Value(id) if self.body.is_defined(id) => {}
                Local::Block { is_defined: true, .. } => {}
                _ => return Err(token.blame(invalid!("`%{}` is not defined", token.name()))),
            }
        }
        let (named, numbered, names) = (&self.named, &self.buffers.numbered, &self.text.label_names);
        self.body.add_labels(|key| {
            let name = names.get(key as usize)?;
            let dense = if let &Name::Number(number) = name { numbered.get(number as usize) } else { None };
            if let Local::Block { block, .. } = *dense.or(named.get(name))? { Some(block) } else { None }
        })
    }

    fn name_parameters(&mut self) -> Result<()> {
        let mut names = Vec::new();
        let types = &mut self.body.buffers.types;
        self.text
            .parameters(&mut self.tokens, types, &mut Attributes::default(), |_, name| names.push(name))?;
        let first = self.body.next_id() - names.len() as ValueId;
        for (id, token) in (first..).zip(names) {
            let name = self.new_name(token)?;
            let Local::Unseen = std::mem::replace(self.local(name), Local::Value(id)) else {
                return Err(redefined(token));
            };
        }
        Ok(())
    }

    fn read_block(&mut self) -> Result<()> {
        self.body.offset = self.tokens.token.start;
        let label = (self.tokens.token.kind == Kind::Label).then(|| self.tokens.next());
        let name = self.new_name(label)?;
        let local = *self.local(name.clone());
        let block = match local {
            Local::Unseen if self.buffers.layout.is_empty() => Block::ENTRY,
            Local::Unseen => self.body.add_block(),
            Local::Block { block, is_defined: false } => block,
            _ => return Err(redefined(label)),
        };
        *self.local(name) = Local::Block { block, is_defined: true };
        self.buffers.layout.push(block);
        self.body.enter(block);
        while !self.read_statement()? {}
        Ok(())
    }

    /// Reads an instruction, and says whether it ends the block.
    fn read_statement(&mut self) -> Result<bool> {
        while self.tokens.token.kind == Kind::Hash && self.tokens.token.text.starts_with(b"dbg_") {
            self.tokens.advance();
            self.tokens.skip_group()?;
        }
        self.body.offset = self.tokens.token.start;
        let target = (self.tokens.token.kind == Kind::Local).then(|| self.tokens.next());
        if target.is_some() {
            self.tokens.expect(b'=')?;
        }
        let start = self.body.position();
        let (result, ends_block) = self.read_instruction()?;
        if result.ty != Type::VOID {
            self.define(target, result)?;
        } else {
            ensure!(target.is_none(), "an instruction without a result cannot have a name");
        }
        if self.tokens.token.mark == b',' || self.tokens.token.kind == Kind::Metadata {
            self.read_attachments(start..self.body.position())?;
        }
        Ok(ends_block)
    }

    fn read_attachments(&mut self, site: Site) -> Result<()> {
        let mut hints = Hints::default();
        while self.tokens.eat(b',') || self.tokens.token.kind == Kind::Metadata {
            let name = self.tokens.expect_kind(Kind::Metadata, "metadata")?.text;
            let is_wanted =
                if name == b"dbg" { self.text.has_debug_info } else { self.body.context.optimization_hints };
            let Some(kind) = is_wanted.then(|| by_name(&ATTACHMENT_KINDS, name)).flatten() else {
                self.tokens.skip_node()?;
                continue;
            };
            let node =
                self.text.node_operand(&mut self.tokens)?.ok_or_else(|| invalid!("expected a node"))?;
            hints.add(kind, node);
            if kind == DEBUG_ATTACHMENT
                && let Metadatum::Location { scope, line, column } = self.text.get(node)?
            {
                self.body.locate_site(site.clone(), scope, (line, column), self.text)?;
            }
        }
        if hints == Hints::default() { Ok(()) } else { self.body.apply_hints(site, &hints, self.text) }
    }

    #[inline(always)]
    fn local(&mut self, name: Name<'a>) -> &mut Local {
        match name {
            Name::Number(number) if number < self.dense_numbers => {
                let numbered = &mut self.buffers.numbered;
                if numbered.len() <= number as usize {
                    numbered.resize(number as usize + 1, Local::Unseen);
                }
                &mut numbered[number as usize]
            }
            _ => self.named_local(name),
        }
    }

    #[inline(never)]
    fn named_local(&mut self, name: Name<'a>) -> &mut Local {
        self.named.entry(name).or_default()
    }

    /// The name of a definition: the one in `token`, or the next number.
    #[inline(always)]
    fn new_name(&mut self, token: Option<Token<'a>>) -> Result<Name<'a>> {
        let name = token
            .map(|token| token.name())
            .filter(|name| !matches!(name, Name::Text(text) if text.is_empty()));
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            ensure!(
                number >= self.next_number,
                "`%{number}` is out of order: `%{}` comes next",
                self.next_number
            );
            self.next_number = number.saturating_add(1);
        }
        Ok(name)
    }

    #[inline]
    fn define(&mut self, token: Option<Token<'a>>, operand: Operand) -> Result<()> {
        let (name, next_id) = (self.new_name(token)?, self.body.next_id());
        let local = self.local(name);
        let earlier = *local;
        match earlier {
            Local::Unseen => {
                *local = Local::Value(next_id);
                self.body.push(operand);
            }
            Local::Value(id) if !self.body.is_defined(id) => self.body.define(id, operand),
            _ => return Err(redefined(token)),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn ty(&mut self) -> Result<Type> {
        self.text.ty(&mut self.tokens, &mut self.body.buffers.types)
    }

    /// Reads the name of a block.
    #[inline]
    pub(super) fn block(&mut self) -> Result<Block> {
        let token = self.tokens.expect_kind(Kind::Local, "a block")?;
        match *self.local(token.name()) {
            Local::Block { block, .. } => Ok(block),
            Local::Value(_) => Err(token.blame(invalid!("`%{}` is not a block", token.name()))),
            Local::Unseen => {
                let block = self.body.add_block();
                *self.local(token.name()) = Local::Block { block, is_defined: false };
                self.buffers.early_uses.push(token.start);
                Ok(block)
            }
        }
    }

    /// Reads `label %name`.
    #[inline]
    pub(super) fn label(&mut self) -> Result<Block> {
        self.tokens.expect_word("label")?;
        self.block()
    }

    /// Reads a value that ought to have type `ty`, without using it.
    #[inline]
    pub(super) fn value_id(&mut self, ty: Type) -> Result<ValueId> {
        let token = self.tokens.token;
        let bits = match (token.kind, token.text) {
            (Kind::Local, _) => return self.local_value(),
            (Kind::Global, _) => return self.text.global(&self.tokens.next()),
            (Kind::Number, digits) if ty.is_scalar_integer() => narrow_integer(digits, ty.llt.bits()),
            (Kind::Word, b"null") if ty.is_scalar_pointer() => Some(0),
            (Kind::Word, b"true" | b"false") if ty == Type::I1 => Some((token.text == b"true").into()),
            _ => None,
        };
        let Some(bits) = bits else { return self.constant(ty) };
        self.tokens.advance();
        let body = &mut self.body;
        Ok(*self.buffers.numbers.entry((ty.llt, sign_extend(bits, ty.llt.bits()))).or_insert_with(|| {
            let number = body.number(ty.llt, bits);
            body.push_constant(number)
        }))
    }

    #[inline]
    fn local_value(&mut self) -> Result<ValueId> {
        let (token, next_id) = (self.tokens.next(), self.body.next_id());
        let local = self.local(token.name());
        match *local {
            Local::Value(id) => Ok(id),
            Local::Block { .. } => Err(token.blame(invalid!("`%{}` is a block, not a value", token.name()))),
            Local::Unseen => {
                *local = Local::Value(next_id);
                self.buffers.early_uses.push(token.start);
                Ok(self.body.reserve())
            }
        }
    }

    /// Reads a constant into the function's table.
    pub(super) fn constant(&mut self, ty: Type) -> Result<ValueId> {
        let (text, tokens, budget) = (self.text, &mut self.tokens, &mut self.budget);
        self.body.add_constants(|types, constants| {
            ConstantReader { text, tokens, types, constants, budget }.read(ty)
        })
    }

    /// Reads and uses a value of type `ty`.
    #[inline]
    pub(super) fn value(&mut self, ty: Type) -> Result<Operand> {
        let token = self.tokens.token;
        let id = self.value_id(ty)?;
        let is_early = token.kind == Kind::Local && !self.body.is_defined(id);
        let operand = if is_early { self.body.forward(id, ty) } else { self.body.operand(id) };
        operand
            .and_then(|operand| self.body.expect(operand, ty).map(|()| operand))
            .map_err(|error| token.blame(error))
    }

    /// Reads a type and a value.
    pub(super) fn operand(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        self.value(ty)
    }

    /// Reads a comma, a type and a value.
    pub(super) fn next_operand(&mut self) -> Result<Operand> {
        self.tokens.expect(b',')?;
        self.operand()
    }
}

fn redefined(token: Option<Token>) -> Error {
    match token {
        Some(token) => token.blame(invalid!("`%{}` is already a block, or a value", token.name())),
        None => invalid!("this definition's number is already a block, or a value"),
    }
}
