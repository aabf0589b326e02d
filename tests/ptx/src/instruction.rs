//! One decoded instruction.

use crate::memory::Space;
use crate::{Result, fault};

/// Declares an enum whose variants are spelled as their names are, in any case.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($word:ident)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $name { $($word,)+ }

        impl $name {
            pub(crate) fn parse(text: &str) -> Option<$name> {
                let words = [$((stringify!($word), $name::$word),)+];
                words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|&(_, word)| word)
            }
        }
    };
}

words! {
    /// The first word of an instruction's name.
    Opcode {
        Abs Activemask Add Addc Alloca And Atom Bar Barrier Bfe Bfi Bfind Bra Brev Brkpt Brx Call Clz Copysign Cos
        Cvt Cvta Div Dp4a Ex2 Exit Fence Fma Isspacep Ld Ldu Lg2 Lop3 Mad Madc Match Max Membar Min Mov Mul Mul24
        Nanosleep Neg Not Or Popc Prefetch Prmt Rcp Red Redux Rem Ret Rsqrt Sad Selp Setp Shf Shfl Shl Shr Sin
        Sqrt St Stackrestore Stacksave Sub Subc Tanh Testp Trap Vote Xor
    }
}

words! {
    /// A later word of an instruction's name, other than a type.
    Modifier {
        Param Const Shared Local Global To Nc V2 V4 V8
        Rn Rz Rm Rp Rni Rzi Rmi Rpi Approx Full Ftz Sat Relu NaN
        Lo Hi Wide Cc L R Wrap Clamp Shiftamt
        Eq Ne Lt Le Gt Ge Ls Hs Equ Neu Ltu Leu Gtu Geu Num
        Finite Infinite Number Notanumber Normal Subnormal
        Add And Or Xor Min Max Inc Dec Exch Cas Popc
        Sync Red Warp Up Down Bfly Idx All Any Uni Ballot
    }
}

/// Words that change nothing when one instruction runs at a time and there are no caches.
const IGNORED: &[&str] = &[
    "volatile", "weak", "relaxed", "acquire", "release", "acq_rel", "sc", "cta", "cluster", "gpu", "gl",
    "sys", "aligned", "noftz", "cs", "L1", "L2",
];

words! {
    /// A special register, less its `%` and its dimension.
    Special { Tid Ntid Ctaid Nctaid Laneid Warpid Clock Clock64 }
}

words! {
    /// The type of an operand.
    Type { Pred B8 B16 B32 B64 B128 U8 U16 U32 U64 S8 S16 S32 S64 F16 Bf16 F32 F64 F16x2 Bf16x2 }
}

impl Type {
    pub(crate) fn bits(self) -> u32 {
        match self {
            Type::Pred => 1,
            Type::B8 | Type::U8 | Type::S8 => 8,
            Type::B16 | Type::U16 | Type::S16 | Type::F16 | Type::Bf16 => 16,
            Type::B32 | Type::U32 | Type::S32 | Type::F32 | Type::F16x2 | Type::Bf16x2 => 32,
            Type::B64 | Type::U64 | Type::S64 | Type::F64 => 64,
            Type::B128 => 128,
        }
    }

    pub(crate) fn bytes(self) -> usize {
        self.bits() as usize / 8
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Type::S8 | Type::S16 | Type::S32 | Type::S64)
    }

    pub(crate) fn is_float(self) -> bool {
        self as u8 >= Type::F16 as u8
    }

    /// The type of each half of a packed pair.
    pub(crate) fn half(self) -> Option<Type> {
        match self {
            Type::F16x2 => Some(Type::F16),
            Type::Bf16x2 => Some(Type::Bf16),
            _ => None,
        }
    }

    /// The number that the low bits of `bits` stand for.
    pub(crate) fn extend(self, bits: u128) -> i128 {
        let unused = 128 - self.bits();
        if self.is_signed() { (bits << unused) as i128 >> unused } else { (bits << unused >> unused) as i128 }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Operand {
    Register(usize),
    /// `!p`.
    Not(usize),
    Number(u64),
    Special(Special, usize),
    /// The address of a variable of the module or a kernel's parameter.
    Variable(Space, u64),
    /// The address of the block's dynamic shared memory.
    DynamicShared,
    /// The address of a variable in the function's frame.
    Frame(usize),
    /// An index into the function's labels.
    Label(usize),
    /// `a + N`.
    Offset(Box<Operand>, u64),
    /// `{a, b}`, `(a, b)` or `a|b`.
    List(Vec<Operand>),
    /// `_`.
    Sink,
}

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub(crate) guard: Option<Operand>,
    pub(crate) opcode: Opcode,
    modifiers: u128,
    /// The first and the last type in its name.
    pub(crate) types: [Type; 2],
    pub(crate) operands: Vec<Operand>,
    pub(crate) line: u32,
}

impl Instruction {
    pub(crate) fn named(name: &str, line: u32) -> Result<Instruction> {
        let unknown = || fault!("unknown instruction `{name}`");
        let mut words = name.split('.');
        let opcode = words.next().and_then(Opcode::parse).ok_or_else(unknown)?;
        let (mut modifiers, mut types) = (0, Vec::new());
        for word in words.filter(|word| !IGNORED.contains(word)) {
            match Type::parse(word) {
                Some(ty) => types.push(ty),
                None => modifiers |= 1 << Modifier::parse(word).ok_or_else(unknown)? as u8,
            }
        }
        let types = [types.first(), types.last()].map(|ty| ty.copied().unwrap_or(Type::B32));
        Ok(Instruction { guard: None, opcode, modifiers, types, operands: Vec::new(), line })
    }

    pub(crate) fn has(&self, modifier: Modifier) -> bool {
        self.modifiers >> modifier as u8 & 1 != 0
    }

    /// The value beside the first of these modifiers that the instruction has.
    pub(crate) fn pick<T: Copy>(&self, choices: &[(Modifier, T)]) -> Option<T> {
        choices.iter().find(|&&(modifier, _)| self.has(modifier)).map(|&(_, value)| value)
    }

    /// The address space that it names; `None` is generic.
    pub(crate) fn space(&self) -> Option<Space> {
        self.pick(&[
            (Modifier::Global, Space::Global),
            (Modifier::Param, Space::Param),
            (Modifier::Shared, Space::Shared),
            (Modifier::Local, Space::Local),
            (Modifier::Const, Space::Const),
        ])
    }

    pub(crate) fn operand(&self, at: usize) -> Result<&Operand> {
        self.operands.get(at).ok_or_else(|| fault!("an operand is missing"))
    }
}

impl Operand {
    /// The members of a list, or else the operand itself.
    pub(crate) fn items(&self) -> &[Operand] {
        if let Operand::List(items) = self { items } else { std::slice::from_ref(self) }
    }
}
