//! The methods of `scratch`, a map that lasts for one rendering.

use super::{Call, Function, shallow};
use crate::error::{Fallible, invalid};
use crate::value::{Map, Value};

pub(crate) const METHODS_OF_SCRATCH: &[Function] = &[
    shallow("Key", 2..=2, |c| Ok(c.runtime.scratch.get(c.text(1)?).is_some().into())),
    shallow("Get", 2..=2, |c| Ok(c.runtime.scratch.get(c.text(1)?).unwrap_or_default())),
    shallow("Set", 3..=3, |c| set(c, &c.runtime.scratch, 1, true)),
    shallow("SetX", 3..=3, |c| set(c, &c.runtime.scratch, 1, false)),
    shallow("MapSet", 4..=4, |c| set(c, &*inner(c)?, 2, true)),
    shallow("MapSetX", 4..=4, |c| set(c, &*inner(c)?, 2, false)),
    shallow("MapValues", 2..=2, |c| match c.runtime.scratch.get(c.text(1)?) {
        Some(Value::Map(map)) => Ok(Value::list(map.entries().values().cloned())),
        _ => Ok(Value::list::<Value>([])),
    }),
];

/// Stores the argument after the one at `key`. Gives an empty string, so that the action prints nothing.
fn set(call: &Call<'_>, map: &Map, key: usize, overwrite: bool) -> Fallible {
    if overwrite || map.get(call.text(key)?).is_none() {
        map.insert(call.text(key)?, call.any(key + 1).clone(), call.budget())?;
    }
    Ok("".into())
}

fn inner(call: &Call<'_>) -> Fallible<std::rc::Rc<Map>> {
    let name = call.text(1)?;
    let inner = call.runtime.scratch.child(name, call.budget())?;
    inner.ok_or_else(|| invalid(format!("the scratch key {name:?} holds something other than a map")))
}
