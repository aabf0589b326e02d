//! Ways to take a mask apart. Each gives the masks of earlier steps, or the one that is left after them.

use tinsel_mir::Value;

use super::{BLOCK, Input, Mask, Pick};
use crate::Selector;

/// The most shifted and masked terms that a shuffle of bytes is built from.
const MAX_DISTANCES: u32 = 4;

fn change(s: &mut Selector, m: Value, source: impl FnMut(usize, Input, usize) -> Pick) -> Value {
    Mask::load(s, m).map_sources(source).save(s)
}

/// The bytes from `input`, with the others unspecified.
pub(crate) fn only_from(s: &mut Selector, m: Value, input: i64) -> Value {
    change(s, m, |_, from, index| if from == input.into() { Pick::new(from, index) } else { Pick::ANY })
}

/// The bytes from `input`, with zeros for the others.
pub(crate) fn zeros_beside(s: &mut Selector, m: Value, input: i64) -> Value {
    change(s, m, |_, from, index| if from == input.into() { Pick::new(from, index) } else { Pick::ZERO })
}

/// What is left once each input's bytes are in place.
pub(crate) fn merging(s: &mut Selector, m: Value) -> Value {
    change(s, m, |at, input, _| Pick::new(input, at))
}

pub(crate) fn without_zeros(s: &mut Selector, m: Value) -> Value {
    Mask::load(s, m).map(|_, pick| if pick == Pick::ZERO { Pick::ANY } else { pick }).save(s)
}

/// Whether the half of a 128-bit mask that holds byte `at` reads both inputs.
fn is_mixed(mask: &Mask, at: usize) -> bool {
    let reads = |input| mask[at & 8..][..8].iter().any(|pick| pick.input() == Some(input));
    reads(Input::First) && reads(Input::Second)
}

/// A `shufps` that collects the dwords for the halves that read both inputs, and the input of any other half.
pub(crate) fn mixes_dwords(s: &Selector, m: Value) -> Option<(i64, i64)> {
    let mask = Mask::load(s, m);
    let (dwords, mut immediate, mut other) = (mask.in_lanes(4)?, 0, Input::First);
    for (at, input, index) in dwords.sources() {
        if is_mixed(&mask, at * 4) {
            immediate |= index << (2 * (2 * input as usize + at / 2));
        } else {
            other = input;
        }
    }
    let helps = (is_mixed(&mask, 0) || is_mixed(&mask, 8)) && !mask.contains(&Pick::ZERO);
    helps.then_some((immediate as i64, other as i64))
}

pub(crate) fn after_mixing(s: &mut Selector, m: Value) -> Value {
    let mask = Mask::load(s, m);
    change(s, m, |at, input, index| match is_mixed(&mask, at) {
        true => Pick::new(Input::First, 8 * input as usize + 4 * (at / 8) + at % 4),
        false => Pick::new(Input::Second, index),
    })
}

/// For each of `GROUPS` equal parts of the result, the at most two units that it reads, as `unit` numbers them.
fn two_each<const GROUPS: usize>(
    mask: &Mask,
    unit: impl Fn(Input, usize) -> usize,
) -> Option<[[Option<usize>; 2]; GROUPS]> {
    let mut groups = [[None; 2]; GROUPS];
    for (at, input, index) in mask.sources() {
        let (group, unit) = (&mut groups[at * GROUPS / mask.len()], unit(input, index));
        *group.iter_mut().find(|known| known.is_none_or(|known| known == unit))? = Some(unit);
    }
    Some(groups)
}

fn gathered_dwords(mask: &Mask) -> Option<[[Option<usize>; 2]; 2]> {
    mask.in_lanes(2).and(two_each(mask, |_, index| index / 4))
}

/// A `pshufd` that brings each word into the half where it is wanted.
pub(crate) fn gathers_dwords(s: &Selector, m: Value) -> Option<i64> {
    let dwords = gathered_dwords(&Mask::load(s, m))?.into_iter().flatten();
    Some(dwords.enumerate().map(|(at, dword)| dword.unwrap_or(at) << (2 * at)).sum::<usize>() as i64)
}

pub(crate) fn after_gathering(s: &mut Selector, m: Value) -> Value {
    let halves = gathered_dwords(&Mask::load(s, m)).unwrap_or_default();
    change(s, m, |at, _, index| {
        Pick::new(Input::First, (at & 8) + 4 * usize::from(halves[at / 8][1] == Some(index / 4)) + index % 4)
    })
}

/// A mask of one input as a mask of that input and of a copy with its halves swapped, which crosses no half.
pub(crate) fn across_halves(s: &mut Selector, m: Value) -> Value {
    change(s, m, |at, _, index| match (at ^ index) & 8 {
        0 => Pick::new(Input::First, index),
        _ => Pick::new(Input::Second, index ^ 8),
    })
}

fn doubled(mask: &Mask) -> Mask {
    mask.map_sources(|at, _, index| Pick::new(Input::First, 2 * (index % 8) + at % 2))
}

/// Whether interleaving one half with itself leaves a shuffle of words, and whether that is the high half.
pub(crate) fn doubles_bytes(s: &Selector, m: Value) -> Option<bool> {
    let mask = Mask::load(s, m);
    let half = mask.sources().next()?.2 / 8;
    doubled(&mask).in_lanes(2)?;
    mask.sources().all(|(_, _, index)| index / 8 == half).then_some(half == 1)
}

pub(crate) fn after_doubling(s: &mut Selector, m: Value) -> Value {
    doubled(&Mask::load(s, m)).save(s)
}

/// A shuffle of bytes that all move up by one of a few distances: the first of those, and its input.
pub(crate) fn has_few_distances(s: &Selector, m: Value) -> Option<(i64, i64)> {
    let mask = Mask::load(s, m);
    let kinds = mask.sources().fold(0u64, |kinds, (at, input, index)| {
        kinds | 1 << (2 * BLOCK * input as usize + BLOCK + at - index)
    });
    let (at, input, index) = mask.sources().next()?;
    (kinds.count_ones() <= MAX_DISTANCES && mask.in_lanes(2).is_none())
        .then_some((at as i64 - index as i64, input as i64))
}

fn is_at_distance(at: usize, pick: Pick, distance: i64, input: i64) -> bool {
    pick.source().is_some_and(|(from, index)| from == input.into() && at as i64 - index as i64 == distance)
}

/// A constant with all bits set in the bytes that come from `input` by this `distance`.
pub(crate) fn bytes_at_distance(s: &mut Selector, m: Value, distance: i64, input: i64) -> Value {
    Mask::load(s, m).selector(s, |at, pick| is_at_distance(at, pick, distance, input))
}

/// The mask with zeros in place of those bytes.
pub(crate) fn beside_distance(s: &mut Selector, m: Value, distance: i64, input: i64) -> Value {
    Mask::load(s, m)
        .map(|at, pick| if is_at_distance(at, pick, distance, input) { Pick::ZERO } else { pick })
        .save(s)
}

/// The shuffle of words that brings each even or each odd byte into the word where it is wanted.
pub(crate) fn words_for_parity(s: &mut Selector, m: Value, parity: i64) -> Value {
    let mask = Mask::load(s, m);
    mask.map(|at, _| mask[at & !1 | parity as usize].moved(|index| index & !1 | at & 1)).save(s)
}

pub(crate) fn after_parities(s: &mut Selector, m: Value) -> Value {
    change(s, m, |at, _, index| Pick::new((at as i64 & 1).into(), at & !1 | index & 1))
}

/// For each block of a 256-bit result, the two that it reads: by input, and then its own position first.
fn source_blocks(mask: &Mask) -> Option<[[Option<usize>; 2]; 2]> {
    let mut blocks = two_each::<2>(mask, |input, index| 2 * input as usize + index / BLOCK)?;
    for (own, pair) in blocks.iter_mut().enumerate() {
        pair.sort_by_key(|block| block.map_or(usize::MAX, |block| block ^ own));
    }
    Some(blocks)
}

pub(crate) fn reads_two_blocks(s: &Selector, m: Value) -> bool {
    source_blocks(&Mask::load(s, m)).is_some()
}

/// The shuffle of whole blocks that makes one `operand` of [`after_blocks`].
pub(crate) fn blocks_for(s: &mut Selector, m: Value, operand: i64) -> Value {
    let blocks = source_blocks(&Mask::load(s, m)).unwrap_or_default();
    let pick = |block: usize| Pick::new((block as i64 / 2).into(), block % 2);
    Mask::from_fn(2, |at| blocks[at][operand as usize].map_or(Pick::ANY, pick)).in_bytes(BLOCK).save(s)
}

pub(crate) fn after_blocks(s: &mut Selector, m: Value) -> Value {
    let blocks = source_blocks(&Mask::load(s, m)).unwrap_or_default();
    change(s, m, |at, input, index| {
        let is_second = blocks[at / BLOCK][1] == Some(2 * input as usize + index / BLOCK);
        Pick::new(i64::from(is_second).into(), (at & BLOCK) + index % BLOCK)
    })
}

/// The mask with the middle qwords of its result swapped, which is how a 256-bit pack leaves them.
fn packed(mask: &Mask) -> Mask {
    mask.map(|at, _| mask[[0, 16, 8, 24][at / 8] + at % 8])
}

pub(crate) fn is_packed_in_blocks(s: &Selector, m: Value) -> bool {
    packed(&Mask::load(s, m)).is_in_blocks()
}

pub(crate) fn before_packing(s: &mut Selector, m: Value) -> Value {
    packed(&Mask::load(s, m)).save(s)
}

/// One half of a mask that crosses no half, as a mask of the inputs' halves.
pub(crate) fn half_of(s: &mut Selector, m: Value, half: i64) -> Value {
    let mask = Mask::load(s, m);
    let len = mask.len() / 2;
    Mask::from_fn(len, |at| mask[half as usize * len + at].moved(|index| index % len)).save(s)
}
