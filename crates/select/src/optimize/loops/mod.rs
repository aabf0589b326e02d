//! Work on loops: moving what does not change out of them, and cheapening the addresses that do.

mod countdown;
mod hoist;
mod strength;

pub(super) use countdown::count_down;
use cranelift_entity::EntityRef;
use tinsel_mir::cfg::{Cfg, Dominators, Loop, LoopData};
use tinsel_mir::machine::MachineBlock;
use tinsel_mir::{Block, BlockEnd, Cursor, Edge, Function, Llt, Node, Op, Value};

#[derive(Debug, Default)]
pub(super) struct Loops {
    /// The position of each value's block. Constants count as being at the entry.
    homes: Vec<u32>,
    /// The instructions for the end of the current loop's preheader.
    preheader: Vec<Value>,
    hoister: hoist::Hoister,
    reducer: strength::Reducer,
}

/// One loop, while it is worked on.
struct Site<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    id: Loop,
    data: LoopData,
    /// The index in [`Function::edges`] of the only edge into the loop.
    entry: usize,
    /// How often that edge is taken.
    entry_frequency: f32,
    homes: &'a mut Vec<u32>,
    preheader: &'a mut Vec<Value>,
}

impl Loops {
    /// Says whether anything changed. `cfg` lacks the preheaders that this adds.
    pub(super) fn run(&mut self, function: &mut Function, cfg: &Cfg, dominators: &Dominators) -> bool {
        if cfg.loops().is_empty() {
            return false;
        }
        self.homes.clear();
        self.homes.resize(function.nodes.len(), 0);
        for (position, &block) in cfg.positions().zip(cfg.order()) {
            let results = function.insts(block).iter().flat_map(|&inst| function.results(inst));
            results
                .chain(function.params(block).iter().copied())
                .for_each(|value| self.homes[value.index()] = position.as_u32());
        }
        let size = function.order.items.len();
        for (id, &data) in cfg.loops() {
            let Some((&way_in, others)) = cfg.predecessors(data.header).split_first() else { continue };
            let from = cfg.block(way_in.block);
            let is_splittable =
                function.insts(from).last().is_some_and(|&last| function[last].op != Op::IndirectJump);
            // Any other way in, even by the side, would bypass the preheader.
            if !is_splittable || !others.iter().all(|way| dominators.dominates(data.header, way.block)) {
                continue;
            }
            let (entry, entry_frequency) = (cfg.edge_index(function, way_in), cfg.edge_frequency(way_in));
            let (homes, preheader) = (&mut self.homes, &mut self.preheader);
            let mut site =
                Site { function, cfg, dominators, id, data, entry, entry_frequency, homes, preheader };
            self.hoister.run(&mut site);
            self.reducer.run(&mut site);
            site.fill_preheader(from);
        }
        function.resolve_aliases();
        function.order.items.len() != size
    }
}

impl<'a> Site<'a> {
    /// The blocks of this loop, less those of loops inside it.
    fn own_blocks(&self) -> impl Iterator<Item = MachineBlock> + use<'a> {
        let Site { cfg, id, data, .. } = *self;
        let skip_inner = move |position: MachineBlock| {
            let mut next = MachineBlock::new(position.index() + 1);
            while next < data.end
                && let Some(inner) = cfg.loop_headed_by(next).filter(|&inner| inner != id)
            {
                next = cfg.loops()[inner].end;
            }
            (next < data.end).then_some(next)
        };
        std::iter::successors(Some(data.header), move |&position| skip_inner(position))
    }

    /// Whether `value`, which something in the loop uses, is the same in every turn.
    #[inline]
    fn is_invariant(&self, value: Value) -> bool {
        self.homes.get(value.index()).is_none_or(|&home| home < self.data.header.as_u32())
    }

    fn set_home(&mut self, value: Value, position: u32) {
        self.homes.resize(self.function.nodes.len(), 0);
        self.homes[value.index()] = position;
    }

    /// Ends the block before the loop with the instructions moved there, in a new block if that one branches.
    fn fill_preheader(&mut self, mut block: Block) {
        if self.preheader.is_empty() {
            return;
        }
        let function = &mut *self.function;
        if function.blocks[block].edges.len() > 1 {
            let edge = function.edges.items[self.entry];
            block = function.add_block();
            function.edges.items[self.entry] = Edge { weight: edge.weight, ..Edge::to(block) };
            BlockEnd { function, block }
                .terminate(Node::new(Op::Jump, Llt::VOID, &[]), &[Edge { weight: 0, ..edge }]);
        }
        insert_before_terminator(function, block, self.preheader);
    }
}

/// As a cursor, a loop builds in its preheader.
impl Cursor for Site<'_> {
    fn function(&mut self) -> &mut Function {
        self.function
    }

    fn place(&mut self, inst: Value) {
        self.set_home(inst, self.data.header.as_u32() - 1);
        self.preheader.push(inst);
    }
}

/// Moves `insts` to the end of `block`.
fn insert_before_terminator(function: &mut Function, block: Block, insts: &mut Vec<Value>) {
    let added = insts.len();
    insts.drain(..).for_each(|inst| function.append(block, inst));
    let list = &mut function.order[function.blocks[block].insts];
    let terminator = list.len() - added - 1;
    list[terminator..].rotate_left(1);
}
