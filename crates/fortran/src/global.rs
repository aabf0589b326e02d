//! Descriptors as initialized data.

use tinsel_mir::builder::ModuleBuilder;
use tinsel_mir::{Chunk, Data, DataReloc, Result, Symbol};

use crate::contents::Word;
use crate::index::{Arithmetic, not_constant};
use crate::layout::{ALIGN, WORD_BYTES};
use crate::{Address, Array, Index, Layout, View};

/// Defines a variable called `name` that starts as the descriptor of `view` of `array`, which must both be
/// constant. The view's [`storage`](View::storage) plays no part.
pub fn define_global(
    module: &mut ModuleBuilder,
    name: impl AsRef<[u8]>,
    layout: &Layout,
    array: &Array,
    view: &View,
) -> Result<Symbol> {
    let math = &mut Arithmetic(None);
    let mut contents = array.contents(math, layout)?;
    view.apply(math, layout, &mut contents)?;

    let (mut bytes, mut relocs) = (Vec::new(), Vec::new());
    for word in contents.words(math, layout)? {
        let number = match word {
            Word::Number(Index::Constant(number)) | Word::Pointer(Address::Null, Index::Constant(number)) => {
                number
            }
            Word::Pointer(Address::Symbol(target), Index::Constant(addend)) => {
                let offset = bytes.len() as u64;
                relocs.push(DataReloc {
                    offset,
                    bytes: WORD_BYTES as u8,
                    target,
                    addend,
                    minus: None,
                    space: 0,
                });
                0
            }
            _ => return Err(not_constant()),
        };
        bytes.extend(number.to_le_bytes());
    }
    let (symbol, size) = (module.declare_data(name)?, bytes.len() as u64);
    let data = Data { chunks: vec![Chunk { offset: 0, bytes }], relocs };
    module.define_data(symbol, size, ALIGN, data).map(|()| symbol)
}
