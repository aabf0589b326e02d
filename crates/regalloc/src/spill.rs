//! Adds the stores of spilled values to the edits, once the walk has shown which are needed.

use cranelift_entity::EntityRef;
use tinsel_mir::machine::{MachineBlock, VReg};
use tinsel_regbank::PReg;

use crate::shuffle::family_slot;
use crate::values::{NO_REGISTER, Point, Value};
use crate::{Allocation, BlockEdit, Edit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Site {
    /// Before this entry of `Allocation::edits`, and before this instruction.
    Inst { edit: u32, before: u32 },
    /// Before the other edits of this edge.
    Edge(u32),
}

/// A place where a value is in a register and can be stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Store {
    pub vreg: VReg,
    pub block: MachineBlock,
    pub site: Site,
    pub from: PReg,
}

impl Store {
    /// A store right after `point`, which is in `block` or is its start.
    pub(crate) fn after(
        point: Point,
        block: MachineBlock,
        vreg: VReg,
        from: PReg,
        allocation: &Allocation,
    ) -> Store {
        let before = point - block.as_u32();
        let earlier = allocation.block_edits(block).partition_point(|edit| edit.before < before) as u32;
        Store {
            vreg,
            block,
            site: Site::Inst { edit: allocation.block_starts[block.index()] + earlier, before },
            from,
        }
    }

    /// Orders the stores in blocks as the edits are, and before those on edges.
    fn order(&self) -> u64 {
        let (major, minor) = match self.site {
            Site::Inst { edit, before } => (before + self.block.as_u32(), edit),
            Site::Edge(edge) => (u32::MAX, edge),
        };
        u64::from(major) << 32 | u64::from(minor)
    }

    fn edit(&self, values: &[Value]) -> Edit {
        let value = &values[self.vreg.index()];
        Edit::Spill { class: value.class, from: self.from, slot: family_slot(value.family) }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Spiller {
    pub stores: Vec<Store>,
    edits: Vec<BlockEdit>,
}

impl Spiller {
    /// Has each of the `spilled` values that is defined in a register stored right there.
    pub(crate) fn store_at_definitions(
        &mut self,
        spilled: &[VReg],
        values: &[Value],
        allocation: &Allocation,
    ) {
        for &vreg in spilled {
            let value = &values[vreg.index()];
            if value.birthplace != NO_REGISTER {
                self.stores.push(Store::after(value.def, value.block, vreg, value.birthplace, allocation));
            }
        }
    }

    /// Moves the `stores` into `allocation`.
    pub(crate) fn insert(&mut self, values: &[Value], allocation: &mut Allocation) {
        self.stores.sort_unstable_by_key(Store::order);
        let in_blocks = self.stores.partition_point(|store| !matches!(store.site, Site::Edge(_)));
        let (in_blocks, on_edges) = self.stores.split_at(in_blocks);
        for stores in on_edges.chunk_by(|a, b| a.site == b.site) {
            let Site::Edge(edge) = stores[0].site else { continue };
            let pool = &mut allocation.edge_edits;
            let start = pool.items.len();
            pool.items.extend(stores.iter().map(|store| store.edit(values)));
            pool.items.extend_from_within(allocation.edges[edge as usize].range());
            allocation.edges[edge as usize] = pool.since(start);
        }

        self.edits.clear();
        let (mut copied, mut next_block) = (0, 0);
        for (count, store) in in_blocks.iter().enumerate() {
            let Site::Inst { edit, before } = store.site else { continue };
            allocation.block_starts[next_block..=store.block.index()]
                .iter_mut()
                .for_each(|it| *it += count as u32);
            next_block = store.block.index() + 1;
            self.edits.extend_from_slice(&allocation.edits[copied..edit as usize]);
            self.edits.push(BlockEdit { before, edit: store.edit(values) });
            copied = edit as usize;
        }
        allocation.block_starts[next_block..].iter_mut().for_each(|it| *it += in_blocks.len() as u32);
        self.edits.extend_from_slice(&allocation.edits[copied..]);
        std::mem::swap(&mut self.edits, &mut allocation.edits);
        self.stores.clear();
    }
}
