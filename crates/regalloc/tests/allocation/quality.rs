//! What good code looks like in small cases.

use tinsel_mir::ErrorKind;
use tinsel_mir::machine::{InstFlags, Operand, Role, VReg};
use tinsel_regalloc::{Allocator, Edit, Effort};
use tinsel_regbank::{PReg, RegSet};

use crate::machine::*;

/// An entry, a loop of one block, and an exit.
fn simple_loop() -> Program {
    Program::new(&[vec![(1, 1)], vec![(1, 100), (2, 1)], vec![]])
}

fn add_tied(program: &mut Program, a: VReg, b: VReg) -> VReg {
    let sum = program.value(WORD);
    let def = Operand { constraint: 1, ..Operand::new(sum, Role::TiedDef, WORD) };
    let operands = [def, Operand::new(a, Role::Use, WORD), Operand::new(b, Role::UseOrMemory, WORD)];
    program.inst(&operands).flags = InstFlags::COMMUTES;
    sum
}

#[test]
fn a_loop_that_fits_has_no_edits_however_much_lives_across_it() {
    let mut program = simple_loop();
    let step = program.compute(&[]);
    let bystanders: Vec<_> = (0..12).map(|_| program.compute(&[])).collect();
    let (start, mask) = (program.compute(&[]), program.constant(WORD, false));
    program.set_args(0, &[start]);
    program.next_block();
    let sum = program.value(WORD);
    program.set_params(1, &[sum]);
    let term = program.compute(&[mask, step]);
    let next = add_tied(&mut program, term, sum);
    program.set_args(0, &[next]);
    program.next_block();
    bystanders.iter().for_each(|&value| _ = program.compute(&[value, next]));
    program.next_block();

    let allocation = program.allocate(&mut Allocator::default(), Effort::Thorough).unwrap();
    assert_eq!(program.edits(&allocation, 1, |target| target == 1), []);
}

#[test]
fn a_value_makes_way_for_an_argument_by_its_one_move_to_safety() {
    let mut program = Program::new(&[vec![]]);
    let kept = program.value(WORD);
    program.inst(&[Operand::new(kept, Role::Def, WORD).in_register(PReg(0))]);
    let argument = program.compute(&[kept]);
    program.call(&[Operand::new(argument, Role::Use, WORD).in_register(PReg(0))]);
    program.compute(&[kept]);
    program.next_block();

    let allocation = program.allocate(&mut Allocator::default(), Effort::Thorough).unwrap();
    assert!(
        matches!(program.edits(&allocation, 0, |_| true)[..], [Edit::Move { to, .. }] if CALLEE_SAVED.contains(to))
    );
}

#[test]
fn a_value_that_crosses_a_hot_call_is_in_a_callee_saved_register() {
    for effort in EFFORTS {
        let mut program = simple_loop();
        let value = program.compute(&[]);
        program.next_block();
        program.call(&[]);
        program.compute(&[value]);
        program.next_block();
        program.next_block();

        let allocation = program.allocate(&mut Allocator::default(), effort).unwrap();
        assert_eq!(program.edits(&allocation, 1, |_| true), []);
        assert!(program.function.slots.is_empty());
    }
}

#[test]
fn a_cold_call_pays_for_its_own_spills() {
    let mut program = Program::new(&[vec![(1, 1), (2, 1000)], vec![(2, 1)], vec![]]);
    let values: Vec<_> = (0..5).map(|_| program.compute(&[])).collect();
    program.next_block();
    program.call(&[]);
    program.next_block();
    program.compute(&values);
    program.next_block();

    let allocation = program.allocate(&mut Allocator::default(), Effort::Thorough).unwrap();
    assert_eq!(program.edits(&allocation, 0, |_| true), []);
    assert_eq!(program.edits(&allocation, 2, |_| true), []);
}

#[test]
fn an_early_exit_needs_no_frame() {
    let mut program = Program::new(&[vec![(1, 1), (2, 1)], vec![], vec![]]);
    let value = program.compute(&[]);
    program.next_block();
    program.compute(&[value]);
    program.next_block();
    program.call(&[]);
    program.compute(&[value]);
    program.next_block();

    let allocation = program.allocate(&mut Allocator::default(), Effort::Thorough).unwrap();
    let early = program.function.operands.items[..3].iter().filter_map(Operand::register).collect::<RegSet>();
    assert_eq!(early & CALLEE_SAVED, RegSet::EMPTY);
    assert!(matches!(program.edits(&allocation, 2, |_| true)[..], [Edit::Move { .. }]));
}

#[test]
fn values_that_are_never_live_at_once_share_a_slot() {
    let mut program = Program::new(&[vec![]]);
    for _ in 0..20 {
        let value = program.value(FLOAT);
        program.inst(&[Operand::new(value, Role::Def, FLOAT)]);
        program.call(&[]);
        program.inst(&[Operand::new(value, Role::UseOrMemory, FLOAT)]);
    }
    program.next_block();
    for (returns_twice, slots) in [(false, 1), (true, 20)] {
        let mut program = program.clone();
        program.function.returns_twice = returns_twice;
        program.allocate(&mut Allocator::default(), Effort::Fast).unwrap();
        assert_eq!(program.function.slots.len(), slots);
    }
}

#[test]
fn impossible_constraints_are_refused() {
    let too_many = |values: &[VReg]| values.iter().map(|&it| Operand::new(it, Role::Use, LOW)).collect();
    let same_register = |values: &[VReg]| {
        values.iter().map(|&it| Operand::new(it, Role::Use, WORD).in_register(PReg(0))).collect()
    };
    for operands in [too_many as fn(&[VReg]) -> Vec<Operand>, same_register] {
        let mut program = Program::new(&[vec![]]);
        let values: Vec<_> = (0..4).map(|_| program.compute(&[])).collect();
        program.inst(&operands(&values));
        let error = program.allocate(&mut Allocator::default(), Effort::Fast).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
}
