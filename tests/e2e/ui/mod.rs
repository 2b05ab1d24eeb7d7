//! The web pages, as a browser without scripts has them.

mod pages;
mod signing_in;

use std::collections::BTreeMap;

use ureq::http::{HeaderMap, Request};
use yurta_testkit::Agent;

/// Keeps cookies, and follows no redirect unless asked to.
struct Visitor {
    address: String,
    cookies: BTreeMap<String, String>,
    http: ureq::Agent,
}

struct Page {
    status: u16,
    headers: HeaderMap,
    text: String,
}

impl Visitor {
    fn of(agent: &Agent) -> Self {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0);
        Self { address: agent.api.address.clone(), cookies: BTreeMap::new(), http: config.build().into() }
    }

    fn send(&mut self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Page {
        let cookies: Vec<_> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let request = Request::builder().method(method).uri(format!("{}{path}", self.address));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut reply =
            self.http.run(request.header("cookie", cookies.join("; ")).body(body).unwrap()).unwrap();
        for line in reply.headers().get_all("set-cookie") {
            let (name, rest) = line.to_str().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.into(), rest.split(';').next().unwrap().into());
        }
        let text = reply.body_mut().read_to_string().unwrap();
        Page { status: reply.status().as_u16(), headers: reply.headers().clone(), text }
    }

    fn follow(&mut self, page: Page) -> Page {
        if (300..400).contains(&page.status) { self.get(page.header("location")) } else { page }
    }

    fn get(&mut self, path: &str) -> Page {
        let page = self.send("GET", path, &[], "");
        self.follow(page)
    }

    fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Page {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let page = self.send("POST", path, &[("origin", &self.address.clone())], &body);
        self.follow(page)
    }
}

impl Page {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    fn shows(&self, words: &str) -> &Self {
        assert!(self.text.contains(words), "{words:?} is not in this {}:\n{}", self.status, self.text);
        self
    }

    /// The attribute value that follows `marker`.
    #[track_caller]
    fn value_after(&self, marker: &str) -> String {
        let (_, rest) = self.shows(marker).text.split_once(marker).unwrap();
        let entities = [("&#34;", "\""), ("&#39;", "'"), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")];
        let escaped = rest.split('"').next().unwrap().to_owned();
        entities.iter().fold(escaped, |text, (entity, plain)| text.replace(entity, plain))
    }

    #[track_caller]
    fn field(&self, name: &str) -> String {
        self.value_after(&format!("name=\"{name}\" value=\""))
    }
}
