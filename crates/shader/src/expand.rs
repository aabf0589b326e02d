//! The pass that replaces shader functions, and math that is not left to a library, with their formulas.

use smallvec::SmallVec;
use tinsel_mir::{Block, Error, Flags, Function, Llt, Op, Result, Value};

use crate::elementary::is_elementary;
use crate::emitter::Emitter;
use crate::intrinsic::{self, Intrinsic};
use crate::term::Term;

/// What the formulas need to know of the processor that will run them.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// Whether one instruction does [`Op::Fma`] on `f32` and `f64`.
    pub fuses: bool,
    /// Whether there is a math library, to which exact operations such as [`Op::Exp`] are left.
    pub has_library: bool,
    /// The operations that one instruction approximates on `f32`, each with the name of its intrinsic.
    pub approximations: &'static [(Op, &'static str)],
}

/// Whether [`expand`] may change `function`. It is one quick look at each operation.
pub fn has_math(function: &Function) -> bool {
    function.externals.iter().any(|name| intrinsic::is_ours(name))
        || function.nodes.values().any(|node| is_elementary(node.op))
}

/// Replaces these with generic operations: the builder's shader functions, the `llvm.dx.*` intrinsics, and the
/// elementary functions that have [`Flags::AFN`] or no library to call.
///
/// # Errors
/// If an intrinsic has the wrong operands, or is one of DirectX's that is not math.
pub fn expand(function: &mut Function, machine: Machine) -> Result<()> {
    let mut blocks = function.blocks.keys();
    let emitter = Emitter::new(std::mem::take(function), machine);
    let result = blocks.try_for_each(|block| expand_block(&emitter, block));
    *function = emitter.finish();
    function.resolve_aliases();
    result
}

fn expand_block(emitter: &Emitter, block: Block) -> Result<()> {
    let (insts, edges) = {
        let mut place = emitter.place();
        let function = &place.function;
        if !function.insts(block).iter().any(|&inst| is_expanded(function, inst, emitter.machine)) {
            return Ok(());
        }
        place.block = block;
        let data = &mut place.function.blocks[block];
        (std::mem::take(&mut data.insts), data.edges)
    };
    for at in insts.range() {
        let mut place = emitter.place();
        let (inst, current) = (place.function.order.items[at], place.block);
        if is_expanded(&place.function, inst, emitter.machine) {
            place.location = place.function.locations[inst];
            drop(place);
            expand_inst(emitter, inst)?;
        } else {
            place.function.append(current, inst);
        }
    }
    // A formula that branches leaves the terminator in a new block.
    let place = &mut *emitter.place();
    place.function.blocks[place.block].edges = edges;
    Ok(())
}

fn is_expanded(function: &Function, inst: Value, machine: Machine) -> bool {
    match &function[inst] {
        node if node.op == Op::Intrinsic => intrinsic::is_ours(name_of(function, inst)),
        node => {
            is_elementary(node.op)
                && intrinsic::has_formulas(node.ty)
                && (node.flags().contains(Flags::AFN) || !machine.has_library)
        }
    }
}

fn name_of(function: &Function, intrinsic: Value) -> &str {
    &function.externals[function[function.operands(intrinsic)[0]].payload() as usize]
}

fn expand_inst(emitter: &Emitter, inst: Value) -> Result<()> {
    let place = emitter.place();
    let (function, node) = (&place.function, place.function[inst]);
    let (intrinsic, operands) = match node.op {
        Op::Intrinsic => (checked_intrinsic(function, inst)?, &function.operands(inst)[1..]),
        op => (Intrinsic::Elementary(op), function.operands(inst)),
    };
    let args: SmallVec<[Term; 8]> =
        operands.iter().map(|&value| Term { emitter, value, ty: function.ty(value) }).collect();
    let results = function.results(inst);
    drop(place);
    // A pointer may stand for an integer, and the formulas want the integer.
    let args: SmallVec<[Term; 8]> =
        args.iter().map(|&arg| if arg.ty.is_pointer() { arg.bits() } else { arg }).collect();
    for (old, new) in results.zip(intrinsic.evaluate(&args, node.ty, node.flags())) {
        emitter.place().function.replace(old, new.value);
    }
    Ok(())
}

fn checked_intrinsic(function: &Function, inst: Value) -> Result<Intrinsic> {
    let name = name_of(function, inst);
    let intrinsic = Intrinsic::named(name)?;
    let signature = &function.call_site(inst).signature;
    let args: SmallVec<[Llt; 8]> = signature.params.iter().map(|param| param.ty).collect();
    let results = intrinsic.results(name, &args)?;
    if !signature.results.iter().map(|result| result.ty).eq(results.iter().copied()) {
        let results: Vec<String> = results.iter().map(Llt::to_string).collect();
        let (name, results) = (name.escape_debug(), results.join(", "));
        return Err(Error::invalid(format_args!(
            "`{name}` gives ({results}) here, and is called as {signature}"
        )));
    }
    Ok(intrinsic)
}
