//! Turns a draft into the job that a server stores.

mod canonical;
mod connect;
mod identities;
mod implied;
mod inherit;
mod regions;
mod retired;

use std::collections::BTreeMap;

pub use canonical::canonicalize;
pub(crate) use connect::{MAX_CONNECT_PARTS, connect_parts};

use crate::schema::{Node, copy, overlay};
use crate::{Findings, Identity, Job, JobDraft, Path, Rejected, validate};

/// The settings of the server that bear on a job.
#[derive(Clone, Debug, PartialEq)]
pub struct Context {
    /// The region of a job that names none, or `global`.
    pub region: String,
    /// `job_default_priority`.
    pub default_priority: i32,
    /// `job_max_priority`.
    pub max_priority: i32,
    /// `job_max_count`: the most allocations that a job may ask for. Zero is no limit.
    pub max_count: u64,
    /// Each Vault cluster's `default_identity`.
    pub vault_identities: BTreeMap<String, Identity>,
    /// Each Consul cluster's `service_identity`.
    pub consul_service_identities: BTreeMap<String, Identity>,
    /// Each Consul cluster's `task_identity`.
    pub consul_task_identities: BTreeMap<String, Identity>,
}

impl Default for Context {
    fn default() -> Self {
        let Job { region, priority, .. } = Job::default();
        Self {
            region,
            default_priority: priority,
            max_priority: 100,
            max_count: 50_000,
            vault_identities: BTreeMap::new(),
            consul_service_identities: BTreeMap::new(),
            consul_task_identities: BTreeMap::new(),
        }
    }
}

/// A job that may be registered.
#[derive(Clone, Debug, PartialEq)]
pub struct Admitted {
    /// The job as it is stored.
    pub job: Job,
    /// What deserves a second look. See also [`unsupported`](crate::unsupported).
    pub warnings: Vec<crate::Problem>,
}

/// Resolves and validates a draft, and reports every mistake of both steps at once.
pub fn admit(draft: JobDraft, context: &Context) -> Result<Admitted, Rejected> {
    let (job, mut findings) = resolve_all(draft, context)?;
    findings.absorb(validate(&job, context));
    if findings.errors.is_empty() { Ok(Admitted { job, warnings: findings.warnings }) } else { Err(findings) }
}

/// Adds inheritance, defaults and all that a server implies. Resolving the result changes nothing.
///
/// It fails only where a value cannot be held, such as a negative count or an unknown word.
pub fn resolve(draft: JobDraft, context: &Context) -> Result<Job, Rejected> {
    let (job, findings) = resolve_all(draft, context)?;
    if findings.errors.is_empty() { Ok(job) } else { Err(findings) }
}

/// A value that does not fit is reported and left at its default.
fn resolve_all(mut draft: JobDraft, context: &Context) -> Result<(Job, Findings), Rejected> {
    inherit::check_names(&draft)?;
    let mut findings = retired::drop_retired(&mut draft);
    regions::localize(&mut draft, &context.region);
    inherit::inherit(&mut draft, context);
    inherit::summarize_update(&mut draft);
    let mut job = Job::default();
    overlay(draft.view(), &mut job, &Path::default(), &mut findings);
    let mut findings = findings.described(&draft);
    for unknown in draft.unknown_fields.into_iter().flatten() {
        let (subject, message) = ("the JSON key".to_owned(), unknown);
        findings.warn(crate::Problem { path: Path::default(), subject, message, help: None });
    }

    implied::complete(&mut job);
    for group in &mut job.task_groups {
        connect::inject(group, &job.id, &job.name);
        identities::assign(group, context);
        implied::constrain(group);
    }
    Ok((job, findings))
}

impl From<&Job> for JobDraft {
    fn from(job: &Job) -> Self {
        let mut draft = Self::default();
        copy(job, &mut draft);
        draft
    }
}

impl Job {
    /// Keeps the count of each group that `old` also has, as `-preserve-counts` asks.
    pub fn preserve_counts(&mut self, old: &Job) {
        for group in &mut self.task_groups {
            group.count = old.group(&group.name).map_or(group.count, |old| old.count);
        }
    }

    /// Keeps the resources of each task that `old` also has, as `-preserve-resources` asks.
    pub fn preserve_resources(&mut self, old: &Job) {
        for group in &mut self.task_groups {
            let Some(old) = old.group(&group.name) else { continue };
            for task in &mut group.tasks {
                if let Some(old) = old.task(&task.name) {
                    task.resources.clone_from(&old.resources);
                }
            }
        }
    }
}
