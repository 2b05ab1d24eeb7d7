//! The catalogue of functions, and the rules that every call follows.

mod builtins;
mod call;
mod collections;
mod consul;
mod crypto;
mod documents;
mod encode;
mod environment;
mod escape;
mod lists;
mod maps;
mod math;
mod packs;
mod paths;
mod patterns;
mod scratch;
mod sockaddr;
mod sources;
mod strings;
mod times;
mod vault;
mod versions;
mod words;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

pub(crate) use call::Call;
pub(crate) use environment::expand_variables;
pub(crate) use scratch::METHODS_OF_SCRATCH;
pub(crate) use times::METHODS_OF_TIME;
pub(crate) use versions::METHODS_OF_VERSION;

use crate::budget::fits;
use crate::error::{Fallible, invalid, suggest};
use crate::runtime::Runtime;
use crate::syntax::Dialect;
use crate::value::Value;
use crate::{ErrorKind, System};

/// Go's and consul-template's functions.
const PLAIN: &[&[Function]] = &[
    builtins::PLAIN,
    collections::PLAIN,
    consul::PLAIN,
    crypto::PLAIN,
    encode::PLAIN,
    environment::PLAIN,
    escape::PLAIN,
    math::PLAIN,
    patterns::PLAIN,
    sockaddr::PLAIN,
    sources::PLAIN,
    strings::PLAIN,
    times::PLAIN,
    vault::PLAIN,
];

/// Sprig's functions, by their names without the prefix.
const SPRIG: &[&[Function]] = &[
    builtins::SPRIG,
    crypto::SPRIG,
    encode::SPRIG,
    environment::SPRIG,
    lists::SPRIG,
    maps::SPRIG,
    math::SPRIG,
    paths::SPRIG,
    patterns::SPRIG,
    strings::SPRIG,
    times::SPRIG,
    versions::SPRIG,
    words::SPRIG,
];
const SPRIG_PREFIX: &str = "sprig_";

/// The upper end of an arity that has none.
const MANY: usize = usize::MAX;

type Body = fn(&Call<'_>) -> Fallible;

#[derive(Debug)]
pub(crate) struct Function {
    /// Its names, with spaces between them.
    pub(crate) name: &'static str,
    pub(crate) reads: Reads,
    arity: RangeInclusive<usize>,
    /// Whether the budget must inspect the arguments first.
    walks_arguments: bool,
    body: Body,
}

/// What static analysis must know of a function.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Reads {
    Nothing,
    /// The environment variable that its first argument names.
    Env,
    /// Each `$NAME` in its first argument.
    EnvInText,
    System(System),
}

/// A function that may walk all of its arguments, by plain recursion.
const fn function(name: &'static str, arity: RangeInclusive<usize>, body: Body) -> Function {
    Function { name, reads: Reads::Nothing, arity, walks_arguments: true, body }
}

/// A function that does not look inside lists and maps, and so does not pay for their size.
pub(crate) const fn shallow(name: &'static str, arity: RangeInclusive<usize>, body: Body) -> Function {
    Function { name, reads: Reads::Nothing, arity, walks_arguments: false, body }
}

static CATALOGUE: LazyLock<HashMap<String, &'static Function>> = LazyLock::new(|| {
    let mut catalogue = HashMap::new();
    for (prefix, tables) in [("", PLAIN), (SPRIG_PREFIX, SPRIG)] {
        for function in tables.iter().copied().flatten() {
            catalogue
                .extend(function.name.split_whitespace().map(|name| ([prefix, name].concat(), function)));
        }
    }
    catalogue
});

fn find(name: &str) -> Option<&'static Function> {
    CATALOGUE.get(name).copied()
}

fn find_in_sprig(name: &str) -> Option<&'static Function> {
    find(&[SPRIG_PREFIX, name].concat())
}

pub(crate) fn find_in(dialect: Dialect, name: &str) -> Option<&'static Function> {
    let own = || packs::PACK.iter().find(|function| function.name == name);
    match dialect {
        Dialect::Task => find(name),
        Dialect::CommandLine => find_in_sprig(name).or_else(|| find(name)),
        Dialect::Pack { .. } => own().or_else(|| find_in(Dialect::CommandLine, name)),
    }
}

/// Every function's name, sorted.
pub(crate) fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = CATALOGUE.keys().map(String::as_str).collect();
    names.sort_unstable();
    names
}

/// The function that an unknown name most likely meant. Leaving out sprig's prefix is the usual mistake.
pub(crate) fn closest(dialect: Dialect, name: &str) -> Option<String> {
    let mut names = names();
    if let Dialect::Pack { .. } = dialect {
        names.iter_mut().for_each(|known| *known = known.trim_start_matches(SPRIG_PREFIX));
        names.splice(..0, packs::PACK.iter().map(|function| function.name));
    }
    let other_case = names.iter().find(|known| known.eq_ignore_ascii_case(name)).map(ToString::to_string);
    let prefixed = find_in_sprig(name).map(|_| [SPRIG_PREFIX, name].concat());
    other_case.or(prefixed).or_else(|| suggest(name, names))
}

impl Function {
    const fn reading(mut self, reads: Reads) -> Self {
        self.reads = reads;
        self
    }

    pub(crate) fn call(&self, name: &str, runtime: &Runtime<'_>, arguments: &[Value]) -> Fallible {
        let result = match runtime.is_denied(name) {
            true => Err(ErrorKind::Denied),
            false => self.run(&Call { runtime, arguments, receivers: 0 }),
        };
        result.map_err(|cause| failed_call(name, cause))
    }

    /// Calls this as a method.
    pub(crate) fn call_on(&self, receiver: Value, runtime: &Runtime<'_>, arguments: &[Value]) -> Fallible {
        let arguments = &[&[receiver], arguments].concat();
        self.run(&Call { runtime, arguments, receivers: 1 }).map_err(|cause| failed_call(self.name, cause))
    }

    fn run(&self, call: &Call<'_>) -> Fallible {
        if !self.arity.contains(&call.arguments.len()) {
            return Err(self.wrong_count(call));
        }
        let budget = call.budget();
        let mut size = 0;
        for argument in call.arguments {
            if self.walks_arguments || matches!(argument, Value::Text(_)) {
                size += budget.inspect(argument)?;
                fits(1, size)?;
            }
        }
        let result = (self.body)(call)?;
        budget.allocate(result.fresh_size())?;
        Ok(result)
    }

    fn wrong_count(&self, call: &Call<'_>) -> ErrorKind {
        let least = self.arity.start() - call.receivers;
        let wanted = match *self.arity.end() {
            MANY => format!("at least {least}"),
            most if most == *self.arity.start() => least.to_string(),
            most => format!("{least} to {}", most - call.receivers),
        };
        invalid(format!(
            "wrong number of arguments: want {wanted}, got {}",
            call.arguments.len() - call.receivers
        ))
    }
}

fn failed_call(function: &str, cause: ErrorKind) -> ErrorKind {
    match cause {
        ErrorKind::Limit(_) | ErrorKind::Call { .. } => cause,
        _ => ErrorKind::Call { function: function.into(), cause: Box::new(cause) },
    }
}
