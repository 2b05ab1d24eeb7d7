//! The cycle of create, read, update and delete, for every resource that is one JSON object.

pub(crate) mod acl;
pub(crate) mod auth;
mod plan;
pub(crate) mod scope;

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value as Json, json};
use yurta_client::{Call, Client, Error, StatusCode};

use crate::diagnostic::{Diagnostic, Result};
use crate::field::{self, Field, History, Mode};
use crate::resource::{Change, Context, Failure, Plan, Resource, State};
use crate::schema::{Block, Type, computed};
use crate::value::Value;

/// A region that is not the authoritative one learns of some writes a moment later.
const READ_BACK_TRIES: u32 = 20;
const READ_BACK_PAUSE: Duration = Duration::from_millis(250);

const LAST_REPLY_WAIT: Duration = Duration::from_secs(5);

/// An attribute that is null in every state, and unknown in the plan of a creation that may overwrite an object.
/// Terraform plans again just before it applies, and only attributes carry over from the saved plan. So this is
/// how it learns that an object has appeared since.
const OVERWRITES: &str = "overwrites";

/// The declaration of a resource. By default its objects are at `ROUTE/id`, and are named by `name`.
pub(crate) trait Kind: Send + Sync {
    const NOUN: &'static str;
    const ROUTE: &'static [&'static str];
    /// Completes "The token needs ...".
    const NEEDS: &'static str = "to be a management token";
    /// The key of the ID in the reply to a creation, if the cluster makes it up.
    const GENERATED_ID: Option<&'static str> = None;
    /// Whether every cluster has the object, so that to create it is always to overwrite it.
    const BUILT_IN: bool = false;

    fn fields() -> Vec<Field>;

    /// Checks what the fields alone cannot. Any part of `config` may be unknown.
    fn check(_config: &Value) -> std::result::Result<(), String> {
        Ok(())
    }

    /// Adapts a state that hashicorp/nomad may have written.
    fn upgrade(stored: Value) -> Value {
        stored
    }

    /// The ID that a configuration gives a new object, unless the cluster makes it up.
    fn id(config: &Value) -> String {
        config["name"].text().to_owned()
    }

    fn get(client: &Client, id: &str) -> Call<Json> {
        client.get_json(&[Self::ROUTE, &[id]].concat())
    }

    /// The object in the reply to `get`.
    fn object(reply: Json) -> Json {
        reply
    }

    fn create(client: &Client, id: &str, body: &Json) -> Call<Json> {
        match Self::GENERATED_ID {
            Some(_) => client.put_json(Self::ROUTE, body),
            None => Self::update(client, id, body),
        }
    }

    /// `body` has the `ModifyIndex` of the object that it replaces.
    fn update(client: &Client, id: &str, body: &Json) -> Call<Json> {
        client.put_json(&[Self::ROUTE, &[id]].concat(), body)
    }

    /// The call that destroys an object, if it takes one.
    fn delete(client: &Client, id: &str) -> Option<Call<Json>> {
        Some(client.delete_json(&[Self::ROUTE, &[id]].concat()))
    }
}

/// The resource that a [`Kind`] declares. Its private state is the `ModifyIndex` that was last seen.
pub(crate) struct Managed<K>(pub(crate) K);

#[async_trait]
impl<K: Kind> Resource for Managed<K> {
    fn schema(&self) -> Block {
        let mut schema = field::schema(&K::fields());
        schema.attributes.extend([computed("id", Type::String), computed(OVERWRITES, Type::Bool)]);
        schema
    }

    fn validate(&self, _: &Context, config: &Value) -> Result<()> {
        for field in K::fields() {
            field.write(&config[field.name]).map_err(|cause| invalid::<K>(cause).at(field.name))?;
        }
        K::check(config).map_err(invalid::<K>)
    }

    fn upgrade(&self, stored: Value) -> Value {
        K::upgrade(stored)
    }

    async fn plan(&self, context: &Context, mut change: Change) -> Result<Plan> {
        if let Value::Map(attributes) = &mut change.prior {
            attributes.remove(OVERWRITES);
        }
        let (mut value, replace) = plan::plan(&K::fields(), &change.planned, &change.config, &change.prior);
        if change.prior.is_null() && may_overwrite::<K>(context, &value).await {
            value.set(OVERWRITES, Value::Unknown);
        }
        Ok(Plan { state: State { value, private: change.private }, replace })
    }

    async fn apply(&self, context: &Context, change: Change) -> std::result::Result<State, Failure> {
        if change.planned.is_null() {
            delete::<K>(context, change.prior["id"].text()).await?;
            return Ok(State::default());
        }
        let id = write::<K>(context, &change).await?;
        confirm::<K>(context, &id, &change).await
    }

    async fn read(&self, context: &Context, state: State) -> Result<State> {
        let id = state.value["id"].text();
        let Some(live) = fetch::<K>(context, id).await? else { return Ok(State::default()) };
        let history = if is_edited(&state.private, &live) { History::Edited } else { History::Intact };
        Ok(observe::<K>(id, &live, &state.value, history))
    }

    async fn import(&self, context: &Context, id: &str) -> Result<State> {
        let missing =
            || Diagnostic::new(format!("Cannot import {} {id:?}", K::NOUN), "There is none (HTTP 404).");
        let live = fetch::<K>(context, id).await?.ok_or_else(missing)?;
        let blank = self.schema().conform(&json!({}).into());
        let mut state = observe::<K>(id, &live, &blank, History::Imported);
        if K::GENERATED_ID.is_none() {
            state.value.set("id", K::id(&state.value));
        }
        Ok(state)
    }
}

fn invalid<K: Kind>(cause: String) -> Diagnostic {
    Diagnostic::new(format!("Invalid {}", K::NOUN), cause)
}

fn failed<K: Kind>(verb: &str, id: &str, error: &Error) -> Diagnostic {
    let object = if id.is_empty() { format!("a new {}", K::NOUN) } else { format!("{} {id:?}", K::NOUN) };
    match error {
        // The text of this refusal is the variable in the way, with its secrets.
        Error::Status { status: StatusCode::CONFLICT, message } if message.starts_with('{') => {
            Diagnostic::new(
                format!("Cannot {verb} {object}"),
                "It is locked, or has just changed (HTTP 409).",
            )
        }
        _ => Diagnostic::api(&format!("{verb} {object}"), K::NEEDS, error),
    }
}

async fn fetch<K: Kind>(context: &Context, id: &str) -> Result<Option<Json>> {
    let reply = context.unless_stopped(K::get(context.client()?, id).found()).await?;
    match reply.map_err(|error| failed::<K>("read", id, &error))?.map(K::object) {
        Some(other) if !other.is_object() => {
            Err(Diagnostic::new(format!("Cannot read {} {id:?}", K::NOUN), "The reply is not a JSON object."))
        }
        found => Ok(found),
    }
}

/// Whether creating `planned` may replace an object. It warns if it will.
async fn may_overwrite<K: Kind>(context: &Context, planned: &Value) -> bool {
    if K::GENERATED_ID.is_some() {
        return false;
    }
    if K::BUILT_IN || K::fields().iter().any(|field| field.fixed && !planned[field.name].is_known()) {
        return true;
    }
    let id = K::id(planned);
    let Ok(found) = fetch::<K>(context, &id).await else { return true };
    if found.is_some() {
        let detail = "This resource would overwrite it. To see what would change, import it. If it is newer \
                      than the plan, Terraform calls the plan inconsistent and nothing is written.";
        context.warn(Diagnostic::new(format!("The {} {id:?} exists", K::NOUN), detail));
    }
    found.is_some()
}

fn observe<K: Kind>(id: &str, live: &Json, prior: &Value, history: History) -> State {
    let mut value = field::read(&K::fields(), live, prior, history);
    value.set("id", id);
    State { value, private: json!({"index": live["ModifyIndex"]}) }
}

fn is_edited(private: &Json, live: &Json) -> bool {
    !private["index"].is_null() && private["index"] != live["ModifyIndex"]
}

/// Whether a write that failed in this way may still have been made.
fn is_in_doubt(error: &Error) -> bool {
    matches!(error, Error::Interrupted { .. } | Error::Json { .. })
        || error.status().is_some_and(|status| status.is_server_error())
}

/// Creates or updates, and gives the object's ID.
async fn write<K: Kind>(context: &Context, change: &Change) -> Result<String> {
    let (client, new) = (context.client()?, change.prior.is_null());
    let id = match (new, K::GENERATED_ID) {
        (false, _) => change.prior["id"].text().to_owned(),
        (true, None) => K::id(&change.planned),
        (true, Some(_)) => String::new(),
    };
    let before = if id.is_empty() { None } else { fetch::<K>(context, &id).await? };
    if !new && before.as_ref().is_none_or(|live| is_edited(&change.private, live)) {
        let detail =
            "Someone changed or deleted it after the plan was made. Nothing was written. Plan again.";
        return Err(Diagnostic::new(format!("Cannot update {} {id:?}", K::NOUN), detail));
    }
    if new && before.is_some() && change.planned[OVERWRITES].is_known() {
        let detail = "Someone created it after the plan was made. Nothing was written. Plan again.";
        return Err(Diagnostic::new(format!("Cannot create {} {id:?}", K::NOUN), detail));
    }
    let body = plan::request(&K::fields(), &change.config, before.as_ref()).map_err(invalid::<K>)?;
    let call = if before.is_some() { K::update(client, &id, &body) } else { K::create(client, &id, &body) };
    match send(context, call).await? {
        Ok(reply) => Ok(K::GENERATED_ID.and_then(|key| reply[key].as_str()).map_or(id, str::to_owned)),
        Err(error) if is_in_doubt(&error) && took_effect::<K>(context, &id, before, change).await => Ok(id),
        Err(error) => {
            let mut diagnostic = failed::<K>("write", &id, &error);
            if id.is_empty() && matches!(error, Error::Interrupted { .. }) {
                diagnostic.detail += "\n\nIt may have been created. If so, import it or delete it.";
            }
            Err(diagnostic)
        }
    }
}

/// Sends a write. An interruption waits a little for the reply, which may hold the only record of a new ID.
async fn send(context: &Context, call: Call<Json>) -> Result<yurta_client::Result<Json>> {
    let mut reply = call.into_future();
    match context.unless_stopped(&mut reply).await {
        Ok(reply) => Ok(reply),
        Err(interrupted) => tokio::time::timeout(LAST_REPLY_WAIT, reply).await.map_err(|_| interrupted),
    }
}

async fn took_effect<K: Kind>(context: &Context, id: &str, before: Option<Json>, change: &Change) -> bool {
    let Ok(Some(live)) = fetch::<K>(context, id).await else { return false };
    let seen = observe::<K>(id, &live, &change.planned, History::Intact).value;
    before.is_none_or(|before| before["ModifyIndex"] != live["ModifyIndex"])
        && plan::shortfall(&K::fields(), &change.planned, &seen).is_empty()
}

/// Reads a write back, so that the state holds what the cluster has and not what it was asked for.
async fn confirm<K: Kind>(
    context: &Context,
    id: &str,
    change: &Change,
) -> std::result::Result<State, Failure> {
    let fields = K::fields();
    // The write was accepted, so a new object must not be forgotten whatever comes next.
    let mut state = State::from(change.planned.clone());
    state.value.set("id", id);
    let mut lacking = String::new();
    for _ in 0..READ_BACK_TRIES {
        match fetch::<K>(context, id).await {
            Err(error) => return Err(Failure { error, state: Some(state.into()) }),
            Ok(None) => lacking = "The cluster accepted the write, but does not have the object.".into(),
            Ok(Some(live)) => {
                state = observe::<K>(id, &live, &change.planned, History::Intact);
                let names = plan::shortfall(&fields, &change.planned, &state.value);
                if names.is_empty() {
                    keep_promised_results(&fields, &change.planned, &mut state.value);
                    return Ok(state);
                }
                lacking = format!(
                    "The cluster accepted the write, but has other values for: {}.",
                    names.join(", ")
                );
            }
        }
        tokio::time::sleep(READ_BACK_PAUSE).await;
    }
    let error = Diagnostic::new(format!("The {} {id:?} is not as planned", K::NOUN), lacking);
    Err(Failure { error, state: Some(state.into()) })
}

/// Terraform holds a provider to the results in its plan, which another provider may have spelled.
fn keep_promised_results(fields: &[Field], planned: &Value, value: &mut Value) {
    for field in fields.iter().filter(|field| field.mode == Mode::Result && planned[field.name].is_known()) {
        value.set(field.name, planned[field.name].clone());
    }
}

async fn delete<K: Kind>(context: &Context, id: &str) -> Result<()> {
    let Some(call) = K::delete(context.client()?, id) else { return Ok(()) };
    match context.unless_stopped(call.into_future()).await? {
        // Nomad refuses in several ways to delete what is already gone.
        Err(error) if fetch::<K>(context, id).await != Ok(None) => Err(failed::<K>("delete", id, &error)),
        _ => Ok(()),
    }
}

/// Checks that a secret is given at most one way, and that its version comes with the write-only way alone.
fn check_write_only(block: &Value, name: &str) -> std::result::Result<(), String> {
    let (write_only, version) = (format!("{name}_wo"), format!("{name}_wo_version"));
    // What is unknown may turn out null, and is checked again once it is known.
    let given = |name: &str| !matches!(block[name], Value::Null | Value::Unknown);
    if given(name) && (given(&write_only) || given(&version)) {
        return Err(format!("Set {name}, or {write_only} with {version}, but not both."));
    }
    if given(&version) && block[&write_only].is_null() {
        return Err(format!("{version} needs {write_only}."));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conflict_does_not_show_the_variable_in_the_way() {
        let error =
            Error::Status { status: StatusCode::CONFLICT, message: r#"{"Items": {"key": "hush"}}"#.into() };
        let said = failed::<scope::Variable>("write", "db@default", &error).to_string();
        assert!(said.contains("409") && !said.contains("hush"), "{said}");
    }
}
