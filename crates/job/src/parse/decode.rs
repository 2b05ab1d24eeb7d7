//! Fills a draft from evaluated HCL.

use std::collections::{HashMap, HashSet};

use yurta_hcl::{Attribute, Block, Diagnostic, Diagnostics, Mismatch, Span, Value, suggest};

use super::{settings, sugar};
use crate::path::quoted;
use crate::schema::{Field, Map, Node, Record, Shape, Slot, fill_defaults};
use crate::{Duration, JobDraft, MAX_BLOCKS, Path};

pub(super) struct Decoder<'a> {
    diagnostics: &'a mut Diagnostics,
    pub spans: HashMap<Path, Span>,
    /// The fields that the file tried to set, in vain.
    pub failed: HashSet<Path>,
    blocks: usize,
}

/// The block that is being read.
struct Place {
    path: Path,
    /// Such as `task "web"`.
    title: String,
}

type Fields<'a> = Vec<(&'static Field, &'a mut dyn Node)>;

impl<'a> Decoder<'a> {
    pub(super) fn new(diagnostics: &'a mut Diagnostics) -> Self {
        Self { diagnostics, spans: HashMap::new(), failed: HashSet::new(), blocks: 0 }
    }

    pub(super) fn job(&mut self, mut block: Block) -> JobDraft {
        let (mut job, root, span) = (JobDraft::default(), Path::default(), block.span);
        if !self.has_labels(&block, 1) {
            self.failed.extend([root.field("ID"), root.field("Name")]);
        }
        job.id = block.labels.first().map(|label| label.text.clone());
        job.name.clone_from(&job.id);
        self.spans.extend(block.labels.first().map(|label| (root.field("ID"), label.span)));
        let title = title(&block);
        block.labels.clear();
        self.record(block, &mut job, &Place { path: root, title });
        sugar::hand_down(&mut job, span, self.diagnostics);
        job
    }

    fn record(&mut self, mut block: Block, record: &mut dyn Record, place: &Place) {
        self.spans.insert(place.path.clone(), block.span);
        sugar::expand(&mut block, self.diagnostics);
        let labelled = record.table().iter().any(|field| field.flags.label);
        if !self.has_labels(&block, usize::from(labelled)) || block.body.incomplete {
            self.failed.insert(place.path.clone());
        }
        let mut fields: Fields<'_> = record.fields_mut().collect();
        if let Some((field, target)) = fields.iter_mut().find(|(field, _)| field.flags.label)
            && let Some(label) = block.labels.first()
        {
            crate::schema::copy(&label.text, *target);
            self.spans.insert(place.path.field(field.json), label.span);
        }
        for attribute in &block.body.attributes {
            self.attribute(attribute, &mut fields, place);
        }
        for inner in block.body.blocks {
            self.block(inner, &mut fields, place);
        }
        fill_defaults(record, |field| field.flags.eager);
    }

    fn attribute(&mut self, attribute: &Attribute, fields: &mut Fields<'_>, place: &Place) {
        let name = &attribute.name;
        match fields.iter_mut().find(|(field, _)| is_named(field, name)) {
            Some((field, target)) if !field.flags.block || field.flags.or_argument => {
                self.value(attribute, *target, place.path.field(field.json));
            }
            Some((field, _)) => {
                self.failed.insert(place.path.field(field.json));
                let error =
                    Diagnostic::error(format!("`{name}` in {} is a block, not an argument", place.title));
                self.diagnostics
                    .push(error.at(attribute.name_span).help(format!("write `{name} {{ ... }}`")));
            }
            None => self.unknown("argument", name, attribute.name_span, fields, place),
        }
    }

    fn value(&mut self, attribute: &Attribute, target: &mut dyn Node, path: Path) {
        self.spans.insert(path.clone(), attribute.value_span);
        let is_null = attribute.value.as_ref().is_some_and(Value::is_null);
        if attribute.read(self.diagnostics, |value| assign(value, target)).is_none() && !is_null {
            self.failed.insert(path);
        }
    }

    fn block(&mut self, block: Block, fields: &mut Fields<'_>, place: &Place) {
        let routed = block.kind.strip_prefix(sugar::ROUTE);
        let is_target =
            |field: &Field| routed.map_or_else(|| is_named(field, &block.kind), |json| field.json == json);
        let Some((field, target)) = fields.iter_mut().find(|(field, _)| is_target(field)) else {
            return self.unknown("block", &block.kind, block.span, fields, place);
        };
        let (name, path) = (field.hcl, place.path.field(field.json));
        if !field.flags.block && routed.is_none() {
            self.failed.insert(path);
            let error = Diagnostic::error(format!("`{name}` in {} is an argument, not a block", place.title));
            return self.diagnostics.push(error.at(block.span).help(format!("write `{name} = ...`")));
        }
        if !self.count(&block) {
            return;
        }
        let is_second = self.spans.contains_key(&path);
        let title = if block.labels.is_empty() { format!("the `{name}` block") } else { title(&block) };
        match target.slot() {
            Slot::List(list) => {
                let path = path.index(list.count());
                self.item(block, list.grow(), &Place { path, title });
            }
            Slot::Map(map) if map.shape() == Shape::Record => {
                let key = block.labels.first().map(|label| label.text.clone()).unwrap_or_default();
                if map.remove(&key) {
                    let warning = Diagnostic::warning(format!("this {title} replaces an earlier one"));
                    self.diagnostics.push(warning.at(block.span));
                }
                self.item(block, map.at(&key), &Place { path: path.key(&key), title });
            }
            _ if is_second => {
                let error = Diagnostic::error(format!("{} has more than one `{name}`", place.title));
                self.diagnostics.push(error.at(block.span).help("merge them into one block"));
            }
            Slot::Map(map) => self.map(&block, map, &path),
            _ => self.item(block, *target, &Place { path, title }),
        }
    }

    fn item(&mut self, block: Block, target: &mut dyn Node, place: &Place) {
        if let Slot::Record(record) = target.slot() {
            self.record(block, record, place);
        }
    }

    /// A block whose keys are the user's own, such as `env` or `config`.
    fn map(&mut self, block: &Block, map: &mut dyn Map, path: &Path) {
        self.spans.insert(path.clone(), block.span);
        self.has_labels(block, 0);
        if map.shape() == Shape::Any {
            let keys = block.body.attributes.iter().map(|attribute| (&attribute.name, attribute.value_span));
            self.spans.extend(keys.map(|(name, span)| (path.key(name), span)));
            for (key, value) in settings::object(&block.body) {
                if let Slot::Any(slot) = map.at(&key).slot() {
                    *slot = value;
                }
            }
            return;
        }
        for attribute in &block.body.attributes {
            if attribute.value.as_ref().is_some_and(Value::is_null) {
                let error = Diagnostic::error(format!("`{}` in `{}` is null", attribute.name, block.kind));
                self.diagnostics
                    .push(error.at(attribute.value_span).help("give it a value, or leave it out"));
            }
            self.value(attribute, map.at(&attribute.name), path.key(&attribute.name));
        }
        for inner in &block.body.blocks {
            let error = Diagnostic::error(format!("`{}` cannot hold blocks", block.kind));
            self.diagnostics.push(error.at(inner.span).help(format!("write `{} = ...`", inner.kind)));
        }
    }

    fn unknown(&mut self, what: &str, name: &str, span: Span, fields: &Fields<'_>, place: &Place) {
        let known = || fields.iter().map(|(field, _)| *field).filter(|field| is_named(field, field.hcl));
        let meant = suggest(name, known().map(|field| field.hcl));
        self.failed
            .extend(known().find(|field| Some(field.hcl) == meant).map(|field| place.path.field(field.json)));
        let error = Diagnostic::error(format!("unknown {what} `{name:.80}` in {}", place.title));
        self.diagnostics.push(error.at(span).suggesting(name, meant));
    }

    fn has_labels(&mut self, block: &Block, count: usize) -> bool {
        let kind = &block.kind;
        let error = match block.labels.get(count) {
            Some(extra) => Diagnostic::error(format!("`{kind}` has a label too many")).at(extra.span),
            None if block.labels.len() == count => return true,
            None => Diagnostic::error(format!("`{kind}` needs a name"))
                .at(block.span)
                .help(format!("write `{kind} \"NAME\" {{ ... }}`")),
        };
        self.diagnostics.push(error);
        false
    }

    fn count(&mut self, block: &Block) -> bool {
        self.blocks += 1;
        if self.blocks == MAX_BLOCKS + 1 {
            self.failed.insert(Path::default());
            let message = format!("the job is past the limit of {MAX_BLOCKS} blocks");
            self.diagnostics.push(Diagnostic::error(message).at(block.span));
        }
        self.blocks <= MAX_BLOCKS
    }
}

fn is_named(field: &Field, name: &str) -> bool {
    field.hcl == name && !field.flags.json_only && !field.flags.label
}

fn title(block: &Block) -> String {
    let label = block.labels.first().map(|label| quoted(&label.text)).unwrap_or_default();
    format!("{} {label}", block.kind.replace("reserved_ports", "port")).trim_end().to_owned()
}

/// Converts as HCL does. A draft takes any text and any whole number, so nothing can misfit yet.
fn assign(value: &Value, target: &mut dyn Node) -> Result<(), Mismatch> {
    match target.slot() {
        Slot::Bool(slot) => *slot = value.to_bool()?,
        Slot::Duration(slot) => *slot = duration(value)?,
        Slot::Any(slot) => *slot = value.to_json(),
        Slot::Number(slot) => {
            slot.set(value.to_integer()?).map_err(|_| value.mismatch("a smaller number"))?
        }
        Slot::Text(slot) => slot.set(&value.to_text()?).map_err(|_| value.mismatch("another word"))?,
        Slot::List(list) => value.to_list()?.into_iter().try_for_each(|item| assign(item, list.grow()))?,
        Slot::Map(map) => value.to_map()?.iter().try_for_each(|(key, item)| assign(item, map.at(key)))?,
        Slot::Record(_) => return Err(value.mismatch("a block")),
    }
    Ok(())
}

fn duration(value: &Value) -> Result<Duration, Mismatch> {
    match value {
        Value::Number(_) => Some(Duration::from_nanos(value.to_integer()?)),
        Value::String(text) => text.parse().ok(),
        _ => None,
    }
    .ok_or_else(|| value.mismatch("a duration such as \"30s\", \"5m\" or \"1h30m\""))
}
