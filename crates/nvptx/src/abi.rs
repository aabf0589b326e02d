//! The calling convention: which `.param` variable holds each argument and result.

use smallvec::SmallVec;
use tinsel_mir::{Align, CallConv, DataLayout, Error, Llt, Param, ParamFlags, Result, Signature};

/// The largest alignment that a `.param` variable can state.
const MAX_ALIGN: Align = Align::covering(128);
/// The most bytes in a signature's variables, which are copied by straight-line code.
const MAX_BYTES: u64 = 1 << 20;

/// The type of a `.param` variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Variable {
    pub(crate) bytes: u32,
    pub(crate) align: Align,
    /// Whether it is declared as a number, and not as an array of bytes.
    pub(crate) is_scalar: bool,
}

impl Variable {
    const EMPTY: Variable = Variable { bytes: 0, align: Align::ONE, is_scalar: false };

    /// A number is a power of two bytes, and at least `least`.
    fn holding(param: &Param, least: u32, layout: &DataLayout) -> Variable {
        let ty = param.ty;
        if param.flags.intersects(ParamFlags::BYVAL | ParamFlags::FIELD) {
            Variable { bytes: param.bytes.max(1), align: param.align.min(MAX_ALIGN), is_scalar: false }
        } else if !ty.is_vector() && ty.bits() <= 64 && !(ty.is_float() && ty.bits() == 16) {
            let bytes = ty.store_bytes().next_power_of_two().max(least);
            Variable { bytes, align: Align::covering(bytes.into()), is_scalar: true }
        } else {
            Variable {
                bytes: layout.alloc_bytes(ty) as u32,
                align: layout.align(ty).min(MAX_ALIGN),
                is_scalar: false,
            }
        }
    }

    /// The type as which a value of type `ty` lies in it: a narrow integer fills a scalar.
    pub(crate) fn stored_type(self, ty: Llt) -> Llt {
        if self.is_scalar && ty.bits() < self.bytes * 8 { Llt::int(self.bytes * 8) } else { ty }
    }
}

/// Where one parameter or result lies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) variable: usize,
    pub(crate) offset: u32,
}

/// Some variables, and the place of each of the values in them.
#[derive(Debug, Default)]
pub(crate) struct Arrangement {
    pub(crate) variables: SmallVec<[Variable; 8]>,
    pub(crate) places: SmallVec<[Place; 8]>,
}

impl Arrangement {
    /// A variable for each parameter, but one for all the fields of an aggregate.
    fn separate(params: &[Param], least: u32, layout: &DataLayout) -> Result<Arrangement> {
        let mut all = Arrangement::default();
        for param in params {
            let is_field = param.flags.contains(ParamFlags::FIELD);
            if !is_field || param.bytes != 0 || all.variables.is_empty() {
                all.variables.push(Variable::holding(param, least, layout));
            }
            all.places.push(Place {
                variable: all.variables.len() - 1,
                offset: if is_field { param.offset } else { 0 },
            });
        }
        if all.variables.iter().map(|variable| u64::from(variable.bytes)).sum::<u64>() > MAX_BYTES {
            return Err(Error::unsupported(format_args!(
                "arguments or results of more than {MAX_BYTES} bytes"
            )));
        }
        Ok(all)
    }

    /// One variable, laid out as a structure of `params` would be.
    pub(crate) fn packed(params: &[Param], layout: &DataLayout) -> Result<Arrangement> {
        let (mut all, mut whole) = (Arrangement::separate(params, 1, layout)?, Variable::EMPTY);
        let append = |part: &Variable| {
            let start = part.align.round_up(whole.bytes.into()) as u32;
            (whole.bytes, whole.align) = (start + part.bytes, whole.align.max(part.align));
            start
        };
        let starts: SmallVec<[u32; 8]> = all.variables.iter().map(append).collect();
        all.places
            .iter_mut()
            .for_each(|place| *place = Place { variable: 0, offset: starts[place.variable] + place.offset });
        whole.bytes = whole.align.round_up(whole.bytes.into()) as u32;
        Ok(Arrangement { variables: SmallVec::from_slice(&[whole]), ..all })
    }
}

/// How a function is called.
#[derive(Debug, Default)]
pub(crate) struct Prototype {
    pub(crate) is_kernel: bool,
    /// The fixed parameters. In a variadic function, a pointer to the others follows them.
    pub(crate) params: Arrangement,
    /// At most one variable.
    pub(crate) results: Arrangement,
}

impl Prototype {
    pub(crate) fn new(signature: &Signature, layout: &DataLayout) -> Result<Prototype> {
        let is_kernel = signature.conv == CallConv::Kernel;
        if is_kernel && (!signature.results.is_empty() || signature.variadic_after.is_some()) {
            return Err(Error::invalid("a kernel can have neither a result nor variable arguments"));
        }
        let least = if is_kernel { 1 } else { 4 };
        let fixed = signature.variadic_after.map_or(signature.params.len(), |count| count as usize);
        let mut params = Arrangement::separate(&signature.params[..fixed], least, layout)?;
        if signature.variadic_after.is_some() {
            params.variables.push(Variable::holding(&Param::new(Llt::PTR), least, layout));
        }
        let mut results = Arrangement::separate(&signature.results, least, layout)?;
        if results.variables.len() > 1 {
            results = Arrangement::packed(&signature.results, layout)?;
        }
        Ok(Prototype { is_kernel, params, results })
    }

    /// The parameters' variables, and then the result's.
    pub(crate) fn variables(&self) -> impl Iterator<Item = Variable> {
        self.params.variables.iter().chain(&self.results.variables).copied()
    }

    /// Whether ptxas accepts a direct call like `self` to a function like `callee`.
    pub(crate) fn matches(&self, callee: &Prototype) -> bool {
        self.params.variables == callee.params.variables && self.results.variables == callee.results.variables
    }
}
