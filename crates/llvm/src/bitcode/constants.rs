//! Blocks of constants.

use tinsel_mir::{FloatFormat, Llt, Op, Result};

use super::TypeTable;
use super::record::{Fields, Record, bytes, index, signed};
use super::stream::Block;
use crate::ir::constants::{ConstantKind, Constants, Operator, ValueId};
use crate::ir::opcodes::{self, CASTS, Cast, INTEGER_OPERATORS, Predicate};
use crate::ir::types::{Shape, Type, Types};
use crate::limits::Budget;

const SET_TYPE: u32 = 1;
const NULL: u32 = 2;
const UNDEF: u32 = 3;
const INTEGER: u32 = 4;
const WIDE_INTEGER: u32 = 5;
const FLOAT: u32 = 6;
const AGGREGATE: u32 = 7;
const STRING: u32 = 8;
const C_STRING: u32 = 9;
const BINARY: u32 = 10;
const CAST: u32 = 11;
const PLAIN_GEP: u32 = 12;
const SELECT: u32 = 13;
const EXTRACT_ELEMENT: u32 = 14;
const INSERT_ELEMENT: u32 = 15;
const SHUFFLE: u32 = 16;
const COMPARE: u32 = 17;
const RESIZING_SHUFFLE: u32 = 19;
const INBOUNDS_GEP: u32 = 20;
const BLOCK_ADDRESS: u32 = 21;
const DATA: u32 = 22;
const UNTYPED_ASM: u32 = 23;
const GEP_WITH_INDEX: u32 = 24;
const NEGATE: u32 = 25;
const POISON: u32 = 26;
const DSO_LOCAL_EQUIVALENT: u32 = 27;
const UNTYPED_ASM_WITH_UNWIND: u32 = 28;
const NO_CFI: u32 = 29;
const ASM: u32 = 30;
const GEP_WITH_RANGE: u32 = 31;
const GEP: u32 = 32;
const PTRAUTH: u32 = 33;
const PTRAUTH_WITH_SYMBOL: u32 = 34;

/// Adds the block's constants to `constants`.
pub(super) fn read(
    mut block: Block,
    record: &mut Record,
    table: &TypeTable,
    types: &Types,
    constants: &mut Constants,
    budget: &mut Budget,
) -> Result<()> {
    let mut ty = Type::of(Llt::I32);
    while let Some(code) = block.next_record(record)? {
        let mut fields = Fields(record);
        let kind = match code {
            SET_TYPE => {
                ty = table.get(fields.next()?)?;
                continue;
            }
            INTEGER if ty.is_integer() => ConstantKind::Bits(signed(fields.next()?)),
            NULL => ConstantKind::Bits(0),
            UNDEF | POISON => ConstantKind::Undef,
            INTEGER | WIDE_INTEGER | FLOAT | STRING | C_STRING | DATA
                if matches!(types.shape(ty), Shape::Refused(_)) =>
            {
                ConstantKind::Undef
            }
            INTEGER | WIDE_INTEGER | FLOAT => number(code, ty, fields, constants, budget)?,
            STRING | C_STRING | DATA => dense(code, ty, fields.0, types, constants)?,
            AGGREGATE => ConstantKind::Members(constants.operands.add(fields.0.iter().map(|&id| index(id)))),
            BLOCK_ADDRESS => {
                label(fields).map(|(function, block)| ConstantKind::Label { function, block })?
            }
            ASM | UNTYPED_ASM | UNTYPED_ASM_WITH_UNWIND => {
                fields.take(u64::from(code == ASM))?;
                let keywords = fields.next()?;
                let mut string = || fields.next().and_then(|len| fields.take(len)).map(bytes);
                constants.add_asm(string()?, string()?, keywords)
            }
            PTRAUTH | PTRAUTH_WITH_SYMBOL => ConstantKind::Refused("`ptrauth`"),
            _ => expression(code, ty, fields, table, constants)?,
        };
        constants.push(ty, kind);
    }
    Ok(())
}

/// The function and the block of each `blockaddress` in the block.
pub(super) fn find_labels(
    mut block: Block,
    record: &mut Record,
    mut found: impl FnMut((ValueId, u32)),
) -> Result<()> {
    loop {
        while block.skip_abbreviated(|code| code != BLOCK_ADDRESS) {}
        match block.next_record(record)? {
            Some(BLOCK_ADDRESS) => found(label(Fields(record))?),
            Some(_) => {}
            None => return Ok(()),
        }
    }
}

fn label(mut fields: Fields) -> Result<(ValueId, u32)> {
    fields.next()?;
    Ok((fields.index()?, fields.index()?))
}

fn number(
    code: u32,
    ty: Type,
    mut fields: Fields,
    constants: &mut Constants,
    budget: &mut Budget,
) -> Result<ConstantKind> {
    let bytes: Vec<u8> = match (code, ty.llt.float_format()) {
        (WIDE_INTEGER, None) if ty.is_integer() => {
            fields.0.iter().flat_map(|&word| signed(word).to_le_bytes()).collect()
        }
        (FLOAT, Some(FloatFormat::Extended)) => {
            let bits = u128::from(fields.next()?) << 16 | u128::from(fields.next()? as u16);
            bits.to_le_bytes().into()
        }
        (FLOAT, Some(FloatFormat::Quad)) => {
            fields.take(2)?.iter().flat_map(|word| word.to_le_bytes()).collect()
        }
        (FLOAT, Some(_)) => return Ok(ConstantKind::Bits(fields.next()? as i64)),
        _ => bail!("a number has a type that is not its kind"),
    };
    budget.spend(u64::from(ty.llt.store_bytes()) / 16)?;
    Ok(constants.add_wide(ty, &bytes))
}

/// An array or a vector whose elements are the fields.
fn dense(
    code: u32,
    ty: Type,
    fields: &[u64],
    types: &Types,
    constants: &mut Constants,
) -> Result<ConstantKind> {
    let (element, len) = match *types.shape(ty) {
        Shape::Array { element, len } => (element.llt, len),
        _ => (ty.llt.scalar(), ty.llt.lanes().into()),
    };
    let terminator: &[u64] = if code == C_STRING { &[0] } else { &[] };
    let is_dense = matches!(element.bits(), 8 | 16 | 32 | 64) && !element.is_vector();
    ensure!(
        is_dense && len == (fields.len() + terminator.len()) as u64,
        "a list of numbers does not fit its type"
    );
    let (pool, size) = (&mut constants.bytes, element.store_bytes() as usize);
    let start = pool.items.len();
    for part in [fields, terminator] {
        match size {
            1 => pool.items.extend(part.iter().map(|&field| field as u8)),
            _ => part.iter().for_each(|field| pool.items.extend_from_slice(&field.to_le_bytes()[..size])),
        }
    }
    Ok(ConstantKind::Bytes(pool.since(start)))
}

/// The operator with this number, for operands of type `ty`.
#[inline]
pub(super) fn binary_operator(number: u64, ty: Type) -> Result<Op> {
    let integer = INTEGER_OPERATORS.get(number as usize).copied();
    let op = if ty.llt.is_float() { integer.and_then(opcodes::float_operator) } else { integer };
    op.ok_or_else(|| invalid!("there is no operator number {number} for these operands"))
}

fn expression(
    code: u32,
    ty: Type,
    mut fields: Fields,
    table: &TypeTable,
    constants: &mut Constants,
) -> Result<ConstantKind> {
    // The operator, and the fields that hold operands.
    let (operator, operands): (_, &[usize]) = match code {
        BINARY => (Operator::Binary(binary_operator(fields.next()?, ty)?), &[0, 1]),
        NEGATE => (Operator::FNeg, &[1]),
        CAST => (Operator::Cast(opcodes::by_number(&CASTS, fields.next()?, "the cast")?), &[1]),
        // Without control-flow integrity, and with the linker's stubs, both are the function itself.
        DSO_LOCAL_EQUIVALENT | NO_CFI => (Operator::Cast(Cast::Bitcast), &[1]),
        SELECT => (Operator::Select, &[0, 1, 2]),
        EXTRACT_ELEMENT => (Operator::ExtractElement, &[1, 3]),
        INSERT_ELEMENT => (Operator::InsertElement, &[0, 1, 3]),
        SHUFFLE => (Operator::Shuffle, &[0, 1, 2]),
        RESIZING_SHUFFLE => (Operator::Shuffle, &[1, 2, 3]),
        COMPARE => (
            Operator::Compare(Predicate::from_number(Fields(fields.0.get(3..).unwrap_or_default()).next()?)?),
            &[1, 2],
        ),
        PLAIN_GEP | INBOUNDS_GEP | GEP_WITH_INDEX | GEP_WITH_RANGE | GEP => {
            let source = table.get(fields.next()?)?;
            fields.take(u64::from(!matches!(code, PLAIN_GEP | INBOUNDS_GEP)))?;
            if code == GEP_WITH_RANGE {
                let width = fields.next()?;
                fields.skip_range(width)?;
            }
            ensure!(fields.0.len().is_multiple_of(2), "a constant `getelementptr` lacks its element type");
            let operands = constants.operands.add(fields.0.chunks(2).map(|typed| index(typed[1])));
            return Ok(ConstantKind::Expression(Operator::Gep(source), operands));
        }
        _ => return Err(unsupported!("the kind of constant numbered {code}")),
    };
    let fields = fields.take(operands[operands.len() - 1] as u64 + 1)?;
    Ok(ConstantKind::Expression(
        operator,
        constants.operands.add(operands.iter().map(|&at| index(fields[at]))),
    ))
}
