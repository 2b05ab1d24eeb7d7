//! Tests of the crate as its users see it: from a job file to a stored job and its changes.

mod change;
mod compatibility;
mod effects;
mod hcl_writer;
mod json_syntax;
mod parse;
mod properties;
mod resolve;
mod unsupported;
mod validate;

use yurta_hcl::{Diagnostics, Inputs, Sandbox, Sources, Style};

use crate::{Context, Job, JobDraft, Parsed, admit, parse_hcl, parse_json};

/// A job that uses most blocks of the jobspec.
const SHOP: &str = include_str!("shop.nomad.hcl");

/// A second task, which a restart of `t` spares.
const SIBLING: &str = r#"task "u" { driver = "docker" }"#;

/// A job `j` with a group `g` and a task `t`, and the given text inside each.
///
/// So that a case fits on one line, `;` ends a line and so does a brace with a space on its inner side.
fn source(in_job: &str, in_group: &str, in_task: &str) -> String {
    format!(
        r#"job "j" {{ {in_job}; group "g" {{ {in_group}; task "t" {{ driver = "docker"; {in_task} }} }} }};"#
    )
    .replace(" }", " ;};")
    .replace("{ ", "{;")
    .replace(';', "\n")
}

fn read(text: &str) -> (Sources, Result<Parsed, Diagnostics>) {
    let mut sources = Sources::new();
    let file = sources.add("test", text);
    let parsed = match sources.text(file).starts_with('{') {
        true => parse_json(&sources, file),
        false => parse_hcl(&sources, file, &Inputs::default(), &Sandbox { random: || [0; 16] }),
    };
    (sources, parsed)
}

fn draft(text: &str) -> JobDraft {
    let (sources, parsed) = read(text);
    parsed.unwrap_or_else(|errors| panic!("{}", errors.render(&sources, Style::Plain))).draft
}

fn admitted(text: &str) -> Job {
    admit(draft(text), &Context::default()).unwrap_or_else(|rejected| panic!("{rejected}")).job
}

fn job(in_job: &str, in_group: &str, in_task: &str) -> Job {
    admitted(&source(in_job, in_group, in_task))
}
