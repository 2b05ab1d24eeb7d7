//! How a job stands in each of its regions.

use std::time::Duration;

use askama::Template;
use askama::filters::HtmlSafe;
use yurta_job::Job;
use yurta_model::{Deployment, JobKey};

use crate::link::Link;
use crate::show::Status;
use crate::visit::Visit;

/// A region that is cut off must not hold up the page for longer.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Template)]
#[template(path = "parts/regions.html")]
pub(super) struct Regions {
    rows: Vec<Row>,
}

impl HtmlSafe for Regions {}

struct Row {
    name: String,
    link: Link,
    /// Its latest, or why that could not be read.
    rollout: Result<Option<Deployment>, String>,
}

impl Regions {
    pub(super) async fn of(v: &Visit, job: &Job) -> Self {
        let key = &JobKey::of(job);
        let row = |name: String| async move {
            let route = v.v1_job(key).then("deployment").with("region", &name);
            let rollout = match tokio::time::timeout(PATIENCE, v.api.watch(route)).await {
                Ok(read) => read.map_err(|failure| failure.message),
                Err(_) => Err("It does not answer.".to_owned()),
            };
            if rollout.is_err() {
                v.api.watches.poll();
            }
            Row { link: v.job_at(key).with("region", &name), name, rollout }
        };
        let names: Vec<_> = job.regions().map(str::to_owned).collect();
        Self { rows: futures::future::join_all(names.into_iter().map(row)).await }
    }
}
