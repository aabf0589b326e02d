//! Random instances of the instructions in the tables, and what their spellings say of them.

use fastrand::Rng;
use iced_x86::Register;
use tinsel_mir::machine::{Anchor, InstFlags, MachineInst, Opcode, Role};
use tinsel_regbank::{ClassId, PReg};
use tinsel_select::{OperandInfo, Tables, Target};
use tinsel_x86::X86;

pub(crate) const TABLES: &Tables = X86::TABLES;

/// The opcodes that have a spelling.
pub(crate) fn spelled_opcodes() -> impl Iterator<Item = Opcode> {
    (0..TABLES.insts.len() as u16).map(Opcode).filter(|&opcode| !TABLES.inst(opcode).spelling.is_empty())
}

/// An address, as the decoder reports one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub segment: Register,
    pub base: Register,
    pub index: Register,
    pub scale: u32,
    pub displacement: i32,
}

/// An instruction with operands.
pub(crate) struct Sample {
    pub inst: MachineInst,
    pub registers: Vec<PReg>,
    pub address: Option<Address>,
    /// The spelling with its operands filled in, and `[m]` for the address.
    pub text: String,
}

impl Sample {
    pub(crate) fn new(opcode: Opcode, rng: &mut Rng) -> Sample {
        let (operands, templates) = (TABLES.operands(opcode), TABLES.form(opcode).operands);
        let mut inst = MachineInst { opcode, ..MachineInst::default() };
        let mut registers: Vec<PReg> = templates
            .iter()
            .map(|operand| operand.fixed().unwrap_or_else(|| pick(operand.class, rng)))
            .collect();
        for (position, def) in templates.iter().enumerate().filter(|(_, def)| def.role == Role::TiedDef) {
            registers[position] = registers[usize::from(def.constraint)];
        }
        let mut has_address = false;
        let mut fill = |operand: &OperandInfo| match *operand {
            OperandInfo::Register { position, bits, or_memory } if !or_memory || rng.bool() => {
                let position = usize::from(position);
                format!("{:?}", view(templates[position].class, registers[position], bits)).to_lowercase()
            }
            OperandInfo::Register { .. } | OperandInfo::Memory => {
                has_address = true;
                "[m]".to_owned()
            }
            OperandInfo::Immediate { kind, small } => {
                let kind = &TABLES.immediates[usize::from(kind)];
                let value = number_in(*kind.range.start(), *kind.range.end(), rng);
                match small {
                    Some(index) => inst.small[usize::from(index)] = value as u8,
                    None => inst.immediate = value,
                }
                kind.spellings.get(value as usize).map_or(value.to_string(), |&name| name.to_owned())
            }
        };
        let mut text = TABLES.inst(opcode).spelling.to_owned();
        for (number, operand) in operands.iter().enumerate() {
            text = text.replace(&format!("{{{number}}}"), &fill(operand));
        }
        // The decoder calls the low bytes of r8 to r15 by another name than assemblers do.
        let text =
            (8..16).fold(text, |text, number| text.replace(&format!("r{number}l"), &format!("r{number}b")));
        let mut sample =
            Sample { inst, registers, address: None, text: text.replace("{{", "{").replace("}}", "}") };
        if has_address {
            sample
                .registers
                .truncate(templates.iter().filter(|operand| operand.role != Role::UseOrMemory).count());
            sample.add_address(rng);
        }
        sample
    }

    fn add_address(&mut self, rng: &mut Rng) {
        let general = TABLES.registers.classes.iter().position(|class| class.name == "gpr").unwrap();
        let general = ClassId(general as u8);
        let mut address = Address {
            segment: Register::None,
            base: Register::None,
            index: Register::None,
            scale: 1,
            displacement: 0,
        };
        self.inst.flags |= InstFlags::ADDRESS;
        if rng.u8(..8) == 0 {
            self.inst.anchor = Anchor::ConstantPool;
            self.address = Some(Address { base: Register::RIP, ..address });
            return;
        }
        if rng.u8(..8) > 0 {
            let base = pick(general, rng);
            self.inst.flags |= InstFlags::BASE;
            self.registers.push(base);
            address.base = view(general, base, 64);
        }
        let index = pick(general, rng);
        if rng.bool() && view(general, index, 64) != Register::RSP {
            self.inst.flags |= InstFlags::INDEX;
            self.inst.scale = rng.u8(..4);
            self.registers.push(index);
            (address.index, address.scale) = (view(general, index, 64), 1 << self.inst.scale);
        }
        // EVEX scales a short displacement by the operand's size.
        self.inst.offset = match rng.u8(..3) {
            0 => rng.i32(-130..130) << rng.u8(..7),
            _ => number_in(i32::MIN.into(), i32::MAX.into(), rng) as i32,
        };
        address.displacement = self.inst.offset;
        if let Some((name, segment)) = [("fs", Register::FS), ("gs", Register::GS)].get(rng.usize(..10)) {
            let qualifiers =
                TABLES.immediates.iter().find(|kind| kind.name == "qualifier").unwrap().spellings;
            self.inst.qualifier = qualifiers.iter().position(|qualifier| qualifier == name).unwrap() as u8;
            address.segment = *segment;
        }
        self.address = Some(address);
    }
}

fn pick(class: ClassId, rng: &mut Rng) -> PReg {
    let registers: Vec<_> = TABLES.registers.class(class).registers.iter().collect();
    registers[rng.usize(..registers.len())]
}

/// `register` at a width of `bits`.
fn view(class: ClassId, register: PReg, bits: u16) -> Register {
    let number = u32::from(TABLES.registers.register(register).encoding);
    match (TABLES.registers.banks[usize::from(TABLES.registers.class(class).bank.0)], bits) {
        ("general", 8) if number < 4 => Register::AL + number,
        ("general", 8) => Register::SPL + (number - 4),
        ("general", 16) => Register::AX + number,
        ("general", 32) => Register::EAX + number,
        ("general", _) => Register::RAX + number,
        ("vector", ..=128) => Register::XMM0 + number,
        ("vector", 256) => Register::YMM0 + number,
        ("vector", _) => Register::ZMM0 + number,
        _ => Register::K0 + number,
    }
}

/// Mostly a number next to an end of the range or of a narrower field.
fn number_in(low: i64, high: i64, rng: &mut Rng) -> i64 {
    let edge = [low, high, 0, 0x80, -0x80, 0x100, 0x8000, -0x8000, 1 << 31][rng.usize(..9)];
    let near = edge.saturating_add(rng.i64(-1..=1));
    if rng.u8(..4) > 0 && (low..=high).contains(&near) { near } else { rng.i64(low..=high) }
}
