//! From text to a tree.

pub(crate) mod ast;
mod expand;
mod expression;
mod item;
mod lex;
mod parser;

use crate::source::{Result, Source};

/// The items of all the files, with every `for` expanded.
pub(crate) fn parse(sources: &[&Source]) -> Result<Vec<ast::Item>> {
    let mut tables = expand::Tables::default();
    let mut files = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        files.push(tables.extract(&lex::tokenize(index, &source.text)?)?);
    }
    let mut items = Vec::new();
    for tokens in files {
        items.extend(parser::Parser::new(&tables.expand(&tokens, 0, &mut 0)?).items()?);
    }
    Ok(items)
}
