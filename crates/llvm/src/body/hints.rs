//! Metadata on instructions: branch weights, facts about memory, and places in the source.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tinsel_mir::alias::{AccessFacts, AliasScope};
use tinsel_mir::{Block, Flags, List, Op, Pool, Result, SourceLocation};

use super::tbaa::TypePaths;
use super::{Body, clear_map};
use crate::ir::metadata::{AccessHints, Hints, Metadata, MetadataId, Metadatum};
use crate::limits;

/// The MIR that an LLVM instruction became, between two of [`Body::position`].
pub(crate) type Site = std::ops::Range<u32>;

/// What metadata has been converted to.
#[derive(Debug, Default)]
pub(super) struct Cache {
    /// For one function: its alias tags, and the file of each scope and `DIFile`.
    tags: FxHashMap<AccessHints, u32>,
    files: FxHashMap<MetadataId, Option<u32>>,
    /// Each list of alias scopes, in `scopes`.
    scope_lists: FxHashMap<MetadataId, List<AliasScope>>,
    scopes: Pool<AliasScope>,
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
        clear_map(&mut self.scope_lists);
        self.scopes.clear();
        self.last_file = None;
    }

    fn scopes(&mut self, list: Option<MetadataId>, metadata: &dyn Metadata) -> Result<List<AliasScope>> {
        let Some(list) = list else { return Ok(List::EMPTY) };
        if let Some(&known) = self.scope_lists.get(&list) {
            return Ok(known);
        }
        let (start, members) = (self.scopes.items.len(), metadata.tuple(Some(list))?);
        // Each tag holds a copy of its lists, so a very long one is left out, and says nothing.
        for &member in members.iter().filter(|_| members.len() <= limits::ALIAS_SCOPES) {
            let (Some(scope), &[_, Some(domain), ..]) = (member, &metadata.tuple(member)?[..]) else {
                bail!("an alias scope needs an identity and a domain")
            };
            self.scopes.items.push(AliasScope { domain, scope });
        }
        self.scope_lists.insert(list, self.scopes.since(start));
        Ok(self.scopes.since(start))
    }
}

impl Body<'_> {
    /// How many instructions have been placed.
    #[inline]
    pub(crate) fn position(&self) -> u32 {
        self.function.order.items.len() as u32
    }

    /// The block of the instruction at `position`. Unless that is the current one, the input's blocks must have
    /// been filled in the order of their numbers.
    fn block_at(&self, position: u32) -> Block {
        if position as usize >= self.block_start {
            return self.block;
        }
        let blocks = &self.function.blocks;
        // Each `invoke` has added two blocks after those.
        let own = blocks.len() - 2 * self.invokes;
        Block::new(
            blocks.as_values_slice()[..own].partition_point(|block| block.insts.start() <= position as usize)
                - 1,
        )
    }

    /// Applies what `hints` say. A form that is not understood says nothing.
    pub(crate) fn apply_hints(&mut self, site: Site, hints: &Hints, metadata: &dyn Metadata) -> Result<()> {
        let [inst] = self.function.order.items[site.start as usize..site.end as usize] else { return Ok(()) };
        let node = self.function[inst];
        if matches!(node.op, Op::Branch | Op::Jump)
            && self.context.optimization_hints
            && self.forbids_unrolling(hints.loop_id, metadata)?
        {
            self.function[inst] = node.with_flags(node.flags() | Flags::NOUNROLL);
        }
        match node.op {
            Op::Branch | Op::Switch => {
                self.weigh_edges(self.block_at(site.start), hints.weights, metadata)?
            }
            Op::Select if hints.unpredictable => {
                self.function[inst] = node.with_flags(node.flags() | Flags::UNPREDICTABLE);
            }
            Op::Load | Op::Store => {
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
        let cache = &mut self.buffers.hints;
        let (scopes, outside) =
            (cache.scopes(hints.scopes, metadata)?, cache.scopes(hints.noalias, metadata)?);
        let (scopes, outside) = (&cache.scopes[scopes], &cache.scopes[outside]);
        let range = match metadata.tuple(hints.range)?[..] {
            [low, high] => metadata.int(low)?.zip(metadata.int(high)?),
            _ => None,
        };
        let facts = AccessFacts { path: &path, scopes, outside, range };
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
        let mut file = cache.files.get(&scope).copied().flatten();
        if file.is_none()
            && let Metadatum::Scope { file: Some(node), .. } = metadata.get(scope)?
        {
            file = match cache.files.get(&node) {
                Some(&known) => known,
                None => metadata.path(Some(node))?.and_then(|path| self.context.bindings.source_file(&path)),
            };
            cache.files.extend([(node, file), (scope, file)]);
        }
        cache.last_file = Some((scope, file));
        Ok(file)
    }
}
