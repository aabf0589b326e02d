//! From tokens to a [`Module`].

use std::collections::HashMap;

use crate::instruction::{Instruction, Operand, Special, Type};
use crate::lex::Tokens;
use crate::memory::{Arena, Space};
use crate::program::{Extent, FIRST_FUNCTION, Function};
use crate::{Gpu, Module, Result, fault};

pub(crate) fn module(text: &str, gpu: &mut Gpu) -> Result<Module> {
    let [shared, params] = [Space::Shared, Space::Param].map(Arena::of);
    let mut parser = Parser {
        tokens: Tokens::new(text),
        gpu,
        module: Module { functions: Vec::new(), variables: HashMap::new(), shared, params },
        scopes: vec![Scope::default()],
        function: Function::default(),
    };
    while !parser.tokens.peek().is_empty() {
        parser.item().map_err(|fault| fault!("line {}: {fault}", parser.tokens.line()))?;
    }
    Ok(parser.module)
}

/// The names declared between a pair of braces.
#[derive(Default)]
struct Scope<'t> {
    names: HashMap<String, Operand>,
    /// The labels that were used here and are not defined yet.
    pending: Vec<(&'t str, usize)>,
}

struct Declaration<'t> {
    name: &'t str,
    ty: Type,
    extent: Extent,
}

struct Parser<'t, 'g> {
    tokens: Tokens<'t>,
    gpu: &'g mut Gpu,
    module: Module,
    scopes: Vec<Scope<'t>>,
    function: Function,
}

impl<'t> Parser<'t, '_> {
    fn item(&mut self) -> Result<()> {
        let external = self.tokens.eat(".extern");
        match self.tokens.next()? {
            ".visible" | ".weak" | ".common" => Ok(()),
            ".version" | ".target" | ".address_size" => self.tokens.next().map(drop),
            ".file" => {
                self.tokens.skip_line();
                Ok(())
            }
            ".entry" => self.function(true),
            ".func" => self.function(false),
            ".alias" => self.alias(),
            ".shared" if external => {
                let name = self.declaration()?.name;
                self.define(name, Operand::DynamicShared);
                self.tokens.expect(";")
            }
            ".shared" => self.variable(Space::Shared),
            ".global" if !external => self.variable(Space::Global),
            ".const" if !external => self.variable(Space::Const),
            other => Err(fault!("unexpected `{other}`")),
        }
    }

    fn define(&mut self, name: &str, meaning: Operand) {
        self.scopes.last_mut().expect("the module's scope").names.insert(name.to_owned(), meaning);
    }

    fn lookup(&self, name: &str) -> Option<Operand> {
        self.scopes.iter().rev().find_map(|scope| scope.names.get(name)).cloned()
    }

    fn alias(&mut self) -> Result<()> {
        let name = self.tokens.next()?;
        self.tokens.expect(",")?;
        let target = self.operand()?;
        self.define(name, target);
        self.tokens.expect(";")
    }

    /// `.align 4 .b8 name[16]`.
    fn declaration(&mut self) -> Result<Declaration<'t>> {
        let (mut align, mut ty) = (None, None);
        while let Some(word) = self.tokens.peek().strip_prefix('.') {
            self.tokens.next()?;
            if word == "align" {
                // After the type, it describes what a pointer addresses.
                align = Some(self.tokens.number()?).filter(|_| ty.is_none()).or(align);
            }
            ty = ty.or(Type::parse(word));
        }
        let ty = ty.ok_or_else(|| self.tokens.unexpected("a type"))?;
        let (name, mut bytes) = (self.tokens.next()?, ty.bytes());
        while self.tokens.eat("[") {
            bytes *= if self.tokens.peek() == "]" { 0 } else { self.tokens.number()? as usize };
            self.tokens.expect("]")?;
        }
        Ok(Declaration { name, ty, extent: Extent { bytes, align: align.unwrap_or(ty.bytes() as u64) } })
    }

    fn variable(&mut self, space: Space) -> Result<()> {
        let Declaration { name, ty, extent } = self.declaration()?;
        let address = match space {
            Space::Shared => self.module.shared.add_garbage(extent.bytes, extent.align),
            Space::Const => self.gpu.constant.add(vec![0; extent.bytes], extent.align),
            _ => self.gpu.global.add(vec![0; extent.bytes], extent.align),
        };
        self.define(name, Operand::Variable(space, address));
        let generic = address + space.window();
        if space != Space::Shared {
            self.module.variables.insert(name.to_owned(), (generic, extent.bytes));
        }
        if self.tokens.eat("=") {
            let values = if self.tokens.eat("{") {
                self.list("}", Self::initial_value)?
            } else {
                vec![self.initial_value()?]
            };
            let bytes = values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(ty.bytes()));
            self.gpu.write(generic, &bytes.collect::<Vec<u8>>())?;
        }
        self.tokens.expect(";")
    }

    /// A number, `name + N`, `generic(name) + N`, or one byte of those, as in `0xFF00(name)`.
    fn initial_value(&mut self) -> Result<u64> {
        if self.tokens.at_number() {
            let number = self.tokens.number()?;
            if !self.tokens.eat("(") {
                return Ok(number);
            }
            let masked = (self.initial_value()? & number) >> number.trailing_zeros();
            return self.tokens.expect(")").map(|()| masked);
        }
        let generic = self.tokens.eat("generic") && self.tokens.eat("(");
        let name = self.tokens.next()?;
        let address = match self.lookup(name) {
            Some(Operand::Variable(space, address)) if generic => address + space.window(),
            Some(Operand::Variable(_, address) | Operand::Number(address)) => address,
            _ => return Err(fault!("`{name}` is not declared")),
        };
        if generic {
            self.tokens.expect(")")?;
        }
        Ok(address.wrapping_add(self.tokens.offset()?))
    }

    fn list<T>(&mut self, end: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.tokens.eat(end) {
            if !items.is_empty() {
                self.tokens.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn parameters(&mut self) -> Result<Vec<Declaration<'t>>> {
        if self.tokens.eat("(") { self.list(")", Self::declaration) } else { Ok(Vec::new()) }
    }

    fn function(&mut self, is_kernel: bool) -> Result<()> {
        let results = self.parameters()?;
        let name = self.tokens.next()?;
        let params = self.parameters()?;
        let index = match self.lookup(name) {
            Some(Operand::Number(address)) => (address - FIRST_FUNCTION) as usize,
            _ => {
                self.module.functions.push(Function::default());
                self.module.functions.len() - 1
            }
        };
        self.define(name, Operand::Number(FIRST_FUNCTION + index as u64));
        self.function = Function { name: name.to_owned(), is_kernel, ..Function::default() };
        self.scopes.push(Scope::default());
        if is_kernel {
            for Declaration { name, extent, .. } in params {
                let address = self.module.params.add_garbage(extent.bytes, extent.align);
                self.function.kernel_params.push((address, extent.bytes));
                self.define(name, Operand::Variable(Space::Param, address));
            }
        } else {
            (self.function.results, self.function.params) = (results.len(), params.len());
            results.into_iter().chain(params).for_each(|variable| self.frame_variable(variable));
        }
        // Launch bounds do not change what a kernel computes.
        while !matches!(self.tokens.peek(), "{" | ";") {
            self.tokens.next()?;
        }
        if self.tokens.next()? == "{" {
            self.braces()?;
        }
        if let Some((label, _)) = self.scopes.pop().and_then(|mut scope| scope.pending.pop()) {
            return Err(fault!("`{label}` is not declared"));
        }
        self.module.functions[index] = std::mem::take(&mut self.function);
        Ok(())
    }

    fn frame_variable(&mut self, variable: Declaration) {
        self.define(variable.name, Operand::Frame(self.function.frame.len()));
        self.function.frame.push(variable.extent);
    }

    /// The statements after an opening brace.
    fn braces(&mut self) -> Result<()> {
        self.scopes.push(Scope::default());
        while !self.tokens.eat("}") {
            self.statement()?;
        }
        let Scope { names, pending } = self.scopes.pop().expect("the scope just pushed");
        for (name, label) in pending {
            match names.get(name) {
                Some(&Operand::Label(defined)) => self.function.labels[label] = self.function.labels[defined],
                _ => self.scopes.last_mut().expect("the function's scope").pending.push((name, label)),
            }
        }
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        let guard = if self.tokens.eat("@") { Some(self.operand()?) } else { None };
        match self.tokens.next()? {
            "{" => self.braces(),
            ";" => Ok(()),
            ".reg" => self.registers(),
            ".shared" => self.variable(Space::Shared),
            ".local" | ".param" => self.declaration().map(|variable| self.frame_variable(variable)),
            ".pragma" => self.tokens.skip_through(";"),
            ".loc" => {
                self.tokens.skip_line();
                Ok(())
            }
            name if self.tokens.eat(":") => self.label(name),
            name => {
                let mut inst = Instruction::named(name, self.tokens.line())?;
                (inst.guard, inst.operands) = (guard, self.list(";", Self::operand)?);
                self.function.body.push(inst);
                Ok(())
            }
        }
    }

    fn label(&mut self, name: &str) -> Result<()> {
        let meaning = if self.tokens.eat(".callprototype") {
            self.tokens.skip_through(";")?;
            Operand::Sink
        } else if self.tokens.eat(".branchtargets") {
            Operand::List(self.list(";", Self::operand)?)
        } else {
            self.function.labels.push(self.function.body.len());
            Operand::Label(self.function.labels.len() - 1)
        };
        self.define(name, meaning);
        Ok(())
    }

    fn registers(&mut self) -> Result<()> {
        let ty = self.tokens.next()?.strip_prefix('.').and_then(Type::parse);
        let bits = ty.ok_or_else(|| fault!("a register needs a scalar type"))?.bits();
        let names = self.list(";", |parser| {
            let name = parser.tokens.next()?;
            if !parser.tokens.eat("<") {
                return Ok(vec![name.to_owned()]);
            }
            let count = parser.tokens.number()?;
            parser.tokens.expect(">")?;
            Ok((0..count).map(|number| format!("{name}{number}")).collect())
        })?;
        for name in names.iter().flatten() {
            self.define(name, Operand::Register(self.function.registers.len()));
            self.function.registers.push(bits);
        }
        Ok(())
    }

    fn operand(&mut self) -> Result<Operand> {
        if self.tokens.at_number() {
            return self.tokens.number().map(Operand::Number);
        }
        let first = match self.tokens.next()? {
            "{" => Operand::List(self.list("}", Self::operand)?),
            "(" => Operand::List(self.list(")", Self::operand)?),
            "[" => self.operand().and_then(|address| self.tokens.expect("]").map(|()| address))?,
            "!" => match self.operand()? {
                Operand::Register(predicate) => Operand::Not(predicate),
                _ => return Err(fault!("only a predicate can be negated")),
            },
            "_" => Operand::Sink,
            "WARP_SZ" => Operand::Number(32),
            name => self.name(name),
        };
        if self.tokens.eat("|") {
            return Ok(Operand::List(vec![first, self.operand()?]));
        }
        Ok(match self.tokens.offset()? {
            0 => first,
            offset => Operand::Offset(Box::new(first), offset),
        })
    }

    /// A name that is not declared yet must turn out to be a label.
    fn name(&mut self, name: &'t str) -> Operand {
        let special = || {
            let (register, dimension) = name.split_once('.').unwrap_or((name, "x"));
            Some(Operand::Special(Special::parse(register.strip_prefix('%')?)?, "xyz".find(dimension)?))
        };
        match self.lookup(name).or_else(special) {
            Some(Operand::Label(_)) | None => {
                let label = self.function.labels.len();
                self.function.labels.push(usize::MAX);
                self.scopes.last_mut().expect("the module's scope").pending.push((name, label));
                Operand::Label(label)
            }
            Some(meaning) => meaning,
        }
    }
}
