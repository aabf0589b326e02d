//! Running the threads of a block, and the instructions at which they meet.

use crate::instruction::{Instruction, Modifier, Opcode};
use crate::memory::Arena;
use crate::program::Function;
use crate::thread::{State, Thread};
use crate::{Gpu, Launch, Module, Result, fault, integer};

const WARP: usize = 32;
/// A thread gives way after this many instructions, so that one which spins lets the others run.
const TIME_SLICE: u32 = 101;

/// What the threads of a launch share. Blocks run one after another.
pub(crate) struct Grid<'g, 'm> {
    pub(crate) gpu: &'g mut Gpu,
    pub(crate) module: &'m Module,
    pub(crate) shape: Launch,
    pub(crate) params: Arena,
    /// The position of the running block.
    pub(crate) block: [u32; 3],
    pub(crate) shared: Arena,
    pub(crate) dynamic_shared: u64,
}

impl<'g, 'm> Grid<'g, 'm> {
    pub(crate) fn new(gpu: &'g mut Gpu, module: &'m Module, shape: Launch) -> Grid<'g, 'm> {
        let (params, shared) = (module.params.clone(), module.shared.clone());
        Grid { gpu, module, shape, params, block: [0; 3], shared, dynamic_shared: 0 }
    }

    /// Gives the first thread's result.
    pub(crate) fn run(mut self, function: &'m Function, mut args: &[&[u8]]) -> Result<Vec<u8>> {
        let threads = self.shape.block.iter().map(|&count| u64::from(count)).product::<u64>();
        if !(1..=1024).contains(&threads) {
            return Err(fault!("a block cannot have {threads} threads"));
        }
        if function.is_kernel {
            if !function.kernel_params.iter().map(|param| param.1).eq(args.iter().map(|arg| arg.len())) {
                return Err(fault!("the arguments do not match the parameters of `{}`", function.name));
            }
            for (&(address, bytes), arg) in function.kernel_params.iter().zip(std::mem::take(&mut args)) {
                self.params.bytes(address, bytes)?.copy_from_slice(arg);
            }
        }
        self.gpu.global.forget_uses();
        let ([width, height, depth], mut result) = (self.shape.grid, Vec::new());
        for index in 0..width * height * depth {
            self.block = [index % width, index / width % height, index / width / height];
            self.shared = self.module.shared.clone();
            self.dynamic_shared = self.shared.add_garbage(self.shape.shared_bytes as usize, 1024);
            let threads = (0..threads as u32).map(|index| Thread::new(index, function, args));
            let mut threads = threads.collect::<Result<Vec<_>>>()?;
            self.run_block(&mut threads)?;
            result = threads.swap_remove(0).result;
        }
        Ok(result)
    }

    fn run_block(&mut self, threads: &mut [Thread<'m>]) -> Result<()> {
        loop {
            threads.iter_mut().try_for_each(|thread| thread.run(self, TIME_SLICE))?;
            if self.gpu.steps > self.gpu.step_limit {
                return Err(fault!("the launch ran past its limit of steps"));
            }
            for warp in threads.chunks_mut(WARP) {
                (0..warp.len()).try_for_each(|lane| self.meet_in_warp(warp, lane))?;
            }
            if threads.iter().all(|thread| thread.state != State::Running) {
                let Some(waiting) = threads.iter().find(|thread| thread.state == State::Waiting) else {
                    return Ok(());
                };
                let line = waiting.instruction().line;
                self.meet_at_barrier(threads).map_err(|fault| fault!("line {line}: {fault}"))?;
            }
        }
    }

    /// Releases the threads of a block in which none can run. Only whole-block barriers are known.
    fn meet_at_barrier(&self, threads: &mut [Thread]) -> Result<()> {
        let mut waiting: Vec<_> =
            threads.iter_mut().filter(|thread| thread.state == State::Waiting).collect();
        let (mut barrier, mut votes) = (None, 0);
        for thread in &waiting {
            let inst = thread.instruction();
            if !is_block_barrier(inst) {
                return Err(fault!("deadlock: lanes in the mask of a warp instruction never reach it"));
            }
            let number = thread.read(self, inst.operand(usize::from(inst.has(Modifier::Red)))?)?;
            // `bar` requires that the threads arrive at the very same instruction.
            let place = (number, if inst.opcode == Opcode::Bar { inst.line } else { 0 });
            if *barrier.get_or_insert(place) != place {
                return Err(fault!("deadlock: threads wait at different barriers"));
            }
            if inst.has(Modifier::Red) {
                votes += thread.read(self, inst.operand(inst.operands.len() - 1)?)? & 1;
            }
        }
        let all = u128::from(votes == waiting.len() as u128);
        for thread in &mut waiting {
            let (inst, any) = (thread.instruction(), u128::from(votes > 0));
            if let Some(value) =
                inst.pick(&[(Modifier::Popc, votes), (Modifier::And, all), (Modifier::Or, any)])
            {
                thread.write(inst.operand(0)?, value)?;
            }
            thread.state = State::Running;
        }
        Ok(())
    }

    /// Completes the warp instruction that `lane` waits at, if every lane in its mask has arrived or exited.
    fn meet_in_warp(&self, warp: &mut [Thread], lane: usize) -> Result<()> {
        if warp[lane].state != State::Waiting || is_block_barrier(warp[lane].instruction()) {
            return Ok(());
        }
        let inst = warp[lane].instruction();
        let lanes_where =
            |test: &dyn Fn(&Thread) -> bool| mask((0..warp.len()).filter(|&lane| test(&warp[lane])));
        let arrived =
            lanes_where(&|thread| thread.state == State::Waiting && std::ptr::eq(thread.instruction(), inst));
        let members = if inst.opcode == Opcode::Activemask {
            arrived | lanes_where(&|thread| thread.state == State::Running)
        } else {
            let named = warp[lane].read(self, inst.operand(inst.operands.len().saturating_sub(1))?)? as u32;
            named & lanes_where(&|thread| thread.state != State::Exited)
        };
        if members >> lane & 1 == 0 {
            return Err(fault!("line {}: lane {lane} is not in its own mask", inst.line));
        }
        if members & !arrived != 0 {
            return Ok(());
        }
        let mut values = [0xdead_beef; WARP];
        if let Some(source) = inst.operands.get(1) {
            for lane in lanes(members) {
                values[lane] = inst.types[0].extend(warp[lane].read(self, source)?);
            }
        }
        for lane in lanes(members) {
            if inst.opcode != Opcode::Bar {
                let (value, flag) = self.exchange(inst, &warp[lane], members, &values)?;
                let mut results = inst.operand(0)?.items().iter().zip([value as u128, flag.into()]);
                results.try_for_each(|(result, value)| warp[lane].write(result, value))?;
            }
            warp[lane].state = State::Running;
        }
        Ok(())
    }

    /// One thread's results from a warp instruction, given each lane's operand.
    fn exchange(
        &self,
        inst: &Instruction,
        thread: &Thread,
        members: u32,
        values: &[i128],
    ) -> Result<(i128, bool)> {
        let lane = thread.index as usize % WARP;
        let equal_to = |value| mask(lanes(members).filter(|&other| values[other] == value));
        let uniform = equal_to(values[lane]) == members;
        let value = match inst.opcode {
            Opcode::Shfl => {
                let [distance, bounds] = [2, 3].map(|at| thread.read(self, inst.operand(at)?));
                let source = shuffle_source(inst, lane as i32, distance? as i32 & 31, bounds? as i32);
                return Ok((values[source.unwrap_or(lane)], source.is_some()));
            }
            Opcode::Redux => {
                let mut operands = lanes(members).map(|lane| values[lane]);
                let first = operands.next().unwrap_or_default();
                return Ok((operands.try_fold(first, |a, b| integer::combine(inst, a, b))?, false));
            }
            Opcode::Match if inst.has(Modifier::Any) => equal_to(values[lane]),
            Opcode::Match => members * u32::from(uniform),
            Opcode::Vote if inst.has(Modifier::Ballot) => members & !equal_to(0),
            Opcode::Vote if inst.has(Modifier::All) => (equal_to(0) == 0).into(),
            Opcode::Vote if inst.has(Modifier::Any) => (equal_to(0) != members).into(),
            Opcode::Vote => uniform.into(),
            _ => members,
        };
        Ok((value.into(), uniform))
    }
}

fn is_block_barrier(inst: &Instruction) -> bool {
    matches!(inst.opcode, Opcode::Bar | Opcode::Barrier) && !inst.has(Modifier::Warp)
}

fn mask(lanes: impl Iterator<Item = usize>) -> u32 {
    lanes.fold(0, |mask, lane| mask | 1 << lane)
}

fn lanes(mask: u32) -> impl Iterator<Item = usize> {
    (0..WARP).filter(move |lane| mask >> lane & 1 != 0)
}

/// The lane that a shuffle reads, if it is inside the segment that `bounds` describes.
fn shuffle_source(inst: &Instruction, lane: i32, distance: i32, bounds: i32) -> Option<usize> {
    let segment = bounds >> 8 & 31;
    let limit = lane & segment | bounds & 31 & !segment;
    let source = inst.pick(&[
        (Modifier::Up, lane - distance),
        (Modifier::Down, lane + distance),
        (Modifier::Bfly, lane ^ distance),
        (Modifier::Idx, lane & segment | distance & !segment),
    ])?;
    (if inst.has(Modifier::Up) { source >= limit } else { source <= limit }).then_some(source as usize)
}
