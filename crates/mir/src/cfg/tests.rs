use super::*;
use crate::{BlockEnd, Edge, Llt, Node, Op};

/// A function whose block `i` has edges to `graph[i]`. Blocks without edges end in `leaf`.
fn function_of(graph: &[Vec<usize>], leaf: impl Fn(usize) -> Op) -> Function {
    let mut function = Function::default();
    for (at, targets) in graph.iter().enumerate() {
        let block = function.add_block();
        let edges: Vec<_> = targets.iter().map(|&target| Edge::to(Block::new(target))).collect();
        let op = if edges.is_empty() { leaf(at) } else { Op::Switch };
        BlockEnd { function: &mut function, block }.terminate(Node::new(op, Llt::VOID, &[]), &edges);
    }
    function
}

fn analyse(graph: &[Vec<usize>]) -> (Cfg, Dominators) {
    let (mut cfg, mut dominators) = (Cfg::default(), Dominators::default());
    cfg.compute(&function_of(graph, |_| Op::Return));
    dominators.compute(&cfg);
    (cfg, dominators)
}

/// Which blocks can be reached from `start` through those that `allowed` accepts.
fn reached(cfg: &Cfg, start: MachineBlock, allowed: impl Fn(MachineBlock) -> bool) -> Vec<bool> {
    let mut seen = vec![false; cfg.order().len()];
    let mut stack = vec![start];
    while let Some(block) = stack.pop() {
        if allowed(block) && !std::mem::replace(&mut seen[block.index()], true) {
            stack.extend(cfg.successors(block));
        }
    }
    seen
}

#[test]
fn random_graphs_agree_with_the_definitions() {
    let mut state = 1u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    for round in 0..3000 {
        let len = 2 + below(14);
        let graph: Vec<Vec<_>> =
            (0..len).map(|_| (0..below(4)).map(|_| 1 + below(len - 1)).collect()).collect();
        let (mut cfg, mut dominators) = analyse(&graph);
        if round % 2 == 0 {
            cfg.compute_shape(&function_of(&graph, |_| Op::Return));
            dominators.compute(&cfg);
        }
        for block in cfg.positions() {
            assert_eq!(cfg.position(cfg.block(block)), Some(block));
            assert!(cfg.frequency(block).is_normal());
            for (edge, &target) in cfg.edges(block).zip(cfg.successors(block)) {
                let is_back_edge =
                    cfg.loop_headed_by(target).is_some_and(|id| cfg.loops()[id].contains(block));
                assert_eq!(target <= block, is_back_edge, "{graph:?}");
                assert!(cfg.predecessors(target).contains(&Predecessor { block, edge: edge as u32 }));
            }
            let without = reached(&cfg, MachineBlock::new(0), |other| other != block);
            for other in cfg.positions() {
                assert_eq!(dominators.dominates(block, other), !without[other.index()], "{graph:?}");
                let covers = |&it: &_| dominators.dominates(it, block) && dominators.dominates(it, other);
                assert_eq!(Some(dominators.common(block, other)), cfg.positions().rfind(covers));
            }
            if let Some(around) = cfg.innermost_loop(block).map(|id| cfg.loops()[id]) {
                assert!(reached(&cfg, block, |it| around.contains(it))[around.header.index()], "{graph:?}");
            }
        }
    }
}

#[test]
fn what_enters_a_loop_leaves_it() {
    let (cfg, _) = analyse(&[vec![1], vec![2], vec![2, 3, 4], vec![1, 4], vec![]]);
    let frequency = |block| cfg.frequency(cfg.position(Block::new(block)).unwrap());
    assert!((frequency(4) - 1.0).abs() < 1e-3);
    assert!(frequency(2) > 8.0 * frequency(1) && frequency(1) > 1.0);
}

#[test]
fn a_path_that_never_returns_is_rare_and_late() {
    let mut cfg = Cfg::default();
    cfg.compute(&function_of(&[vec![1, 2], vec![], vec![]], |at| [Op::Return, Op::Unreachable][at % 2]));
    assert_eq!(cfg.order(), [0, 2, 1].map(Block::new));
    assert!(cfg.probabilities(MachineBlock::new(0))[0] < 0.001);
}

#[test]
fn a_deep_nest_with_edges_to_every_header() {
    let depth = 20_000;
    let mut graph: Vec<_> = (0..=depth).map(|at| vec![at + 1]).collect();
    graph.extend([(1..=depth).chain([depth + 2]).collect(), vec![]]);
    let (cfg, dominators) = analyse(&graph);
    assert_eq!(cfg.loop_depth(MachineBlock::new(depth + 1)), depth as u32);
    assert_eq!(dominators.depth(MachineBlock::new(depth + 2)), depth as u32 + 2);
}
