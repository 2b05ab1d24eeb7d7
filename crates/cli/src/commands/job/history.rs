//! The commands about a job's versions.

use std::io::stdout;

use serde_json::{Value, json};
use yurta_client::Client;
use yurta_model::api::{TagRequest, VersionsReply};

use super::submit::Values;
use crate::commands::shell_word;
use crate::console::{finish, note};
use crate::error::{Error, Exit, Result};
use crate::flags::{Format, Session};
use crate::render::View;
use crate::render::diff::DiffStyle;
use crate::{lookup, render};

/// Every version of a job that is still kept, newest first, as the agent gave them.
pub(super) async fn raw_versions(client: &Client, id: &str) -> Result<Vec<Value>> {
    let reply = client.job_versions(id, false).raw().await?;
    Ok(reply["Versions"].as_array().cloned().unwrap_or_default())
}

async fn raw_version(client: &Client, id: &str, version: u64) -> Result<Value> {
    let found = raw_versions(client, id).await?.into_iter().find(|job| job["Version"] == version);
    found.ok_or_else(|| no_such_version(id, version))
}

fn no_such_version(id: &str, version: u64) -> Error {
    Error::refused(format!("job {id:?} has no version {version}; `job history` lists those that are kept"))
}

#[derive(Debug, clap::Args)]
pub(crate) struct Inspect {
    /// The job's ID or a prefix of it
    #[arg(required_unless_present = "Format")]
    job: Option<String>,
    /// Print this version in place of the current one
    #[arg(long, requires = "job")]
    version: Option<u64>,
    /// Print the job file that it was submitted as
    #[arg(long, conflicts_with = "Format")]
    hcl: bool,
    /// With -hcl, also print its variables to standard error
    #[arg(long, requires = "hcl")]
    with_vars: bool,
    #[command(flatten)]
    format: Format,
}

impl Inspect {
    pub(crate) async fn run(self, client: &Client) -> Exit {
        let Some(prefix) = &self.job else { return self.format.print(&client.jobs().raw().await?) };
        let (client, id) = lookup::job(client, prefix).await?;
        let job = match self.version {
            Some(version) => raw_version(&client, &id, version).await?,
            None => client.job(&id).raw().await?,
        };
        if !self.hcl {
            return self.format.print(&if self.format.is_data() { job } else { json!({"Job": job}) });
        }
        let version = job["Version"].as_u64().unwrap_or_default();
        let Some(kept) = client.job_submission(&id, version).found().await? else {
            return Err(Error::refused(format!(
                "version {version} of job {id:?} was not made from a job file"
            )));
        };
        if self.with_vars {
            let flags = kept.source.variable_flags.iter();
            flags.for_each(|(name, value)| note(shell_word(&format!("-var={name}={value}"))));
            note(&kept.source.variables);
        }
        finish(kept.source.source.strip_suffix('\n').unwrap_or(&kept.source.source))
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct History {
    /// The job's ID or a prefix of it
    job: String,
    /// Show how each version differs from the one before
    #[arg(long = "p", conflicts_with = "Format")]
    diffs: bool,
    /// With -p, compare with the version that has this tag
    #[arg(long, value_name = "TAG", requires = "diffs", conflicts_with = "diff_version")]
    diff_tag: Option<String>,
    /// With -p, compare with this version
    #[arg(long, value_name = "VERSION", requires = "diffs")]
    diff_version: Option<u64>,
    /// Print each version's whole definition
    #[arg(long, conflicts_with = "Format")]
    full: bool,
    /// Show only this version
    #[arg(long)]
    version: Option<u64>,
    #[command(flatten)]
    values: Values,
    #[command(flatten)]
    format: Format,
}

impl History {
    pub(super) async fn run(self, session: &Session) -> Exit {
        let (client, id) = lookup::job(&session.client, &self.job).await?;
        if self.format.is_data() || self.full {
            let code = match self.version {
                Some(version) => self.format.print(&raw_version(&client, &id, version).await?)?,
                None => self.format.print(&raw_versions(&client, &id).await?)?,
            };
            if !self.diffs {
                return Ok(code);
            }
        }
        let call = client.job_versions(&id, self.diffs).maybe("diff_tag", self.diff_tag);
        let call = self.values.ask(call.param("effects", true));
        let VersionsReply { versions, diffs, yurta, .. } =
            call.maybe("diff_version", self.diff_version).await?;
        if let Some(missing) = self.version.filter(|wanted| versions.iter().all(|job| job.version != *wanted))
        {
            return Err(no_such_version(&id, missing));
        }
        let (diffs, view) = (diffs.unwrap_or_default(), View::current(false));
        let style = DiffStyle { verbose: false, coloured: session.colours.suit(&stdout()) };
        let shown = versions
            .iter()
            .enumerate()
            .filter(|(_, job)| self.version.is_none_or(|wanted| job.version == wanted));
        let notes = yurta.unwrap_or_default().versions;
        let entries: Vec<_> = shown
            .map(|(at, job)| render::job::version(job, notes.get(at), diffs.get(at), style, &view))
            .collect();
        finish(entries.join("\n\n"))
    }
}

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Tag {
    /// Give a version a name
    Apply {
        /// The job's ID or a prefix of it
        job: String,
        /// The tag
        #[arg(long)]
        name: String,
        /// What is special about the version
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
        /// The version to tag, if not the current one
        #[arg(long)]
        version: Option<u64>,
    },
    /// Take a name away
    Unset {
        /// The job's ID or a prefix of it
        job: String,
        /// The tag
        #[arg(long)]
        name: String,
    },
}

impl Tag {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::Apply { job, name, description, version } => {
                let (client, id) = lookup::job(client, &job).await?;
                let version = match version {
                    Some(version) => version,
                    None => client.job(&id).await?.version,
                };
                let request =
                    TagRequest { version: Some(version), description: description.unwrap_or_default() };
                client.tag_version(&id, &name, &request).await?;
                finish(format_args!("Job version {version} tagged with name {name:?}"))
            }
            Self::Unset { job, name } => {
                let (client, id) = lookup::job(client, &job).await?;
                client.untag_version(&id, &name).await?;
                finish(format_args!("Tag {name:?} removed from job {id:?}"))
            }
        }
    }
}
