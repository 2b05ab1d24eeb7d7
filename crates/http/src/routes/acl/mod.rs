//! The routes under `/v1/acl`.

pub(super) mod login;
pub(super) mod methods;
pub(crate) mod one_time;
pub(super) mod policies;
pub(super) mod roles;
pub(super) mod tokens;

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};
use yurta_job::Duration;
use yurta_server::Topic;
use yurta_state::{AclOp, AclTables, Op, State, Table};

use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::paging::{Page, Sieve};

/// A random UUID, fit to be a secret.
fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// The lifetimes that a token may be given.
fn lifetimes(call: &Call) -> RangeInclusive<Duration> {
    let convert =
        |ttl: std::time::Duration| Duration::from_nanos(ttl.as_nanos().try_into().unwrap_or(i64::MAX));
    let settings = &call.config().acl;
    convert(settings.token_min_expiration_ttl)..=convert(settings.token_max_expiration_ttl)
}

/// Answers from the tables of access control. Each answer may depend on several, so a change to any ends a wait.
async fn read(call: Call, reply: impl FnOnce(&Call, &AclTables) -> Reply + Send + 'static) -> Reply {
    let stamp = |state: &State| {
        let AclTables { policies, roles, tokens, auth_methods, binding_rules, .. } = state.acl();
        let indexes =
            [policies.index(), roles.index(), tokens.index(), auth_methods.index(), binding_rules.index()];
        indexes.into_iter().fold(0, u64::max).into()
    };
    call.read_many([Topic::Acl], stamp, |call, state| reply(call, state.acl())).await
}

/// The fields of `row` that a list shows.
fn stub(row: &impl Serialize, fields: &str) -> Map<String, Value> {
    let Ok(Value::Object(mut all)) = serde_json::to_value(row) else { return Map::new() };
    all.retain(|name, _| fields.split(' ').any(|field| field == name));
    all
}

/// Lists the `fields` of the rows that are `visible`. A filter sees those fields and no others.
fn list<T: Serialize + Default>(
    call: &Call,
    table: &Table<String, T>,
    fields: &str,
    visible: impl Fn(&T) -> bool,
) -> Reply {
    let (sieve, prefix) = (Sieve::like(&call.query, stub(&T::default(), fields))?, call.query.prefix());
    let rows = table.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
    let rows = rows.filter(|(_, row)| visible(row)).collect();
    Page::cut(
        &call.query,
        rows,
        |(key, _)| String::clone(key),
        |(_, row)| sieve.passes(|| stub(row, fields)),
    )?
    .reply(call, |(_, row)| stub(row, fields))
}

fn find<'a, T>(table: &'a Table<String, T>, noun: &str, key: &str) -> Result<&'a Arc<T>> {
    table
        .get(key)
        .ok_or_else(|| ApiError::not_found(&format!("ACL {noun}"), format_args!("{noun} \"{key:.128}\"")))
}

/// The ID of the row that a write is to change, which must exist, or else a new one.
fn id_to_write<T>(call: &Call, table: &Table<String, T>, noun: &str, in_body: String) -> Result<String> {
    let id = call.agreed("ID", in_body)?;
    let id = if id.is_empty() { new_id() } else { find(table, noun, &id).map(|_| id)? };
    call.trail.name(&id);
    Ok(id)
}

/// Makes a write, and answers with what `stored` finds afterwards.
async fn write<T: Serialize>(call: &Call, op: AclOp, stored: impl FnOnce(&AclTables) -> Result<T>) -> Reply {
    let index = call.write(Op::Acl(op.into())).await?.index;
    call.written(index, &stored(call.server()?.snapshot().acl())?)
}
