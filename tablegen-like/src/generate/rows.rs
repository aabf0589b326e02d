//! Shares one function among bodies that differ only in their numbers.
//!
//! The rules for `add<i32>` and `add<i64>` take the same steps with other opcodes, and so do the encoders of
//! most instructions. Each such family becomes one function, and each member a row of numbers.

use std::collections::HashMap;

use crate::rules::ROW_MARK;

#[derive(Default)]
pub(super) struct Families {
    /// The distinct bodies, reading their numbers from `row`, and how many each reads.
    bodies: Vec<(String, usize)>,
    numbers: HashMap<String, usize>,
    /// Every member's family, followed by its numbers.
    rows: Vec<String>,
}

impl Families {
    /// Adds a body with marked numbers, and gives the start of its row.
    pub(super) fn add(&mut self, marked: &str) -> usize {
        let (mut body, mut row) = (String::new(), Vec::new());
        for (index, piece) in marked.split(ROW_MARK).enumerate() {
            if index % 2 == 0 {
                body += piece;
            } else {
                body += &format!("row[{}]", row.len());
                row.push(piece.to_owned());
            }
        }
        let family = *self.numbers.entry(body).or_insert_with_key(|body| {
            self.bodies.push((body.clone(), row.len()));
            self.bodies.len() - 1
        });
        let start = self.rows.len();
        self.rows.push(family.to_string());
        self.rows.extend(row);
        start
    }

    /// Writes `fn run_row(params, start)`, which runs the member whose row starts there.
    pub(super) fn write(&self, out: &mut String, number_type: &str, params: &str, args: &str) {
        put!(out, "static ROWS: [{number_type}; {}] = [{}];", self.rows.len(), self.rows.join(", "));
        put!(out, "#[inline]\nfn run_row({params}, start: usize) {{");
        put!(
            out,
            "let Some((family, row)) = ROWS[start..].split_first() else {{ return }};\nmatch family {{"
        );
        for family in 0..self.bodies.len() {
            put!(out, "{family} => family_{family}({args}, row),");
        }
        put!(out, "_ => unreachable!(),\n}}\n}}");
        for (family, (body, count)) in self.bodies.iter().enumerate() {
            put!(out, "#[inline(never)]\nfn family_{family}({params}, row: &[{number_type}]) {{");
            put!(out, "let row = &row[..{count}];\n{body}\n}}");
        }
    }
}
