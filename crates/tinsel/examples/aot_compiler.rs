//! Compiles a small language to an object, links that with `cc`, and runs the program.

use std::collections::HashMap;
use std::process::Command;

use tinsel::{Compiler, FunctionBuilder, IntCond, Llt, ModuleBuilder, Options, Signature, Value, Variable};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Every value is a 64-bit integer, and every operator comes before its operands.
const SOURCE: &str = "
    (define (gcd a b) (if (= b 0) a (gcd b (% a b))))
    (define (collatz n steps)
        (while (< 1 n)
            (set n (if (% n 2) (+ (* 3 n) 1) (/ n 2)))
            (set steps (+ steps 1)))
        steps)
    (define (main) (print (gcd 1071 462)) (print (collatz 27 0)) 0)";

enum Tree<'a> {
    Word(&'a str),
    List(Vec<Tree<'a>>),
}
use Tree::{List, Word};

fn parse<'a>(words: &mut impl Iterator<Item = &'a str>) -> Vec<Tree<'a>> {
    let next = || match words.next()? {
        ")" => None,
        "(" => Some(List(parse(words))),
        word => Some(Word(word)),
    };
    std::iter::from_fn(next).collect()
}

fn signature(params: usize) -> Signature {
    Signature::new(&vec![Llt::I64; params], &[Llt::I64])
}

struct Translator<'m, 'a> {
    f: FunctionBuilder<'m>,
    variables: HashMap<&'a str, Variable>,
}

impl Translator<'_, '_> {
    fn variable(&self, name: &str) -> Result<Variable> {
        Ok(*self.variables.get(name).ok_or(format!("unknown variable `{name}`"))?)
    }

    /// The value of the last of `trees`.
    fn sequence(&mut self, trees: &[Tree]) -> Result<Value> {
        let zero = self.f.int(Llt::I64, 0);
        trees.iter().try_fold(zero, |_, tree| self.expression(tree))
    }

    fn condition(&mut self, tree: &Tree) -> Result<Value> {
        let value = self.expression(tree)?;
        Ok(self.f.icmp(IntCond::Ne, value, 0))
    }

    fn expression(&mut self, tree: &Tree) -> Result<Value> {
        let list = match tree {
            Word(word) if let Ok(number) = word.parse() => return Ok(self.f.int(Llt::I64, number)),
            Word(name) => return Ok(self.f.get(self.variable(name)?)),
            List(list) => &list[..],
        };
        match list {
            [Word("set"), Word(name), value] => {
                let value = self.expression(value)?;
                self.f.set(self.variable(name)?, value);
                Ok(value)
            }
            [Word("if"), condition, then, otherwise] => {
                let [first, second, join] = [self.f.block(), self.f.block(), self.f.block_with(&[Llt::I64])];
                let condition = self.condition(condition)?;
                self.f.branch(condition, first, second);
                for (block, arm) in [(first, then), (second, otherwise)] {
                    self.f.switch_to(block);
                    let value = self.expression(arm)?;
                    self.f.jump((join, &[value]));
                }
                self.f.switch_to(join);
                let [value] = self.f.block_params(join);
                Ok(value)
            }
            [Word("while"), condition, body @ ..] => {
                let [test, inside, after] = [self.f.block(), self.f.block(), self.f.block()];
                self.f.jump(test);
                self.f.switch_to(test);
                let condition = self.condition(condition)?;
                self.f.branch(condition, inside, after);
                self.f.switch_to(inside);
                self.sequence(body)?;
                self.f.jump(test);
                self.f.switch_to(after);
                self.sequence(&[])
            }
            [Word(operator), operands @ ..] => {
                let operands =
                    operands.iter().map(|operand| self.expression(operand)).collect::<Result<Vec<_>>>()?;
                self.apply(operator, &operands)
            }
            _ => Err("a list must start with an operator".into()),
        }
    }

    fn apply(&mut self, operator: &str, operands: &[Value]) -> Result<Value> {
        let f = &mut self.f;
        Ok(match (operator, operands) {
            ("+", &[a, b]) => f.add(a, b),
            ("*", &[a, b]) => f.mul(a, b),
            ("/", &[a, b]) => f.sdiv(a, b),
            ("%", &[a, b]) => f.srem(a, b),
            ("=" | "<", &[a, b]) => {
                let holds = f.icmp(if operator == "=" { IntCond::Eq } else { IntCond::Slt }, a, b);
                f.zext(Llt::I64, holds)
            }
            ("print", &[value]) => {
                let variadic =
                    Signature { variadic_after: Some(1), ..Signature::new(&[Llt::PTR], &[Llt::I32]) };
                let printf = f.module().declare_function("printf", variadic)?;
                let format = f.c_string("%ld\n");
                f.call(printf, &[format, value]);
                value
            }
            (name, args) => {
                let callee = f.module().declare_function(name, signature(args.len()))?;
                f.call(callee, args)[0]
            }
        })
    }
}

fn translate(definition: &Tree, module: &mut ModuleBuilder) -> Result<()> {
    let List(list) = definition else { return Err("expected a definition".into()) };
    let [Word("define"), List(header), body @ ..] = &list[..] else { return Err("expected `define`".into()) };
    let [Word(name), params @ ..] = &header[..] else { return Err("expected the function's name".into()) };
    let mut f = module.function(name, signature(params.len()))?;
    let mut variables = HashMap::new();
    for (param, value) in params.iter().zip(f.all_params().to_vec()) {
        let Word(param) = param else { return Err("expected a parameter's name".into()) };
        variables.insert(*param, f.variable(value));
    }
    let mut translator = Translator { f, variables };
    let result = translator.sequence(body)?;
    translator.f.ret(&[result]);
    translator.f.finish()?;
    Ok(())
}

fn main() -> Result<()> {
    let spaced = SOURCE.replace('(', " ( ").replace(')', " ) ");
    let mut module = ModuleBuilder::new();
    for definition in parse(&mut spaced.split_whitespace()) {
        translate(&definition, &mut module)?;
    }

    let compiler = Compiler::new("x86_64-unknown-linux-gnu", Options::default())?;
    let directory = tempfile::tempdir()?;
    let [object, program] = ["program.o", "program"].map(|name| directory.path().join(name));
    std::fs::write(&object, compiler.compile(&module)?.object()?)?;
    assert!(Command::new("cc").arg(&object).arg("-o").arg(&program).status()?.success());

    let output = String::from_utf8(Command::new(&program).output()?.stdout)?;
    print!("{output}");
    assert_eq!(output, "21\n111\n");
    Ok(())
}
