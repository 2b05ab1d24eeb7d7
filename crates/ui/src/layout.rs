//! The frame around every page.

use std::time::Duration;

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};

use crate::failure::{Failure, Result};
use crate::link::Link;
use crate::routes;
use crate::visit::Visit;

/// A page that says the servers are away should not wait for them a second time.
const REGIONS_WAIT: Duration = Duration::from_secs(2);

/// The first segment of each address in the menu, and its name, by heading.
const MENU: [(&str, &[(&str, &str)]); 2] = [
    (
        "Workloads",
        &[
            ("jobs", "Jobs"),
            ("services", "Services"),
            ("variables", "Variables"),
            ("evaluations", "Evaluations"),
        ],
    ),
    ("Cluster", &[("clients", "Nodes"), ("servers", "Servers"), ("revocations", "Revocations")]),
];

/// What a page says after an action. An address names only the key, so that no link can put words on a page.
const NOTICES: &[(&str, &str)] = &[
    ("submit", "The job is submitted."),
    ("stop", "The job is stopping."),
    ("stop-all", "The job is stopping in all of its regions."),
    ("purge", "The job is purged."),
    ("start", "The job is starting."),
    ("scale", "The count is set."),
    ("revert", "The job is reverted."),
    ("launch", "The job is launched."),
    ("dispatch", "The job is dispatched."),
    ("promote", "The canaries are promoted."),
    ("pause", "The rollout is paused."),
    ("resume", "The rollout goes on."),
    ("unblock", "The rollout is unblocked."),
    ("fail", "The rollout is marked as failed."),
    ("restart", "The node has taken the request to restart."),
    ("stop-alloc", "The allocation is stopping."),
    ("drain", "The drain has begun."),
    ("undrain", "The drain is cancelled."),
    ("eligible", "The node takes new work."),
    ("ineligible", "The node takes no new work."),
    ("save", "The variable is saved."),
    ("delete", "The variable is deleted."),
    ("retry", "The revocation will be tried again now."),
    ("forget", "The revocation is forgotten."),
];

pub(crate) type Outcome = Result<Answer>;

pub(crate) enum Answer {
    Page { title: String, content: String },
    Other(Response),
}

pub(crate) fn page(title: impl Into<String>, content: &impl Template) -> Outcome {
    Ok(Answer::Page { title: title.into(), content: content.render()? })
}

pub(crate) fn see(link: impl ToString) -> Response {
    Redirect::to(&link.to_string()).into_response()
}

pub(crate) fn go_to(link: Link) -> Outcome {
    Ok(Answer::Other(see(link)))
}

/// Goes to a page that confirms the action which the form named.
pub(crate) fn done(visit: &Visit, link: Link) -> Outcome {
    go_to(link.with("done", visit.form.text("do")))
}

#[derive(Template)]
#[template(path = "layout.html")]
struct Layout<'a> {
    v: &'a Visit,
    title: String,
    content: String,
    section: &'static str,
    notice: Option<&'static str>,
    regions: Vec<String>,
    theme: &'static str,
    stamp: Option<String>,
}

impl Layout<'_> {
    fn is_in(&self, section: &str) -> bool {
        self.section == section
    }
}

#[derive(Template)]
#[template(path = "failure.html")]
struct Failed<'a> {
    v: &'a Visit,
    failure: &'a Failure,
}

pub(crate) async fn respond(v: &Visit, outcome: Outcome) -> Response {
    let stamp = v.api.watches.stamp().filter(|_| outcome.is_ok());
    let (status, title, content) = match outcome {
        Ok(Answer::Other(response)) => return response,
        Ok(Answer::Page { title, content }) => (StatusCode::OK, title, content),
        Err(failure) if failure.is_denial() && must_sign_in(v) => return see(v.sign_in()),
        Err(failure) => {
            let content = Failed { v, failure: &failure }.to_string();
            (failure.status, failure.heading().to_owned(), content)
        }
    };
    let regions = tokio::time::timeout(REGIONS_WAIT, v.api.get(Link::new("/v1/regions"))).await;
    let layout = Layout {
        v,
        title,
        content,
        section: section(v),
        notice: NOTICES.iter().find(|(key, _)| *key == v.query.text("done")).map(|(_, text)| *text),
        regions: regions.ok().and_then(Result::ok).unwrap_or_default(),
        theme: theme(v),
        stamp,
    };
    (status, Html(layout.to_string())).into_response()
}

fn must_sign_in(v: &Visit) -> bool {
    v.site.config.acl.enabled && v.visitor.token.is_none() && !v.is_post()
}

fn section(v: &Visit) -> &'static str {
    let segments = routes::segments(v.head.uri.path());
    let first = segments.first().map(|first| if first == "allocations" { "jobs" } else { first });
    let mut sections = MENU.iter().flat_map(|(_, entries)| *entries).map(|(section, _)| *section);
    sections.find(|section| Some(*section) == first).unwrap_or_default()
}

/// The script keeps the visitor's choice in a cookie, so that a page never starts out in the other theme.
fn theme(v: &Visit) -> &'static str {
    let cookies = v.head.headers.get("cookie").map(|line| String::from_utf8_lossy(line.as_bytes()));
    let is_chosen = |theme: &&str| cookies.iter().any(|line| line.contains(&format!("yurta_theme={theme}")));
    ["light", "dark"].into_iter().find(is_chosen).unwrap_or("system")
}

impl Visit {
    /// The page for signing in, which then leads back here.
    pub(crate) fn sign_in(&self) -> Link {
        let is_there = self.head.uri.path().starts_with("/ui/settings");
        self.ui("settings/tokens")
            .with("next", if is_there { String::new() } else { self.here().to_string() })
    }

    /// What a page is about need not exist in another region, so a change of region leads to a list.
    fn in_region(&self, section: &str, region: &str) -> Link {
        self.ui(if section.is_empty() { "jobs" } else { section }).with("region", region)
    }
}

#[cfg(test)]
mod tests {
    use super::NOTICES;

    #[test]
    fn the_actions_on_several_regions_are_confirmed() {
        for verb in ["stop-all", "unblock"] {
            assert!(NOTICES.iter().any(|(key, _)| *key == verb), "{verb}");
        }
    }
}
