//! The job that a configuration asks for.

use serde::Deserialize;
use serde_json::Value as Json;
use yurta_job::JobDraft;
use yurta_model::api::ValidateRequest;

use super::arguments;
use super::jobspec::{Jobspec, Reading, Seed};
use super::record::Record;
use super::regions::at_home;
use super::remote::Remote;
use crate::diagnostic::{Diagnostic, Result};
use crate::resource::{Change, Context};

/// Reads the configured jobspec as it would have been read at the last apply.
pub(super) async fn as_before(context: &Context, change: &Change, record: &Record) -> Result<Reading> {
    let jobspec = arguments::jobspec(&change.config);
    let is_unedited = !jobspec.allow_fs && jobspec == arguments::jobspec(&change.prior);
    let reading = match (jobspec.read(record.seed), &record.applied) {
        (Ok(reading), _) => Ok(reading),
        // The server read it then, and would draw other random values now.
        (Err(_), Some(applied)) if is_unedited => Ok(Reading { job: applied.clone(), ..Reading::default() }),
        (Err(mistakes), _) => ask_server(context, &jobspec, mistakes).await,
    }?;
    Ok(Reading { job: at_home(reading.job, &change.prior), ..reading })
}

/// Reads the configured jobspec with other random values.
pub(super) async fn with_seed(context: &Context, change: &Change, seed: Seed) -> Result<Json> {
    let jobspec = arguments::jobspec(&change.config);
    let reading = match jobspec.read(seed) {
        Ok(reading) => reading,
        Err(mistakes) => ask_server(context, &jobspec, mistakes).await?,
    };
    Ok(at_home(reading.job, &change.prior))
}

/// What our parser takes for a mistake may be syntax that a newer server knows.
async fn ask_server(context: &Context, jobspec: &Jobspec, mistakes: String) -> Result<Reading> {
    let invalid = |detail| Diagnostic::new("Invalid jobspec", detail).at("jobspec");
    let Some(client) = context.client().ok().filter(|_| !jobspec.json) else { return Err(invalid(mistakes)) };
    match client.parse_job(&jobspec.parse_request()).raw().await {
        Ok(job) => Ok(Reading { job, is_random: true, warnings: String::new() }),
        Err(error) if error.status().is_some_and(|status| status == 400) => Err(invalid(mistakes)),
        Err(error) => Err(invalid(format!("{mistakes}\nThe server could not read it either: {error}"))),
    }
}

/// Fails if both our rules and the server's find the job invalid. Ours alone may be out of date.
pub(super) async fn check(remote: &Remote, job: &Json) -> Result<()> {
    let admitted =
        JobDraft::deserialize(job).map(|draft| yurta_job::admit(draft, &yurta_job::Context::default()));
    let Ok(Err(mistakes)) = admitted else { return Ok(()) };
    match remote.client.validate_job(&ValidateRequest { job: Some(job) }).await {
        Ok(verdict) if verdict.error.is_empty() && verdict.validation_errors.is_empty() => Ok(()),
        // Without a verdict the apply decides.
        Err(error) if error.status().is_none_or(|status| status == 403) => Ok(()),
        _ => Err(Diagnostic::new("Invalid job", mistakes).at("jobspec")),
    }
}
