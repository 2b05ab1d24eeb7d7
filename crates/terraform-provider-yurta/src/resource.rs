//! What a resource and a data source must be able to do.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use serde_json::Value as Json;
use tokio_util::sync::CancellationToken;
use yurta_client::Client;

use crate::diagnostic::{Diagnostic, Result};
use crate::schema::Block;
use crate::value::Value;

/// What the `provider` block comes to.
pub(crate) struct Settings {
    pub(crate) client: Client,
    /// Whether plans may show values that could be secrets.
    pub(crate) show_values: bool,
}

/// The surroundings of one call from Terraform.
pub(crate) struct Context {
    /// Absent while the `provider` block depends on something that is not yet known.
    settings: Option<Arc<Settings>>,
    stop: CancellationToken,
    warnings: Mutex<Vec<Diagnostic>>,
}

impl Context {
    pub(crate) fn new(settings: Option<Arc<Settings>>, stop: CancellationToken) -> Self {
        Self { settings, stop, warnings: Mutex::default() }
    }

    /// The way to the cluster. There is none during validation, or while the provider's settings are unknown.
    pub(crate) fn client(&self) -> Result<&Client> {
        self.settings.as_ref().map(|settings| &settings.client).ok_or_else(|| {
            let detail = "The provider block depends on values that are known only after apply. \
                          Apply what it depends on first, with -target.";
            Diagnostic::new("The provider's settings are not known yet", detail)
        })
    }

    pub(crate) fn show_values(&self) -> bool {
        self.settings.as_ref().is_some_and(|settings| settings.show_values)
    }

    pub(crate) fn warn(&self, warning: Diagnostic) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(warning);
    }

    pub(crate) fn into_warnings(self) -> Vec<Diagnostic> {
        self.warnings.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does `work`, unless the operator interrupts Terraform first.
    pub(crate) async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let interrupted = || Diagnostic::new("Interrupted", "Terraform asked the provider to stop.");
        self.stop.run_until_cancelled(work).await.ok_or_else(interrupted)
    }
}

/// What Terraform keeps of one object.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct State {
    /// Null if there is no object.
    pub(crate) value: Value,
    /// Stored beside the value and never shown. Null if there is none.
    pub(crate) private: Json,
}

impl From<Value> for State {
    fn from(value: Value) -> Self {
        Self { value, private: Json::Null }
    }
}

/// A change to plan or to make.
#[derive(Clone, Debug, Default)]
pub(crate) struct Change {
    /// Null for a new object.
    pub(crate) prior: Value,
    /// The configuration as written. Null for a deletion.
    pub(crate) config: Value,
    /// To `plan`: the configuration with its defaults, and the prior values of other computed attributes.
    /// To `apply`: what `plan` returned. Null for a deletion.
    pub(crate) planned: Value,
    /// To `plan`: the prior private state. To `apply`: the one that `plan` returned.
    pub(crate) private: Json,
}

/// What a change will come to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    pub(crate) state: State,
    /// The attributes whose change needs a new object.
    pub(crate) replace: Vec<&'static str>,
}

/// Why a change was not made in full.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) error: Diagnostic,
    /// What to store. `None` keeps the prior value, with the private state that `apply` was given.
    pub(crate) state: Option<Box<State>>,
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Self { error, state: None }
    }
}

/// A kind of object that Terraform manages.
///
/// An interruption cancels every method but `apply`, which chooses where it can stop.
#[async_trait]
pub(crate) trait Resource: Send + Sync {
    fn schema(&self) -> Block;

    /// Checks a configuration, any part of which may be unknown.
    fn validate(&self, _context: &Context, _config: &Value) -> Result<()> {
        Ok(())
    }

    /// Adapts a stored state, which may be hashicorp/nomad's. It has been cut to the schema already, and
    /// its null arguments have their defaults.
    fn upgrade(&self, stored: Value) -> Value {
        stored
    }

    /// Plans a creation or an update. A deletion needs no plan.
    async fn plan(&self, context: &Context, change: Change) -> Result<Plan>;

    /// Creates, updates or deletes.
    async fn apply(&self, context: &Context, change: Change) -> std::result::Result<State, Failure>;

    /// Refreshes a state. A null value says that the object is gone.
    async fn read(&self, context: &Context, state: State) -> Result<State>;

    /// The state of the object that `id` names. Terraform passes it to `read` next.
    async fn import(&self, context: &Context, id: &str) -> Result<State>;
}

/// Something that Terraform only reads: a data source.
#[async_trait]
pub(crate) trait DataSource: Send + Sync {
    fn schema(&self) -> Block;

    /// Gives the configuration, which has its defaults, with the results added.
    async fn read(&self, context: &Context, config: Value) -> Result<Value>;
}
