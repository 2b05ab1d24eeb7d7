//! The shorthands that HCL has and JSON lacks, rewritten into their long forms.

use yurta_hcl::{Attribute, Block, Body, Diagnostic, Diagnostics, Span, Value};

use crate::JobDraft;
use crate::schema::Node;

/// Starts a block kind that names its field by JSON key. No file can spell it.
pub(super) const ROUTE: char = '@';

const COMPARISONS: [&str; 4] = ["regexp", "semver", "set_contains", "version"];

/// Rewrites the shorthands directly inside `block`.
pub(super) fn expand(block: &mut Block, diagnostics: &mut Diagnostics) {
    match block.kind.as_str() {
        "job" => group_lone_tasks(&mut block.body),
        "group" => {
            for scaling in block.body.blocks_of("scaling") {
                require(scaling, "max", diagnostics);
                refuse_vertical(scaling, diagnostics);
            }
        }
        "task" => {
            route_default_identity(&mut block.body, diagnostics);
            name_vertical_policies(&mut block.body, diagnostics);
        }
        "network" => route_static_ports(&mut block.body),
        "constraint" => {
            spell_operator(&mut block.body, &COMPARISONS, "value");
            spell_operator(&mut block.body, &["distinct_hosts"], "value");
            spell_operator(&mut block.body, &["distinct_property"], "attribute");
            drop_idle_operators(&mut block.body, diagnostics);
        }
        "affinity" => {
            spell_operator(&mut block.body, &COMPARISONS, "value");
            spell_operator(&mut block.body, &["set_contains_all", "set_contains_any"], "value");
        }
        "lifecycle" => require(block, "hook", diagnostics),
        "action" => require(block, "command", diagnostics),
        _ => {}
    }
}

fn require(block: &Block, name: &str, diagnostics: &mut Diagnostics) {
    if block.body.attribute(name).is_none() {
        diagnostics
            .push(Diagnostic::error(format!("`{}` needs the argument `{name}`", block.kind)).at(block.span));
    }
}

fn text<'a>(body: &'a Body, name: &str) -> Option<&'a str> {
    match body.attribute(name)?.value.as_ref()? {
        Value::String(text) => Some(text),
        _ => None,
    }
}

fn attribute(name: &str, value: &str, span: Span) -> Attribute {
    Attribute { name: name.to_owned(), name_span: span, value: Some(value.into()), value_span: span }
}

/// A task directly in a job is a group of the same name. Such groups come first.
fn group_lone_tasks(job: &mut Body) {
    job.blocks.sort_by_key(|block| block.kind != "task");
    for block in job.blocks.iter_mut().filter(|block| block.kind == "task") {
        let group = Block {
            kind: "group".to_owned(),
            labels: block.labels.clone(),
            body: Body::default(),
            span: block.span,
        };
        let task = std::mem::replace(block, group);
        block.body.blocks.push(task);
    }
}

fn route_static_ports(network: &mut Body) {
    for port in network.blocks.iter_mut().filter(|block| block.kind == "port") {
        let number =
            port.body.attribute("static").and_then(|number| number.value.as_ref()?.to_integer::<i64>().ok());
        if number.is_some_and(|number| number > 0) {
            "reserved_ports".clone_into(&mut port.kind);
        }
    }
}

/// The identity without a name has a field of its own. Of several, the last counts.
fn route_default_identity(task: &mut Body, diagnostics: &mut Diagnostics) {
    let is_default = |block: &mut Block| {
        block.kind == "identity" && matches!(text(&block.body, "name"), None | Some("" | "default"))
    };
    let mut defaults: Vec<_> = task.blocks.extract_if(.., is_default).collect();
    task.blocks.extend(defaults.pop().map(|last| Block { kind: format!("{ROUTE}Identity"), ..last }));
    for earlier in defaults {
        let warning = Diagnostic::warning("a later `identity` without a name replaces this one");
        diagnostics.push(warning.at(earlier.span).help("merge the two, or give one a `name`"));
    }
}

fn refuse_vertical(scaling: &Block, diagnostics: &mut Diagnostics) {
    if !matches!(text(&scaling.body, "type"), None | Some("" | "horizontal")) {
        diagnostics
            .push(Diagnostic::error("a group's `scaling` must be of type \"horizontal\"").at(scaling.span));
    }
}

/// In a task, `scaling "cpu"` is the policy of type `vertical_cpu`.
fn name_vertical_policies(task: &mut Body, diagnostics: &mut Diagnostics) {
    let mut unused = vec!["cpu", "mem"];
    for scaling in task.blocks.iter_mut().filter(|block| block.kind == "scaling") {
        let label = scaling.labels.pop();
        let Some(position) =
            unused.iter().position(|name| label.as_ref().is_some_and(|label| label.text == *name))
        else {
            let error = Diagnostic::error("a task may have one `scaling \"cpu\"` and one `scaling \"mem\"`");
            diagnostics.push(error.at(scaling.span));
            continue;
        };
        let kind = format!("vertical_{}", unused.remove(position));
        scaling.body.attributes.insert(0, attribute("type", &kind, scaling.span));
    }
}

/// `version = ">= 1"` is `operator = "version"` and `value = ">= 1"`.
fn spell_operator(body: &mut Body, operators: &[&str], operand: &str) {
    let is_shorthand = |attribute: &mut Attribute| operators.contains(&attribute.name.as_str());
    let shorthands: Vec<_> = body.attributes.extract_if(.., is_shorthand).collect();
    for shorthand in shorthands.into_iter().filter(|shorthand| shorthand.value != Some(Value::Null)) {
        body.attributes.push(attribute("operator", &shorthand.name, shorthand.name_span));
        body.attributes.push(Attribute { name: operand.to_owned(), ..shorthand });
    }
}

/// Nomad accepts these as arguments of a constraint, but does not make them its operator.
fn drop_idle_operators(constraint: &mut Body, diagnostics: &mut Diagnostics) {
    let is_idle = |attribute: &mut Attribute| {
        matches!(attribute.name.as_str(), "is_set" | "is_not_set" | "set_contains_all" | "set_contains_any")
    };
    for Attribute { name, name_span, .. } in constraint.attributes.extract_if(.., is_idle) {
        let warning = Diagnostic::warning(format!("`{name}` has no effect as an argument of a constraint"));
        diagnostics.push(warning.at(name_span).help(format!("write `operator = \"{name}\"`")));
    }
}

/// Moves the `vault` and `secret` blocks of the job and its groups into the tasks.
pub(super) fn hand_down(job: &mut JobDraft, span: Span, diagnostics: &mut Diagnostics) {
    const MAX_COPIED_MIB: usize = 32;
    let weight = |node: &dyn Node| serde_json::to_vec(&node.view()).map_or(0, |json| json.len());
    let (job_vault, job_secrets) = (job.vault.take(), job.secrets.take());
    let (job_weight, mut copied) = (weight(&job_vault) + weight(&job_secrets), 0);
    for group in job.task_groups.iter_mut().flatten() {
        let (vault, secrets) = (group.vault.take(), group.secrets.take());
        let each = job_weight + weight(&vault) + weight(&secrets);
        for task in group.tasks.iter_mut().flatten() {
            copied += each;
            if copied > MAX_COPIED_MIB << 20 {
                let message =
                    format!("what tasks inherit of `vault` and `secret` is past {MAX_COPIED_MIB} MiB");
                return diagnostics.push(Diagnostic::error(message).at(span));
            }
            task.vault = task.vault.take().or_else(|| vault.as_ref().or(job_vault.as_ref()).cloned());
            for secret in secrets.iter().chain(&job_secrets).flatten() {
                task.secrets.get_or_insert_default().push(secret.clone());
            }
        }
    }
}
