//! A function `f(input, output)` under construction, and ways to run it.

use fastrand::Rng;
use tinsel::{Jit, Scratch, Source};
use tinsel_mir::interpret::{Byte, Interpreter};
use tinsel_mir::{
    Access, Align, Block, BlockEnd, Cursor, Edge, Function, Llt, Module, Node, Op, Result, Signature, Symbol,
    SymbolData, SymbolKind, Value, text,
};

use crate::library;
use crate::machines::Machine;

/// The alignment of both buffers.
const BUFFER_ALIGN: Align = Align::covering(64);

pub(crate) struct Program {
    pub rng: Rng,
    pub module: Module,
    /// `f` comes first.
    pub bodies: Vec<Function>,
    pub block: Block,
    /// The values that later operations may use. It stays empty if each is to have fresh operands.
    pub pool: Option<Vec<Value>>,
    /// The type and offset of each input.
    inputs: Vec<(Llt, usize)>,
    sizes: [usize; 2],
}

impl Cursor for Program {
    fn function(&mut self) -> &mut Function {
        &mut self.bodies[0]
    }

    fn place(&mut self, inst: Value) {
        self.bodies[0].append(self.block, inst);
    }
}

/// Fills `field` with zeros, ones or noise, and perhaps disturbs its ends. Edge cases lie near those.
fn fill_field(rng: &mut Rng, field: &mut [bool]) {
    let (style, noisy) = (rng.u8(0..3), if rng.bool() { 0 } else { rng.usize(0..8) });
    for (at, bit) in field.iter_mut().enumerate() {
        *bit = if style == 2 || at < noisy { rng.bool() } else { style == 1 };
    }
    let disturbed = if rng.bool() { field.len() - 1 } else { rng.usize(0..field.len()) };
    field[disturbed] ^= rng.bool();
}

fn random_lane(rng: &mut Rng, ty: Llt) -> Vec<bool> {
    let mut lane = vec![false; ty.lane_bits() as usize];
    let Some(format) = ty.float_format() else {
        fill_field(rng, &mut lane);
        return lane;
    };
    let (fraction, rest) = lane.split_at_mut(format.fraction_bits() as usize);
    let (sign, exponent) = rest.split_last_mut().unwrap();
    fill_field(rng, fraction);
    fill_field(rng, exponent);
    if rng.bool() {
        let near_one = format.bias() - 2 + [rng.u32(0..6), rng.u32(0..70), rng.u32(0..140)][rng.usize(0..3)];
        exponent.iter_mut().enumerate().for_each(|(at, bit)| *bit = near_one >> at & 1 != 0);
    }
    if ty.lane_bits() == 80 {
        fraction[63] = exponent.contains(&true);
    }
    *sign = rng.bool();
    lane
}

fn pack(bits: &[bool]) -> Vec<u8> {
    bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |bits, &bit| bits << 1 | u8::from(bit))).collect()
}

impl Program {
    pub(crate) fn new(seed: u64) -> Program {
        let (rng, module) = (Rng::with_seed(seed), Module::default());
        let mut program = Program {
            rng,
            module,
            bodies: vec![],
            block: Block::ENTRY,
            pool: None,
            inputs: vec![],
            sizes: [0; 2],
        };
        program.add_function("f", Signature::new(&[Llt::PTR; 2], &[]));
        program
    }

    /// Adds a function whose entry block has its parameters and no instructions.
    pub(crate) fn add_function(&mut self, name: &str, signature: Signature) -> Symbol {
        let kind = SymbolKind::Function { signature: Box::new(signature.clone()), defined: true };
        let mut function = Function::default();
        function.symbol = self.module.symbols.push(SymbolData::new(name.as_bytes(), kind));
        let entry = function.add_block();
        signature.params.iter().for_each(|param| _ = function.add_param(entry, param.ty));
        function.signature = signature;
        self.bodies.push(function);
        self.bodies[self.bodies.len() - 1].symbol
    }

    pub(crate) fn terminate(&mut self, terminator: Node, edges: &[Edge]) {
        BlockEnd { block: self.block, function: &mut self.bodies[0] }.terminate(terminator, edges);
    }

    pub(crate) fn edge(&mut self, target: Block, args: &[Value]) -> Edge {
        Edge { args: self.function().lists.add(args.iter().copied()), ..Edge::to(target) }
    }

    pub(crate) fn finish(mut self) -> Program {
        self.terminate(Node::new(Op::Return, Llt::VOID, &[]), &[]);
        self.bodies.iter().for_each(|body| tinsel_mir::verify(&self.module, body).unwrap());
        self
    }

    /// The offset and address of the next `bytes` of buffer 0 or 1.
    fn reserve(&mut self, buffer: usize, bytes: u32, align: Align) -> (usize, Value) {
        // It has no more alignment than was asked for.
        let offset = align.round_up(self.sizes[buffer] as u64) as usize | align.bytes() as usize;
        self.sizes[buffer] = offset + bytes as usize;
        let base = self.bodies[0].params(Block::ENTRY)[buffer];
        (offset, self.offset(base, offset as i64))
    }

    pub(crate) fn random_access(&mut self, ty: Llt) -> Access {
        let natural = Align::covering(ty.store_bytes().into()).min(BUFFER_ALIGN);
        Access::new(if self.rng.u8(0..4) == 0 {
            Align::from_log2(self.rng.u8(0..=natural.log2()))
        } else {
            natural
        })
    }

    /// The address of a value that differs from run to run.
    pub(crate) fn input_address(&mut self, ty: Llt, access: Access) -> Value {
        let (offset, address) = self.reserve(0, ty.store_bytes(), access.align());
        self.inputs.push((ty, offset));
        address
    }

    /// The address of memory that counts as a result.
    pub(crate) fn output_address(&mut self, bytes: u32, access: Access) -> Value {
        self.reserve(1, bytes, access.align()).1
    }

    pub(crate) fn input(&mut self, ty: Llt) -> Value {
        let access = self.random_access(ty);
        let address = self.input_address(ty, access);
        self.load(ty, address, access)
    }

    pub(crate) fn random_constant(&mut self, ty: Llt) -> Value {
        let mut lanes: Vec<Vec<u8>> =
            (0..ty.lanes()).map(|_| pack(&random_lane(&mut self.rng, ty))).collect();
        if self.rng.bool() {
            lanes = vec![lanes[0].clone(); lanes.len()];
        }
        self.function().constant_from_bytes(ty, &lanes.concat())
    }

    /// An operand: an earlier result if there is one, or else an input, a constant or a splat.
    pub(crate) fn operand(&mut self, ty: Llt) -> Value {
        let earlier = self.pool.iter().flatten().copied().filter(|&value| self.bodies[0].ty(value) == ty);
        match (self.rng.choice(earlier.collect::<Vec<_>>()), self.rng.u8(0..10)) {
            (Some(earlier), 3..) => earlier,
            (_, 0 | 1) => self.random_constant(ty),
            (_, 2) if ty.is_vector() => {
                let scalar = self.input(ty.scalar());
                self.convert(Op::Splat, ty, scalar)
            }
            _ => self.input(ty),
        }
    }

    /// Makes `value` a result of the program. A NaN's bits are open, so being one is a result too.
    pub(crate) fn output(&mut self, value: Value) {
        let ty = self.ty(value);
        let is_nan = Node::new(Op::IsFpClass, ty.with_element(Llt::I1), &[value]).with_payload(3);
        for result in [Some(value), ty.is_float().then(|| self.emit(is_nan))].into_iter().flatten() {
            let ty = self.ty(result);
            let access = self.random_access(ty);
            let address = self.output_address(ty.store_bytes(), access);
            self.store(result, address, access);
        }
        self.pool.iter_mut().for_each(|pool| pool.push(value));
    }

    fn random_input(&mut self) -> Vec<u8> {
        let mut bytes = vec![0; self.sizes[0]];
        let mut previous: Vec<bool> = Vec::new();
        for &(ty, offset) in &self.inputs {
            // Neighbouring inputs are often the operands of one comparison.
            if previous.len() != ty.bits() as usize || ty.lane_bits() == 80 || self.rng.u8(0..8) > 0 {
                previous = (0..ty.lanes()).flat_map(|_| random_lane(&mut self.rng, ty)).collect();
            }
            bytes[offset..][..ty.store_bytes() as usize].copy_from_slice(&pack(&previous));
        }
        bytes
    }

    fn interpret(&self, bodies: &[Function], input: &[u8]) -> Result<Vec<Byte>> {
        let mut interpreter = Interpreter::new(&self.module, bodies)?;
        let [from, to] =
            self.sizes.map(|bytes| interpreter.memory.allocate(bytes as u64, BUFFER_ALIGN).unwrap());
        interpreter.memory.write(from, input)?;
        interpreter.memory.write(to, &vec![0; self.sizes[1]])?;
        let args = [from, to].map(|address| tinsel_mir::interpret::Datum::new(Llt::PTR, address));
        interpreter.call(&bodies[0], args.into(), &mut library::call)?;
        Ok(interpreter.memory.bytes(to, self.sizes[1] as u64, Align::ONE)?.to_vec())
    }

    /// Checks that `run` gives every byte that the interpreter is sure of.
    fn compare(&mut self, runs: u32, name: &str, run: impl Fn(&Program, &[u8]) -> Result<Vec<u8>>) {
        for _ in 0..runs {
            let input = self.random_input();
            let describe = |problem: &dyn std::fmt::Display| {
                format!("{name}: {problem}\ninput {input:02x?}\n{}", text::module(&self.module, &self.bodies))
            };
            let expected =
                self.interpret(&self.bodies, &input).unwrap_or_else(|error| panic!("{}", describe(&error)));
            let found = run(self, &input).unwrap_or_else(|error| panic!("{}", describe(&error)));
            if let Some(at) =
                expected.iter().zip(&found).position(|(&(byte, is_exact), &found)| is_exact && byte != found)
            {
                let (near, expected): (_, Vec<u8>) =
                    (at & !15..found.len().min(at + 16), expected.iter().map(|byte| byte.0).collect());
                panic!(
                    "{}",
                    describe(&format_args!(
                        "byte {at} differs: from {}, {:02x?} is not {:02x?}",
                        near.start,
                        &found[near.clone()],
                        &expected[near.clone()]
                    ))
                );
            }
        }
    }

    /// Legalizes the program for `machine`, and compares what it computes before and after on `runs` inputs.
    pub(crate) fn check_legalized(&mut self, machine: &Machine, runs: u32) -> Result<()> {
        let legal = self
            .bodies
            .iter()
            .map(|body| machine.legalize(&self.module, body))
            .collect::<Result<Vec<_>>>()?;
        self.compare(runs, machine.name, |this, input| {
            Ok(this.interpret(&legal, input)?.into_iter().map(|byte| byte.0).collect())
        });
        Ok(())
    }

    /// Compares the program's machine code with the interpreter on `runs` inputs.
    pub(crate) fn check_compiled(&mut self, jit: &Jit, name: &str, runs: u32) {
        #[derive(Clone, Copy)]
        #[repr(align(64))]
        struct Line([u8; 64]);
        let compiled = jit
            .compile(self)
            .unwrap_or_else(|error| panic!("{name}: {error}\n{}", text::module(&self.module, &self.bodies)));
        let function = compiled.function::<fn(*const u8, *mut u8)>("f").unwrap();
        self.compare(runs, name, |this, input| {
            let [mut from, mut to] = this.sizes.map(|bytes| vec![Line([0; 64]); bytes.div_ceil(64)]);
            from.iter_mut()
                .zip(input.chunks(64))
                .for_each(|(line, bytes)| line.0[..bytes.len()].copy_from_slice(bytes));
            // SAFETY: the interpreter has just run the function on buffers of these sizes without a fault.
            unsafe { function.call(from.as_ptr().cast(), to.as_mut_ptr().cast()) };
            Ok(to.iter().flat_map(|line| line.0).take(this.sizes[1]).collect())
        });
    }
}

impl Source for Program {
    fn module(&self) -> Result<&Module> {
        Ok(&self.module)
    }

    fn function_count(&self) -> usize {
        self.bodies.len()
    }

    fn size_hint(&self, index: usize) -> usize {
        self.bodies[index].nodes.len()
    }

    fn read_function(&self, index: usize, _: &mut Scratch, function: &mut Function) -> Result<()> {
        function.copy_from(&self.bodies[index]);
        Ok(())
    }
}
