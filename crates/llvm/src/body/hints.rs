//! Metadata on instructions: branch weights, facts about memory, and places in the source.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tinsel_mir::alias::{AccessFacts, AliasScope};
use tinsel_mir::{Block, Flags, Op, Result, SourceLocation};

use super::tbaa::TypePaths;
use super::{Body, clear_map};
use crate::ir::metadata::{AccessHints, Hints, Metadata, MetadataId, Metadatum};

/// The MIR that an LLVM instruction became.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    block: Block,
    /// Positions in the function's order.
    start: u32,
    end: u32,
}

impl Site {
    /// This site, ending where the `next` instruction's opens.
    #[inline]
    pub(crate) fn up_to(self, next: Site) -> Site {
        Site { end: next.start, ..self }
    }
}

/// What metadata has been converted to.
#[derive(Debug, Default)]
pub(super) struct Cache {
    /// For one function: its alias tags, and the number of each `DIFile`.
    tags: FxHashMap<AccessHints, u32>,
    files: FxHashMap<MetadataId, Option<u32>>,
    /// The last scope, and its file.
    last_file: Option<(MetadataId, Option<u32>)>,
    /// For the whole module.
    type_paths: TypePaths,
}

impl Cache {
    /// Forgets what holds for only one function.
    pub(super) fn clear(&mut self) {
        clear_map(&mut self.tags);
        clear_map(&mut self.files);
        self.last_file = None;
    }
}

impl Body<'_> {
    /// The site of the instruction that is about to be translated.
    #[inline]
    pub(crate) fn open_site(&self) -> Site {
        let start = self.function.order.items.len() as u32;
        Site { block: self.block, start, end: start }
    }

    /// Applies what `hints` say. A form that is not understood says nothing.
    pub(crate) fn apply_hints(&mut self, site: Site, hints: &Hints, metadata: &dyn Metadata) -> Result<()> {
        let [inst] = self.function.order.items[site.start as usize..site.end as usize] else { return Ok(()) };
        let node = self.function[inst];
        if matches!(node.op, Op::Branch | Op::Jump)
            && self.context.alias_metadata
            && self.forbids_unrolling(hints.loop_id, metadata)?
        {
            self.function[inst] = node.with_flags(node.flags() | Flags::NOUNROLL);
        }
        match node.op {
            Op::Branch | Op::Switch => self.weigh_edges(site.block, hints.weights, metadata)?,
            Op::Select if hints.unpredictable => {
                self.function[inst] = node.with_flags(node.flags() | Flags::UNPREDICTABLE);
            }
            Op::Load | Op::Store if self.context.alias_metadata => {
                let invariant = hints.invariant && node.op == Op::Load;
                let access = node.access().invariant(invariant).nontemporal(hints.nontemporal);
                let tag = self.alias_tag(hints.access, metadata)?;
                self.function[inst] = node.with_access(access).with_payload(tag);
            }
            _ => {}
        }
        Ok(())
    }

    fn forbids_unrolling(&mut self, loop_id: Option<MetadataId>, metadata: &dyn Metadata) -> Result<bool> {
        let properties = metadata.tuple(loop_id)?;
        self.budget.spend(properties.len() as u64 / 4)?;
        // The first is the loop's own identity.
        for &property in properties.iter().skip(1) {
            let forbids = match metadata.tuple(property)?[..] {
                [name] => *metadata.string(name)? == *b"llvm.loop.unroll.disable",
                [name, count] => {
                    *metadata.string(name)? == *b"llvm.loop.unroll.count" && metadata.int(count)? == Some(1)
                }
                _ => false,
            };
            if forbids {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn weigh_edges(
        &mut self,
        block: Block,
        weights: Option<MetadataId>,
        metadata: &dyn Metadata,
    ) -> Result<()> {
        let tuple = metadata.tuple(weights)?;
        self.budget.spend(tuple.len() as u64 / 4)?;
        let edges = &mut self.function.edges[self.function.blocks[block].edges];
        let Some((&name, rest)) = tuple.split_first() else { return Ok(()) };
        if *metadata.string(name)? == *b"branch_weights" {
            // A string may come first and say where the weights are from.
            let weights = rest.iter().filter_map(|&weight| metadata.int(weight).transpose());
            let weights = weights.collect::<Result<SmallVec<[i64; 4]>>>()?;
            if weights.len() == edges.len() {
                edges.iter_mut().zip(weights).for_each(|(edge, weight)| edge.weight = weight as u32);
            }
        }
        Ok(())
    }

    fn alias_tag(&mut self, hints: AccessHints, metadata: &dyn Metadata) -> Result<u32> {
        if hints == AccessHints::default() {
            return Ok(0);
        }
        if let Some(&tag) = self.buffers.hints.tags.get(&hints) {
            return Ok(tag);
        }
        let path = self.buffers.hints.type_paths.of(hints.tbaa, metadata)?;
        let (scopes, outside) = (scopes(hints.scopes, metadata)?, scopes(hints.noalias, metadata)?);
        let range = match metadata.tuple(hints.range)?[..] {
            [low, high] => metadata.int(low)?.zip(metadata.int(high)?),
            _ => None,
        };
        let facts = AccessFacts { path: &path, scopes: &scopes, outside: &outside, range };
        let tag = self.function.alias_tags.add(&facts);
        self.buffers.hints.tags.insert(hints, tag);
        Ok(tag)
    }

    /// Puts `site` at a line and a column of the file that `scope` is in.
    pub(crate) fn locate_site(
        &mut self,
        site: Site,
        scope: Option<MetadataId>,
        (line, column): (u32, u32),
        metadata: &dyn Metadata,
    ) -> Result<()> {
        let Some(file) = self.source_file(scope.filter(|_| line != 0), metadata)? else { return Ok(()) };
        let function = &mut *self.function;
        for inst in &function.order.items[site.start as usize..site.end as usize] {
            function.locations[*inst] = SourceLocation { file, line, column };
        }
        Ok(())
    }

    /// Puts the function where its `DISubprogram` says.
    pub(crate) fn locate_function(&mut self, subprogram: MetadataId, metadata: &dyn Metadata) -> Result<()> {
        if let Metadatum::Scope { line, .. } = metadata.get(subprogram)?
            && let Some(file) = self.source_file(Some(subprogram), metadata)?
        {
            self.function.attributes.location = SourceLocation { file, line, column: 0 };
        }
        Ok(())
    }

    fn source_file(&mut self, scope: Option<MetadataId>, metadata: &dyn Metadata) -> Result<Option<u32>> {
        let (Some(scope), cache) = (scope, &mut self.buffers.hints) else { return Ok(None) };
        if let Some((_, file)) = cache.last_file.filter(|last| last.0 == scope) {
            return Ok(file);
        }
        let mut cached = |id, find: &mut dyn FnMut() -> Result<Option<u32>>| match cache.files.get(&id) {
            Some(&file) => Ok(file),
            None => find().inspect(|&file| _ = cache.files.insert(id, file)),
        };
        let file = match metadata.get(scope)? {
            Metadatum::Scope { file: Some(file), .. } => cached(file, &mut || {
                Ok(metadata.path(Some(file))?.and_then(|path| self.context.bindings.source_file(&path)))
            })?,
            _ => None,
        };
        cache.last_file = Some((scope, file));
        Ok(file)
    }
}

fn scopes(list: Option<MetadataId>, metadata: &dyn Metadata) -> Result<SmallVec<[AliasScope; 8]>> {
    let scope = |scope: Option<MetadataId>| match (scope, &metadata.tuple(scope)?[..]) {
        (Some(scope), &[_, Some(domain), ..]) => Ok(AliasScope { domain, scope }),
        _ => Err(invalid!("an alias scope needs an identity and a domain")),
    };
    metadata.tuple(list)?.into_iter().map(scope).collect()
}
