//! What moving a cluster would mean, and how it went.

use super::layout::{counted, fields, page, printable, section};

/// What would be different about one job.
#[derive(Debug, Default)]
pub(crate) struct Verdict {
    pub(crate) job: String,
    /// Why it would not run.
    pub(crate) blockers: Vec<String>,
    /// What it would run without.
    pub(crate) warnings: Vec<String>,
    /// The edits to `meta` that would do less than on Nomad.
    pub(crate) meta: Vec<String>,
}

/// What became of one object.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Copied,
    Replaced,
    Started,
    /// The same is already there.
    Present,
    /// It was not copied, for this reason.
    Left(String),
}

fn listed(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| format!("  {}", printable(&line))).collect::<Vec<_>>().join("\n")
}

pub(crate) fn report(
    address: &str,
    counts: &[(&str, usize)],
    verdicts: &[Verdict],
    left_behind: &[String],
) -> String {
    let jobs = verdicts.iter().flat_map(|Verdict { job, blockers, warnings, meta }| {
        let state = match (blockers.is_empty(), warnings.is_empty() && meta.is_empty()) {
            (false, _) => "cannot run",
            (true, false) => "runs, with differences",
            (true, true) => "runs",
        };
        let reasons = blockers.iter().chain(warnings).chain(meta).map(|reason| format!("  - {reason}"));
        [format!("{job}: {state}")].into_iter().chain(reasons)
    });
    let blocked = verdicts.iter().filter(|it| !it.blockers.is_empty()).count();
    let mut summary =
        format!("Yurta can run {} of {}.", verdicts.len() - blocked, counted(verdicts.len() as u64, "job"));
    if let count @ 1.. = verdicts.iter().filter(|it| !it.meta.is_empty()).count() {
        summary += &format!(
            "\nIn {}, a change to `meta` would disturb less than on Nomad. If a program reads NOMAD_META_* itself,\n\
             or a key is changed to force a deploy, add `meta {{ yurta_on_change = \"replace\" }}`.",
            counted(count as u64, "job")
        );
    }
    page([
        section(
            format_args!("Found at {address}"),
            listed(fields(counts.iter().copied()).lines().map(String::from)),
        ),
        section("Jobs", listed(jobs)),
        section("Never copied", listed(left_behind.iter().cloned())),
        Some(summary),
    ])
}

pub(crate) fn step(name: &str, outcome: &Outcome) -> String {
    let verb = match outcome {
        Outcome::Copied => "copied",
        Outcome::Replaced => "replaced",
        Outcome::Started => "started",
        Outcome::Present => "already here",
        Outcome::Left(_) => "NOT COPIED",
    };
    listed([format!("{name}: {verb}")])
}

pub(crate) fn summary(outcomes: &[(String, Outcome)]) -> String {
    let reason = |(name, outcome): &(String, Outcome)| match outcome {
        Outcome::Left(reason) => Some(format!("{name}: {reason}")),
        _ => None,
    };
    let left: Vec<_> = outcomes.iter().filter_map(reason).collect();
    let present = outcomes.iter().filter(|(_, outcome)| *outcome == Outcome::Present).count();
    let written = outcomes.len() - present - left.len();
    let counts = format!("{written} written, {present} already here, {} not copied", left.len());
    format!("\n{}", page([section("Could not be copied", listed(left)), Some(counts)]))
}
