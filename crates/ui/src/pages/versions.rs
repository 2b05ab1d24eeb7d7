//! Who changed a job, how, and what that did to its tasks.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use yurta_job::JobDiff;
use yurta_model::api::{FlatJob, VersionsReply};
use yurta_model::{AclToken, JobKey};
use yurta_wording::effects::of_changes;

use super::job::Heading;
use super::job_actions;
use crate::action::Action;
use crate::changes::{Diff, Effects};
use crate::failure::{Failure, Result};
use crate::layout::{Outcome, page};
use crate::link::Link;
use crate::show::Time;
use crate::visit::Visit;

/// The page that compares two versions of `job`.
pub(super) fn between(job: &Link, from: u64, to: u64) -> Link {
    job.then("versions").with("from", from).with("to", to)
}

#[derive(Template)]
#[template(path = "job_versions.html")]
struct Versions<'a> {
    v: &'a Visit,
    heading: Heading<'a>,
    timeline: Vec<Entry>,
    comparison: Option<Comparison>,
    /// The versions that the form offers to compare.
    chosen: (u64, u64),
}

struct Entry {
    job: FlatJob,
    author: Option<String>,
    /// `None` unless the version before it is kept.
    step: Option<Step>,
    /// Where going back to it begins, unless it is the current one.
    revert: Option<Link>,
}

/// From one version to another.
struct Step {
    diff: Diff,
    effects: Effects,
    /// What it does instead, if it stops or starts the job.
    turn: Option<&'static str>,
}

struct Comparison {
    step: Step,
    revert: Option<Action>,
}

pub(crate) async fn show(v: &Visit, key: &JobKey) -> Outcome {
    let heading = Heading::read(v, key, "versions").await?;
    let route = v.v1_job(key).then("versions").with("effects", true).with("show_values", true);
    let reply: VersionsReply = v.api.get(route.clone()).await?;
    let (authors, current) = (authors(v, &reply.versions).await, heading.job.version);
    let entry = |job: &FlatJob| Entry {
        job: job.clone(),
        author: authors.get(job.nomad_token_id.as_str()).cloned(),
        step: job.version.checked_sub(1).and_then(|before| step(&reply, before, job.version).ok()),
        revert: (job.version != current).then(|| between(&heading.link, current, job.version)),
    };
    let timeline = reply.versions.iter().map(entry).collect();
    let asked = v.query.maybe_number::<u64>("from")?.zip(v.query.maybe_number::<u64>("to")?);
    let comparison = match asked {
        Some((from, to)) => Some(Comparison {
            step: step(&v.api.get(route.with("effects_version", from)).await?, from, to)?,
            revert: (from == current && to != current).then(|| job_actions::revert(v, &heading.job, to)),
        }),
        None => None,
    };
    let chosen = asked.unwrap_or((reply.versions.get(1).map_or(current, |it| it.version), current));
    page(heading.title(), &Versions { v, heading, timeline, comparison, chosen })
}

/// The effects in `reply` must be those on the tasks of version `from`.
fn step(reply: &VersionsReply, from: u64, to: u64) -> Result<Step> {
    let spec = |number| {
        let found = reply.versions.iter().find(|it| it.version == number).map(|it| &*it.spec);
        found.ok_or_else(|| Failure::missing(format_args!("Version {number} is no longer kept.")))
    };
    let (old, new) = (spec(from)?, spec(to)?);
    let notes = reply.yurta.iter().flat_map(|history| &history.versions).find(|notes| notes.version == to);
    Ok(Step {
        diff: Diff::of(&JobDiff::between(Some(old), Some(new), true)),
        effects: Effects { passages: notes.map(|notes| of_changes(&notes.groups)).unwrap_or_default() },
        turn: match (old.stop, new.stop) {
            (false, true) => Some("The job stops, with all of its allocations."),
            (true, false) => Some("The job starts again."),
            _ => None,
        },
    })
}

/// The names of the tokens that made the versions, by accessor, as far as the visitor may read them.
async fn authors<'a>(v: &Visit, versions: &'a [FlatJob]) -> BTreeMap<&'a str, String> {
    let accessors: BTreeSet<_> = versions.iter().map(|job| job.nomad_token_id.as_str()).collect();
    let mut names = BTreeMap::new();
    for accessor in accessors.into_iter().filter(|accessor| !accessor.is_empty()) {
        let token = v.api.get::<AclToken>(v.v1("acl/token").then(accessor)).await.ok();
        let name = token.map(|token| token.name).filter(|name| !name.is_empty());
        names.insert(accessor, name.unwrap_or_else(|| format!("token {accessor:.8}")));
    }
    names
}
