//! One thread: its registers, its calls, and the dispatch of its instructions.

use crate::block::Grid;
use crate::instruction::{Instruction, Modifier, Opcode, Operand, Special};
use crate::memory::{Arena, GARBAGE, Space};
use crate::program::{FIRST_FUNCTION, Function};
use crate::{Result, fault, float, integer};

const MAX_CALL_DEPTH: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    /// It stands at an instruction that other threads take part in.
    Waiting,
    Exited,
}

struct Frame<'m> {
    function: &'m Function,
    next: usize,
    registers: Vec<u128>,
    /// The local address of each frame variable.
    variables: Vec<u64>,
    /// The top of local memory before the call.
    bottom: u64,
}

pub(crate) struct Thread<'m> {
    pub(crate) state: State,
    /// Its position in the block, counting along x first.
    pub(crate) index: u32,
    pub(crate) local: Arena,
    /// What the function that returned last gave.
    pub(crate) result: Vec<u8>,
    frame: Frame<'m>,
    callers: Vec<Frame<'m>>,
    carry: bool,
}

impl<'m> Frame<'m> {
    fn enter(function: &'m Function, args: &[&[u8]], local: &mut Arena) -> Result<Frame<'m>> {
        let bottom = local.top;
        let variables: Vec<u64> =
            function.frame.iter().map(|extent| local.add_garbage(extent.bytes, extent.align)).collect();
        let params = &function.frame[function.results..][..function.params];
        if !params.iter().map(|param| param.bytes).eq(args.iter().map(|arg| arg.len())) {
            return Err(fault!("the arguments do not match the parameters of `{}`", function.name));
        }
        for (&address, arg) in variables[function.results..].iter().zip(args) {
            local.bytes(address, arg.len())?.copy_from_slice(arg);
        }
        let garbage = |&bits: &u32| u128::from_le_bytes([GARBAGE; 16]) >> (128 - bits);
        Ok(Frame {
            function,
            next: 0,
            registers: function.registers.iter().map(garbage).collect(),
            variables,
            bottom,
        })
    }
}

impl<'m> Thread<'m> {
    pub(crate) fn new(index: u32, function: &'m Function, args: &[&[u8]]) -> Result<Thread<'m>> {
        let mut local = Arena::of(Space::Local);
        let frame = Frame::enter(function, args, &mut local)?;
        let (result, callers) = (Vec::new(), Vec::new());
        Ok(Thread { state: State::Running, index, local, result, frame, callers, carry: false })
    }

    /// The instruction that it ran last, or waits at.
    pub(crate) fn instruction(&self) -> &'m Instruction {
        &self.frame.function.body[self.frame.next - 1]
    }

    /// Runs up to `steps` instructions.
    pub(crate) fn run(&mut self, grid: &mut Grid<'_, 'm>, steps: u32) -> Result<()> {
        for _ in 0..steps {
            if self.state != State::Running {
                break;
            }
            let function = self.frame.function;
            let inst = function.body.get(self.frame.next);
            let inst = inst.ok_or_else(|| fault!("control runs off the end of `{}`", function.name))?;
            self.frame.next += 1;
            grid.gpu.steps += 1;
            self.execute(grid, inst).map_err(|fault| {
                fault!("line {}, in `{}`, thread {}: {fault}", inst.line, function.name, self.index)
            })?;
        }
        Ok(())
    }

    pub(crate) fn read(&self, grid: &Grid, operand: &Operand) -> Result<u128> {
        Ok(match *operand {
            Operand::Register(register) => self.frame.registers[register],
            Operand::Not(register) => self.frame.registers[register] ^ 1,
            Operand::Number(number) | Operand::Variable(_, number) => number.into(),
            Operand::Special(register, dimension) => self.special(grid, register, dimension).into(),
            Operand::DynamicShared => grid.dynamic_shared.into(),
            Operand::Frame(variable) => self.frame.variables[variable].into(),
            Operand::Offset(ref base, offset) => {
                let bits = if let Operand::Register(base) = **base {
                    self.frame.function.registers[base]
                } else {
                    64
                };
                (self.read(grid, base)? + u128::from(offset)) & u128::MAX >> (128 - bits)
            }
            Operand::Label(_) | Operand::List(_) | Operand::Sink => {
                return Err(fault!("{operand:?} has no value"));
            }
        })
    }

    pub(crate) fn write(&mut self, operand: &Operand, value: u128) -> Result<()> {
        match *operand {
            Operand::Register(register) => {
                self.frame.registers[register] =
                    value & u128::MAX >> (128 - self.frame.function.registers[register]);
                Ok(())
            }
            Operand::Sink => Ok(()),
            _ => Err(fault!("{operand:?} cannot be written")),
        }
    }

    fn special(&self, grid: &Grid, register: Special, dimension: usize) -> u64 {
        let block = grid.shape.block;
        u64::from(match register {
            Special::Tid => self.index / block[..dimension].iter().product::<u32>() % block[dimension],
            Special::Ntid => block[dimension],
            Special::Ctaid => grid.block[dimension],
            Special::Nctaid => grid.shape.grid[dimension],
            Special::Laneid => self.index % 32,
            Special::Warpid => self.index / 32,
            Special::Clock | Special::Clock64 => return grid.gpu.steps,
        })
    }

    fn execute(&mut self, grid: &mut Grid<'_, 'm>, inst: &'m Instruction) -> Result<()> {
        use Opcode::*;
        if let Some(guard) = &inst.guard
            && self.read(grid, guard)? == 0
        {
            return Ok(());
        }
        match inst.opcode {
            Bar | Barrier | Shfl | Vote | Match | Redux | Activemask => self.state = State::Waiting,
            Fence | Membar | Nanosleep | Prefetch => {}
            Exit => self.state = State::Exited,
            Trap | Brkpt => return Err(fault!("trap")),
            Bra => self.jump(inst.operands.first())?,
            Brx => self.jump(inst.operand(1)?.items().get(self.read(grid, inst.operand(0)?)? as usize))?,
            Call => self.call(grid, inst)?,
            Ret => self.leave()?,
            Mov => self.pack_or_unpack(grid, inst)?,
            Ld | Ldu => self.load(grid, inst)?,
            St => self.store(grid, inst)?,
            Atom | Red => self.atomic(grid, inst)?,
            Stackrestore => self.local.release(self.read(grid, inst.operand(0)?)? as u64),
            _ => self.compute(grid, inst)?,
        }
        Ok(())
    }

    fn compute(&mut self, grid: &Grid, inst: &Instruction) -> Result<()> {
        let mut sources = [0; 4];
        for (source, operand) in sources.iter_mut().zip(inst.operands.iter().skip(1)) {
            *source = self.read(grid, operand)?;
        }
        let value = match inst.opcode {
            Opcode::Selp => sources[usize::from(sources[2] == 0)],
            Opcode::Cvta | Opcode::Isspacep => grid.convert_address(inst, sources[0] as u64)?.into(),
            Opcode::Alloca => self.local.add_garbage(sources[0] as usize, sources[1].max(8) as u64).into(),
            Opcode::Stacksave => self.local.top.into(),
            _ if inst.types.iter().any(|ty| ty.is_float()) => float::evaluate(inst, sources)?,
            _ => integer::evaluate(inst, sources, &mut self.carry)? as u128,
        };
        match inst.operand(0)?.items() {
            // A comparison of pairs gives one result in each half.
            [low, high] if inst.types[0].half().is_some() => {
                self.write(low, value).and(self.write(high, value >> 16))
            }
            [holds, fails] => self.write(holds, value).and(self.write(fails, !value)),
            _ => self.write(inst.operand(0)?, value),
        }
    }

    fn pack_or_unpack(&mut self, grid: &Grid, inst: &Instruction) -> Result<()> {
        let (to, from, bits) =
            (inst.operand(0)?.items(), inst.operand(1)?.items(), inst.types[0].bits() as usize);
        let (mut value, width) = (0, bits / from.len());
        for (at, part) in from.iter().enumerate() {
            value |= (self.read(grid, part)? & u128::MAX >> (128 - width)) << (at * width);
        }
        to.iter().enumerate().try_for_each(|(at, part)| self.write(part, value >> (at * bits / to.len())))
    }

    fn jump(&mut self, target: Option<&Operand>) -> Result<()> {
        let Some(&Operand::Label(label)) = target else { return Err(fault!("a branch has no target")) };
        self.frame.next = self.frame.function.labels[label];
        Ok(())
    }

    /// The memory of a variable that carries an argument or a result.
    fn parameter(&mut self, operand: &Operand) -> Result<&mut [u8]> {
        let &Operand::Frame(variable) = operand else { return Err(fault!("calls take `.param` variables")) };
        self.local.bytes(self.frame.variables[variable], self.frame.function.frame[variable].bytes)
    }

    fn call(&mut self, grid: &mut Grid<'_, 'm>, inst: &Instruction) -> Result<()> {
        let callee_at = usize::from(matches!(inst.operand(0)?, Operand::List(_)));
        let address = self.read(grid, inst.operand(callee_at)?)? as u64;
        let callee = grid.module.functions.get(address.wrapping_sub(FIRST_FUNCTION) as usize);
        let callee = callee.ok_or_else(|| fault!("there is no function at {address:#x}"))?;
        let args = inst.operands.get(callee_at + 1).map_or(&[][..], Operand::items);
        let args = args.iter().map(|arg| Ok(self.parameter(arg)?.to_vec())).collect::<Result<Vec<_>>>()?;
        let args: Vec<&[u8]> = args.iter().map(Vec::as_slice).collect();
        if callee.body.is_empty() {
            self.result = self.system_call(grid, &callee.name, &args)?;
            return self.take_result();
        }
        if self.callers.len() == MAX_CALL_DEPTH {
            return Err(fault!("calls nest too deeply"));
        }
        let frame = Frame::enter(callee, &args, &mut self.local)?;
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        Ok(())
    }

    fn leave(&mut self) -> Result<()> {
        let has_result = self.frame.function.results > 0;
        self.result = if has_result { self.parameter(&Operand::Frame(0))?.to_vec() } else { Vec::new() };
        self.local.release(self.frame.bottom);
        let Some(caller) = self.callers.pop() else {
            self.state = State::Exited;
            return Ok(());
        };
        self.frame = caller;
        self.take_result()
    }

    fn take_result(&mut self) -> Result<()> {
        let result = std::mem::take(&mut self.result);
        let to = match self.instruction().operand(0)? {
            Operand::List(results) if !results.is_empty() => self.parameter(&results[0])?,
            _ => &mut [],
        };
        if to.len() != result.len() {
            return Err(fault!("a call expects {} bytes and gets {}", to.len(), result.len()));
        }
        to.copy_from_slice(&result);
        Ok(())
    }
}

impl Grid<'_, '_> {
    /// `cvta` and `isspacep`.
    fn convert_address(&self, inst: &Instruction, address: u64) -> Result<u64> {
        let space = inst.space().ok_or_else(|| fault!("the address space is missing"))?;
        let window = space.window();
        Ok(match inst.opcode {
            Opcode::Isspacep => (Space::of_generic(address).0 == space).into(),
            _ if inst.has(Modifier::To) => address.wrapping_sub(window),
            _ => address.wrapping_add(window),
        })
    }
}
