//! Seeded random functions, judged by the checker.

use cranelift_entity::EntityRef;
use tinsel_mir::ErrorKind;
use tinsel_mir::cfg::Dominators;
use tinsel_mir::machine::*;
use tinsel_regalloc::{Allocator, Effort, check};
use tinsel_regbank::{ClassId, PReg};

use crate::machine::*;

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

struct Generator {
    dice: Dice,
    program: Program,
    /// The values that dominate the current point.
    scope: Vec<VReg>,
    constants: Vec<VReg>,
    /// How far back in the scope uses usually reach.
    reach: usize,
}

fn bank_mates(class: ClassId) -> &'static [ClassId] {
    match class {
        WORD | LOW => &[WORD],
        FLOAT | VECTOR => &[FLOAT, VECTOR],
        _ => &[STACKED],
    }
}

impl Generator {
    fn class(&mut self) -> ClassId {
        self.dice.pick(&[WORD, WORD, WORD, WORD, WORD, FLOAT, VECTOR, STACKED])
    }

    fn existing(&mut self, class: ClassId) -> VReg {
        let reach = if self.dice.one_in(8) { usize::MAX } else { self.reach };
        let pool = if self.dice.one_in(6) { &self.constants } else { &self.scope };
        let fits = |vreg: &VReg| bank_mates(class).contains(&self.program.function.vregs[*vreg].class);
        let fitting: Vec<_> = pool.iter().rev().copied().filter(fits).take(reach).collect();
        if fitting.is_empty() || self.dice.one_in(40) {
            return self.program.function.vregs.push(VRegData { class, source: Source::Undefined });
        }
        self.dice.pick(&fitting)
    }

    fn operand(&mut self, role: Role, class: ClassId) -> Operand {
        let is_use = matches!(role, Role::Use | Role::UseOrMemory);
        let vreg =
            if is_use { self.existing(class) } else { self.program.value(self.dice.pick(bank_mates(class))) };
        Operand::new(vreg, role, class)
    }

    fn fixed(&mut self, role: Role, register: usize) -> Operand {
        self.operand(role, if register < 8 { WORD } else { FLOAT }).in_register(PReg(register as u8))
    }

    fn tied(&mut self, class: ClassId, position: u8) -> Operand {
        Operand { constraint: position, ..self.operand(Role::TiedDef, class) }
    }

    fn arguments(&mut self) -> Vec<Operand> {
        let registers: Vec<_> = [0, 1, 2, 3, 8, 9].into_iter().filter(|_| self.dice.one_in(2)).collect();
        let mut operands: Vec<_> =
            registers.into_iter().map(|register| self.fixed(Role::Use, register)).collect();
        if self.dice.one_in(3) {
            operands.push(self.operand(Role::UseOrMemory, WORD));
        }
        operands
    }

    fn add(&mut self, operands: &[Operand]) -> &mut MachineInst {
        self.scope.extend(operands.iter().filter(|operand| operand.is_def()).map(|def| def.vreg));
        self.program.inst(operands)
    }

    fn inst(&mut self, call_odds: usize) {
        use Role::*;
        let (class, other) = (self.class(), self.class());
        let in_register = if class == STACKED { WORD } else { class };
        let last = self.dice.pick(&[Use, UseOrMemory]);
        if self.dice.one_in(call_odds) {
            let results = [self.fixed(Def, 0), self.fixed(Def, 8)];
            let operands = [&results[..self.dice.below(3)], &self.arguments()].concat();
            self.add(&operands).clobbers = 1;
            return;
        }
        let (operands, commutes) = match self.dice.below(14) {
            0 => (vec![self.operand(Def, class)], false),
            1 => (vec![self.operand(Use, class), self.operand(last, other)], false),
            2..=4 => {
                (vec![self.operand(Def, class), self.operand(Use, other), self.operand(last, other)], true)
            }
            5..=7 => {
                let def = self.tied(in_register, 1);
                (
                    vec![def, self.operand(Use, in_register), self.operand(last, in_register)],
                    self.dice.one_in(2),
                )
            }
            8 => (
                vec![self.operand(EarlyDef, class), self.operand(Use, class), self.operand(last, LOW)],
                false,
            ),
            9 => (vec![self.tied(WORD, 1), self.operand(Use, WORD), self.fixed(Use, 1)], false),
            10 => (
                vec![
                    self.fixed(Def, 0),
                    self.fixed(EarlyDef, 2),
                    self.fixed(Use, 0),
                    self.operand(last, WORD),
                ],
                true,
            ),
            11 => {
                let defs = [self.tied(LOW, 4), self.tied(WORD, 3), self.operand(Def, LOW)];
                (
                    [&defs[..], &[self.operand(Use, WORD), self.operand(Use, WORD), self.operand(Use, LOW)]]
                        .concat(),
                    false,
                )
            }
            12 => {
                let register = self.dice.below(8);
                (vec![self.tied(WORD, 2), self.operand(EarlyDef, WORD), self.fixed(Use, register)], false)
            }
            _ => ((0..2 + self.dice.below(7)).map(|_| self.operand(Use, WORD)).collect(), false),
        };
        self.add(&operands).flags.set(InstFlags::COMMUTES, commutes);
    }
}

fn random_graph(dice: &mut Dice, blocks: usize) -> Vec<Vec<(usize, u32)>> {
    let back_odds = dice.pick(&[3, 6, 1000]);
    let edges_from = |at: usize| {
        let count = if at + 1 == blocks { 0 } else { dice.pick(&[1, 1, 2, 2, 2, 2, 4]) };
        let edge = |nth: usize| {
            let ahead = if nth == 0 && !dice.one_in(4) { 1 } else { 1 + dice.below(4) };
            let target =
                if dice.one_in(back_odds) { at.saturating_sub(dice.below(5)).max(1) } else { at + ahead };
            (target.min(blocks - 1), dice.pick(&[1, 1, 3, 100]))
        };
        (0..count).map(edge).collect()
    };
    (0..blocks).map(edges_from).collect()
}

/// `globals` values are defined first and used last.
fn random_program(seed: u64, globals: usize) -> Program {
    let mut dice = Dice(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let blocks = 1 + dice.pick(&[2, 6, 24]) * (1 + dice.below(4)) / 4;
    let program = Program::new(&random_graph(&mut dice, blocks));
    let (cfg, mut dominators) = (program.cfg.clone(), Dominators::default());
    dominators.compute(&cfg);
    let (reach, call_odds, max_params) =
        (dice.pick(&[3, 8, 30]), dice.pick(&[3, 10, 1000]), dice.pick(&[1, 4, 16]));
    let mut it = Generator { dice, program, scope: Vec::new(), constants: Vec::new(), reach };
    it.program.function.returns_twice = it.dice.one_in(20);
    for class in [WORD, WORD, WORD, FLOAT, VECTOR] {
        it.constants.push(it.program.constant(class, it.dice.one_in(2)));
    }
    let is_invoke = |block: MachineBlock| {
        let has_own_targets = cfg.successors(block).iter().all(|&target| cfg.predecessors(target).len() == 1);
        cfg.edges(block).len() == 2 && has_own_targets && block.index().is_multiple_of(2)
    };
    let receives = |block| cfg.predecessors(block).iter().all(|edge| is_invoke(edge.block));
    for block in cfg.positions().filter(|&block| !receives(block)) {
        let params: Vec<_> = (0..it.dice.below(max_params)).map(|_| (it.class(), ())).collect();
        let params: Vec<_> = params.iter().map(|&(class, ())| it.program.value(class)).collect();
        it.program.set_params(block.index(), &params);
    }

    let mut scopes: Vec<Vec<VReg>> = Vec::new();
    let mut lasting = Vec::new();
    for block in cfg.positions() {
        it.scope = dominators.immediate(block).map_or(Vec::new(), |above| scopes[above.index()].clone());
        it.scope.extend(&it.program.function.lists[it.program.function.blocks[block].params]);
        if receives(block) {
            let defs = [it.fixed(Role::Def, 0), it.fixed(Role::Def, 2), it.fixed(Role::Def, 9)];
            it.add(&defs);
        }
        if block.index() == 0 {
            lasting.extend((0..globals).map(|_| it.program.compute(&[])));
        }
        for _ in 0..it.dice.below(10) {
            it.inst(call_odds);
        }
        if block.index() + 1 == cfg.order().len() {
            lasting.iter().for_each(|&vreg| _ = it.program.compute(&[vreg]));
        }
        for (nth, &target) in cfg.successors(block).iter().enumerate() {
            let function = &it.program.function;
            let classes: Vec<_> = function.lists[function.blocks[target].params]
                .iter()
                .map(|&it| function.vregs[it].class)
                .collect();
            let args: Vec<_> = classes.into_iter().map(|class| it.existing(class)).collect();
            it.program.set_args(nth, &args);
        }
        if is_invoke(block) {
            let arguments = it.arguments();
            it.program.call(&arguments);
        } else if cfg.edges(block).len() != 1 {
            let test = [it.operand(Role::Use, WORD), it.operand(Role::UseOrMemory, WORD)];
            it.program.inst(&test);
        }
        it.program.skip_terminator();
        scopes.push(it.scope.clone());
    }
    it.program
}

fn pass_the_checker(seeds: std::ops::Range<u64>, globals: usize) {
    let mut allocator = Allocator::default();
    for seed in seeds {
        let program = random_program(seed, globals);
        for effort in EFFORTS {
            if let Err(error) = program.clone().allocate(&mut allocator, effort) {
                panic!("seed {seed}, {effort:?}: {error}");
            }
        }
    }
}

/// `TINSEL_SEEDS` multiplies the number of functions, for a longer search.
fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("TINSEL_SEEDS").map_or(1, |factor| factor.parse().unwrap())
}

#[test]
fn random_functions_pass_the_checker() {
    pass_the_checker(seeds(1000), 0);
}

#[test]
fn so_do_those_with_many_live_values() {
    pass_the_checker(seeds(300), 45);
}

#[test]
fn so_do_those_with_too_many_values_for_exact_liveness() {
    pass_the_checker(seeds(30), 505);
}

#[test]
fn the_checker_refuses_a_use_exactly_if_its_definition_does_not_dominate_it() {
    let (mut allocator, mut dominators) = (Allocator::default(), Dominators::default());
    let mut refusals = 0;
    for seed in seeds(600) {
        let (mut program, mut dice) = (random_program(seed, 0), Dice(seed));
        dominators.compute(&program.cfg);
        let function = &mut program.function;
        let insts = function
            .blocks
            .iter()
            .flat_map(|(block, data)| data.insts.range().map(move |inst| (block, inst)));
        let operands =
            insts.flat_map(|at| function.insts.items[at.1].operands.range().map(move |index| (at, index)));
        let words = operands.filter(|&(_, index)| function.operands.items[index].class == WORD);
        let (defs, uses): (Vec<_>, Vec<_>) =
            words.partition(|&(_, index)| function.operands.items[index].is_def());
        let ((def_at, def), (use_at, user)) = (dice.pick(&defs), dice.pick(&uses));
        function.operands.items[user].vreg = function.operands.items[def].vreg;
        let is_valid = def_at < use_at && dominators.dominates(def_at.0, use_at.0);
        let result = program.allocate(&mut allocator, dice.pick(&EFFORTS));
        assert_eq!(
            result.err().map(|error| error.kind()),
            (!is_valid).then_some(ErrorKind::Internal),
            "seed {seed}"
        );
        refusals += usize::from(!is_valid);
    }
    assert!(refusals > 100);
}

#[test]
fn the_checker_notices_a_use_of_the_wrong_register() {
    let mut allocator = Allocator::default();
    for seed in seeds(200) {
        let (mut program, mut dice) = (random_program(seed, 0), Dice(seed));
        let allocation = program.allocate(&mut allocator, Effort::Thorough).unwrap();
        let function = &mut program.function;
        let pairs =
            function.insts.items.iter().flat_map(|inst| inst.operands.range().skip(1)).filter(|&index| {
                let pair = &function.operands.items[index - 1..=index];
                let is_computed = |it: &Operand| function.vregs[it.vreg].source == Source::Defined;
                let is_defined_here = |it: &Operand| {
                    function.operands.items.iter().any(|def| def.is_def() && def.vreg == it.vreg)
                };
                let are_words =
                    pair.iter().all(|it| it.role == Role::Use && it.class == WORD && is_computed(it));
                are_words && pair[0].vreg != pair[1].vreg && pair.iter().all(is_defined_here)
            });
        let pairs: Vec<_> = pairs.collect();
        if !pairs.is_empty() {
            let index = dice.pick(&pairs);
            function.operands.items[index].assigned = function.operands.items[index - 1].assigned;
            assert!(check(function, &allocation, &ENVIRONMENT).is_err(), "seed {seed}");
        }
    }
}
