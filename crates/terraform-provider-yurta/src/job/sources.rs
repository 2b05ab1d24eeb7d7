//! The data sources `nomad_job` and `nomad_job_parser`.

use async_trait::async_trait;
use yurta_model::api::ParseRequest;

use super::facts;
use super::remote::{Place, Remote};
use super::snapshot::items;
use crate::diagnostic::{Diagnostic, Result};
use crate::resource::{Context, DataSource};
use crate::schema::{Block, Type, computed, optional, required};
use crate::value::Value;

/// Describes a job in the cluster.
pub(crate) struct JobSource;

#[async_trait]
impl DataSource for JobSource {
    fn schema(&self) -> Block {
        let own = [
            required("job_id", Type::String),
            optional("namespace", Type::String).or("default"),
            computed("datacenters", Type::String.list()),
            computed("modify_index", Type::Number),
            computed("job_modify_index", Type::Number),
        ];
        Block::new(own.into_iter().chain(facts::attributes()))
    }

    async fn read(&self, context: &Context, mut config: Value) -> Result<Value> {
        let place = Place { id: config["job_id"].text().to_owned(), ..Place::of_state(&config) };
        let job = Remote::new(context, place)?.existing().await?;
        facts::fill(&mut config, &job);
        config.set("datacenters", Value::from_iter(items(&job["Datacenters"]).to_vec()));
        config.set("modify_index", job["ModifyIndex"].clone());
        config.set("job_modify_index", job["JobModifyIndex"].clone());
        Ok(config)
    }
}

/// Has the server turn a job file into JSON.
pub(crate) struct JobParser;

#[async_trait]
impl DataSource for JobParser {
    fn schema(&self) -> Block {
        Block::new([
            required("hcl", Type::String),
            optional("canonicalize", Type::Bool).or(false),
            optional("variables", Type::String).or(""),
            computed("id", Type::String),
            computed("json", Type::String),
        ])
    }

    async fn read(&self, context: &Context, mut config: Value) -> Result<Value> {
        let request = ParseRequest {
            job_hcl: config["hcl"].text().to_owned(),
            variables: config["variables"].text().to_owned(),
            canonicalize: config["canonicalize"].is_true(),
        };
        let parsed = context.client()?.parse_job(&request).raw().await;
        let needs = "the capability \"parse-job\" or \"submit-job\"";
        let job = parsed.map_err(|error| Diagnostic::api("parse the job", needs, &error).at("hcl"))?;
        config.set("id", job["ID"].clone());
        config.set("json", job.to_string());
        Ok(config)
    }
}
