//! Which values share a spill slot, so that passing one to another in memory takes no copy.
//!
//! A value can always follow one that dies where it is defined. That may leave two families for one variable that
//! is set on two paths. So a function with many live values also groups parameters and their arguments into
//! *clans*, and a member takes its clan's first family in any block where none of that family is live.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use tinsel_mir::cfg::Predecessor;
use tinsel_mir::machine::{MachineFunction, VReg};

use super::Thorough;
use crate::values::{Kind, Value, Values};
use crate::walk::Walk;

/// A union-find forest. It is empty if the function has no clans.
#[derive(Debug, Default)]
pub(super) struct Clans {
    parents: Vec<VReg>,
    /// By root.
    families: Vec<PackedOption<VReg>>,
    /// Whether the families that are live in the current block have been claimed.
    pub is_surveyed: bool,
}

impl Clans {
    pub(super) fn clear(&mut self) {
        self.parents.clear();
    }

    pub(super) fn is_empty(&self) -> bool {
        self.parents.is_empty()
    }

    pub(super) fn compute(&mut self, function: &MachineFunction, values: &Values) {
        self.parents.extend(function.vregs.keys());
        self.families.clear();
        self.families.resize(self.parents.len(), PackedOption::default());
        for edge in &function.edges.items {
            let params = &function.lists[function.blocks[edge.target].params];
            for (&param, &arg) in params.iter().zip(&function.lists[edge.args]) {
                if values[arg].kind == Kind::Defined && values[arg].class == values[param].class {
                    let (param, arg) = (self.root(param), self.root(arg));
                    self.parents[arg.index()] = param;
                }
            }
        }
    }

    fn root(&mut self, mut vreg: VReg) -> VReg {
        while self.parents[vreg.index()] != vreg {
            self.parents[vreg.index()] = self.parents[self.parents[vreg.index()].index()];
            vreg = self.parents[vreg.index()];
        }
        vreg
    }
}

impl Walk<'_, Thorough<'_>> {
    /// Chooses the family of parameter `nth`, by its arguments on the forward `edges`.
    pub(super) fn choose_family(&mut self, param: VReg, nth: usize, edges: &[Predecessor]) {
        let mut best = (0.0, None);
        for &edge in edges {
            let arg = &self.values[self.arguments(edge.edge)[nth]];
            // An argument in a register costs the same store whatever the slot.
            let merit = self.weight(edge) * if arg.is_spilled { 1e6 } else { 1.0 };
            if merit > best.0 && self.may_join_family(&self.values[param], arg) && !self.is_live(arg) {
                best = (merit, Some(arg.family));
            }
        }
        let family = best.1.or_else(|| self.clan_family(param));
        self.settle_in(param, family.unwrap_or(param));
    }

    /// Chooses the family of `def`, which flows into a parameter, and was computed from the operands at `uses`.
    pub(super) fn inherit_family(&mut self, def: VReg, uses: std::ops::Range<usize>) {
        let heir = &self.values[def];
        let is_ancestor = |value: &&Value| {
            value.web == heir.web
                && value.class == heir.class
                && value.kind == Kind::Defined
                && !self.is_live(value)
        };
        let ancestor = self.operands[uses].iter().map(|operand| &self.values[operand.vreg]).find(is_ancestor);
        let family = ancestor.map(|ancestor| ancestor.family).or_else(|| self.clan_family(def));
        self.settle_in(def, family.unwrap_or(def));
    }

    fn settle_in(&mut self, vreg: VReg, family: VReg) {
        self.join_family(vreg, family);
        let clans = &mut self.strategy.notes.clans;
        if !clans.is_empty() && !self.strategy.is_rehearsing {
            let root = clans.root(vreg);
            clans.families[root.index()] = clans.families[root.index()].expand().or(Some(family)).into();
        }
    }

    /// The family of the clan of `vreg`, if no member is live anywhere in this block.
    fn clan_family(&mut self, vreg: VReg) -> Option<VReg> {
        let clans = &mut self.strategy.notes.clans;
        if clans.is_empty() {
            return None;
        }
        let root = clans.root(vreg);
        let family = clans.families[root.index()].expand()?;
        if !std::mem::replace(&mut clans.is_surveyed, true) {
            let Thorough { facts, outlooks, block, .. } = self.strategy;
            for lane in (0..outlooks.len()).filter(|&lane| outlooks[lane].is_live()) {
                // The lanes of this block's own values still have earlier owners.
                let owner = &self.values[self.strategy.notes.lane_owners[lane]];
                if owner.end >= block.end {
                    self.claim_family(owner.family);
                }
            }
            for import in &facts.imports[block.imports.range()] {
                self.claim_family(self.values[import.vreg].family);
            }
        }
        (!self.is_claimed(family)).then_some(family)
    }
}
