//! `yurta status`.

use yurta_client::Client;
use yurta_model::api::{SearchContext, SearchReply, SearchRequest};

use super::{alloc, deployment, eval, job, node};
use crate::error::{Error, Exit, Result};
use crate::flags::Detail;

/// The kinds of object that have a status.
const KINDS: [SearchContext; 5] = [
    SearchContext::Jobs,
    SearchContext::Allocs,
    SearchContext::Nodes,
    SearchContext::Evals,
    SearchContext::Deployments,
];

#[derive(Debug, clap::Args)]
pub(super) struct Status {
    /// The ID of a job, allocation, node, evaluation or deployment, or a prefix of it; without one, list jobs
    id: Option<String>,
    #[command(flatten)]
    detail: Detail,
}

impl Status {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let Self { id, detail } = self;
        let Some(prefix) = id else { return job::Status::of(None, detail).run(client).await };
        let found =
            client.search(&SearchRequest { prefix: prefix.clone(), context: SearchContext::All }).await?;
        match meant(&found, &prefix)? {
            (SearchContext::Allocs, id) => alloc::Status::of(id, detail).run(client).await,
            (SearchContext::Nodes, id) => node::Status::of(id, detail).run(client).await,
            (SearchContext::Evals, id) => eval::Status::of(id, detail).run(client).await,
            (SearchContext::Deployments, id) => deployment::Status::of(id, detail).run(client).await,
            (_, id) => job::Status::of(Some(id), detail).run(client).await,
        }
    }
}

/// The match whose ID is `prefix`, or else the only one.
pub(super) fn meant(found: &SearchReply, prefix: &str) -> Result<(SearchContext, String)> {
    let of_kind = |kind: SearchContext| {
        found.matches.get(kind.as_str()).into_iter().flatten().map(move |id| (kind, id))
    };
    let matches: Vec<_> =
        KINDS.into_iter().flat_map(of_kind).filter(|(_, id)| id.starts_with(prefix)).collect();
    let (kind, prefix) = ("job, allocation, node, evaluation or deployment", prefix.to_owned());
    match (matches.iter().find(|(_, id)| **id == prefix), &matches[..]) {
        (Some((kind, id)), _) | (None, [(kind, id)]) => Ok((*kind, (*id).clone())),
        (None, []) => Err(Error::NotFound { kind, prefix }),
        (None, _) => {
            let lines: Vec<_> = matches.iter().map(|(kind, id)| format!("{kind:10}  {id}")).collect();
            Err(Error::Ambiguous { kind, prefix, matches: lines.join("\n") })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_named_like_the_start_of_an_id_is_still_found() {
        let matches = [("jobs", "db"), ("allocs", "db12"), ("namespaces", "db1")];
        let matches = matches.map(|(kind, id)| (kind.into(), vec![id.to_owned()])).into();
        let found = SearchReply { matches, ..SearchReply::default() };
        assert_eq!(meant(&found, "db").unwrap(), (SearchContext::Jobs, "db".into()));
        assert_eq!(meant(&found, "db1").unwrap(), (SearchContext::Allocs, "db12".into()));
        assert!(matches!(meant(&found, "d"), Err(Error::Ambiguous { .. })));
    }
}
