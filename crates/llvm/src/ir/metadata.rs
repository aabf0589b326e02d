//! Metadata, which stays in the input until someone asks for a node.

use std::borrow::Cow;

use smallvec::SmallVec;
use tinsel_mir::Result;

use super::constants::ValueId;

/// Names a node, and is equal for equal nodes: its number in bitcode, or its offset in text.
pub(crate) type MetadataId = u32;

pub(crate) type Tuple = SmallVec<[Option<MetadataId>; 8]>;

/// One node, as far as code generation cares.
#[derive(Debug)]
pub(crate) enum Metadatum<'a> {
    String(Cow<'a, [u8]>),
    /// An integer, sign-extended.
    Int(i64),
    Global(ValueId),
    Tuple(Tuple),
    /// `DIFile`.
    File {
        name: Option<MetadataId>,
        directory: Option<MetadataId>,
    },
    /// `DISubprogram` or a lexical block.
    Scope {
        file: Option<MetadataId>,
        line: u32,
    },
    /// `DILocation`.
    Location {
        scope: Option<MetadataId>,
        line: u32,
        column: u32,
    },
    Other,
}

/// Decodes nodes. A node of another kind than the one asked for reads as missing.
pub(crate) trait Metadata {
    fn get(&self, id: MetadataId) -> Result<Metadatum<'_>>;

    /// Whether `id` names the same node in every function.
    fn is_shared(&self, id: MetadataId) -> bool;

    fn node(&self, id: Option<MetadataId>) -> Result<Metadatum<'_>> {
        id.map_or(Ok(Metadatum::Other), |id| self.get(id))
    }

    fn tuple(&self, id: Option<MetadataId>) -> Result<Tuple> {
        Ok(if let Metadatum::Tuple(operands) = self.node(id)? { operands } else { Tuple::new() })
    }

    fn int(&self, id: Option<MetadataId>) -> Result<Option<i64>> {
        Ok(if let Metadatum::Int(number) = self.node(id)? { Some(number) } else { None })
    }

    fn string(&self, id: Option<MetadataId>) -> Result<Cow<'_, [u8]>> {
        Ok(if let Metadatum::String(bytes) = self.node(id)? { bytes } else { Cow::default() })
    }

    /// The path of a `DIFile`.
    fn path(&self, id: Option<MetadataId>) -> Result<Option<String>> {
        let Metadatum::File { name, directory } = self.node(id)? else { return Ok(None) };
        let (name, directory) = (self.string(name)?, self.string(directory)?);
        let (name, directory) = (String::from_utf8_lossy(&name), String::from_utf8_lossy(&directory));
        let stands_alone = directory.is_empty() || name.starts_with('/');
        Ok(Some(if stands_alone { name.into_owned() } else { format!("{directory}/{name}") }))
    }
}

/// The named metadata that code generation reads.
#[derive(Debug, Default)]
pub(crate) struct NamedMetadata {
    pub module_flags: Vec<MetadataId>,
    pub nvvm_annotations: Vec<MetadataId>,
    pub has_debug_info: bool,
}

impl NamedMetadata {
    pub(crate) fn add(
        &mut self,
        name: &[u8],
        nodes: impl ExactSizeIterator<Item = MetadataId>,
    ) -> Result<()> {
        match name {
            _ if nodes.len() == 0 => {}
            b"llvm.module.flags" => self.module_flags.extend(nodes),
            b"nvvm.annotations" => self.nvvm_annotations.extend(nodes),
            b"llvm.dbg.cu" => self.has_debug_info = true,
            b"llvm.linker.options" | b"llvm.dependent-libraries" => {
                return Err(unsupported!("`!{}`", name.escape_ascii()));
            }
            _ => {}
        }
        Ok(())
    }
}

/// The metadata of one instruction that can improve its code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Hints {
    pub weights: Option<MetadataId>,
    pub loop_id: Option<MetadataId>,
    pub unpredictable: bool,
    pub invariant: bool,
    pub nontemporal: bool,
    pub access: AccessHints,
}

/// What an instruction's metadata says of the memory that it accesses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct AccessHints {
    pub tbaa: Option<MetadataId>,
    pub scopes: Option<MetadataId>,
    pub noalias: Option<MetadataId>,
    pub range: Option<MetadataId>,
}

/// The kinds of attachment that are read, with their fixed numbers in bitcode.
pub(crate) const ATTACHMENT_KINDS: [(&str, u64); 10] = [
    ("dbg", DEBUG_ATTACHMENT),
    ("tbaa", 1),
    ("prof", 2),
    ("range", 4),
    ("invariant.load", 6),
    ("alias.scope", 7),
    ("noalias", 8),
    ("nontemporal", 9),
    ("unpredictable", 15),
    ("llvm.loop", 18),
];

pub(crate) const DEBUG_ATTACHMENT: u64 = 0;

impl Hints {
    /// Notes an attachment of one of [`ATTACHMENT_KINDS`].
    #[inline]
    pub(crate) fn add(&mut self, kind: u64, node: MetadataId) {
        match kind {
            1 => self.access.tbaa = Some(node),
            2 => self.weights = Some(node),
            4 => self.access.range = Some(node),
            6 => self.invariant = true,
            7 => self.access.scopes = Some(node),
            8 => self.access.noalias = Some(node),
            9 => self.nontemporal = true,
            15 => self.unpredictable = true,
            18 => self.loop_id = Some(node),
            _ => {}
        }
    }
}
