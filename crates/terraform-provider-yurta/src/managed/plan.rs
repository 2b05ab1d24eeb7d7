//! The decisions of the cycle.

use serde_json::Value as Json;

use crate::field::{self, Field, Form, Mode};
use crate::schema::Nesting;
use crate::shape::blocks;
use crate::value::Value;

/// The planned value, and the attributes whose change needs a new object.
pub(super) fn plan(
    fields: &[Field],
    proposed: &Value,
    config: &Value,
    prior: &Value,
) -> (Value, Vec<&'static str>) {
    let mut planned = respell(fields, proposed, prior);
    planned.set("id", if prior.is_null() { Value::Unknown } else { prior["id"].clone() });
    if planned == *prior {
        return (planned, Vec::new());
    }
    let replaces =
        |field: &&Field| field.fixed && !prior.is_null() && planned[field.name] != prior[field.name];
    let replace = fields.iter().filter(replaces).map(|field| field.name).collect();
    (reopen(fields, planned, config, prior.is_null()), replace)
}

/// Keeps each prior value that means the same as the proposed one.
fn respell(fields: &[Field], proposed: &Value, prior: &Value) -> Value {
    if *proposed == Value::Unknown {
        return Value::Unknown;
    }
    Value::object(fields.iter().map(|field| {
        let (proposed, prior) = (&proposed[field.name], &prior[field.name]);
        let value = match &field.form {
            Form::Blocks(nesting @ (Nesting::Single | Nesting::AtMostOne), inner) => nesting
                .map(proposed, |item| respell(inner, item, blocks(prior).first().unwrap_or(&Value::Null))),
            _ if field.same(proposed, prior) => prior.clone(),
            _ => proposed.clone(),
        };
        (field.name, value)
    }))
}

/// Makes unknown what the cluster decides in a write. An object's own results never change once it exists.
fn reopen(fields: &[Field], mut planned: Value, config: &Value, results: bool) -> Value {
    if planned == Value::Unknown {
        return planned;
    }
    for field in fields {
        let given = &config[field.name];
        let value = match (&field.form, &field.mode) {
            (Form::Blocks(nesting, inner), _) => {
                let given = blocks(given).first().unwrap_or(&Value::Null);
                nesting.map(&planned[field.name], |item| reopen(inner, item.clone(), given, true))
            }
            (_, Mode::Chosen) if given.is_null() => Value::Unknown,
            (_, Mode::Result) if results => Value::Unknown,
            _ => continue,
        };
        planned.set(field.name, value);
    }
    planned
}

/// The request that writes `config` over `live`. What no field covers stays as it is.
pub(super) fn request(fields: &[Field], config: &Value, live: Option<&Json>) -> Result<Json, String> {
    let mut body = live.and_then(Json::as_object).cloned().unwrap_or_default();
    for field in fields.iter().filter(|field| !matches!(field.mode, Mode::Result | Mode::Chosen)) {
        body.remove(field.key);
    }
    // Neither is a setting, and a lock's ID would let the write past whoever holds it.
    body.retain(|key, _| key != "Hash" && key != "Lock");
    body.extend(field::write(fields, &field::schema(fields).with_defaults(config))?);
    Ok(body.into())
}

/// The arguments that the cluster does not have as planned.
pub(super) fn shortfall(fields: &[Field], planned: &Value, seen: &Value) -> Vec<&'static str> {
    let arguments = fields.iter().filter(|field| field.mode != Mode::Result).map(|field| field.name);
    arguments.filter(|name| !fulfils(&seen[name], &planned[name])).collect()
}

fn fulfils(seen: &Value, planned: &Value) -> bool {
    match (planned, seen) {
        (Value::Unknown, _) => true,
        (Value::List(wanted), Value::List(found))
            if wanted.iter().all(|item| matches!(item, Value::Map(_))) =>
        {
            wanted.len() == found.len()
                && wanted.iter().all(|item| found.iter().any(|one| fulfils(one, item)))
        }
        (Value::Map(wanted), Value::Map(found)) => {
            wanted.len() == found.len() && wanted.iter().all(|(key, entry)| fulfils(&seen[key], entry))
        }
        _ => planned == seen,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::field::{duration, text};

    fn fields() -> [Field; 4] {
        [
            text("note", "Note"),
            duration("ttl", "TTL").fixed(),
            text("size", "Size").mode(Mode::Chosen),
            text("born", "Born").mode(Mode::Result),
        ]
    }

    fn prior() -> Value {
        json!({"id": "a", "note": "", "ttl": "1h0m0s", "size": "big", "born": "today"}).into()
    }

    fn planned(config: Json, prior: &Value) -> (Value, Vec<&'static str>) {
        let config = config.into();
        plan(&fields(), &field::schema(&fields()).propose(&config, prior), &config, prior)
    }

    #[test]
    fn an_equivalent_configuration_plans_nothing() {
        assert_eq!(planned(json!({"ttl": "60m"}), &prior()), (prior(), vec![]));
    }

    #[test]
    fn only_a_fixed_argument_replaces_and_only_a_new_object_has_new_results() {
        let (updated, replace) = planned(json!({"ttl": "1h", "note": "x"}), &prior());
        assert_eq!((&updated["size"], updated["born"].text(), replace.len()), (&Value::Unknown, "today", 0));
        assert_eq!(planned(json!({"ttl": "2h"}), &prior()).1, ["ttl"]);
        assert_eq!(planned(json!({}), &Value::Null).0["born"], Value::Unknown);
    }

    #[test]
    fn a_request_clears_what_is_left_out_and_keeps_what_it_does_not_know() {
        let live = json!({"Note": "old", "Novel": 1, "Lock": {"ID": "x"}});
        let body = request(&fields(), &json!({"ttl": "1m"}).into(), Some(&live));
        assert_eq!(body, Ok(json!({"Novel": 1, "TTL": "1m0s"})));
    }

    #[test]
    fn an_argument_that_the_cluster_dropped_is_named() {
        let (planned, _) = planned(json!({"ttl": "1h", "note": "x"}), &prior());
        assert_eq!(shortfall(&fields(), &planned, &prior()), ["note"]);
    }
}
