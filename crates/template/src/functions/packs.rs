//! The functions that only a pack's templates have.

use super::{Call, Function, MANY, find, function, shallow};
use crate::encoding::json;
use crate::error::{Fallible, Located, hint, invalid, suggest};
use crate::go::{print, quote};
use crate::syntax::{self, Dialect};
use crate::value::Value;
use crate::{Delimiters, Library, PackHost, execute};

pub(super) const PACK: &[Function] = &[
    shallow("var", 2..=2, |c| Ok(lookup(c, "vars")?.unwrap_or("".into()))),
    shallow("must_var", 2..=2, |c| required(c, "vars", "variable")),
    shallow("vars", 1..=1, |c| own(c, 0, "vars")),
    shallow("meta", 2..=2, |c| Ok(lookup(c, "meta")?.unwrap_or("".into()))),
    shallow("must_meta", 2..=2, |c| required(c, "meta", "metadata key")),
    shallow("metas", 1..=1, |c| own(c, 0, "meta")),
    shallow("deps", 1..=1, dependencies),
    shallow("deps_tree", 1..=1, |c| own(c, 0, "tree")),
    function("toStringList", 1..=1, string_list),
    function("fileContents", 1..=1, |c| host(c)?.file(c.text(0)?).map(Value::from_bytes).map_err(invalid)),
    function("tpl", 2..=2, nested),
    function("toYaml", 1..=1, |c| alias(c, "toYAML")),
    function("spewDump", 0..=MANY, |c| alias(c, "spew_sdump")),
    function("spewPrintf", 1..=MANY, |c| alias(c, "spew_sprintf")),
    function("nomadRegions", 0..=0, |c| api(c, &["regions"], &[])),
    function("nomadNamespaces", 0..=0, |c| api(c, &["namespaces"], &[])),
    function("nomadNamespace", 1..=1, |c| api(c, &["namespace", c.text(0)?], &[])),
    function("nomadVariables", 1..=2, |c| {
        api(c, &["vars"], &[("namespace", c.text(0)?), ("prefix", c.text_or(1, "")?)])
    }),
    function("nomadVariable", 2..=2, |c| {
        let segments: Vec<_> = ["var"].into_iter().chain(c.text(0)?.trim_matches('/').split('/')).collect();
        api(c, &segments, &[("namespace", c.text(1)?)])
    }),
];

fn member(value: &Value, key: &str) -> Option<Value> {
    if let Value::Map(map) = value { map.get(key) } else { None }
}

/// A part of the pack that is the argument at `index`.
fn own(call: &Call<'_>, index: usize, part: &str) -> Fallible {
    let found = member(call.any(index), Library::OWN).and_then(|own| member(&own, part));
    found.ok_or_else(|| {
        invalid("its last argument must be a pack: `.`, or `$` inside `range` and `with`, or a dependency")
    })
}

/// Follows the dotted path that is the first argument.
fn lookup(call: &Call<'_>, part: &str) -> Fallible<Option<Value>> {
    Ok(call.text(0)?.split('.').try_fold(own(call, 1, part)?, |value, key| member(&value, key)))
}

fn required(call: &Call<'_>, part: &str, noun: &str) -> Fallible {
    if let Some(value) = lookup(call, part)? {
        return Ok(value);
    }
    let name = call.text(0)?;
    let meant = match own(call, 1, part)? {
        Value::Map(known) => suggest(name, known.entries().keys().map(|key| &**key)),
        _ => None,
    };
    Err(invalid(format!("the pack has no {noun} {name:?}{}", hint(&meant))))
}

fn dependencies(call: &Call<'_>) -> Fallible {
    let Value::List(names) = own(call, 0, "deps")? else { return Ok(Value::Nil) };
    let names = names.iter().filter_map(Value::as_text);
    Ok(Value::map(names.filter_map(|name| Some((name, member(call.any(0), name)?)))))
}

fn string_list(call: &Call<'_>) -> Fallible {
    let items = match call.any(0) {
        Value::Nil => &[],
        Value::List(list) => &list[..],
        _ => call.arguments,
    };
    let quoted: Vec<_> = items.iter().map(|item| quote::quote(&print::plain(item), '"', false)).collect();
    Ok(format!("[{}]", quoted.join(", ")).into())
}

/// Runs a text as a template.
fn nested(call: &Call<'_>) -> Fallible {
    let _level = call.budget().descend()?;
    let text = call.text(0)?;
    call.budget().work(text.len())?;
    let tree = syntax::parse(text, &Delimiters::new("[[", "]]"), Dialect::Pack { offset: 0 });
    let tree = tree.map_err(Located::into_kind)?;
    if let Some(name) = tree.defined.keys().next() {
        return Err(invalid(format!("its text cannot define {name:?}: put that in a file of the pack")));
    }
    let output = execute::to_text(call.runtime, &tree.root, call.any(1).clone());
    Ok(output.map_err(Located::into_kind)?.into())
}

fn alias(call: &Call<'_>, name: &str) -> Fallible {
    (find(name).ok_or_else(|| invalid(format!("there is no function {name}")))?.body)(call)
}

fn host<'a>(call: &Call<'a>) -> Fallible<&'a dyn PackHost> {
    call.runtime.host.ok_or_else(|| invalid("only a pack can call this"))
}

fn api(call: &Call<'_>, segments: &[&str], query: &[(&'static str, &str)]) -> Fallible {
    call.budget().work(10_000)?;
    Ok(json::convert(host(call)?.api(segments, query).map_err(invalid)?, true))
}
