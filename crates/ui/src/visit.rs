//! One request for a page.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use yurta_model::{DEFAULT_NAMESPACE, JobKey};

use crate::Site;
use crate::api::Api;
use crate::failure::{Failure, Result};
use crate::guard::Guard;
use crate::link::Link;
use crate::session::{self, Visitor};

/// The API's own limits.
const MAX_FORM_BYTES: usize = 32 << 20;
const FORM_TIMEOUT: Duration = Duration::from_secs(120);
/// A field takes some tens of bytes, however short its text is.
const MAX_FIELDS: usize = 50_000;

pub(crate) struct Visit {
    pub site: Arc<Site>,
    pub head: Parts,
    pub query: Fields,
    pub form: Fields,
    pub api: Api,
    pub visitor: Visitor,
}

impl Visit {
    pub(crate) async fn begin(site: Arc<Site>, router: Router, head: Parts) -> Self {
        let query = Fields::parse(head.uri.query().unwrap_or_default().as_bytes());
        let api = Api::new(router, &head, session::token(&site.config, &head.headers));
        let mut visit = Self { site, head, query, form: Fields::default(), api, visitor: Visitor::default() };
        visit.visitor = Visitor::identify(&visit).await;
        visit
    }

    pub(crate) async fn read_form(&mut self, body: Body) -> Result<()> {
        if self.is_post() {
            self.form = Fields::receive(body).await?;
        }
        Ok(())
    }

    pub(crate) fn is_post(&self) -> bool {
        self.head.method == Method::POST
    }

    pub(crate) fn guard(&self) -> Guard<'_> {
        Guard::of(&self.site.config, &self.head.headers)
    }

    /// The region that the page is about. It is in every address, so that two tabs can be in two regions.
    pub(crate) fn region(&self) -> &str {
        self.query.or("region", &self.site.config.region)
    }

    /// A route of the API.
    pub(crate) fn v1(&self, path: &str) -> Link {
        Link::new(format!("/v1/{path}")).with("region", self.query.text("region"))
    }

    pub(crate) fn v1_job(&self, job: &JobKey) -> Link {
        self.v1("job").then(&job.id).with("namespace", &job.namespace)
    }

    /// A page.
    pub(crate) fn ui(&self, path: &str) -> Link {
        Link::new(format!("/ui/{path}")).with("region", self.query.text("region"))
    }

    /// This page, less what belongs to this one visit.
    pub(crate) fn here(&self) -> Link {
        let kept = self.query.0.iter().filter(|(name, _)| !["done", "ott"].contains(&name.as_str()));
        kept.fold(Link::new(self.head.uri.path()), |link, (name, value)| link.with(name, value))
    }

    pub(crate) fn job(&self, namespace: impl Display, id: impl Display) -> Link {
        self.ui("jobs").then(format_args!("{id}@{namespace}"))
    }

    pub(crate) fn job_at(&self, key: &JobKey) -> Link {
        self.job(&key.namespace, &key.id)
    }

    pub(crate) fn alloc(&self, id: impl Display) -> Link {
        self.ui("allocations").then(id)
    }

    pub(crate) fn node(&self, id: impl Display) -> Link {
        self.ui("clients").then(id)
    }

    pub(crate) fn eval(&self, id: impl Display) -> Link {
        self.ui("evaluations").with("currentEval", id)
    }

    /// Splits `NAME@NAMESPACE`. A namespace has no `@`, but a name may.
    pub(crate) fn scoped<'a>(&'a self, name: &'a str) -> (&'a str, &'a str) {
        name.rsplit_once('@').unwrap_or_else(|| (name, self.query.or("namespace", DEFAULT_NAMESPACE)))
    }
}

/// A query or a form.
#[derive(Default)]
pub(crate) struct Fields(BTreeMap<String, String>);

impl Fields {
    async fn receive(body: Body) -> Result<Self> {
        let too_large = |message| Failure::new(StatusCode::PAYLOAD_TOO_LARGE, message);
        let bytes = tokio::time::timeout(FORM_TIMEOUT, axum::body::to_bytes(body, MAX_FORM_BYTES))
            .await
            .map_err(|_| Failure::new(StatusCode::REQUEST_TIMEOUT, "The form did not arrive in 2 minutes."))?
            .map_err(|_| too_large("The form broke off, or is above 32 MiB."))?;
        match bytes.split(|byte| *byte == b'&').nth(MAX_FIELDS) {
            Some(_) => Err(too_large("The form has more than 50,000 fields.")),
            None => Ok(Self::parse(&bytes)),
        }
    }

    /// Browsers send each line end as CRLF, whatever the text that they were given had.
    fn parse(bytes: &[u8]) -> Self {
        let pairs = form_urlencoded::parse(bytes);
        Self(pairs.map(|(name, value)| (name.into_owned(), value.replace("\r\n", "\n"))).collect())
    }

    /// Empty if there is no such field.
    pub(crate) fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub(crate) fn or<'a>(&'a self, name: &str, fallback: &'a str) -> &'a str {
        if self.has(name) { self.text(name) } else { fallback }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        !self.text(name).is_empty()
    }

    pub(crate) fn number<T: FromStr>(&self, name: &str) -> Result<T> {
        let text = self.text(name);
        let unfit = |_| format!("`{name}` must be a whole number of zero or more, but is \"{text:.64}\".");
        text.trim().parse().map_err(unfit).map_err(Failure::invalid)
    }

    pub(crate) fn maybe_number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.has(name).then(|| self.number(name)).transpose()
    }

    /// The fields whose names start with `prefix`, by the rest of their names.
    pub(crate) fn under(&self, prefix: &str) -> BTreeMap<String, String> {
        let stripped =
            |(name, value): (&String, &String)| Some((name.strip_prefix(prefix)?.into(), value.clone()));
        self.0.iter().filter_map(stripped).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_form_is_limited_in_time_and_in_fields() {
        let status = async |body| Fields::receive(body).await.err().map(|failure| failure.status.as_u16());
        let endless = Body::from_stream(futures::stream::pending::<std::io::Result<String>>());
        assert_eq!(status(endless).await, Some(408));
        assert_eq!(status("a&".repeat(MAX_FIELDS).into()).await, Some(413));
        assert_eq!(status("a=1&b=2".into()).await, None);
    }
}
