//! Packs, their registries, and the jobs that they have deployed.

use std::collections::BTreeMap;

use yurta_model::api::JobStub;
use yurta_pack::{Metadata, Snapshot, Stamp, Variable};

use super::layout::{Table, fields, page, section};

pub(crate) fn info(pack: &Metadata, variables: &[Variable]) -> String {
    let short = |text: &str| {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        text.char_indices().nth(30).map_or(text.clone(), |(end, _)| format!("{}...", &text[..end]))
    };
    let rows = variables.iter().map(|it| {
        let [kind, default] = [(&it.kind, "any"), (&it.default, "(required)")]
            .map(|(text, or)| short(text.as_deref().unwrap_or(or)));
        cells![it.name, kind, default, it.description]
    });
    let about = pairs!["Pack Name" => pack.name, "Version" => pack.version, "Description" => pack.description, "Application URL" => pack.url];
    page([
        Some(fields(about)),
        section("Variables", Table::new("Name|Type|Default|Description", rows).if_any()),
    ])
}

const NO_REGISTRY: &str = "No registries. Add one with `yurta pack registry add NAME SOURCE`.";

/// Each pack comes with its name and version.
pub(crate) fn list(packs: &[(&Snapshot, String, String)]) -> String {
    let rows = packs.iter().map(|(from, name, version)| cells![name, version, from.registry, from.reference]);
    Table::new("Pack Name|Version|Registry|Ref", rows).or(NO_REGISTRY)
}

pub(crate) fn registries(snapshots: &[Snapshot]) -> String {
    let rows = snapshots
        .iter()
        .map(|it| cells![it.registry, it.reference, format!("{:.8}", it.commit), it.source()]);
    Table::new("Registry|Ref|Commit|Source", rows).or(NO_REGISTRY)
}

pub(crate) fn deployments(jobs: &[(Stamp, JobStub)]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for (stamp, job) in jobs {
        *counts.entry((&stamp.pack, &stamp.registry, &stamp.deployment, &job.namespace)).or_default() += 1;
    }
    let rows = counts
        .iter()
        .map(|((pack, registry, name, namespace), jobs)| cells![pack, registry, name, namespace, jobs]);
    Table::new("Pack Name|Registry|Deployment|Namespace|Jobs", rows).or("No packs are deployed")
}

pub(crate) fn jobs(jobs: &[(Stamp, JobStub)]) -> String {
    let rows = jobs.iter().map(|(stamp, job)| {
        let status = super::job::state(job.status, job.stop);
        cells![stamp.pack, stamp.registry, stamp.deployment, job.namespace, job.id, status]
    });
    Table::new("Pack Name|Registry|Deployment|Namespace|Job|Status", rows)
        .or("No jobs of that pack are deployed")
}
