//! The resource `nomad_job`, and the data sources about jobs.
//!
//! A server adds constraints, sidecars and defaults of its own to a job, so a jobspec is never compared with a
//! live job to decide on a write. Instead the [`record`] keeps what was last applied and what the server made of
//! it. The configuration is compared with the first, and the live job with the second.

mod apply;
mod arguments;
mod effects;
mod facts;
mod jobspec;
mod plan;
mod record;
mod refresh;
mod regions;
mod register;
mod remote;
mod rollout;
mod sources;
mod spec_map;
#[cfg(test)]
mod tests;
mod wanted;

use async_trait::async_trait;
pub(crate) use sources::{JobParser, JobSource};
use yurta_client::snapshot;

use crate::diagnostic::Result;
use crate::resource::{Change, Context, Failure, Plan, Resource, State};
use crate::schema::Block;
use crate::value::Value;

/// A job that Terraform registers, watches and stops.
pub(crate) struct Job;

#[async_trait]
impl Resource for Job {
    fn schema(&self) -> Block {
        arguments::schema()
    }

    fn validate(&self, _: &Context, config: &Value) -> Result<()> {
        arguments::timeout(config, "create").and(arguments::timeout(config, "update")).map(drop)
    }

    /// A new ID, namespace or region is an update too: it may come to light only at apply, when Terraform no
    /// longer accepts a replacement.
    async fn plan(&self, context: &Context, change: Change) -> Result<Plan> {
        Ok(Plan { state: plan::plan(context, change).await?, replace: vec![] })
    }

    async fn apply(&self, context: &Context, change: Change) -> std::result::Result<State, Failure> {
        apply::apply(context, change).await
    }

    async fn read(&self, context: &Context, state: State) -> Result<State> {
        refresh::read(context, state).await
    }

    async fn import(&self, context: &Context, id: &str) -> Result<State> {
        refresh::import(context, id).await
    }
}
