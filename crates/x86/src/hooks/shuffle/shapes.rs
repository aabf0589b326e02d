//! The masks that one instruction implements. Each extractor gives its immediates, and then its inputs.

use tinsel_mir::Value;

use super::{BLOCK, Input, Mask, Pick};
use crate::Selector;

fn block(s: &Selector, m: Value) -> Option<Mask> {
    Mask::load(s, m).in_each_block()
}

/// The result is one input as it is.
pub(crate) fn copies(s: &Selector, m: Value) -> Option<i64> {
    Mask::load(s, m).fit(|at| (0, at)).map(|[x, _]| x)
}

/// Every byte is zero or comes from one input.
pub(crate) fn reads_only(s: &Selector, m: Value) -> Option<i64> {
    let mask = Mask::load(s, m);
    let first = mask.sources().next()?.1;
    mask.sources().all(|(_, input, _)| input == first).then_some(first as i64)
}

pub(crate) fn has_zeros(s: &Selector, m: Value) -> bool {
    Mask::load(s, m).contains(&Pick::ZERO)
}

pub(crate) fn is_in_blocks(s: &Selector, m: Value) -> bool {
    Mask::load(s, m).is_in_blocks()
}

/// The bits in the widest lanes, up to 64, that the mask keeps whole.
pub(crate) fn grain(s: &Selector, m: Value) -> i64 {
    let mask = Mask::load(s, m);
    [8, 4, 2].into_iter().find(|&size| mask.in_lanes(size).is_some()).unwrap_or(1) as i64 * 8
}

/// `punpck`: the lanes' bits, and whether it reads the high halves.
pub(crate) fn interleaves(s: &Selector, m: Value) -> Option<(i64, bool, i64, i64)> {
    let block = block(s, m)?;
    (0..4).rev().flat_map(|shift| [(shift, false), (shift, true)]).find_map(|(shift, high)| {
        let start = usize::from(high) * BLOCK / 2;
        let [x, y] =
            block.fit(|at| (at >> shift & 1, start + (at >> (shift + 1) << shift) + at % (1 << shift)))?;
        Some((8 << shift, high, x, y))
    })
}

/// `pshufd`.
pub(crate) fn permutes_dwords(s: &Selector, m: Value) -> Option<(i64, i64)> {
    permutation(&block(s, m)?.in_lanes(4)?)
}

/// `vpermq`.
pub(crate) fn permutes_qwords(s: &Selector, m: Value) -> Option<(i64, i64)> {
    permutation(&Mask::load(s, m).in_lanes(8)?)
}

fn permutation(lanes: &Mask) -> Option<(i64, i64)> {
    lanes.assign(|_, _| Some(0)).map(|[x, _]| (Mask::immediate(lanes, 2), x))
}

/// `pshuflw` and then `pshufhw`.
pub(crate) fn permutes_words(s: &Selector, m: Value) -> Option<(i64, i64, i64)> {
    let words = block(s, m)?.in_lanes(2)?;
    let [x, _] = words.assign(|at, index| (index? / 4 == at / 4).then_some(0))?;
    Some((Mask::immediate(&words[..4], 2), Mask::immediate(&words[4..], 2), x))
}

/// `shufps`.
pub(crate) fn pairs_dwords(s: &Selector, m: Value) -> Option<(i64, i64, i64)> {
    let dwords = block(s, m)?.in_lanes(4)?;
    dwords.assign(|at, _| Some(at / 2)).map(|[x, y]| (Mask::immediate(&dwords, 2), x, y))
}

/// `shufpd`, which has a bit for every qword of every block.
pub(crate) fn pairs_qwords(s: &Selector, m: Value) -> Option<(i64, i64, i64)> {
    let qwords = Mask::load(s, m).in_lanes(8)?;
    let [x, y] =
        qwords.assign(|at, index| index.is_none_or(|index| index / 2 == at / 2).then_some(at % 2))?;
    Some((Mask::immediate(&qwords, 1), x, y))
}

/// A shift by whole bytes: the lanes' bits, whether it goes left, and how many bytes.
pub(crate) fn shifts(s: &Selector, m: Value) -> Option<(i64, bool, i64, i64)> {
    shift(&block(s, m)?)
}

/// Whether each input's bytes, with zeros for the other's, are a shift.
pub(crate) fn is_two_shifts(s: &Selector, m: Value) -> bool {
    let alone = |block: &Mask, input| {
        block.map_sources(|_, from, index| Pick::new(if from == input { from } else { Input::Zero }, index))
    };
    block(s, m).is_some_and(|block| {
        [Input::First, Input::Second].iter().all(|&input| shift(&alone(&block, input)).is_some())
    })
}

fn shift(block: &Mask) -> Option<(i64, bool, i64, i64)> {
    let (at, input, index) = block.sources().next()?;
    let size = [8, 4, 2, BLOCK].into_iter().find(|&size| {
        block.iter().enumerate().all(|(to, &pick)| {
            let from = (to + index).checked_sub(at).filter(|from| from / size == to / size);
            pick == Pick::ANY || pick == from.map_or(Pick::ZERO, |from| Pick::new(input, from))
        })
    })?;
    Some((size as i64 * 8, at > index, at.abs_diff(index) as i64, input as i64))
}

/// `palignr`: the bytes from this one on, of one input and then of another.
pub(crate) fn rotates(s: &Selector, m: Value) -> Option<(i64, i64, i64)> {
    let block = block(s, m)?;
    let start = block.sources().next().map(|(at, _, index)| index.wrapping_sub(at) % BLOCK)?;
    let [x, y] = block.fit(|at| ((start + at) / BLOCK, (start + at) % BLOCK))?;
    Some((start as i64, x, y))
}

/// Like [`rotates`], across a whole register of two blocks.
pub(crate) fn slides(s: &Selector, m: Value) -> Option<(i64, i64, i64)> {
    let mask = Mask::load(s, m);
    let start = mask.sources().next().map(|(at, _, index)| index.wrapping_sub(at) % mask.len())?;
    let [x, y] = mask.fit(|at| ((start + at) / mask.len(), (start + at) % mask.len()))?;
    Some((start as i64, x, y))
}

/// Every lane stays where it is. A bit is set for each lane from the later input.
fn blend(lanes: &Mask) -> Option<(i64, i64, i64)> {
    let later = lanes.iter().filter_map(|pick| pick.input()).max()?;
    let is_later = |at: usize| lanes[at].input() == Some(later);
    let [x, y] = lanes.fit(|at| (is_later(at).into(), at))?;
    Some(((0..lanes.len()).filter(|&at| is_later(at)).fold(0, |bits, at| bits | 1 << at), x, y))
}

pub(crate) fn blends_dwords(s: &Selector, m: Value) -> Option<(i64, i64, i64)> {
    blend(&Mask::load(s, m).in_lanes(4)?)
}

/// `pblendw`, whose immediate serves every block.
pub(crate) fn blends_words(s: &Selector, m: Value) -> Option<(i64, i64, i64)> {
    blend(&block(s, m)?.in_lanes(2)?)
}

pub(crate) fn blends_bytes(s: &Selector, m: Value) -> Option<(i64, i64)> {
    blend(&Mask::load(s, m)).map(|(_, x, y)| (x, y))
}

/// Every other lane of one input and then of another: the lanes' bits, and whether they are the odd ones.
pub(crate) fn packs(s: &Selector, m: Value) -> Option<(i64, bool, i64, i64)> {
    let block = block(s, m)?;
    [(2, false), (2, true), (1, false), (1, true)].into_iter().find_map(|(size, odd)| {
        let lanes = block.in_lanes(size)?;
        let [x, y] = lanes.fit(|at| (2 * at / lanes.len(), 2 * at % lanes.len() + usize::from(odd)))?;
        Some((size as i64 * 8, odd, x, y))
    })
}

/// Lane 0 everywhere, for lanes of this many bits.
pub(crate) fn broadcasts(s: &Selector, m: Value) -> Option<(i64, i64)> {
    let mask = Mask::load(s, m);
    (0..4).rev().find_map(|shift| mask.fit(|at| (0, at % (1 << shift))).map(|[x, _]| (8 << shift, x)))
}

/// `vperm2f128`: the number of the low and of the high block.
pub(crate) fn permutes_blocks(s: &Selector, m: Value) -> Option<(i64, i64)> {
    let blocks = Mask::load(s, m).in_lanes(BLOCK)?;
    let number = |pick: Pick, other: Pick| match (pick.source(), other.source()) {
        (Some((input, index)), _) => 2 * input as i64 + index as i64,
        (None, Some((Input::Second, _))) if pick == Pick::ANY => 2,
        _ => 8 * i64::from(pick == Pick::ZERO),
    };
    Some((number(blocks[0], blocks[1]), number(blocks[1], blocks[0])))
}
