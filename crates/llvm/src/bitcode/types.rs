//! The block of types.

use std::ops::Range;

use tinsel_mir::{FloatFormat, Llt, Result};

use super::TypeTable;
use super::record::{Fields, Record, bytes};
use super::stream::Block;
use crate::ir::types::{FunctionType, Shape, Type, TypeList, Types};

const COUNT: u32 = 1;
const VOID: u32 = 2;
const FLOAT: u32 = 3;
const DOUBLE: u32 = 4;
const LABEL: u32 = 5;
const OPAQUE: u32 = 6;
const INTEGER: u32 = 7;
const TYPED_POINTER: u32 = 8;
const HALF: u32 = 10;
const ARRAY: u32 = 11;
const VECTOR: u32 = 12;
const X86_FP80: u32 = 13;
const FP128: u32 = 14;
const PPC_FP128: u32 = 15;
const METADATA: u32 = 16;
const X86_MMX: u32 = 17;
const LITERAL_STRUCT: u32 = 18;
const NAME: u32 = 19;
const NAMED_STRUCT: u32 = 20;
const FUNCTION: u32 = 21;
const TOKEN: u32 = 22;
const BFLOAT: u32 = 23;
const X86_AMX: u32 = 24;
const POINTER: u32 = 25;
const TARGET: u32 = 26;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    New,
    /// The types that it consists of are being made.
    Waiting,
    Done,
}

/// Reads the types. With typed pointers, a record may name a structure whose own record comes later.
pub(super) fn read(mut block: Block, types: &mut Types) -> Result<TypeTable> {
    let (mut fields, mut all_fields) = (Record::default(), Vec::new());
    let mut records: Vec<(u32, Range<usize>)> = Vec::new();
    let mut name = Record::default();
    while let Some(code) = block.next_record(&mut fields)? {
        match code {
            COUNT => {}
            NAME => std::mem::swap(&mut name, &mut fields),
            _ => {
                let start = all_fields.len();
                all_fields.extend_from_slice(if code == TARGET { &name } else { &fields });
                records.push((code, start..all_fields.len()));
            }
        }
    }
    let mut table = TypeTable(vec![Type::VOID; records.len()]);
    let mut states = vec![State::New; records.len()];
    let mut pending: Vec<(usize, bool)> = (0..records.len()).rev().map(|number| (number, false)).collect();
    while let Some((number, has_parts)) = pending.pop() {
        let (code, fields) = (records[number].0, &all_fields[records[number].1.clone()]);
        match states[number] {
            State::Done => {}
            State::Waiting => {
                ensure!(has_parts, "a type contains itself");
                table.0[number] = make(code, Fields(fields), &table, types)?;
                states[number] = State::Done;
            }
            State::New => {
                states[number] = State::Waiting;
                pending.push((number, true));
                let missing = |&part: &usize| states.get(part).is_some_and(|&state| state != State::Done);
                pending.extend(
                    parts(code, fields)
                        .iter()
                        .map(|&part| part as usize)
                        .filter(missing)
                        .map(|part| (part, false)),
                );
            }
        }
    }
    Ok(table)
}

/// The numbers of the types that a record's type consists of.
fn parts(code: u32, fields: &[u64]) -> &[u64] {
    match code {
        ARRAY | VECTOR => fields.get(1..2),
        LITERAL_STRUCT | NAMED_STRUCT | FUNCTION => fields.get(1..),
        _ => None,
    }
    .unwrap_or_default()
}

fn make(code: u32, mut fields: Fields, table: &TypeTable, types: &mut Types) -> Result<Type> {
    let list =
        |fields: Fields| fields.0.iter().map(|&number| table.get(number)).collect::<Result<TypeList>>();
    Ok(match code {
        VOID => Type::VOID,
        LABEL => Type::LABEL,
        METADATA => Type::METADATA,
        TOKEN => Type::TOKEN,
        OPAQUE => Type::OPAQUE,
        HALF => FloatFormat::Half.into(),
        BFLOAT => FloatFormat::BFloat.into(),
        FLOAT => FloatFormat::Single.into(),
        DOUBLE => FloatFormat::Double.into(),
        X86_FP80 => FloatFormat::Extended.into(),
        FP128 => FloatFormat::Quad.into(),
        X86_MMX => Type::of(Llt::I64),
        INTEGER => types.integer(fields.next()?),
        POINTER => types.pointer(fields.next()?),
        TYPED_POINTER => types.pointer(fields.0.get(1).copied().unwrap_or(0)),
        ARRAY => {
            let len = fields.next()?;
            types.intern(Shape::Array { element: table.get(fields.next()?)?, len })
        }
        VECTOR => match (fields.next()?, table.get(fields.next()?)?, fields.optional()) {
            (lanes, element, 0) => types.vector(element, lanes)?,
            _ => types.refused("a scalable vector"),
        },
        LITERAL_STRUCT | NAMED_STRUCT => {
            let packed = fields.next()? != 0;
            types.intern(Shape::Struct { fields: list(fields)?, packed })
        }
        FUNCTION => {
            let (variadic, result) = (fields.next()? != 0, table.get(fields.next()?)?);
            types.intern(Shape::Function(FunctionType { result, params: list(fields)?, variadic }))
        }
        PPC_FP128 => types.refused("the type `ppc_fp128`"),
        X86_AMX => types.refused("the type `x86_amx`"),
        TARGET => types.refused(format!("the type `target(\"{}\")`", bytes(fields.0).escape_ascii())),
        _ => types.refused(format!("the kind of type numbered {code}")),
    })
}
