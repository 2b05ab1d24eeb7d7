//! The calls about one job.

use std::fmt;

use serde_json::Value as Json;
pub(super) use yurta_client::finds_change;
use yurta_client::{Client, Error};
use yurta_model::api::{DeregisterOptions, PlanReply, PlanRequest};
use yurta_model::{Deployment, Evaluation};

use crate::diagnostic::{Diagnostic, Result};
use crate::resource::Context;
use crate::value::Value;

/// Where a job is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub id: String,
    pub namespace: String,
    /// `None` is the provider's region.
    pub region: Option<String>,
}

impl Place {
    /// The place of the job in a state.
    pub(super) fn of_state(state: &Value) -> Self {
        Self {
            id: state["id"].text().to_owned(),
            namespace: state["namespace"].given().unwrap_or("default").to_owned(),
            region: state["region"].given().map(str::to_owned),
        }
    }

    /// Where a submitted job goes. One that names no region stays in that of `prior`.
    pub(super) fn of_job(job: &Json, prior: &Value) -> Self {
        let field = |name: &str| job[name].as_str().filter(|text| !text.is_empty());
        // A server takes `global` to mean its own region.
        let region = field("Region").filter(|region| *region != "global").or(prior["region"].given());
        Self {
            id: field("ID").or(field("Name")).unwrap_or_default().to_owned(),
            namespace: field("Namespace").unwrap_or("default").to_owned(),
            region: region.map(str::to_owned),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job {:?} in namespace {:?}", self.id, self.namespace)
    }
}

/// One job in the cluster.
pub(super) struct Remote {
    pub client: Client,
    pub place: Place,
}

impl Remote {
    pub(super) fn new(context: &Context, place: Place) -> Result<Self> {
        let client = context.client()?.in_namespace(&place.namespace);
        let client = place.region.as_ref().map_or_else(|| client.clone(), |region| client.in_region(region));
        Ok(Self { client, place })
    }

    /// Says that a call failed, and which capability it takes.
    pub(super) fn failed(&self, verb: &str, capability: &str, error: &Error) -> Diagnostic {
        let needs = format!("the capability {capability:?} in namespace {:?}", self.place.namespace);
        Diagnostic::api(&format!("{verb} {}", self.place), &needs, error)
    }

    /// The job, or `None` if the server says that there is none.
    pub(super) async fn get(&self) -> Result<Option<Json>> {
        let found = self.client.job(&self.place.id).raw().found().await;
        match found.map_err(|error| self.failed("read", "read-job", &error))? {
            Some(job) if !job["JobModifyIndex"].is_u64() => {
                Err(Diagnostic::new(format!("Cannot read {}", self.place), "The reply is not a job."))
            }
            found => Ok(found),
        }
    }

    /// The job, which must exist.
    pub(super) async fn existing(&self) -> Result<Json> {
        let missing = || Diagnostic::new("No such job", format!("The server has no {}.", self.place));
        self.get().await?.ok_or_else(missing)
    }

    /// Asks what registering `job` would do.
    pub(super) async fn plan(&self, job: &Json, policy_override: bool) -> Result<PlanReply> {
        let request =
            PlanRequest { job: Some(job.clone()), diff: true, policy_override, ..Default::default() };
        let reply = self.client.plan_job(&self.place.id, &request).await;
        reply.map_err(|error| self.failed("plan", "submit-job", &error))
    }

    pub(super) async fn deployments(&self) -> yurta_client::Result<Vec<Deployment>> {
        self.client.job_deployments(&self.place.id, false).await
    }

    /// The job's evaluations, and then its deployments.
    pub(super) async fn rollout(&self) -> yurta_client::Result<(Vec<Evaluation>, Vec<Deployment>)> {
        let evals = self.client.job_evaluations(&self.place.id).await?;
        Ok((evals, self.deployments().await?))
    }

    /// The value of `allocation_ids` for a resource with these arguments.
    pub(super) async fn allocation_ids(&self, arguments: &Value) -> Result<Value> {
        if !arguments["read_allocation_ids"].is_true() {
            return Ok(Value::List(vec![]));
        }
        let allocs = self.client.job_allocations(&self.place.id, false).await;
        let allocs = allocs.map_err(|error| self.failed("list the allocations of", "read-job", &error))?;
        Ok(allocs.iter().map(|alloc| alloc.id.to_string()).collect())
    }

    /// Stops the job. If the reply is an error, a read says whether it has stopped all the same.
    pub(super) async fn stop(&self, purge: bool, global: bool) -> Result<()> {
        let options = DeregisterOptions { purge, global, ..DeregisterOptions::default() };
        let Err(error) = self.client.deregister_job(&self.place.id, &options).await else { return Ok(()) };
        match self.get().await {
            // It may have stopped here and not in another region.
            Ok(Some(_)) if global => Err(self.failed("stop", "submit-job", &error)),
            Ok(None) => Ok(()),
            Ok(Some(job)) if !purge && job["Stop"] == true => Ok(()),
            _ => Err(self.failed("stop", "submit-job", &error)),
        }
    }
}
