//! The CPUs that programs are legalized for: the real ones, and made-up ones that take the other paths.

use tinsel_mir::{CpuRequest, Function, Llt, Module, Mvt, MvtSet, Op, Result, text, verify};
use tinsel_nvptx::Nvptx;
use tinsel_regbank::Features;
use tinsel_select::legalize::{Conventions, Legalizer};
use tinsel_select::{Cpu, LegalRow, Legality, Target, resolve_features};
use tinsel_x86::X86;

pub(crate) struct Machine {
    pub name: &'static str,
    pub legality: Legality,
    pub conventions: Conventions,
}

fn cpu<T: Target>(name: &str) -> Cpu {
    let request = CpuRequest { cpu: name.to_owned(), features: String::new() };
    Cpu::new::<T>(resolve_features::<T>(&request, None).unwrap())
}

fn set(types: &[Mvt]) -> u64 {
    types.iter().copied().collect::<MvtSet>().0
}

fn rows(ops: &[Op], first: u64, second: u64) -> impl Iterator<Item = LegalRow> {
    ops.iter().map(move |&op| LegalRow { op, first, second, needs: Features::default() })
}

impl Machine {
    pub(crate) const NAMES: [&str; 9] = [
        "x86-64",
        "x86-64-v2",
        "sandybridge",
        "x86-64-v3",
        "x86-64-v4",
        "sm_70",
        "sm_90",
        "minimal",
        "masks",
    ];

    pub(crate) fn named(name: &'static str) -> Machine {
        let real = |cpu: Cpu| (cpu.legality, cpu.conventions);
        let (legality, conventions) = match name {
            "minimal" => minimal(),
            "masks" => with_mask_registers(),
            _ if name.starts_with("sm_") => real(cpu::<Nvptx>(name)),
            _ => real(cpu::<X86>(name)),
        };
        Machine { name, legality, conventions }
    }

    /// Legalizes `function`, and checks all that the legalizer promises of the result's form.
    pub(crate) fn legalize(&self, module: &Module, function: &Function) -> Result<Function> {
        use Op::*;
        let mut legal = function.clone();
        Legalizer::default().run(&mut legal, &self.legality, &self.conventions)?;
        verify(module, &legal)
            .unwrap_or_else(|error| panic!("{error}\nfrom {}", text::function(module, function)));
        let is_legal = |value: &tinsel_mir::Value| self.legality.types().contains(legal.ty(*value));
        for block in legal.blocks.keys() {
            assert!(legal.params(block).iter().all(is_legal));
            for &inst in legal.insts(block) {
                let node = &legal[inst];
                let by_hand =
                    matches!(node.op, Call | Invoke | Intrinsic | Return | Jump | Branch | Unreachable);
                let has_legal_types = legal.operands(inst).iter().all(is_legal)
                    && legal.results(inst).all(|result| is_legal(&result));
                assert!(
                    has_legal_types && (by_hand || self.legality.allows(&legal, node)),
                    "{} is left of {}",
                    text::instruction(module, &legal, inst),
                    text::function(module, function)
                );
            }
        }
        Ok(legal)
    }
}

/// 64-bit integer arithmetic and nothing else: no floats, flags, selects, division or misaligned accesses.
fn minimal() -> (Legality, Conventions) {
    use Op::*;
    let integers = set(&[Mvt::I8, Mvt::I16, Mvt::I32, Mvt::I64]);
    let (truth, word) = (set(&[Mvt::I1]), set(&[Mvt::I64]));
    let rows: Vec<LegalRow> = rows(&[Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr, JumpTable], word, 1)
        .chain(rows(&[Load, Store], integers, 1))
        .chain(rows(&[CmpXchg], set(&[Mvt::I32, Mvt::I64]), 1))
        .chain(rows(&[Trunc, ZExt, AnyExt], integers | truth, integers | truth))
        .chain(rows(&[ICmp], word, truth))
        .chain(rows(&[Fence, Trap, IndirectJump], 1, 1))
        .collect();
    let legality = Legality::new(MvtSet(integers | truth), &rows, Features::default());
    (legality, Conventions { misaligned_access: false, ..Conventions::HOSTED })
}

/// x86's vectors, with registers for `i1` lanes in place of lane masks.
fn with_mask_registers() -> (Legality, Conventions) {
    use Op::*;
    let cpu = cpu::<X86>("x86-64-v3");
    let masks = set(&[Mvt::V2I1, Mvt::V4I1, Mvt::V8I1, Mvt::V16I1, Mvt::V32I1]);
    let vectors: MvtSet = cpu.legality.types().iter().filter(|ty| ty.llt().is_vector()).collect();
    let mut table = X86::TABLES.legal.to_vec();
    table.retain(|row| {
        !matches!(row.op, MaskedLoad | MaskedStore | Gather | Scatter | ExpandLoad | CompressStore)
    });
    table
        .iter_mut()
        .filter(|row| matches!(row.op, ICmp | FCmp | Select))
        .for_each(|row| row.second &= !vectors.0);
    table.extend(rows(&[And, Or, Xor], masks, 1));
    for vector in vectors.iter().filter(|ty| !ty.llt().is_float() || ty.llt().lane_bits() > 16) {
        let mask = 1 << vector.llt().with_element(Llt::I1).mvt_index();
        let compare = if vector.llt().is_float() { FCmp } else { ICmp };
        table.extend(rows(&[compare, Select, MaskedLoad, Gather, ExpandLoad], set(&[vector]), mask));
        table.extend(rows(&[MaskedStore, Scatter, CompressStore], set(&[vector]), 1));
    }
    (Legality::new(MvtSet(cpu.legality.types().0 | masks), &table, cpu.features), Conventions::HOSTED)
}
