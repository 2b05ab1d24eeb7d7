//! Reads a policy from HCL or JSON.

use std::collections::BTreeSet;

use yurta_hcl::{Attribute, Block, Body, Diagnostic, Diagnostics, Sources, Span, Style, Value, read_hcl1};

use crate::capability::{Capability, Grant};
use crate::{Area, Level, Policy};

const MAX_BYTES: usize = 1 << 20;
const MAX_LABEL: usize = 128;
const LABELLED: [&str; 3] = ["namespace", "node_pool", "host_volume"];

/// Every mistake in a policy's rules, each with its line and snippet.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadPolicy(String);

impl Policy {
    /// Reads a policy's rules. `name` is how errors call them.
    pub fn parse(name: &str, rules: &str) -> Result<Self, BadPolicy> {
        if rules.len() > MAX_BYTES {
            return Err(BadPolicy(format!(
                "the rules of {name} are longer than {MAX_BYTES} bytes: split the policy"
            )));
        }
        let mut sources = Sources::new();
        let file = sources.add(name, rules);
        let mut reader = Reader::default();
        if let Some(body) = read_hcl1(&sources, file, &mut reader.mistakes) {
            reader.top(&body);
        }
        if reader.mistakes.has_errors() {
            return Err(BadPolicy(reader.mistakes.render(&sources, Style::Plain)));
        }
        Ok(reader.policy)
    }
}

#[derive(Default)]
struct Reader {
    policy: Policy,
    mistakes: Diagnostics,
}

/// A rule's label, where it stands, and the rule.
type Labelled<'a> = (&'a str, Span, &'a Body);

impl Reader {
    fn top(&mut self, body: &Body) {
        let kinds: Vec<_> = LABELLED.into_iter().chain(Area::WORDS.map(|(word, _)| word)).collect();
        self.expect_only(body, &[], &kinds);
        body.blocks_of("namespace")
            .flat_map(|block| labelled(block, "default"))
            .for_each(|rule| self.namespace(rule));
        for (label, span, body) in body.blocks_of("node_pool").flat_map(|block| labelled(block, "")) {
            let grant = self.named_rule((label, span, body), &[]);
            self.policy.node_pools.add(label, grant);
        }
        for (label, span, body) in body.blocks_of("host_volume").flat_map(|block| labelled(block, "")) {
            let grant = self.named_rule((label, span, body), &[]);
            self.policy.volumes.add(label, grant);
        }
        let mut seen = BTreeSet::new();
        for (word, area) in Area::WORDS {
            for block in body.blocks_of(word) {
                if !seen.insert(area) || !block.labels.is_empty() {
                    self.mistake(block.span, format!("a policy may have one `{word}` rule, without a label"));
                }
                self.area(area, block);
            }
        }
    }

    fn namespace(&mut self, rule @ (label, _, body): Labelled) {
        let grant = self.named_rule(rule, &["variables"]);
        self.policy.namespaces.add(label, grant);
        for variables in body.blocks_of("variables") {
            self.expect_only(&variables.body, &[], &["path"]);
            if variables.body.blocks.is_empty() {
                self.mistake(variables.span, "a `variables` block needs at least one `path` block");
            }
            for (path, span, body) in variables.body.blocks_of("path").flat_map(|block| labelled(block, "")) {
                if path.is_empty() || path.starts_with('/') {
                    self.mistake(
                        span,
                        "a `path` needs a label that does not start with a slash, such as \"shop/*\"",
                    );
                }
                self.expect_only(body, &["capabilities"], &[]);
                let grant = self.listed(body);
                self.policy.variables.entry(label.to_owned()).or_default().add(path, grant);
            }
        }
    }

    fn named_rule<C: Capability>(&mut self, (label, span, body): Labelled, blocks: &[&str]) -> Grant<C> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_*".contains(c);
        if !(1..=MAX_LABEL).contains(&label.len()) || !label.chars().all(allowed) {
            self.mistake(
                span,
                format!("this rule needs a label of 1 to {MAX_LABEL} letters, digits, `-`, `_` or `*`"),
            );
        }
        self.expect_only(body, &["policy", "capabilities"], blocks);
        let mut grant = self.shorthand(body, C::SHORTHANDS);
        grant.merge(self.listed(body));
        grant
    }

    fn area(&mut self, area: Area, Block { body, span, .. }: &Block) {
        let is_operator = area == Area::Operator;
        self.expect_only(body, if is_operator { &["policy", "capabilities"] } else { &["policy"] }, &[]);
        if body.attributes.is_empty() {
            self.mistake(
                *span,
                format!("the `{area}` rule needs a `policy`: \"read\", \"write\" or \"deny\""),
            );
        }
        let levels = Level::SHORTHANDS.iter().filter(|(word, _)| area == Area::Plugin || *word != "list");
        let mut level = self.shorthand(body, &levels.copied().collect::<Vec<_>>());
        if is_operator {
            // A mistake in `policy` has just been reported.
            self.policy.operator = Self::default().shorthand(body, Capability::SHORTHANDS);
            let listed = self.listed(body);
            self.policy.operator.merge(listed);
            if listed.is_denial() {
                level.deny();
            }
        }
        self.policy.areas.insert(area, level);
    }

    /// What a rule's `policy` grants.
    fn shorthand<C: Capability>(&mut self, body: &Body, known: &[(&str, &[C])]) -> Grant<C> {
        let mut grant = Grant::default();
        for attribute in body.attributes.iter().filter(|attribute| attribute.name == "policy") {
            let Some(word) = attribute.read(&mut self.mistakes, Value::to_text) else { continue };
            if let Some(granted) = self.choose(attribute, &word, known, &mut grant) {
                granted.iter().for_each(|capability| grant.add(*capability));
            }
        }
        grant
    }

    /// What a rule's `capabilities` grant.
    fn listed<C: Capability>(&mut self, body: &Body) -> Grant<C> {
        let mut grant = Grant::default();
        for attribute in body.attributes.iter().filter(|attribute| attribute.name == "capabilities") {
            for word in attribute.read(&mut self.mistakes, Value::to_texts).unwrap_or_default() {
                if let Some(capability) = self.choose(attribute, &word, C::WORDS, &mut grant) {
                    grant.add(capability);
                }
            }
        }
        grant
    }

    /// Looks a word up. `deny` is always known, and goes straight into `grant`.
    fn choose<T: Copy, C: Capability>(
        &mut self,
        attribute: &Attribute,
        word: &str,
        known: &[(&str, T)],
        grant: &mut Grant<C>,
    ) -> Option<T> {
        let found = known.iter().find(|(known, _)| *known == word).map(|(_, meaning)| *meaning);
        if word == "deny" {
            grant.deny();
        } else if found.is_none() {
            let words: Vec<_> = known.iter().map(|(word, _)| *word).chain(["deny"]).collect();
            let error = Diagnostic::error(format!(
                "\"{word:.64}\" is not allowed in this rule's `{}`",
                attribute.name
            ));
            let error = error.at(attribute.value_span).help(format!("choose from {}", words.join(", ")));
            self.mistakes.push(error.suggesting(word, words));
        }
        found
    }

    fn expect_only(&mut self, body: &Body, attributes: &[&str], blocks: &[&str]) {
        let odd_attributes =
            body.attributes.iter().filter(|found| !attributes.contains(&found.name.as_str()));
        let odd_blocks = body.blocks.iter().filter(|found| !blocks.contains(&found.kind.as_str()));
        let odd = odd_attributes.map(|found| (&found.name, found.name_span));
        for (name, span) in odd.chain(odd_blocks.map(|found| (&found.kind, found.span))) {
            let known = [attributes, blocks].concat();
            let error = Diagnostic::error(format!("unexpected `{name:.64}` in a policy")).at(span);
            self.mistakes.push(error.help(format!("expected {}", known.join(", "))).suggesting(name, known));
        }
        for block in body.blocks.iter().filter(|block| block.labels.len() > 1) {
            self.mistake(block.span, format!("a `{:.64}` block takes one label at most", block.kind));
        }
    }

    fn mistake(&mut self, span: Span, message: impl Into<String>) {
        self.mistakes.push(Diagnostic::error(message).at(span));
    }
}

/// The rules in a block: itself, or in JSON, which writes a label as one more level, each block inside it.
fn labelled<'a>(block: &'a Block, unlabelled: &'a str) -> Vec<Labelled<'a>> {
    let Block { body, labels, span, .. } = block;
    let is_rule = |inner: &Block| inner.kind == "variables" && inner.body.blocks_of("path").next().is_some();
    match labels.first() {
        Some(label) => vec![(&label.text, label.span, body)],
        None if body.attributes.is_empty() && !body.blocks.is_empty() && !body.blocks.iter().any(is_rule) => {
            body.blocks.iter().map(|inner| (inner.kind.as_str(), inner.span, &inner.body)).collect()
        }
        None => vec![(unlabelled, *span, body)],
    }
}
