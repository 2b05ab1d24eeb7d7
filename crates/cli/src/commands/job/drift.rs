//! `yurta job drift`.

use std::path::{Path, PathBuf};

use futures::StreamExt;
use serde_json::Value;
use yurta_client::snapshot::{Preserve, preserving};
use yurta_client::{Client, differences};
use yurta_job::JobDraft;
use yurta_model::{AclToken, Timestamp};

use super::client_for;
use crate::console::{note, say};
use crate::error::{Error, Exit, Result};
use crate::flags::{Format, Session};
use crate::job_file::assignment;
use crate::render::drift::{Author, Drifted, State};
use crate::render::{self, View};
use crate::{JobFileArgs, exit, input, regions};

/// How many jobs are asked about at once.
const PARALLEL: usize = 8;

#[derive(Debug, clap::Args)]
#[command(after_help = "Exits 0 if every job is as its file says, 2 if one is not, and 1 on an error.")]
pub(crate) struct Drift {
    /// Job files, or folders to search for them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Set a variable in each job that declares it; may be repeated
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment)]
    vars: Vec<(String, String)>,
    /// Read variables from a file; may be repeated
    #[arg(long = "var-file", value_name = "FILE")]
    var_files: Vec<String>,
    /// Do not count a group's count as drift
    #[arg(long)]
    preserve_counts: bool,
    /// Do not count a task's resources as drift
    #[arg(long)]
    preserve_resources: bool,
    /// Also show values that may hold secrets
    #[arg(long)]
    show_values: bool,
    #[command(flatten)]
    format: Format,
}

impl Drift {
    pub(crate) async fn run(self, session: &Session) -> Exit {
        let files = self.paths.iter().map(|path| job_files(path)).collect::<Result<Vec<_>>>()?.concat();
        let mut outcomes = futures::stream::iter(&files)
            .map(async |file| (file, self.compare(file, session).await))
            .buffered(PARALLEL);
        let (mut drifted, mut failed) = (Vec::new(), 0);
        while let Some((file, outcome)) = outcomes.next().await {
            match outcome {
                Ok(found) => drifted.extend(found),
                Err(error @ Error::Api(yurta_client::Error::Unreachable { .. })) => return Err(error),
                Err(error) => {
                    note(format_args!("{file} could not be compared:\n{}", error.report()));
                    failed += 1;
                }
            }
        }
        match self.format.is_data() {
            true => self.format.print(&drifted).map(drop)?,
            false => {
                say(render::drift::report(&drifted, files.len() - failed, failed, &View::current(false)))?
            }
        }
        Ok(match (failed, drifted.len()) {
            (0, 0) => exit::SUCCESS,
            (0, _) => exit::DRIFTED,
            _ => exit::FAILURE,
        })
    }

    async fn compare(&self, file: &str, session: &Session) -> Result<Vec<Drifted>> {
        let (args, style) = (
            JobFileArgs::one_of_many(file.into(), &self.vars, &self.var_files),
            session.colours.diagnostics(),
        );
        let loaded = args.load(style).await?;
        loaded.validate()?;
        let (draft, client) = (loaded.draft(), client_for(loaded.draft(), &session.client));
        let id = draft.id.clone().or(draft.name.clone()).unwrap_or_default();
        let namespace = client.chosen_namespace().unwrap_or("default").to_owned();
        if namespace == yurta_client::ALL_NAMESPACES {
            return Err(Error::refused("the job names no namespace, so -namespace must name one"));
        }
        // What `uuidv4()` gives is new at each reading, and so says nothing about the cluster.
        let reread = async || match file {
            "-" => Ok(None),
            _ => Ok(Some(serde_json::to_value(args.load(style).await?.draft())?)),
        };
        let mut found = Vec::new();
        for (region, client) in regions::destinations(draft, &client) {
            let missing = Drifted {
                file: file.into(),
                id: id.clone(),
                namespace: namespace.clone(),
                region,
                state: State::Missing,
                differences: vec![],
                live: None,
            };
            found.extend(self.compare_in(&client, draft, missing, reread()).await?);
        }
        Ok(found)
    }

    /// Fills in `drifted` from one region.
    async fn compare_in(
        &self,
        client: &Client,
        draft: &JobDraft,
        mut drifted: Drifted,
        reread: impl Future<Output = Result<Option<Value>>>,
    ) -> Result<Option<Drifted>> {
        let Some(live) = client.job(&drifted.id).raw().found().await? else { return Ok(Some(drifted)) };
        let preserve = Preserve { counts: self.preserve_counts, resources: self.preserve_resources };
        let wanted = preserving(&serde_json::to_value(draft)?, &live, preserve);
        drifted.differences = client.job_drift(&wanted, &live).await?;
        if !drifted.differences.is_empty()
            && let Some(again) = reread.await?
        {
            let again = differences(&preserving(&again, &live, preserve), &live);
            drifted.differences.retain(|difference| again.contains(difference));
        }
        for difference in drifted.differences.iter_mut().filter(|it| it.sensitive && !self.show_values) {
            difference
                .wanted
                .iter_mut()
                .chain(&mut difference.live)
                .for_each(|value| *value = render::drift::MASKED.into());
        }
        drifted.state = match (live["Stop"] == true, wanted["Stop"] == true) {
            (true, false) => State::Stopped,
            (false, true) => State::Started,
            _ if drifted.differences.is_empty() => return Ok(None),
            _ => State::Changed,
        };
        drifted.live = Some(author(client, &live).await);
        Ok(Some(drifted))
    }
}

async fn author(client: &Client, live: &Value) -> Author {
    let accessor = live["NomadTokenID"].as_str().unwrap_or_default().to_owned();
    // Only a management token may look up another, and the token may be gone. The accessor is shown all the same.
    let token = client.acl_read::<AclToken>(&accessor).await.ok();
    Author {
        version: live["Version"].as_u64().unwrap_or_default(),
        submit_time: Timestamp(live["SubmitTime"].as_i64().unwrap_or_default()),
        token_name: token.map(|token| token.name).unwrap_or_default(),
        token_accessor: accessor,
    }
}

/// A file that is named is taken for a job. In a folder, variable files, volumes and the like are passed over.
fn job_files(path: &Path) -> Result<Vec<String>> {
    if !path.is_dir() {
        return Ok(vec![path.to_string_lossy().into()]);
    }
    let mut files = Vec::new();
    for file in input::files_in(path, true)?.iter().map(|file| file.to_string_lossy()) {
        if [".nomad", ".hcl", ".json"].iter().any(|end| file.ends_with(end))
            && is_job(&file, &input::read_text(&file)?)
        {
            files.push(file.into_owned());
        }
    }
    match files.is_empty() {
        true => Err(Error::refused(format!("there is no job file in {}", path.display()))),
        false => Ok(files),
    }
}

fn is_job(name: &str, text: &str) -> bool {
    match name.ends_with(".json") {
        true => text.contains("\"TaskGroups\""),
        false => name.ends_with(".nomad") || name.ends_with(".nomad.hcl") || yurta_hcl::has_job_block(text),
    }
}
