//! The blocks of attributes: groups that each describe one position, and lists of groups.

use rustc_hash::FxHashMap;
use tinsel_mir::Result;

use super::TypeTable;
use super::record::{Fields, Record, index};
use super::stream::Block;
use crate::ir::attributes::{Argument, Attributes, KEYWORDS};

const LIST: u32 = 2;
const GROUP: u32 = 3;
const FUNCTION_POSITION: u32 = u32::MAX;

pub(super) type Groups = FxHashMap<u64, Attributes>;

pub(super) fn read_groups(mut block: Block, types: &TypeTable) -> Result<Groups> {
    let (mut groups, mut record, mut text) = (Groups::default(), Record::default(), Vec::new());
    groups.reserve(block.bytes_left() / 32);
    while let Some(code) = block.next_record(&mut record)? {
        if code == GROUP {
            let mut fields = Fields(&record);
            let (id, position) = (fields.next()?, index(fields.next()?));
            let mut group = Attributes::default();
            while !fields.is_empty() {
                read_attribute(&mut fields, position, types, &mut text, &mut group)?;
            }
            groups.insert(id, group);
        }
    }
    Ok(groups)
}

fn read_attribute(
    fields: &mut Fields,
    position: u32,
    types: &TypeTable,
    text: &mut Vec<u8>,
    group: &mut Attributes,
) -> Result<()> {
    let form = fields.next()?;
    if let 3 | 4 = form {
        text.clear();
        let key_len = append_string(fields, text)?;
        if form == 4 {
            append_string(fields, text)?;
        }
        let (key, value) = text.split_at(key_len);
        return match position {
            FUNCTION_POSITION => group.add_string_to_function(key, value),
            _ => {
                group.add_string_to_param(position, key);
                Ok(())
            }
        };
    }
    let number = fields.next()?;
    let argument = match form {
        0 | 5 => Argument::None,
        1 => Argument::Number(fields.next()?),
        6 => Argument::Type(types.get(fields.next()?)?),
        7 | 8 => {
            let (count, width) = (if form == 8 { fields.next()? } else { 1 }, fields.next()?);
            (0..count).try_for_each(|_| fields.skip_range(width))?;
            Argument::None
        }
        _ => return Err(unsupported!("the form of attribute numbered {form}")),
    };
    match KEYWORDS.get(number.wrapping_sub(1) as usize) {
        None => group.refuse(format!("numbered {number}")),
        Some(keyword) if position == FUNCTION_POSITION => group.add_to_function(keyword, argument),
        Some(keyword) => group.add_to_param(position, keyword, argument)?,
    }
    Ok(())
}

/// Appends the fields up to a zero to `text`, and gives their count.
fn append_string(fields: &mut Fields, text: &mut Vec<u8>) -> Result<usize> {
    let len = fields.0.iter().position(|&field| field == 0).unwrap_or(fields.0.len());
    text.extend(fields.take(len as u64)?.iter().map(|&field| field as u8));
    fields.next().map(|_| len)
}

/// Appends each list to `lists`.
pub(super) fn read_lists(mut block: Block, groups: &Groups, lists: &mut Vec<Attributes>) -> Result<()> {
    let mut record = Record::default();
    lists.reserve(block.bytes_left() / 4);
    while let Some(code) = block.next_record(&mut record)? {
        if code != LIST {
            return Err(unsupported!("attributes in the format of LLVM 3.2"));
        }
        let mut list = Attributes::default();
        for id in record.iter() {
            list.include(groups.get(id).ok_or_else(|| invalid!("there is no attribute group number {id}"))?);
        }

        lists.push(list);
    }
    Ok(())
}
