//! Removes the instructions and block parameters that no effect depends on.

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Cfg;
use tinsel_mir::{Block, Function, List, Op, Value};

/// The pass that removes what nothing needs.
#[derive(Debug, Default)]
pub struct DeadCode {
    live: Vec<bool>,
    /// Each parameter's index among its block's.
    indices: Vec<u32>,
    /// Values that came alive after the backward walk had passed them.
    late: Vec<Value>,
}

impl DeadCode {
    /// Removes the dead instructions and block parameters of `function`.
    pub fn run(&mut self, function: &mut Function, cfg: &Cfg) {
        self.mark(function, cfg);
        for &block in cfg.order() {
            for edge in function.blocks[block].edges.range() {
                let edge = &mut function.edges.items[edge];
                let params = function.blocks[edge.target].params;
                retain(&mut function.lists.items, &mut edge.args, |lists, at, _| {
                    self.live[lists[params.start() + at].index()]
                });
            }
        }
        for (position, &block) in cfg.positions().zip(cfg.order()) {
            let data = &mut function.blocks[block];
            retain(&mut function.order.items, &mut data.insts, |_, _, inst| self.live[inst.index()]);
            // Parameters that no edge feeds belong to the calling convention.
            let has_arguments = |from: Block| {
                function.insts(from).last().is_some_and(|&last| function[last].op != Op::Invoke)
            };
            if !function.blocks[block].params.is_empty()
                && cfg.predecessors(position).first().is_some_and(|way| has_arguments(cfg.block(way.block)))
            {
                retain(&mut function.lists.items, &mut function.blocks[block].params, |_, _, param| {
                    self.live[param.index()]
                });
            }
        }
    }

    /// One backward walk finds nearly everything. What only a back edge needs is followed up from `late`.
    fn mark(&mut self, function: &Function, cfg: &Cfg) {
        self.live.clear();
        self.live.resize(function.nodes.len(), false);
        self.indices.resize(function.nodes.len().max(self.indices.len()), 0);
        for &block in cfg.order().iter().rev() {
            for &inst in function.insts(block).iter().rev() {
                let is_live = function[inst].has_effects()
                    || function.results(inst).any(|result| self.live[result.index()]);
                if is_live {
                    self.live[inst.index()] = true;
                    function.operands(inst).iter().for_each(|operand| self.live[operand.index()] = true);
                }
            }
            for (index, &param) in function.params(block).iter().enumerate() {
                self.indices[param.index()] = index as u32;
            }
            for &param in function.params(block) {
                if self.live[param.index()] {
                    self.mark_arguments(function, cfg, param);
                }
            }
            while let Some(value) = self.late.pop() {
                let home = || cfg.position(Block::from_u32(function[value].payload()));
                match function[value].op {
                    Op::Param if home() >= cfg.position(block) => self.mark_arguments(function, cfg, value),
                    _ => function.operands(value).iter().for_each(|&operand| self.revive(operand)),
                }
            }
        }
    }

    fn mark_arguments(&mut self, function: &Function, cfg: &Cfg, param: Value) {
        let Some(position) = cfg.position(Block::from_u32(function[param].payload())) else { return };
        for way in cfg.predecessors(position) {
            let edge = function.edges.items[cfg.edge_index(function, *way)];
            if let Some(&argument) = function.lists[edge.args].get(self.indices[param.index()] as usize) {
                self.revive(argument);
            }
        }
    }

    fn revive(&mut self, value: Value) {
        if !std::mem::replace(&mut self.live[value.index()], true) {
            self.late.push(value);
        }
    }
}

/// Shortens `list` to the items that `keep` accepts, given the pool, their index and themselves.
#[inline]
fn retain(pool: &mut [Value], list: &mut List<Value>, keep: impl Fn(&[Value], usize, Value) -> bool) {
    let mut kept = 0;
    for at in 0..list.len() {
        let item = pool[list.start() + at];
        let stays = keep(pool, at, item);
        pool[list.start() + kept] = item;
        kept += usize::from(stays);
    }
    *list = List::new(list.start() as u32, kept as u32);
}
