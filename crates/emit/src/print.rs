//! Allocated machine MIR as text, with the allocator's edits in their places.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::EntityRef;
use tinsel_mir::machine::MachineBlock;
use tinsel_regalloc::{Allocation, Edit};
use tinsel_select::MachinePrinter;

pub(crate) struct AllocatedPrinter<'a>(pub MachinePrinter<'a>, pub &'a Allocation);

impl Display for AllocatedPrinter<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let AllocatedPrinter(printer, allocation) = *self;
        let before = |f: &mut Formatter, (block, index): (usize, usize)| {
            let edits = allocation.block_edits(MachineBlock::new(block));
            let here = edits[edits.partition_point(|edit| (edit.before as usize) < index)..].iter();
            here.take_while(|edit| edit.before as usize == index)
                .try_for_each(|edit| writeln!(f, "  {}", self.edit(edit.edit)))
        };
        let on_edge = |f: &mut Formatter, edge| {
            allocation.edge_edits(edge).iter().try_for_each(|&edit| writeln!(f, "       {}", self.edit(edit)))
        };
        printer.write(f, before, on_edge)
    }
}

impl AllocatedPrinter<'_> {
    fn edit(&self, edit: Edit) -> String {
        let MachinePrinter { tables, machine, .. } = self.0;
        let name = |register| tables.registers.register(register).name;
        match edit {
            Edit::Move { from, to, .. } => format!("{} <- {}", name(to), name(from)),
            Edit::Spill { from, slot, .. } => format!("{slot} <- {}", name(from)),
            Edit::Reload { slot, to, .. } => format!("{} <- {slot}", name(to)),
            Edit::Materialize { constant, to } => {
                format!(
                    "{} <- {}",
                    name(to),
                    machine.operands[machine.constants[constant as usize].inst.operands][0].vreg
                )
            }
            Edit::Copy { from_slot, to_slot, .. } => format!("{to_slot} <- {from_slot}"),
        }
    }
}
