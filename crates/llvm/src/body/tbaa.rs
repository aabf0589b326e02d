//! Turns TBAA access tags into the paths that MIR's alias query compares.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tinsel_mir::Result;
use tinsel_mir::alias::TypeStep;

use crate::ir::metadata::{Metadata, MetadataId, Metadatum};
use crate::limits;

type Path = SmallVec<[TypeStep; 6]>;

/// What identifies a type. Text may spell one node twice, so its name does; taking two types with one name for
/// the same only lets more accesses overlap.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Identity {
    Named(Box<[u8]>),
    Nameless(MetadataId),
}

/// A type node.
#[derive(Debug)]
struct TbaaType {
    number: u32,
    /// Each member's offset and type. A scalar's only member is the type that is more general.
    members: Box<[(i64, MetadataId)]>,
}

#[derive(Debug, Default)]
pub(super) struct TypePaths {
    numbers: FxHashMap<Identity, u32>,
    /// Of the nodes that all functions share. A type in a form that is not understood is `None`.
    types: FxHashMap<MetadataId, Option<TbaaType>>,
    paths: FxHashMap<MetadataId, Path>,
}

impl TypePaths {
    /// The types that enclose an access, from its tag's base type to the root. Empty for an unknown form.
    pub(super) fn of(&mut self, tag: Option<MetadataId>, metadata: &dyn Metadata) -> Result<Path> {
        let Some(tag) = tag else { return Ok(Path::new()) };
        if let Some(path) = self.paths.get(&tag) {
            return Ok(path.clone());
        }
        let path = self.walk(tag, metadata)?.unwrap_or_default();
        if metadata.is_shared(tag) {
            self.paths.insert(tag, path.clone());
        }
        Ok(path)
    }

    fn walk(&mut self, tag: MetadataId, metadata: &dyn Metadata) -> Result<Option<Path>> {
        let [Some(mut node), Some(_), offset, ..] = metadata.tuple(Some(tag))?[..] else { return Ok(None) };
        let Some(mut offset) = metadata.int(offset)? else { return Ok(None) };
        let (mut path, mut visited) = (Path::new(), SmallVec::<[MetadataId; 8]>::new());
        while path.len() < limits::TBAA_DEPTH {
            ensure!(!visited.contains(&node), "a TBAA type contains itself");
            visited.push(node);
            if !metadata.is_shared(node) || !self.types.contains_key(&node) {
                let ty = self.read_type(node, metadata)?;
                self.types.insert(node, ty);
            }
            let Some(ty) = &self.types[&node] else { break };
            path.push(TypeStep { ty: ty.number, offset: offset as u64 });
            if ty.members.is_empty() {
                return Ok(Some(path));
            }
            let before = &ty.members[..ty.members.partition_point(|&(start, _)| start <= offset)];
            let Some(&(start, member)) = before.last() else { break };
            (node, offset) = (member, offset.wrapping_sub(start));
        }
        Ok(None)
    }

    fn read_type(&mut self, id: MetadataId, metadata: &dyn Metadata) -> Result<Option<TbaaType>> {
        let Metadatum::Tuple(node) = metadata.get(id)? else { return Ok(None) };
        let pairs = node.get(1..).unwrap_or_default();
        let identity = match metadata.node(node.first().copied().flatten())? {
            Metadatum::String(name) => Identity::Named(name.into()),
            _ if pairs.is_empty() => Identity::Nameless(id),
            // In the size-aware format, a type starts with its parent.
            _ => return Ok(None),
        };
        let member = |pair: &[Option<MetadataId>]| {
            let start =
                if let [_, start] = *pair { metadata.int(start)? } else { (pairs.len() == 1).then_some(0) };
            Ok(start.zip(pair[0]))
        };
        let members = pairs.chunks(2).map(member).collect::<Result<Option<Box<[_]>>>>()?;
        let next = self.numbers.len() as u32;
        let number = *self.numbers.entry(identity).or_insert(next);
        Ok(members
            .filter(|members| members.is_sorted_by_key(|member| member.0))
            .map(|members| TbaaType { number, members }))
    }
}
