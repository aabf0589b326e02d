//! Function blocks: each record goes straight to [`Body`].

use std::cell::RefCell;
use std::ops::Range;

use tinsel_mir::{Block as MirBlock, Flags, Ordering, Result, Scope};

use super::constants::binary_operator;
use super::metadata::{self, MetadataTable, Nodes};
use super::module::alignment;
use super::stream::{Block, Entry, Fields, Narrow, Record, Span, index, optional_index, signed, truncated};
use super::{Bitcode, block_id, constants};
use crate::body::{Atomic, Body, Operand, Site};
use crate::ir::constants::ValueId;
use crate::ir::metadata::{DEBUG_ATTACHMENT, Hints, Metadata, MetadataId, NamedMetadata, WEIGHTS_ATTACHMENT};
use crate::ir::opcodes::{
    CASTS, FAST_MATH, NO_WRAP, ORDERINGS, Predicate, RMW_OPERATIONS, by_number, operator_flags,
};
use crate::ir::types::Type;
use crate::limits::Budget;

pub(super) const DECLARE_BLOCKS: u32 = 1;
const BINARY: u32 = 2;
const CAST: u32 = 3;
const EXTRACT_ELEMENT: u32 = 6;
const INSERT_ELEMENT: u32 = 7;
const SHUFFLE: u32 = 8;
const RETURN: u32 = 10;
const BRANCH: u32 = 11;
const SWITCH: u32 = 12;
const INVOKE: u32 = 13;
const UNREACHABLE: u32 = 15;
const PHI: u32 = 16;
const ALLOCA: u32 = 19;
const LOAD: u32 = 20;
const VA_ARG: u32 = 23;
const EXTRACT_VALUE: u32 = 26;
const INSERT_VALUE: u32 = 27;
const COMPARE: u32 = 28;
const SELECT: u32 = 29;
const INDIRECT_BRANCH: u32 = 31;
const SAME_LOCATION: u32 = 33;
const CALL: u32 = 34;
const LOCATION: u32 = 35;
const FENCE: u32 = 36;
const UNTYPED_ATOMIC_UPDATE: u32 = 38;
const RESUME: u32 = 39;
const ATOMIC_LOAD: u32 = 41;
const GEP: u32 = 43;
const STORE: u32 = 44;
const ATOMIC_STORE: u32 = 45;
const COMPARE_EXCHANGE: u32 = 46;
const LANDING_PAD: u32 = 47;
const OPERAND_BUNDLE: u32 = 55;
const NEGATE: u32 = 56;
const FREEZE: u32 = 58;
const ATOMIC_UPDATE: u32 = 59;
const BLOCK_ADDRESS_USERS: u32 = 60;
const FIRST_DEBUG_RECORD: u32 = 61;
const LAST_DEBUG_RECORD: u32 = 66;

const REFUSED: [(u32, &str); 6] = [
    (48, "cleanupret"),
    (49, "catchret"),
    (50, "catchpad"),
    (51, "cleanuppad"),
    (52, "catchswitch"),
    (57, "callbr"),
];

/// The abbreviations that LLVM gives its commonest instructions.
#[derive(Clone, Copy, Debug, Default)]
enum Shortcut {
    #[default]
    None,
    Load,
    Store,
    Gep,
    Binary,
    Cast,
    Compare,
    Jump,
    Branch,
}

/// For each kind of entry in a function's block, its shortcut and the narrow fields of that.
#[derive(Debug, Default)]
pub(super) struct Shortcuts([(Shortcut, [Narrow; 3]); 32]);

impl Shortcuts {
    pub(super) fn of(function: &Block) -> Shortcuts {
        let mut shortcuts = Shortcuts::default();
        for (kind, outline) in function.outlines().take_while(|&(kind, _)| kind < 32) {
            // A missing last field holds flags, and reads as none.
            let shortcut = match (outline.code, outline.variables, outline.narrow_count, outline.has_array) {
                (LOAD, 1, 3, false) => Shortcut::Load,
                (STORE, 2, 2, false) => Shortcut::Store,
                (GEP, 0, 2, true) => Shortcut::Gep,
                (BINARY, 2, 1 | 2, false) => Shortcut::Binary,
                (CAST, 1, 2 | 3, false) => Shortcut::Cast,
                (COMPARE, 2, 1 | 2, false) => Shortcut::Compare,
                (BRANCH, 1, 0, false) => Shortcut::Jump,
                (BRANCH, 3, 0, false) => Shortcut::Branch,
                _ => Shortcut::None,
            };
            shortcuts.0[kind] = (shortcut, outline.narrow);
        }
        shortcuts
    }
}

/// The memory that reading bodies reuses.
#[derive(Debug, Default)]
pub(crate) struct Buffers {
    record: Record,
    metadata_record: RefCell<Record>,
    metadata: MetadataTable,
    /// Each instruction, while metadata may refer to it.
    sites: Vec<Site>,
    operands: Vec<Operand>,
}

pub(super) struct FunctionReader<'r, 'b> {
    pub bitcode: &'r Bitcode<'r>,
    pub body: Body<'b>,
    /// The operands of an instruction that has any number of them.
    pub operands: &'r mut Vec<Operand>,
    /// The tags of the operand bundles for the next call.
    pub bundles: Vec<u64>,
    metadata: &'r mut MetadataTable,
    metadata_record: &'r RefCell<Record>,
    /// The function's own metadata, until it is needed.
    unread_metadata: Option<Span>,
    sites: &'r mut Vec<Site>,
    needs_sites: bool,
    /// The last debug location: a scope, a line and a column.
    location: (Option<MetadataId>, (u32, u32)),
    block_count: u32,
    /// How many blocks have their terminator.
    closed_blocks: u32,
}

impl Bitcode<'_> {
    /// Reads the body in `bytes` of the input.
    pub(crate) fn read_body(&self, bytes: Range<usize>, body: Body, buffers: &mut Buffers) -> Result<()> {
        let width =
            self.body_widths[self.body_widths.partition_point(|row| (row.0 as usize) < bytes.start)].1;
        let span = Span { id: block_id::FUNCTION, width: width.into(), start: bytes.start, end: bytes.end };
        let Buffers { record, metadata_record, metadata, sites, operands } = buffers;
        metadata.follow(&self.metadata);
        sites.clear();
        let needs_sites = body.context.alias_metadata || self.metadata.has_weights || self.has_debug_info;
        let mut reader = FunctionReader {
            bitcode: self,
            body,
            operands,
            bundles: Vec::new(),
            metadata,
            metadata_record,
            unread_metadata: None,
            sites,
            needs_sites,
            location: Default::default(),
            block_count: 0,
            closed_blocks: 0,
        };
        reader.read(span, record)?;
        reader.body.finish().map(drop)
    }
}

impl<'r> FunctionReader<'r, '_> {
    fn read(&mut self, span: Span, record: &mut Record) -> Result<()> {
        let mut block = self.bitcode.open(span);
        ensure!(
            block.next_record(record)? == Some(DECLARE_BLOCKS),
            "a body must start with its number of blocks"
        );
        self.block_count = Fields(record).index()?;
        // A terminator takes two bits at least.
        if self.block_count == 0 || self.block_count as usize > 4 * (span.end - span.start) {
            return Err(truncated());
        }
        self.body.add_blocks(self.block_count as usize - 1);
        let block_count = self.block_count;
        self.body.add_labels(|number| (number < block_count).then(|| MirBlock::from_u32(number)))?;
        loop {
            if self.read_shortcut(&mut block, record)? {
                continue;
            }
            match block.next(record)? {
                Entry::Record(code) => self.read_record(code, Fields(record))?,
                Entry::Block(inner) => self.read_block(inner, record)?,
                Entry::End => break,
            }
        }
        ensure!(
            self.closed_blocks == self.block_count && self.body.is_block_empty(),
            "a block lacks its terminator"
        );
        Ok(())
    }

    /// Reads the next record, and says so, if it has a [`Shortcut`] and fits one word. Its fields then stay in
    /// registers, and the code for its instruction is made for their number.
    #[inline(always)]
    fn read_shortcut(&mut self, block: &mut Block, record: &mut Record) -> Result<bool> {
        let (kind, mut window) = block.window();
        let Some(&(shortcut, [x, y, z])) = self.bitcode.shortcuts.0.get(kind) else { return Ok(false) };
        macro_rules! read {
            ($code:ident: $($field:expr),+) => {{
                let mut fields = || {
                    let fields = [$($field?),+];
                    block.accept(window).map(|()| fields)
                };
                let Some(fields) = fields() else { return Ok(false) };
                self.read_common($code, Fields(&fields))?
            }};
        }
        match shortcut {
            Shortcut::None => return Ok(false),
            Shortcut::Load => {
                read!(LOAD: window.variable6(), window.narrow(x), window.narrow(y), window.narrow(z))
            }
            Shortcut::Cast => {
                read!(CAST: window.variable6(), window.narrow(x), window.narrow(y), window.narrow(z))
            }
            Shortcut::Store => {
                read!(STORE: window.variable6(), window.variable6(), window.narrow(x), window.narrow(y))
            }
            Shortcut::Binary => {
                read!(BINARY: window.variable6(), window.variable6(), window.narrow(x), window.narrow(y))
            }
            Shortcut::Compare => {
                read!(COMPARE: window.variable6(), window.variable6(), window.narrow(x), window.narrow(y))
            }
            Shortcut::Jump => read!(BRANCH: window.variable6()),
            Shortcut::Branch => read!(BRANCH: window.variable6(), window.variable6(), window.variable6()),
            Shortcut::Gep => {
                let (Some(flags), Some(source), Some(len)) =
                    (window.narrow(x), window.narrow(y), window.narrow(Narrow::CHUNK))
                else {
                    return Ok(false);
                };
                let mut with_one_index = window;
                if len == 2
                    && let (Some(base), Some(index)) =
                        (with_one_index.variable6(), with_one_index.variable6())
                    && block.accept(with_one_index).is_some()
                {
                    self.read_common(GEP, Fields(&[flags, source, base, index]))?;
                } else if block.accept(window).is_some() {
                    block.finish_array([flags, source], len, record)?;
                    self.read_record(GEP, Fields(record))?;
                } else {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    #[inline(never)]
    fn read_block(&mut self, span: Span, record: &mut Record) -> Result<()> {
        let bitcode = self.bitcode;
        match span.id {
            block_id::CONSTANTS => {
                let (first, mut budget) = (self.body.next_id(), Budget::for_function(span.end - span.start));
                self.body.add_constants(|types, pool| {
                    constants::read(bitcode.open(span), record, &bitcode.types, types, pool, &mut budget)
                })?;
                self.body.translate_numbers(first);
            }
            block_id::METADATA => {
                self.unread_metadata = Some(span);
                self.needs_sites =
                    self.needs_sites || metadata::may_have_weights(&bitcode.bytes[span.start..span.end]);
            }
            block_id::ATTACHMENTS if self.needs_sites => self.read_attachments(span, record)?,
            _ => {}
        }
        Ok(())
    }

    /// Reads the function's own metadata, unless that is done.
    #[inline]
    fn load_metadata(&mut self) -> Result<()> {
        let Some(span) = self.unread_metadata.take() else { return Ok(()) };
        let (block, mut record) = (self.bitcode.open(span), self.metadata_record.borrow_mut());
        self.metadata.read(block, (self.bitcode.bytes, span), &mut record, &mut NamedMetadata::default())
    }

    fn read_attachments(&mut self, span: Span, record: &mut Record) -> Result<()> {
        self.load_metadata()?;
        let nodes = nodes(self.bitcode, &self.body, self.metadata, self.metadata_record);
        let mut block = self.bitcode.open(span);
        loop {
            if !self.body.context.alias_metadata {
                // Kinds rise, and what has weights has none of the kinds before theirs.
                block.skip_records(|first_kind| first_kind != WEIGHTS_ATTACHMENT);
            }
            if block.next_record(record)?.is_none() {
                return Ok(());
            }

            // The function's own attachments are pairs, and an instruction's follow its number.
            let (instruction, pairs) = record.split_at(record.len() % 2);
            let mut hints = Hints::default();
            for pair in pairs.chunks(2) {
                hints.add(pair[0], index(pair[1]));
                if instruction.is_empty() && pair[0] == DEBUG_ATTACHMENT {
                    self.body.locate_function(index(pair[1]), &nodes)?;
                }
            }
            if let &[instruction] = instruction {
                self.body.apply_hints(self.site(instruction as usize)?, &hints, &nodes)?;
            }
        }
    }

    fn locate(&mut self) -> Result<()> {
        self.load_metadata()?;
        let nodes = nodes(self.bitcode, &self.body, self.metadata, self.metadata_record);
        let site = self.site(self.sites.len().wrapping_sub(1))?;
        self.body.locate_site(site, self.location.0, self.location.1, &nodes)
    }

    /// The string that a call passes as the metadata argument in `field`, or an empty one.
    pub(super) fn metadata_argument(&mut self, field: u64) -> Result<Vec<u8>> {
        self.load_metadata()?;
        let nodes = nodes(self.bitcode, &self.body, self.metadata, self.metadata_record);
        Ok(nodes.string(Some(self.id(field)))?.into_owned())
    }

    #[inline(never)]
    fn read_record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        match code {
            LOAD | STORE | GEP | BINARY | CAST | COMPARE | BRANCH | PHI | CALL => {
                self.read_common(code, fields)
            }
            LOCATION | SAME_LOCATION if self.bitcode.has_debug_info => {
                if code == LOCATION {
                    let place = (fields.next()? as u32, fields.next()? as u32);
                    self.location = (optional_index(fields.next()?), place);
                }
                self.locate()
            }
            LOCATION | SAME_LOCATION | BLOCK_ADDRESS_USERS | FIRST_DEBUG_RECORD..=LAST_DEBUG_RECORD => Ok(()),
            OPERAND_BUNDLE => fields.next().map(|tag| self.bundles.push(tag)),
            _ => {
                self.note_site();
                let is_terminator =
                    matches!(code, INVOKE | RETURN | SWITCH | INDIRECT_BRANCH | RESUME | UNREACHABLE);
                let result = self.read_rarer_instruction(code, fields)?;
                self.define(result);
                if is_terminator { self.end_block() } else { Ok(()) }
            }
        }
    }

    #[inline(always)]
    fn note_site(&mut self) {
        if self.needs_sites {
            self.sites.push(self.body.open_site());
        }
    }

    /// The site of instruction number `number`.
    fn site(&self, number: usize) -> Result<Site> {
        let next = self.sites.get(number.wrapping_add(1)).copied().unwrap_or_else(|| self.body.open_site());
        self.sites.get(number).map(|site| site.up_to(next)).ok_or_else(truncated)
    }

    #[inline(always)]
    fn define(&mut self, result: Operand) {
        if result.ty != Type::VOID {
            self.body.push(result);
        }
    }

    /// The value that a field names, counting back from the next one.
    #[inline(always)]
    pub(super) fn id(&self, field: u64) -> ValueId {
        self.body.next_id().wrapping_sub(field as u32)
    }

    /// An operand whose type follows it if its definition is still to come.
    #[inline(always)]
    pub(super) fn operand(&mut self, fields: &mut Fields) -> Result<Operand> {
        let id = self.id(fields.next()?);
        if id < self.body.next_id() {
            return self.body.operand(id);
        }
        let ty = self.ty(fields)?;
        self.body.forward(id, ty)
    }

    /// An operand that ought to have type `ty`.
    #[inline(always)]
    pub(super) fn operand_like(&mut self, fields: &mut Fields, ty: Type) -> Result<Operand> {
        let id = self.id(fields.next()?);
        if id < self.body.next_id() { self.body.operand(id) } else { self.body.forward(id, ty) }
    }

    #[inline(always)]
    pub(super) fn ty(&self, fields: &mut Fields) -> Result<Type> {
        self.bitcode.types.get(fields.next()?)
    }

    #[inline(always)]
    pub(super) fn block(&self, fields: &mut Fields) -> Result<MirBlock> {
        let number = fields.next()?;
        ensure!(number < self.block_count.into(), "there is no block number {number}");
        Ok(MirBlock::from_u32(number as u32))
    }

    /// Moves on to the next block. After the last there is none, and [`read`](Self::read) checks for that.
    #[inline(always)]
    fn end_block(&mut self) -> Result<()> {
        ensure!(self.closed_blocks < self.block_count, "a terminator follows the last block");
        self.closed_blocks += 1;
        self.body.enter(MirBlock::from_u32(self.closed_blocks.min(self.block_count - 1)));
        Ok(())
    }

    /// The instructions that make up nearly all code.
    #[inline(always)]
    fn read_common(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let fields = &mut fields;
        self.note_site();
        let result = match code {
            LOAD => {
                let (address, ty) = (self.operand(fields)?, self.ty(fields)?);
                let access = self.body.access(ty, alignment(fields.next()?)?, fields.next()? != 0)?;
                self.body.read(ty, address, access)
            }
            STORE => {
                let (address, value) = (self.operand(fields)?, self.operand(fields)?);
                let access = self.body.access(value.ty, alignment(fields.next()?)?, fields.next()? != 0)?;
                return self.body.write(value, address, access);
            }
            GEP => {
                let (bits, source, base) = (fields.next()?, self.ty(fields)?, self.operand(fields)?);
                let flags = flag(bits & 3, Flags::NSW) | flag(bits & 4, Flags::NUW);
                if let [_] = fields.0 {
                    let index = self.operand(fields)?;
                    self.body.element_address(source, flags, base, &[index])
                } else {
                    self.read_indices(*fields)?;
                    self.body.element_address(source, flags, base, self.operands)
                }
            }
            BINARY => {
                let a = self.operand(fields)?;
                let b = self.operand_like(fields, a.ty)?;
                let op = binary_operator(fields.next()?, a.ty)?;
                self.body.operator(op, flags_among(operator_flags(op), fields.optional()), a, b)
            }
            CAST => {
                let (a, ty) = (self.operand(fields)?, self.ty(fields)?);
                let cast = by_number(&CASTS, fields.next()?, "the cast")?;
                self.body.cast(cast, flags_among(cast.flags(), fields.optional()), a, ty)
            }
            COMPARE => {
                let a = self.operand(fields)?;
                let b = self.operand_like(fields, a.ty)?;
                let predicate = Predicate::from_number(fields.next()?)?;
                self.body.compare(predicate, fast_math(fields.optional()), a, b)
            }
            BRANCH => {
                let then = self.block(fields)?;
                if fields.is_empty() {
                    self.body.jump(then);
                } else {
                    let (otherwise, condition) = (self.block(fields)?, self.operand_like(fields, Type::I1)?);
                    self.body.branch(condition, then, otherwise)?;
                }
                return self.end_block();
            }
            PHI => {
                let ty = self.ty(fields)?;
                let (entries, _fast_math) = fields.0.as_chunks();
                for &[value, block] in entries {
                    self.body.add_incoming(self.id(signed(value) as u64), self.block(&mut Fields(&[block]))?);
                }
                self.body.phi(ty, entries.len())
            }
            _ => return self.read_call(*fields).map(|result| self.define(result)),
        };
        result.map(|result| self.body.push(result))
    }

    #[inline(never)]
    fn read_indices(&mut self, mut fields: Fields) -> Result<()> {
        self.operands.clear();
        while !fields.is_empty() {
            let index = self.operand(&mut fields)?;
            self.operands.push(index);
        }
        Ok(())
    }

    #[inline(never)]
    fn read_rarer_instruction(&mut self, code: u32, mut fields: Fields) -> Result<Operand> {
        let fields = &mut fields;
        match code {
            SELECT => {
                let a = self.operand(fields)?;
                let (b, condition) = (self.operand_like(fields, a.ty)?, self.operand(fields)?);
                self.body.choose(fast_math(fields.optional()), condition, a, b)
            }
            NEGATE => {
                let (a, operator) = (self.operand(fields)?, fields.next()?);
                ensure!(operator == 0, "there is no unary operator number {operator}");
                self.body.negate(fast_math(fields.optional()), a)
            }
            FREEZE => self.operand(fields).and_then(|a| self.body.freeze(a)),
            EXTRACT_VALUE => {
                self.operand(fields).and_then(|aggregate| self.body.extract_value(aggregate, fields.0))
            }
            INSERT_VALUE => {
                let (aggregate, new) = (self.operand(fields)?, self.operand(fields)?);
                self.body.insert_value(aggregate, new, fields.0)
            }
            EXTRACT_ELEMENT => {
                let (vector, index) = (self.operand(fields)?, self.operand(fields)?);
                self.body.extract_element(vector, index)
            }
            INSERT_ELEMENT => {
                let vector = self.operand(fields)?;
                let new = self.operand_like(fields, Type::of(vector.ty.llt.scalar()))?;
                let index = self.operand(fields)?;
                self.body.insert_element(vector, new, index)
            }
            SHUFFLE => {
                let a = self.operand(fields)?;
                let b = self.operand_like(fields, a.ty)?;
                self.body.shuffle_vector(a, b, self.id(fields.next()?))
            }
            ALLOCA => self.read_alloca(fields),
            VA_ARG => {
                let list = self.ty(fields).and_then(|ty| self.operand_like(fields, ty))?;
                self.body.next_argument(list, self.ty(fields)?)
            }
            LANDING_PAD => {
                let (ty, cleanup, _count) = (self.ty(fields)?, fields.next()? != 0, fields.next()?);
                let clauses: Vec<_> = fields.0.chunks_exact(2).map(|clause| self.id(clause[1])).collect();
                self.body.landing_pad(ty, cleanup, &clauses)
            }
            INVOKE => self.read_invoke(*fields),
            RETURN | SWITCH | INDIRECT_BRANCH | RESUME | UNREACHABLE => {
                self.read_terminator(code, fields).map(|()| Operand::void())
            }
            ATOMIC_LOAD | ATOMIC_STORE | ATOMIC_UPDATE | UNTYPED_ATOMIC_UPDATE | COMPARE_EXCHANGE | FENCE => {
                self.read_atomic_instruction(code, fields)
            }
            _ => Err(match REFUSED.iter().find(|row| row.0 == code) {
                Some((_, name)) => unsupported!("the instruction `{name}`"),
                None => unsupported!("the instruction numbered {code}"),
            }),
        }
    }

    fn read_alloca(&mut self, fields: &mut Fields) -> Result<Operand> {
        const IN_ALLOCA: u64 = 1 << 5;
        const EXPLICIT_TYPE: u64 = 1 << 6;
        const SWIFT_ERROR: u64 = 1 << 7;
        let (ty, count_type, count_id, packed) =
            (self.ty(fields)?, self.ty(fields)?, fields.index()?, fields.next()?);
        if packed & (IN_ALLOCA | SWIFT_ERROR | EXPLICIT_TYPE) != EXPLICIT_TYPE {
            return Err(unsupported!("an `alloca` with `inalloca` or `swifterror`, or without its type"));
        }
        let is_known = count_id < self.body.next_id();
        let count =
            if is_known { self.body.operand(count_id) } else { self.body.forward(count_id, count_type) }?;
        let align = alignment(packed & 0x1f | (packed >> 8 & 7) << 5)?;
        self.body.allocate(ty, Some(count), align, fields.0.first().copied())
    }

    fn read_terminator(&mut self, code: u32, fields: &mut Fields) -> Result<()> {
        match code {
            RETURN => {
                let result = if fields.is_empty() { Operand::void() } else { self.operand(fields)? };
                self.body.ret(result)
            }
            SWITCH => {
                let selector = self.ty(fields).and_then(|ty| self.operand_like(fields, ty))?;
                self.body.add_edge(self.block(fields)?);
                self.operands.clear();
                while !fields.is_empty() {
                    self.operands.push(self.body.operand(fields.index()?)?);
                    self.body.add_edge(self.block(fields)?);
                }
                self.body.switch(selector, self.operands)
            }
            INDIRECT_BRANCH => {
                let address = self.ty(fields).and_then(|ty| self.operand_like(fields, ty))?;
                let targets = (0..fields.0.len()).map(|_| self.block(fields)).collect::<Result<Vec<_>>>()?;
                self.body.indirect_jump(address, &targets)
            }
            RESUME => self.operand(fields).and_then(|caught| self.body.resume(caught)),
            _ => {
                self.body.unreachable();
                Ok(())
            }
        }
    }

    fn atomic(&self, fields: &mut Fields) -> Result<Atomic> {
        let (ordering, scope) = (ordering(fields)?, fields.next()?);
        let scope = match self.bitcode.sync_scopes.get(scope as usize) {
            Some(scope) => scope.clone()?,
            None if scope == 0 => Scope::Thread,
            None => Scope::System,
        };
        Ok(Atomic { ordering, scope })
    }

    fn read_atomic_instruction(&mut self, code: u32, fields: &mut Fields) -> Result<Operand> {
        if code == FENCE {
            return self.body.fence(self.atomic(fields)?).map(|()| Operand::void());
        }
        let address = self.operand(fields)?;
        if code == ATOMIC_LOAD {
            let (ty, align, volatile) = (self.ty(fields)?, alignment(fields.next()?)?, fields.next()? != 0);
            let access = self.body.atomic_access(ty, address, align, volatile, self.atomic(fields)?)?;
            return self.body.atomic_read(ty, address, access);
        }
        let value = match code {
            // Only the pointer's target would give the type of a value that is still to come.
            UNTYPED_ATOMIC_UPDATE => self.body.operand(self.id(fields.next()?))?,
            _ => self.operand(fields)?,
        };
        match code {
            ATOMIC_STORE => {
                let (align, volatile) = (alignment(fields.next()?)?, fields.next()? != 0);
                let access =
                    self.body.atomic_access(value.ty, address, align, volatile, self.atomic(fields)?)?;
                self.body.atomic_write(value, address, access).map(|()| Operand::void())
            }
            COMPARE_EXCHANGE => {
                let (new, volatile) = (self.operand_like(fields, value.ty)?, fields.next()? != 0);
                let atomic = self.atomic(fields)?.or_on_failure(ordering(fields)?);
                let (_weak, align) = (fields.next()?, alignment(fields.optional())?);
                let access = self.body.atomic_access(value.ty, address, align, volatile, atomic)?;
                self.body.compare_exchange(address, value, new, access)
            }
            _ => {
                let op = by_number(&RMW_OPERATIONS, fields.next()?, "the `atomicrmw` operation")?;
                let (volatile, atomic) = (fields.next()? != 0, self.atomic(fields)?);
                let access = self.body.atomic_access(
                    value.ty,
                    address,
                    alignment(fields.optional())?,
                    volatile,
                    atomic,
                )?;
                self.body.atomic_update(op, value, address, access)
            }
        }
    }
}

fn nodes<'n>(
    bitcode: &'n Bitcode,
    body: &Body<'n>,
    local: &'n MetadataTable,
    record: &'n RefCell<Record>,
) -> Nodes<'n> {
    let constants = &body.context.unit.constants;
    Nodes { bytes: bitcode.bytes, constants, module: &bitcode.metadata, function: Some(local), record }
}

fn ordering(fields: &mut Fields) -> Result<Ordering> {
    by_number(&ORDERINGS, fields.next()?.wrapping_sub(1), "the atomic ordering")
}

/// `flags` if `bits` has any set.
#[inline(always)]
fn flag(bits: u64, flags: Flags) -> Flags {
    if bits != 0 { flags } else { Flags::empty() }
}

#[inline(always)]
pub(super) fn fast_math(bits: u64) -> Flags {
    // MIR has the seven flags in the same order. The lowest bit is an old name for all of them.
    let seven = if bits & 1 != 0 { 0x7f } else { bits as u16 >> 1 & 0x7f };
    Flags::from_bits_retain(seven * Flags::NNAN.bits())
}

/// The flags in `bits`, of an instruction that can have those in `possible`.
#[inline(always)]
fn flags_among(possible: Flags, bits: u64) -> Flags {
    match possible {
        NO_WRAP => flag(bits & 1, Flags::NUW) | flag(bits & 2, Flags::NSW),
        FAST_MATH => fast_math(bits),
        _ => flag(bits & 1, possible),
    }
}
