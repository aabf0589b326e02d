//! Compiles a filter and its aggregates over columns into one loop, as a query engine would.
#![allow(unsafe_code, reason = "calling generated code")]

use std::time::Instant;

use tinsel::{FunctionBuilder, FunctionType, IntCond, Jit, Llt, ModuleBuilder, Tier, Value};

enum Expr {
    Column(usize),
    Number(i64),
    Times(Box<Expr>, Box<Expr>),
    Less(Box<Expr>, Box<Expr>),
    And(Box<Expr>, Box<Expr>),
}

enum Aggregate {
    Count,
    Sum(Expr),
    Max(Expr),
}

struct Query {
    filter: Expr,
    aggregates: Vec<Aggregate>,
}

/// Takes the columns and the number of rows, and writes one result for each aggregate.
type Scan = fn(*const *const i64, usize, *mut i64);

fn evaluate(f: &mut FunctionBuilder, expr: &Expr, columns: &[Value], row: Value) -> Value {
    let (a, b) = match expr {
        Expr::Number(number) => return f.int(Llt::I64, *number),
        Expr::Column(index) => {
            let cell = f.element(columns[*index], row, 8);
            return f.load(Llt::I64, cell);
        }
        Expr::Times(a, b) | Expr::Less(a, b) | Expr::And(a, b) => {
            (evaluate(f, a, columns, row), evaluate(f, b, columns, row))
        }
    };
    match expr {
        Expr::Times(..) => f.mul(a, b),
        Expr::Less(..) => f.icmp(IntCond::Slt, a, b),
        _ => f.and(a, b),
    }
}

fn build(query: &Query, column_count: i64) -> tinsel::Result<ModuleBuilder> {
    let mut module = ModuleBuilder::new();
    let mut f = module.function("scan", Scan::signature())?;
    let [table, rows, results] = f.params();
    let column = |index| {
        let entry = f.offset(table, 8 * index);
        f.load(Llt::PTR, entry)
    };
    let columns: Vec<Value> = (0..column_count).map(column).collect();
    let accumulator = |aggregate: &Aggregate| {
        let start = f.int(Llt::I64, if let Aggregate::Max(_) = aggregate { i64::MIN } else { 0 });
        f.variable(start)
    };
    let accumulators: Vec<_> = query.aggregates.iter().map(accumulator).collect();

    f.for_range(0, rows, |f, row| {
        let is_kept = evaluate(f, &query.filter, &columns, row);
        f.if_then(is_kept, |f| {
            for (aggregate, &accumulator) in query.aggregates.iter().zip(&accumulators) {
                f.update(accumulator, |f, so_far| match aggregate {
                    Aggregate::Count => f.add(so_far, 1),
                    Aggregate::Sum(expr) => {
                        let term = evaluate(f, expr, &columns, row);
                        f.add(so_far, term)
                    }
                    Aggregate::Max(expr) => {
                        let candidate = evaluate(f, expr, &columns, row);
                        f.smax(so_far, candidate)
                    }
                });
            }
        });
    });
    for (index, accumulator) in (0..).zip(accumulators) {
        let (value, result) = (f.get(accumulator), f.offset(results, 8 * index));
        f.store(value, result);
    }
    f.ret(&[]);
    f.finish()?;
    Ok(module)
}

fn main() -> tinsel::Result<()> {
    use Expr::*;
    const ROWS: i64 = 1_000_000;
    let prices: Vec<i64> = (0..ROWS).map(|row| row * 7919 % 1000).collect();
    let quantities: Vec<i64> = (0..ROWS).map(|row| row * 31 % 50).collect();

    // SELECT count(*), sum(price * quantity), max(price) WHERE 100 < price AND quantity < 24
    let (price, quantity) = (|| Box::new(Column(0)), || Box::new(Column(1)));
    let query = Query {
        filter: And(Less(Number(100).into(), price()).into(), Less(quantity(), Number(24).into()).into()),
        aggregates: vec![
            Aggregate::Count,
            Aggregate::Sum(Times(price(), quantity())),
            Aggregate::Max(Column(0)),
        ],
    };
    let kept = prices.iter().zip(&quantities).filter(|&(&price, &quantity)| 100 < price && quantity < 24);
    let expected = kept.fold([0, 0, i64::MIN], |[count, sum, max], (&price, &quantity)| {
        [count + 1, sum + price * quantity, max.max(price)]
    });

    for tier in [Tier::Fast, Tier::Optimizing] {
        let (jit, start) = (Jit::new(tier)?, Instant::now());
        let scan = jit.compile(&build(&query, 2)?)?.function::<Scan>("scan")?;
        let (compiling, start) = (start.elapsed(), Instant::now());
        let (columns, mut results) = ([prices.as_ptr(), quantities.as_ptr()], [0; 3]);
        // SAFETY: Both columns have this many rows, and there is room for each aggregate.
        unsafe { scan.call(columns.as_ptr(), prices.len(), results.as_mut_ptr()) };
        println!("{tier:?}: {results:?}, compiled in {compiling:.0?}, ran in {:.1?}", start.elapsed());
        assert_eq!(results, expected);
    }
    Ok(())
}
