//! The intrinsics that generic MIR can express, and the operands of inline PTX.

use smallvec::SmallVec;
use tinsel_mir::{
    Access, Align, CallFlags, CallSite, Cursor, Error, Llt, Node, Op, Ordering, Result, RmwOp, Scope,
    Signature, Value,
};

use super::Lowering;
use crate::inline_asm::{Constraints, Kind};
use crate::space;

/// What an intrinsic comes to.
#[derive(Clone, Copy)]
enum Meaning {
    Load { is_uniform: bool },
    Update(RmwOp),
    Generic(Op),
}

/// Apart from `ldu`, these are names that older versions of LLVM wrote.
fn meaning(name: &str) -> Option<Meaning> {
    use Meaning::*;
    let mut words = name.strip_prefix("llvm.nvvm.")?.split('.');
    Some(match (words.next()?, words.next().unwrap_or_default()) {
        ("ldg", "global") => Load { is_uniform: false },
        ("ldu", "global") => Load { is_uniform: true },
        ("atomic", "load") => match words.next()? {
            "add" => Update(RmwOp::FAdd),
            "inc" => Update(RmwOp::IncWrap),
            "dec" => Update(RmwOp::DecWrap),
            _ => return None,
        },
        ("ptr", _) => Generic(Op::AddrSpaceCast),
        ("bitcast", _) => Generic(Op::Bitcast),
        ("abs", "i" | "ll") => Generic(Op::Abs),
        ("min", "s" | "i" | "ll") => Generic(Op::SMin),
        ("max", "s" | "i" | "ll") => Generic(Op::SMax),
        ("min", "us" | "ui" | "ull") => Generic(Op::UMin),
        ("max", "us" | "ui" | "ull") => Generic(Op::UMax),
        ("clz", "i" | "ll") => Generic(Op::Ctlz),
        ("popc", "i" | "ll") => Generic(Op::Ctpop),
        ("brev32" | "brev64", _) => Generic(Op::BitReverse),
        ("rotate", "right") => Generic(Op::RotR),
        ("rotate", _) => Generic(Op::RotL),
        _ => return None,
    })
}

/// Emits one of the rule files' own `ptx.*` intrinsics, which carry an access as a load does.
pub(crate) fn intrinsic(
    cursor: &mut impl Cursor,
    name: &'static str,
    args: &[Value],
    results: &[Llt],
    access: Access,
) -> Value {
    let inst = cursor.call_intrinsic(name, args, results, CallFlags::default());
    cursor.function()[inst] = cursor.function()[inst].with_access(access);
    inst
}

impl Lowering<'_> {
    pub(super) fn intrinsic(&mut self, inst: Value) -> Result<()> {
        let function = &*self.cursor.function;
        let (callee, ty) = (function.operands(inst)[0], function.ty(inst));
        let name = function[callee].payload() as usize;
        let Some(meaning) = meaning(&function.externals[name]) else {
            self.cursor.place(inst);
            return Ok(());
        };
        let args: SmallVec<[Value; 4]> = function.operands(inst)[1..].into();
        let has_one_result = function.results(inst).len() == 1;
        let Some(value) = has_one_result.then(|| self.express(meaning, ty, &args)).flatten() else {
            let name = &self.cursor.function.externals[name];
            return Err(Error::invalid(format_args!("`{name}` cannot have these operands and results")));
        };
        self.function().replace(inst, value);
        Ok(())
    }

    fn express(&mut self, meaning: Meaning, ty: Llt, args: &[Value]) -> Option<Value> {
        let first = self.ty(*args.first()?);
        let is_pointer = |ty: Llt| ty.is_pointer() && !ty.is_vector();
        match (meaning, args) {
            (Meaning::Load { is_uniform }, &[pointer, align]) if is_pointer(first) => {
                let align = Align::new(self.function().as_const(align)? as u64)
                    .unwrap_or(self.module.layout.align(ty));
                let global = self.module.layout.pointer(space::GLOBAL)?;
                let address =
                    if first == global { pointer } else { self.convert(Op::AddrSpaceCast, global, pointer) };
                Some(self.load(ty, address, Access::new(align).invariant(true).uniform(is_uniform)))
            }
            (Meaning::Update(op), &[pointer, value])
                if is_pointer(first) && self.ty(value) == ty && ty.is_float() == (op == RmwOp::FAdd) =>
            {
                let access =
                    Access::new(self.module.layout.align(ty)).atomic(Ordering::Relaxed, Scope::Device);
                Some(self.emit(
                    Node::new(Op::AtomicRmw, ty, &[value, pointer]).with_attribute(op).with_access(access),
                ))
            }
            (Meaning::Generic(op @ Op::AddrSpaceCast), &[a]) if is_pointer(first) && is_pointer(ty) => {
                Some(if first == ty { a } else { self.convert(op, ty, a) })
            }
            (Meaning::Generic(Op::Bitcast), &[a]) if first.bits() == ty.bits() => Some(self.bitcast(ty, a)),
            (Meaning::Generic(Op::AddrSpaceCast | Op::Bitcast), _) => None,
            (Meaning::Generic(op), _) if args.len() == op.arity() => {
                let is_integer = |ty: Llt| ty.is_integral() && !ty.is_vector();
                (is_integer(ty) && args.iter().all(|&arg| is_integer(self.ty(arg)))).then_some(())?;
                let args: SmallVec<[Value; 2]> =
                    args.iter().map(|&arg| self.resize(Op::ZExt, first, arg)).collect();
                let value = self.emit(Node::new(op, first, &args));
                Some(self.resize(Op::ZExt, ty, value))
            }
            _ => None,
        }
    }

    /// Makes each operand an integer of its register's width. One of 128 bits becomes its two halves.
    pub(super) fn inline_asm(&mut self, inst: Value) -> Result<()> {
        let function = &*self.cursor.function;
        let operands: SmallVec<[Value; 8]> = function.operands(inst).into();
        let constraints = Constraints::of(function, inst)?;
        let (results, flags) = (function.results(inst), function.call_site(inst).flags);
        if results.len() != constraints.outputs.len() || operands.len() != constraints.inputs.len() + 1 {
            return Err(Error::invalid("inline PTX needs one constraint for each operand"));
        }
        let mut args: SmallVec<[Value; 8]> = SmallVec::new();
        for (input, &value) in constraints.inputs.iter().zip(&operands[1..]) {
            match input.kind {
                Kind::Number => {
                    let number = self.function().as_const(value);
                    let number = number.ok_or_else(|| Error::invalid("inline PTX's `n` takes a constant"))?;
                    args.push(self.constant(Llt::I64, number));
                }
                Kind::Register(whole) => {
                    let bits = Llt::int(self.ty(value).bits());
                    let value = if self.ty(value).is_pointer() { value } else { self.bitcast(bits, value) };
                    let value = self.resize(Op::ZExt, whole, value);
                    if whole == Llt::I128 {
                        args.extend(self.split_i128(value));
                    } else {
                        args.push(value);
                    }
                }
            }
        }
        let halves = |&ty: &Llt| {
            if ty == Llt::I128 { std::iter::repeat_n(Llt::I64, 2) } else { std::iter::repeat_n(ty, 1) }
        };
        let outputs: SmallVec<[Llt; 8]> = constraints.outputs.iter().flat_map(halves).collect();
        let inputs: SmallVec<[Llt; 8]> = args.iter().map(|&arg| self.ty(arg)).collect();
        let site = CallSite { signature: Signature::new(&inputs, &outputs), flags, landing_pad: None };
        let lowered = self.call(Op::InlineAsm, operands[0], &args, site);
        let mut parts = self.function().results(lowered);
        for (result, &whole) in results.zip(&constraints.outputs) {
            let mut next = || parts.next().unwrap_or(lowered);
            let value = if whole == Llt::I128 { self.join_i128([next(), next()]) } else { next() };
            let ty = self.ty(result);
            let value = self.resize(Op::ZExt, Llt::int(ty.bits()), value);
            let value = self.bitcast(ty, value);
            self.function().replace(result, value);
        }
        Ok(())
    }
}
