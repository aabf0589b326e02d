//! Groups of wide operations that one narrow instruction does.

use cranelift_entity::EntityRef;
use tinsel_mir::{Cursor, Flags, Llt, Node, Op, Value};

use super::{Narrower, REGISTER_BITS, Range, has_plain_lanes, with_bits};

/// Two vectors that hold signed 16-bit numbers, and stand for their product.
type Factors = [Value; 2];

impl Narrower<'_> {
    pub(super) fn idiom(&mut self, inst: Value, node: Node) -> Option<Value> {
        match node.op {
            Op::LShr | Op::AShr => self.average(node).or_else(|| self.high_product(node)),
            Op::Abs => self.distance(node),
            Op::Add => self.sum_of_products(inst, node),
            Op::Mul if self.range(inst).fits(Op::ZExt, 16) || self.range(inst).fits(Op::SExt, 16) => None,
            Op::Mul => self.wide_product(node),
            Op::Trunc => self.truncation(node),
            Op::Select => self.conditional_step(node),
            Op::ZExt | Op::SExt
                if self.field(node.args[0]).is_some_and(|field| field.ty.lane_bits() <= 32)
                    && has_plain_lanes(self.function.ty(node.args[0])) =>
            {
                Some(self.extend(node.op, node.ty, node.args[0]))
            }
            _ => None,
        }
    }

    /// The operands of `value`, if `op` computed it.
    pub(super) fn operands_of(&self, op: Op, value: Value) -> Option<[Value; 2]> {
        let node = &self.function[value];
        (node.op == op).then_some([node.args[0], node.args[1]])
    }

    /// The terms of `value`, if it is the difference of two unsigned numbers of this many `bits`.
    pub(super) fn difference_of(&self, value: Value, bits: u32) -> Option<[Value; 2]> {
        let terms =
            self.operands_of(Op::Sub, value).filter(|_| bits < self.function.ty(value).lane_bits())?;
        terms.iter().all(|&term| self.is_extended(term, Op::ZExt, bits)).then_some(terms)
    }

    pub(super) fn mul_add_pairs(&mut self, a: Value, b: Value) -> Value {
        let ty = Llt::I32.with_lanes(self.ty(a).lanes() / 2);
        self.emit(Node::new(Op::MulAddPairs, ty, &[a, b]))
    }

    /// `c ? a + k : a` adds `k` or zero, which takes no blend.
    fn conditional_step(&mut self, node: Node) -> Option<Value> {
        let [condition, changed, same] = node.args;
        let Node { op, args: [base, step, _], .. } = self.function[changed];
        let is_step = matches!(op, Op::Add | Op::Or | Op::Xor)
            && base == same
            && self.function.as_const(step).is_some();
        if !is_step || self.ty(condition) != node.ty.with_element(Llt::I1) {
            return None;
        }
        let mask = self.convert(Op::SExt, node.ty, condition);
        let step = self.binary(Op::And, mask, step);
        Some(self.binary(op, same, step))
    }

    /// `(a + b + 1) >> 1`.
    fn average(&mut self, node: Node) -> Option<Value> {
        let is_one = |value| self.function.as_const(value) == Some(1);
        let [x, y] = self.operands_of(Op::Add, node.args[0]).filter(|_| is_one(node.args[1]))?;
        let [a, b] = [(x, y), (y, x)].into_iter().find_map(|(sum, term)| {
            let [a, b] = self.operands_of(Op::Add, sum)?;
            if is_one(term) { Some([a, b]) } else { is_one(b).then_some([a, term]) }
        })?;
        let bits = [8, 16].into_iter().find(|&bits| {
            let fits = |term| self.is_extended(term, Op::ZExt, bits);
            bits < node.ty.lane_bits() && fits(a) && fits(b) && self.has(Op::UAvg, Llt::int(bits))
        })?;
        let (a, b) = (self.narrow(a, bits), self.narrow(b, bits));
        let average = self.binary(Op::UAvg, a, b);
        Some(self.convert(Op::ZExt, node.ty, average))
    }

    /// The product of two 16-bit numbers, shifted right by 16 or more.
    fn high_product(&mut self, node: Node) -> Option<Value> {
        let count = self.function.as_const(node.args[1]).filter(|count| (16..32).contains(count))?;
        let [a, b] = self.operands_of(Op::Mul, node.args[0]).filter(|_| node.ty.lane_bits() == 32)?;
        let both = |extension| self.is_extended(a, extension, 16) && self.is_extended(b, extension, 16);
        let op = if both(Op::ZExt) { Op::UMulHi } else { both(Op::SExt).then_some(Op::SMulHi)? };
        let (a, b) = (self.narrow(a, 16), self.narrow(b, 16));
        let high = self.binary(op, a, b);
        let shifted = self.binary_const(node.op, high, count - 16);
        Some(self.convert(if node.op == Op::LShr { Op::ZExt } else { Op::SExt }, node.ty, shifted))
    }

    /// `abs(a - b)` of unsigned numbers: one of the two saturating differences is zero.
    fn distance(&mut self, node: Node) -> Option<Value> {
        let (bits, [a, b]) =
            [8, 16].into_iter().find_map(|bits| Some((bits, self.difference_of(node.args[0], bits)?)))?;
        let (a, b) = (self.narrow(a, bits), self.narrow(b, bits));
        let (above, below) = (self.binary(Op::USubSat, a, b), self.binary(Op::USubSat, b, a));
        let distance = self.binary(Op::Or, above, below);
        Some(self.convert(Op::ZExt, node.ty, distance))
    }

    fn is_word(&self, value: Value) -> bool {
        self.is_extended(value, Op::SExt, 16)
    }

    fn factors(&self, product: Value) -> Option<Factors> {
        self.operands_of(Op::Mul, product)
            .filter(|factors| factors.iter().all(|&factor| self.is_word(factor)))
    }

    /// Whether interleaving two vectors of words is cheaper than extending each to `ty`.
    fn interleaves_cheaply(&self, ty: Llt) -> bool {
        ty.bits() <= REGISTER_BITS
            || !self.legality.has(Op::MulAddPairs, ty.with_lanes(2 * REGISTER_BITS / 32))
    }

    /// The vector whose even lanes are `even` and whose odd lanes are `odd`, if there is one.
    fn common_source(&self, even: Value, odd: Value) -> Option<Value> {
        let source = |half: Value, first: i32| {
            let [whole, _] = self.operands_of(Op::Shuffle, half)?;
            let mask = self.function.shuffle_mask(half);
            let alternates =
                mask.iter().copied().eq((first..self.function.ty(whole).lanes() as i32).step_by(2));
            alternates.then_some(whole)
        };
        source(even, 0).filter(|&whole| source(odd, 1) == Some(whole))
    }

    fn interleaved_words(&mut self, even: Value, odd: Value) -> Value {
        let (even, odd) = (self.narrow(even, 16), self.narrow(odd, 16));
        let lanes = self.ty(even).lanes();
        if let (Some(even), Some(odd)) =
            (self.function.constant_bytes(even), self.function.constant_bytes(odd))
        {
            let bytes: Vec<u8> =
                even.chunks(2).zip(odd.chunks(2)).flat_map(|(even, odd)| [even, odd].concat()).collect();
            return self.function.constant_from_bytes(Llt::I16.with_lanes(2 * lanes), &bytes);
        }
        self.common_source(even, odd).unwrap_or_else(|| {
            let mask: Vec<i32> = (0..lanes as i32).flat_map(|lane| [lane, lanes as i32 + lane]).collect();
            self.shuffle(even, odd, &mask)
        })
    }

    fn two_products(&mut self, first: Factors, second: Factors) -> Value {
        let (a, b) =
            (self.interleaved_words(first[0], second[0]), self.interleaved_words(first[1], second[1]));
        self.mul_add_pairs(a, b)
    }

    /// Whether the products are those of the even and of the odd lanes of one vector of words.
    fn are_neighbours(&self, first: Factors, second: Factors) -> bool {
        let words =
            |factor| Some(self.current(factor)).filter(|node| node.op == Op::SExt).map(|node| node.args[0]);
        (0..2).any(|at| {
            words(first[at])
                .zip(words(second[at]))
                .is_some_and(|(even, odd)| self.common_source(even, odd).is_some())
        })
    }

    /// Two products of words, which may be the last terms of a longer sum.
    fn sum_of_products(&mut self, inst: Value, node: Node) -> Option<Value> {
        let ([x, y, _], ty) = (node.args, node.ty);
        if ty.lane_bits() != 32 || !self.has(Op::MulAddPairs, ty) || self.range(inst).fits(Op::ZExt, 16) {
            return None;
        }
        if let Some([a, b]) =
            self.common_source(x, y).or(self.common_source(y, x)).and_then(|all| self.factors(all))
        {
            let (a, b) = (self.narrow(a, 16), self.narrow(b, 16));
            return Some(self.mul_add_pairs(a, b));
        }
        let (rest, first, second) = [(x, y), (y, x)].into_iter().find_map(|(other, product)| {
            let second = self.factors(product)?;
            if let Some(first) = self.factors(other) {
                return Some((None, first, second));
            }
            // A sum that was replaced has its product in a pair already.
            let [p, q] = self
                .operands_of(Op::Add, other)
                .filter(|_| self.facts.replacements[other.index()].is_none())?;
            [(p, q), (q, p)]
                .into_iter()
                .find_map(|(rest, product)| Some((Some(rest), self.factors(product)?, second)))
        })?;
        let sum = if self.are_neighbours(second, first) {
            self.two_products(second, first)
        } else if self.are_neighbours(first, second) || self.interleaves_cheaply(ty) {
            self.two_products(first, second)
        } else {
            return None;
        };
        Some(rest.map_or(sum, |rest| self.binary(Op::Add, rest, sum)))
    }

    /// The whole product of two 16-bit numbers.
    fn wide_product(&mut self, node: Node) -> Option<Value> {
        let ([a, b, _], ty) = (node.args, node.ty);
        if ty.lane_bits() != 32 || !self.has(Op::MulAddPairs, ty) {
            return None;
        }
        if self.is_word(a) && self.is_word(b) {
            // Each word is paired with a zero.
            let words = Llt::I16.with_lanes(2 * ty.lanes());
            let [a, b] = [a, b].map(|factor| {
                let narrow = self.narrow(factor, 16);
                let padded = self.convert(Op::ZExt, ty, narrow);
                self.bitcast(words, padded)
            });
            return Some(self.mul_add_pairs(a, b));
        }
        let words =
            |sum| self.operands_of(Op::Add, sum).filter(|terms| terms.iter().all(|&term| self.is_word(term)));
        if let Some([x, y]) = words(a).filter(|_| self.is_word(b) && self.interleaves_cheaply(ty)) {
            return Some(self.two_products([x, b], [y, b]));
        }
        if self.extends_directly()
            || !(self.is_extended(a, Op::ZExt, 16) && self.is_extended(b, Op::ZExt, 16))
        {
            return None;
        }
        let (a, b) = (self.narrow(a, 16), self.narrow(b, 16));
        let (low, high) = (self.binary(Op::Mul, a, b), self.binary(Op::UMulHi, a, b));
        let mask: Vec<i32> =
            (0..ty.lanes() as i32).flat_map(|lane| [lane, ty.lanes() as i32 + lane]).collect();
        let halves = self.shuffle(low, high, &mask);
        Some(self.bitcast(ty, halves))
    }

    /// What is left of `value` without its last minimum and maximum, if their limits are within `bounds`. Also gives
    /// those limits: saturating to the bounds and clamping can be done in either order.
    fn unclamped(&self, mut value: Value, bounds: Range) -> (Value, Range) {
        let mut limits = bounds;
        for _ in 0..2 {
            let Node { op, args: [inner, limit, _], .. } = self.function[value];
            let is_minimum = op == Op::SMin || op == Op::UMin && self.range(inner).low >= 0;
            let limit = (is_minimum || op == Op::SMax).then(|| self.function.as_const(limit)).flatten();
            match limit.filter(|limit| (limits.low..=limits.high).contains(limit)) {
                Some(high) if is_minimum && (op == Op::SMin || high >= 0) => limits.high = high,
                Some(low) if !is_minimum => limits.low = low,
                _ => break,
            }
            value = inner;
        }
        (value, limits)
    }

    /// A truncation of what fits, or was clamped to fit, is done by packs that saturate.
    fn truncation(&mut self, node: Node) -> Option<Value> {
        let (wide, ty) = (node.args[0], node.ty);
        let (from, bits) = (self.ty(wide), ty.lane_bits());
        if !has_plain_lanes(from) {
            return None;
        }
        if self.legality.has_keys(Op::Trunc, (ty.mvt_index(), from.mvt_index())) {
            return (self.held_bits(wide) < from.lane_bits()).then(|| self.narrow(wide, bits));
        }
        let last_pack = |extension| if extension == Op::ZExt { Op::PackUnsigned } else { Op::PackSigned };
        let packs = [Op::SExt, Op::ZExt].into_iter().filter(|&extension| {
            self.range(wide).fits(extension, bits) && self.has(last_pack(extension), ty)
        });
        let clamped = packs.map(|extension| (extension, self.unclamped(wide, Range::of(extension, bits))));
        let (extension, (source, limits)) = match clamped.max_by_key(|&(_, (source, _))| source != wide) {
            Some(found) if found.1.0 != wide => found,
            _ if self.held_bits(wide) <= bits => return Some(self.narrow(wide, bits)),
            Some(found) => found,
            None if self.held_bits(wide) < from.lane_bits() => return Some(self.narrow(wide, bits)),
            None => return self.plain_truncation(node),
        };
        let is_held = |held: &u32| *held > bits && self.is_extended(source, Op::SExt, *held);
        let width = [16, 32].into_iter().filter(|&held| held <= from.lane_bits()).find(is_held)?;
        let narrow = self.narrow(source, width);
        let mut packed = self.pack(narrow, bits, last_pack(extension));
        let bounds = Range::of(extension, bits);
        let [maximum, minimum] =
            if extension == Op::ZExt { [Op::UMax, Op::UMin] } else { [Op::SMax, Op::SMin] };
        for (op, limit, bound) in [(maximum, limits.low, bounds.low), (minimum, limits.high, bounds.high)] {
            packed = if limit == bound { packed } else { self.binary_const(op, packed, limit) };
        }
        Some(packed)
    }

    /// Clearing the high bits once is cheaper than before each of two packs.
    fn plain_truncation(&mut self, node: Node) -> Option<Value> {
        let (wide, from) = (node.args[0], self.ty(node.args[0]));
        if (from.lane_bits(), node.ty.lane_bits()) != (32, 8)
            || node.flags().contains(Flags::NSW)
            || !self.has(Op::PackUnsigned, node.ty)
        {
            return None;
        }
        if self.extends_directly() && from.bits() <= REGISTER_BITS {
            let bytes = self.bitcast(node.ty.with_lanes(4 * from.lanes()), wide);
            return Some(self.shuffle(
                bytes,
                bytes,
                &Vec::from_iter((0..from.lanes() as i32).map(|lane| 4 * lane)),
            ));
        }
        let bytes = self.binary_const(Op::And, wide, 0xFF);
        Some(self.pack(bytes, 8, Op::PackUnsigned))
    }

    /// Halves the lanes of `packed` until they have this many `bits`, the last time with `last`.
    pub(super) fn pack(&mut self, mut packed: Value, bits: u32, last: Op) -> Value {
        while self.ty(packed).lane_bits() > bits {
            let ty = self.ty(packed);
            let (halves, unused) = (with_bits(ty, ty.lane_bits() / 2), self.function.undef(ty));
            let op = if halves.lane_bits() == bits { last } else { Op::PackSigned };
            let both = self.emit(Node::new(op, halves.with_lanes(2 * ty.lanes()), &[packed, unused]));
            packed = self.convert(Op::Subvector, halves, both);
        }
        packed
    }
}
