//! How jobs differ from their files.

use serde::Serialize;
use yurta_client::Difference;
use yurta_model::Timestamp;

use super::View;
use super::layout::{Table, counted, indent, page, printable};

/// Stands for a value that may hold secrets.
pub(crate) const MASKED: &str = "(masked)";

/// How much of a value a table shows.
const MAX_VALUE: usize = 60;

/// A job that is not as its file says.
#[derive(Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Drifted {
    pub(crate) file: String,
    #[serde(rename = "ID")]
    pub(crate) id: String,
    pub(crate) namespace: String,
    /// A job with a `multiregion` block is compared in each of its regions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) region: Option<String>,
    pub(crate) state: State,
    pub(crate) differences: Vec<Difference>,
    pub(crate) live: Option<Author>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Changed,
    Stopped,
    /// Its file, in JSON, says that it is stopped.
    Started,
    Missing,
}

/// Who made the live version, and when.
#[derive(Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Author {
    pub(crate) version: u64,
    pub(crate) submit_time: Timestamp,
    pub(crate) token_accessor: String,
    pub(crate) token_name: String,
}

pub(crate) fn report(drifted: &[Drifted], compared: usize, failed: usize, view: &View) -> String {
    let jobs = counted(compared as u64, "job");
    let mut summary = match drifted.chunk_by(|a, b| a.region.is_some() && a.file == b.file).count() {
        0 => format!("No drift in {jobs}."),
        count => format!("Drift in {count} of {jobs}."),
    };
    if failed > 0 {
        summary += &format!(" {} could not be compared.", counted(failed as u64, "file"));
    }
    page(drifted.iter().map(|job| describe(job, view)).chain([summary]))
}

fn describe(job: &Drifted, view: &View) -> String {
    let state = match job.state {
        State::Changed => "differs from",
        State::Stopped => "is stopped, unlike",
        State::Started => "is not stopped, unlike",
        State::Missing => "is not in the cluster, but is in",
    };
    let region = job.region.as_ref().map(|region| format!(" of region {region:?}")).unwrap_or_default();
    let Drifted { id, namespace, file, .. } = job;
    let title = printable(&format!("Job {id:?} in namespace {namespace:?}{region} {state} {file}"));
    let author = job.live.as_ref().map(|Author { version, submit_time, token_accessor, token_name }| {
        let who = match (token_name.as_str(), token_accessor.as_str()) {
            (_, "") => "no recorded token".to_owned(),
            ("", accessor) => format!("the token {accessor:?}"),
            (name, accessor) => format!("the token {name:?} ({})", printable(accessor)),
        };
        format!("Version {version} was submitted at {} with {who}.", view.time(*submit_time))
    });
    let rows = job.differences.iter().map(|it| {
        let [wanted, live] = excerpts([&it.wanted, &it.live]);
        cells![it.field, wanted, live]
    });
    let details = author.into_iter().chain(Table::new("Field|File|Cluster", rows).if_any());
    [title].into_iter().chain(details.map(|text| indent(&text, "  "))).collect::<Vec<_>>().join("\n")
}

/// Long values are cut to the place where they start to differ.
fn excerpts(values: [&Option<String>; 2]) -> [String; 2] {
    let [one, other] = values.map(|value| value.as_deref().unwrap_or_default());
    let shared = one.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    let is_long = [one, other].iter().any(|text| text.chars().count() > MAX_VALUE);
    let start = if is_long { shared.saturating_sub(MAX_VALUE / 3) } else { 0 };
    values.map(|value| match value.as_deref() {
        None => String::new(),
        Some("") => "\"\"".to_owned(),
        Some(text) => {
            let dots = |cut| if cut { "..." } else { "" };
            let part: String = text.chars().skip(start).take(MAX_VALUE).collect();
            [dots(start > 0), &part.replace('\n', "\\n"), dots(text.chars().count() > start + MAX_VALUE)]
                .concat()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_value_is_cut_to_where_it_differs() {
        let [one, other] = ["a", "b"].map(|end| Some("x".repeat(500) + end));
        assert_eq!(excerpts([&one, &other]), ["a", "b"].map(|end| format!("...{}{end}", "x".repeat(20))));
    }
}
