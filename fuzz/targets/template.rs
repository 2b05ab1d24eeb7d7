//! A template of a task, of the command line and of a pack, over data that answers every question.
#![no_main]

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::json;
use yurta_template::{
    Answer, Context, DataSource, Delimiters, Instance, Library, Outcome, Query, ServiceName, Template,
    Variable, VariableMeta, parse_env,
};

struct World([Answer; 7]);

static WORLD: LazyLock<World> = LazyLock::new(|| {
    let items = BTreeMap::from([("a".into(), "1".into())]);
    World([
        Answer::Variable(Some(Variable { meta: VariableMeta::default(), items })),
        Answer::Variables(vec![VariableMeta::default()]),
        Answer::Service(vec![Instance::default(); 2]),
        Answer::Services(vec![ServiceName::default()]),
        Answer::File(b"a\xff\n".into()),
        Answer::Addresses(Vec::new()),
        Answer::Document(json!([{"Key": "a/b", "Value": "MQ==", "Service": {"Tags": ["a"]}}]).into()),
    ])
});

impl DataSource for World {
    fn answer(&self, query: &Query) -> Option<&Answer> {
        self.0.get(match query {
            Query::Variable { .. } => 0,
            Query::Variables { .. } => 1,
            Query::Service { .. } => 2,
            Query::Services { .. } => 3,
            Query::File { .. } => 4,
            Query::Addresses => 5,
            Query::Consul(_) | Query::Vault(_) => 6,
        })
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    drop(Library::parse([("input.tpl", text)]));
    let delimiters = Delimiters::default();
    match Template::parse(text, &delimiters).or_else(|_| Template::parse_with_sprig(text, &delimiters)) {
        Ok(template) => run(&template),
        Err(error) => drop(error.to_string()),
    }
});

fn run(template: &Template) {
    drop((template.env_use(), template.verbatim(), template.systems()));
    let context = Context {
        env: &BTreeMap::from([("A".into(), "b".into())]),
        source: &*WORLD,
        now: Default::default(),
        seed: [7; 32],
        error_on_missing_key: false,
        denied: &[],
    };
    match template.render_with(&context, json!({"a": [1, "b", null], "c": {"d": 0.5}})).outcome {
        Outcome::Rendered(bytes) => drop(parse_env(&bytes)),
        Outcome::Failed(error) => drop(error.to_string()),
        Outcome::Waiting(_) => {}
    }
}
