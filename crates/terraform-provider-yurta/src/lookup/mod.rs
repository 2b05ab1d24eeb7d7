//! Data sources and ephemeral resources that are one read of the API.

pub(crate) mod cluster;
pub(crate) mod jwks;
pub(crate) mod objects;
pub(crate) mod workloads;

use async_trait::async_trait;
use serde_json::{Value as Json, json};
use yurta_client::{Call, Client};

use crate::diagnostic::{Diagnostic, Result};
use crate::field::{self, Field, History, nested};
use crate::resource::{Context, DataSource};
use crate::schema::{Attribute, Block, Nesting, Type, computed, optional};
use crate::value::Value;

/// The key under which [`Lookup::results`] find a reply that is a list.
const LIST: &str = "List";

/// Makes the request for a configuration.
type Fetch = fn(&Client, &Value) -> Call<Json>;

/// The declaration of a data source.
pub(crate) struct Lookup {
    /// Completes "Cannot read ...".
    noun: &'static str,
    /// Completes "The token needs ...".
    needs: &'static str,
    arguments: Vec<Attribute>,
    call: Fetch,
    /// Rearranges the reply, given the configuration.
    prepare: fn(Json, &Value) -> Json,
    results: Vec<Field>,
    /// The `id`, unless that is an argument. By default it is the noun.
    id: Option<fn(&Value) -> String>,
}

impl Lookup {
    fn new(noun: &'static str, needs: &'static str, call: Fetch) -> Self {
        let prepare = |reply, _: &Value| reply;
        Self { noun, needs, arguments: Vec::new(), call, prepare, results: Vec::new(), id: None }
    }

    fn taking(self, arguments: impl Into<Vec<Attribute>>) -> Self {
        Self { arguments: arguments.into(), ..self }
    }

    fn prepared(self, prepare: fn(Json, &Value) -> Json) -> Self {
        Self { prepare, ..self }
    }

    fn identified(self, id: fn(&Value) -> String) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Sets the results, less those that are arguments.
    fn giving(mut self, results: impl Into<Vec<Field>>) -> Self {
        self.results = results.into();
        self.results.retain(|result| self.arguments.iter().all(|argument| argument.name != result.name));
        self
    }

    /// Gives a reply that is a list of objects as the one result.
    fn listing(self, name: &'static str, fields: impl Into<Vec<Field>>) -> Self {
        self.giving([list(name, LIST, fields)])
    }
}

#[async_trait]
impl DataSource for Lookup {
    fn schema(&self) -> Block {
        let id =
            self.arguments.iter().all(|argument| argument.name != "id").then(|| computed("id", Type::String));
        Block::new(self.arguments.iter().cloned().chain(self.results.iter().map(Field::as_result)).chain(id))
    }

    async fn read(&self, context: &Context, mut config: Value) -> Result<Value> {
        let reply = (self.call)(context.client()?, &config).await;
        let reply =
            reply.map_err(|error| Diagnostic::api(&format!("read {}", self.noun), self.needs, &error))?;
        let reply = (self.prepare)(reply, &config);
        let reply = if reply.is_array() { json!({LIST: reply}) } else { reply };
        for (name, result) in field::read(&self.results, &reply, &Value::Null, History::Imported).entries() {
            config.set(name, result.clone());
        }
        if config["id"].is_null() {
            config.set("id", self.id.map_or_else(|| self.noun.to_owned(), |id| id(&config)));
        }
        Ok(config)
    }
}

fn list(name: &'static str, key: &'static str, fields: impl Into<Vec<Field>>) -> Field {
    nested(name, key, Nesting::List, fields)
}

fn option(name: &'static str) -> Attribute {
    optional(name, Type::String)
}

/// Narrows a list by the arguments `prefix` and `filter`.
fn narrowed(call: Call<Json>, config: &Value) -> Call<Json> {
    call.maybe("prefix", config["prefix"].given()).maybe("filter", config["filter"].given())
}

fn entries(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}
