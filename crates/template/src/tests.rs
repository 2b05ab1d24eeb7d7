//! Tests of whole templates, through the public interface.

mod analysis;
mod data;
mod env_file;
mod language;
mod limits;
mod outside;

use std::collections::{BTreeMap, HashMap};

use crate::*;

/// All that a rendering depends on.
#[derive(Default)]
struct World {
    answers: HashMap<Query, Answer>,
    strict: bool,
    denied: Vec<String>,
    seed: u8,
}

fn parse(text: &str) -> Template {
    Template::parse(text, &Delimiters::default()).unwrap_or_else(|error| panic!("{text:.200}: {error}"))
}

fn variable(path: &str) -> Query {
    Query::Variable { path: path.into(), scope: Scope::default() }
}

fn service(name: &str) -> Query {
    Query::Service { name: name.into(), scope: Scope::default() }
}

impl World {
    /// A variable `nomad/jobs` and a service `web`.
    fn sample() -> Self {
        let meta =
            VariableMeta { namespace: "default".into(), path: "nomad/jobs".into(), ..Default::default() };
        let items = BTreeMap::from([("a".into(), "1".into()), ("b".into(), "two".into())]);
        let (name, tags) = (String::from("web"), vec!["z".to_string(), "a".into()]);
        let web = Instance {
            name: name.clone(),
            address: "127.0.0.1".into(),
            tags: tags.clone(),
            ..Default::default()
        };
        let answers = HashMap::from([
            (variable("nomad/jobs"), Answer::Variable(Some(Variable { meta: meta.clone(), items }))),
            (variable("nomad/jobs/p"), Answer::Variable(None)),
            (
                Query::Variables { prefix: "nomad".into(), scope: Scope::default() },
                Answer::Variables(vec![meta]),
            ),
            (service("web"), Answer::Service(vec![web])),
            (Query::Services { scope: Scope::default() }, Answer::Services(vec![ServiceName { name, tags }])),
        ]);
        Self { answers, ..Self::default() }
    }

    fn render(&self, template: &Template) -> Rendering {
        template.render(&Context {
            env: &BTreeMap::from([("NOMAD_TASK_NAME".into(), "t".into())]),
            source: &self.answers,
            now: "2024-02-29T13:04:05Z".parse().unwrap(),
            seed: [self.seed; 32],
            error_on_missing_key: self.strict,
            denied: &self.denied,
        })
    }

    fn output(&self, text: &str) -> String {
        match self.render(&parse(text)).outcome {
            Outcome::Rendered(bytes) => String::from_utf8(bytes).unwrap(),
            other => format!("{other:?}"),
        }
    }

    fn error(&self, text: &str) -> Error {
        match Template::parse(text, &Delimiters::default()).map(|template| self.render(&template).outcome) {
            Err(error) | Ok(Outcome::Failed(error)) => error,
            Ok(_) => panic!("{text:.200} did not fail"),
        }
    }
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
