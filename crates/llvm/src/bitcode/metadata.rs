//! Blocks of metadata. Reading one only notes where each node is.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;

use tinsel_mir::Result;

use super::bits::Bits;
use super::record::{self, Fields, Record, index, optional_index};
use super::stream::{Abbreviation, Block, Entry, Span, truncated};
use crate::ir::constants::{ConstantKind, Constants, sign_extend};
use crate::ir::metadata::{Metadata, MetadataId, Metadatum, NamedMetadata};

const ONE_STRING: u32 = 1;
const VALUE: u32 = 2;
const TUPLE: u32 = 3;
const NAME: u32 = 4;
const DISTINCT_TUPLE: u32 = 5;
const KIND: u32 = 6;
const LOCATION: u32 = 7;
const NAMED_NODE: u32 = 10;
const FILE: u32 = 16;
const SUBPROGRAM: u32 = 21;
const LEXICAL_BLOCK: u32 = 22;
const LEXICAL_BLOCK_FILE: u32 = 23;
const STRINGS: u32 = 35;
const GLOBAL_ATTACHMENT: u32 = 36;
const INDEX_OFFSET: u32 = 38;
const INDEX: u32 = 39;

/// Where the nodes of a module are, or those that one function adds.
#[derive(Debug, Default)]
pub(super) struct MetadataTable {
    /// The id of the first node.
    first: MetadataId,
    span: Span,
    abbreviations: Vec<Abbreviation>,
    /// The first nodes are strings. These are their bounds in the input: one more than there are strings.
    string_bounds: Vec<u32>,
    /// Where the record of each other node starts, in bits.
    records: Vec<usize>,
    /// Which of `records` came from an index, and so are of unknown kinds.
    indexed: Range<usize>,
    /// The ids of the `DIFile`s among the others.
    files: Vec<MetadataId>,
}

impl MetadataTable {
    /// Makes this an empty table that follows `module`'s.
    pub(super) fn follow(&mut self, module: &MetadataTable) {
        self.first = module.end();
        self.string_bounds.clear();
        self.records.clear();
        self.indexed = 0..0;
        self.files.clear();
    }

    fn string_count(&self) -> usize {
        self.string_bounds.len().saturating_sub(1)
    }

    fn end(&self) -> MetadataId {
        self.first + (self.string_count() + self.records.len()) as MetadataId
    }

    /// Notes the nodes of `block`, which is at `span` in `bytes`.
    pub(super) fn read(
        &mut self,
        mut block: Block,
        (bytes, span): (&[u8], Span),
        record: &mut Record,
        named: &mut NamedMetadata,
    ) -> Result<()> {
        let (mut name, earlier_nodes) = (Vec::new(), self.end());
        loop {
            self.skim(&mut block);
            let Some(code) = block.next_record(record)? else { break };
            let mut fields = Fields(record);
            match code {
                STRINGS => self.read_strings(fields.next()?, fields.next()?, block.blob.clone(), bytes)?,
                INDEX_OFFSET => {
                    let mut position = block.bits.position;
                    let distance = fields.next()? | fields.next()? << 32;
                    block.bits.position = position.saturating_add(distance as usize).min(span.end * 8);
                    ensure!(block.next_record(record)? == Some(INDEX), "the metadata's index is missing");
                    self.indexed = self.records.len()..self.records.len() + record.len();
                    self.records.extend(record.iter().map(|&step| {
                        position = position.saturating_add(step as usize).min(span.end * 8);
                        position
                    }));
                }
                NAME => name = record::bytes(record),
                NAMED_NODE => named.add(&name, record.iter().map(|&node| index(node)))?,
                KIND | GLOBAL_ATTACHMENT | INDEX => {}
                _ => {
                    if code == FILE {
                        self.files.push(self.end());
                    }
                    self.records.push(block.record_start);
                }
            }
        }
        if self.end() > earlier_nodes {
            if earlier_nodes > self.first {
                return Err(unsupported!("metadata that is spread over several blocks"));
            }
            (self.span, self.abbreviations) = (span, block.into_abbreviations());
        }
        Ok(())
    }

    /// Notes the plain nodes that come next, without decoding them.
    fn skim(&mut self, block: &mut Block) {
        let is_plain = |code| {
            !matches!(
                code,
                NAME | KIND | NAMED_NODE | STRINGS | GLOBAL_ATTACHMENT | INDEX_OFFSET | INDEX | FILE
            )
        };
        loop {
            block.skip_records(|start, code| {
                is_plain(code) && {
                    self.records.push(start);
                    true
                }
            });
            let start = block.bits.position;
            if !block.skip_abbreviated(is_plain) {
                return;
            }
            self.records.push(start);
        }
    }

    /// Reads a blob that holds `count` lengths and then, from `offset`, the strings.
    fn read_strings(&mut self, count: u64, offset: u64, blob: Range<usize>, bytes: &[u8]) -> Result<()> {
        if self.end() > self.first || offset > blob.len() as u64 || count > 2 * offset {
            return Err(truncated());
        }
        let (mut lengths, mut end) = (Bits::new(bytes, blob.start * 8), blob.start as u64 + offset);
        self.string_bounds.clear();
        self.string_bounds.push(end as u32);
        self.string_bounds.extend((0..count).map(|_| {
            end = end.saturating_add(lengths.variable(6));
            end as u32
        }));
        if end > blob.end as u64 { Err(truncated()) } else { Ok(()) }
    }

    fn block_at<'t>(&'t self, bytes: &'t [u8], position: usize) -> Block<'t> {
        let mut block = Block::with_abbreviations(bytes, self.span, &self.abbreviations);
        block.bits.position = position;
        block
    }

    /// The ids of the `DIFile`s.
    pub(super) fn files(&self, bytes: &[u8]) -> impl Iterator<Item = MetadataId> {
        let is_file = move |&at: &usize| self.block_at(bytes, self.records[at]).peek_code() == Some(FILE);
        let id = |at: usize| self.first + (self.string_count() + at) as MetadataId;
        self.indexed.clone().filter(is_file).map(id).chain(self.files.iter().copied())
    }
}

/// The nodes of a module and one of its functions.
pub(super) struct Nodes<'n> {
    pub bytes: &'n [u8],
    pub constants: &'n Constants,
    pub module: &'n MetadataTable,
    pub function: Option<&'n MetadataTable>,
    pub record: &'n RefCell<Record>,
}

impl Metadata for Nodes<'_> {
    fn is_shared(&self, id: MetadataId) -> bool {
        id < self.module.end()
    }

    fn get(&self, id: MetadataId) -> Result<Metadatum<'_>> {
        let table = self.function.filter(|function| id >= function.first).unwrap_or(self.module);
        let at = (id - table.first) as usize;
        if let Some(&[start, end]) = table.string_bounds.get(at..at + 2) {
            return Ok(Metadatum::String(Cow::Borrowed(&self.bytes[start as usize..end as usize])));
        }
        let position = table.records.get(at - table.string_count());
        let position = position.ok_or_else(|| invalid!("there is no metadata node number {id}"))?;
        let mut record = self.record.borrow_mut();
        let Entry::Record(code) = table.block_at(self.bytes, *position).next_entry(&mut record)? else {
            return Err(truncated());
        };
        let field = |at: usize| record.get(at).copied().unwrap_or(0);
        Ok(match code {
            ONE_STRING => Metadatum::String(record::bytes(&record).into()),
            VALUE => {
                match self.constants.find(index(field(1))).map(|constant| (constant.ty, constant.kind)) {
                    Some((ty, ConstantKind::Bits(bits))) if ty.is_scalar_integer() => {
                        Metadatum::Int(sign_extend(bits, ty.llt.bits()))
                    }
                    _ => self
                        .constants
                        .underlying_global(index(field(1)))
                        .map_or(Metadatum::Other, Metadatum::Global),
                }
            }
            TUPLE | DISTINCT_TUPLE => {
                Metadatum::Tuple(record.iter().map(|&node| optional_index(node)).collect())
            }
            FILE => Metadatum::File { name: optional_index(field(1)), directory: optional_index(field(2)) },
            SUBPROGRAM => Metadatum::Scope { file: optional_index(field(4)), line: field(5) as u32 },
            LEXICAL_BLOCK | LEXICAL_BLOCK_FILE => {
                Metadatum::Scope { file: optional_index(field(2)), line: 0 }
            }
            LOCATION => Metadatum::Location {
                scope: Some(index(field(3))),
                line: field(1) as u32,
                column: field(2) as u32,
            },
            _ => Metadatum::Other,
        })
    }
}
