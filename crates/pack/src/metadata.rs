//! A pack's `metadata.hcl`.

use serde_json::{Map, Value as Json};
use yurta_hcl::{Block, Body, Diagnostic, Diagnostics, Span, Value};

use crate::registry::is_plain_name;

/// What a pack says about itself.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub name: String,
    pub description: String,
    pub version: String,
    /// The home page of the application.
    pub url: String,
    /// The arguments of every block, by the block's kind, as templates see them.
    pub(crate) blocks: Map<String, Json>,
    pub(crate) dependencies: Vec<Dependency>,
}

#[derive(Clone, Debug)]
pub(crate) struct Dependency {
    pub(crate) name: String,
    /// What templates and variables call it.
    pub(crate) alias: String,
    pub(crate) source: String,
    pub(crate) reference: Option<String>,
    pub(crate) span: Span,
}

const BLOCKS: [(&str, &[&str]); 4] = [
    ("app", &["url", "author"]),
    ("pack", &["name", "alias", "description", "url", "version"]),
    ("integration", &["name", "identifier", "flags"]),
    ("dependency", &["name", "alias", "source", "ref", "enabled"]),
];

fn text(block: Option<&Block>, name: &str, found: &mut Diagnostics) -> Option<String> {
    block?.body.attribute(name)?.read(found, Value::to_text).filter(|text| !text.is_empty())
}

impl Metadata {
    /// `start` is the start of the file.
    pub(crate) fn read(body: &Body, start: Span, found: &mut Diagnostics) -> Self {
        check_names(body, found);
        let (app, pack) = (body.blocks_of("app").next(), body.blocks_of("pack").next());
        let name = text(pack, "name", found).unwrap_or_default();
        if !is_plain_name(&name) {
            let error = Diagnostic::error("a pack needs a `name` that can be that of a folder");
            found.push(
                error.at(pack.map_or(start, |pack| pack.span)).help("write `pack { name = \"shop\" }`"),
            );
        }
        let arguments = |block: &Block| {
            let values = block.body.attributes.iter();
            let values = values.filter_map(|it| Some((it.name.clone(), it.value.as_ref()?.to_json())));
            (block.kind.clone(), Json::Object(values.collect()))
        };
        Self {
            name,
            description: text(pack, "description", found).unwrap_or_default(),
            version: text(pack, "version", found).unwrap_or_default(),
            url: text(app, "url", found).unwrap_or_default(),
            blocks: body.blocks.iter().filter(|block| block.kind != "dependency").map(arguments).collect(),
            dependencies: dependencies(body, found),
        }
    }
}

fn check_names(body: &Body, found: &mut Diagnostics) {
    for attribute in &body.attributes {
        let error = Diagnostic::error(format!("the argument `{}` is outside every block", attribute.name));
        found.push(error.at(attribute.name_span));
    }
    for block in &body.blocks {
        let Some((kind, known)) = BLOCKS.iter().find(|(kind, _)| *kind == block.kind) else {
            let error = Diagnostic::error(format!("unknown block `{}`", block.kind)).at(block.span);
            found.push(error.suggesting(&block.kind, BLOCKS.map(|(kind, _)| kind)));
            continue;
        };
        let names = block.body.attributes.iter().map(|it| (&it.name, it.name_span));
        for (name, span) in names.chain(block.body.blocks.iter().map(|it| (&it.kind, it.span))) {
            if !known.contains(&name.as_str()) {
                let error = Diagnostic::error(format!("unknown argument `{name}` in `{kind}`")).at(span);
                found.push(error.suggesting(name, known.iter().copied()));
            }
        }
    }
}

/// Those that are enabled.
fn dependencies(body: &Body, found: &mut Diagnostics) -> Vec<Dependency> {
    let mut all = Vec::<Dependency>::new();
    for block in body.blocks_of("dependency") {
        let enabled = block.body.attribute("enabled").and_then(|it| it.read(found, Value::to_bool));
        let label = block.labels.first().map(|label| label.text.clone());
        let name = label.or_else(|| text(Some(block), "name", found)).unwrap_or_default();
        let alias = text(Some(block), "alias", found).unwrap_or_else(|| name.clone());
        let (source, reference) = (text(Some(block), "source", found), text(Some(block), "ref", found));
        if !is_plain_name(&name) || !is_plain_name(&alias) {
            found.push(
                Diagnostic::error("a dependency needs a name that can be that of a folder").at(block.span),
            );
        } else if enabled != Some(false) && all.iter().any(|other| other.alias == alias) {
            let error = Diagnostic::error(format!("two dependencies are called `{alias}`")).at(block.span);
            found.push(error.help("give one of them an `alias`"));
        } else if enabled != Some(false) {
            all.push(Dependency {
                name,
                alias,
                source: source.unwrap_or_default(),
                reference,
                span: block.span,
            });
        }
    }
    all
}
