//! The selector: a table from operation and type to a tree of tests.

use tinsel_mir::{Mvt, Op};

use super::rows::Families;
use crate::rules::{Arm, ROW_MARK, RuleSet, Step};

pub(super) fn generate(rules: &RuleSet) -> String {
    let mut out = String::from("use tinsel_select::generated::*;\n");
    let mut families = Families::default();
    let mut add = |arms: &[Arm]| families.add(&(tree(arms, 0) + "s.no_rule(v);"));

    let mut starts = vec![[add(&[]); Mvt::TABLE_LEN]; Op::ALL.len()];
    for (&(op, first), arms) in &rules.selectors {
        starts[op as usize][first] = add(arms);
    }
    let intrinsics: Vec<_> = rules.intrinsics.iter().map(|(name, arms)| (name, add(arms))).collect();
    put!(out, "static STARTS: [[u32; {}]; {}] = {starts:?};", Mvt::TABLE_LEN, starts.len());
    put!(out, "static INTRINSICS: &[(&str, usize)] = &{intrinsics:?};");
    put!(out, "#[inline]\npub(crate) fn select(s: &mut Selector<Machine>, v: Value) {{");
    put!(out, "let start = match s.op(v) {{\nOp::Intrinsic => s.find_intrinsic(v, INTRINSICS).unwrap_or(0),");
    put!(out, "op => STARTS[op as usize][s.first_key(v)] as usize,\n}};\nrun_row(s, v, start);\n}}");
    families.write(&mut out, "u16", "s: &mut Selector<Machine>, v: Value", "s, v");

    for helper in &rules.helpers {
        let params = helper.params.iter().enumerate().map(|(index, ty)| format!(", p{index}: {}", ty.rust()));
        let (name, params, result) = (&helper.name, params.collect::<String>(), helper.result.rust());
        put!(out, "pub(crate) fn {name}(s: &mut Selector<Machine>{params}) -> {result} {{");
        put!(
            out,
            "{}unreachable!(\"the rule compiler proved the cases complete\")\n}}",
            tree(&helper.arms, 0).replace(ROW_MARK, "")
        );
    }
    out
}

/// The code for `arms`, which share their first `depth` steps. Neighbours take a shared step once.
fn tree(arms: &[Arm], depth: usize) -> String {
    let mut out = String::new();
    for run in arms.chunk_by(|a, b| a.steps.get(depth).is_some() && a.steps.get(depth) == b.steps.get(depth))
    {
        match run[0].steps.get(depth) {
            None => put!(out, "{}", run[0].body),
            Some(Step::Let(binding)) => put!(out, "{binding}\n{}", tree(run, depth + 1)),
            Some(Step::Test(condition)) => put!(out, "if {condition} {{\n{}}}", tree(run, depth + 1)),
        }
    }
    out
}
