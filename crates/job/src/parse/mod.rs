//! Reads job files, and remembers where each field was written.

mod decode;
mod json_file;
pub(crate) mod outline;
mod settings;
mod sugar;

use std::collections::{HashMap, HashSet};

use yurta_hcl::{Block, Body, Diagnostic, Diagnostics, FileId, Host, Inputs, Sources, Span};

pub use json_file::parse_json;

use crate::path::Step;
use crate::{Context, JobDraft, Path, Problem, admit};

/// A job file that was read without error. The job has not been validated.
#[derive(Clone, Debug)]
pub struct Parsed {
    /// What the file says, which is what `job run -output` prints.
    pub draft: JobDraft,
    /// What the reader warns of.
    pub warnings: Diagnostics,
    map: SourceMap,
}

impl Parsed {
    /// Puts problems with this file's job at their places in the file.
    pub fn diagnose(&self, errors: &[Problem], warnings: &[Problem]) -> Diagnostics {
        self.map.diagnose(errors, warnings)
    }
}

#[derive(Clone, Debug)]
enum SourceMap {
    Hcl(HashMap<Path, Span>),
    Json(json_file::JsonMap),
}

impl SourceMap {
    fn diagnose(&self, errors: &[Problem], warnings: &[Problem]) -> Diagnostics {
        let place = |problem: &Problem, make: fn(String) -> Diagnostic| Diagnostic {
            span: self.span(&problem.path),
            help: problem.help.clone(),
            ..make(format!("{} {}", problem.subject, problem.message))
        };
        let mut diagnostics = Diagnostics::new();
        diagnostics.extend(errors.iter().map(|problem| place(problem, Diagnostic::error)));
        diagnostics.extend(warnings.iter().map(|problem| place(problem, Diagnostic::warning)));
        diagnostics
    }

    /// Where the field was written or inherited from, or else the nearest block around it.
    fn span(&self, path: &Path) -> Option<Span> {
        match self {
            Self::Json(map) => Some(map.span(path)),
            Self::Hcl(spans) => path
                .ancestors()
                .find_map(|path| {
                    spans.get(path).or_else(|| origins(path).iter().find_map(|at| spans.get(at)))
                })
                .copied(),
        }
    }
}

/// The places from which the field at `path` may have been inherited, nearest first.
fn origins(path: &Path) -> Vec<Path> {
    let steps = path.steps();
    let inherited = steps.iter().enumerate().find_map(|(position, step)| match step {
        Step::Field(name @ ("Update" | "Migrate" | "Vault" | "RestartPolicy")) => Some((position, *name)),
        Step::Field("ReschedulePolicy") => Some((position, "Reschedule")),
        _ => None,
    });
    let Some((position, name)) = inherited else { return vec![] };
    let extend = |path: Path, step: &&Step| path.then((*step).clone());
    let under = |depth: usize| {
        let owner = steps.iter().take(depth).fold(Path::default(), extend);
        steps.iter().skip(position + 1).fold(owner.field(name), extend)
    };
    // A group and a task each take two steps: the list and the index.
    (0..position).step_by(2).rev().map(under).collect()
}

/// Reads a job in HCL2, or in its JSON syntax. On failure the diagnostics also hold what validation would have found.
pub fn parse_hcl(
    sources: &Sources,
    file: FileId,
    inputs: &Inputs,
    host: &dyn Host,
) -> Result<Parsed, Diagnostics> {
    let mut diagnostics = Diagnostics::new();
    let body =
        yurta_hcl::evaluate_either_syntax(sources, file, &outline::OUTLINE, inputs, host, &mut diagnostics);
    let Some(body) = body else { return Err(diagnostics) };
    let Some(job) = only_job(body, file, &mut diagnostics) else { return Err(diagnostics) };
    let mut decoder = decode::Decoder::new(&mut diagnostics);
    let draft = decoder.job(job);
    let (spans, failed) = (decoder.spans, decoder.failed);
    conclude(draft, SourceMap::Hcl(spans), diagnostics, &failed)
}

fn only_job(body: Body, file: FileId, diagnostics: &mut Diagnostics) -> Option<Block> {
    for attribute in &body.attributes {
        let message = format!("the argument `{}` is outside the `job` block", attribute.name);
        diagnostics.push(Diagnostic::error(message).at(attribute.name_span));
    }
    let mut job = None;
    for block in body.blocks {
        if block.kind != "job" {
            let unknown = Diagnostic::error(format!("unknown block `{}` outside a job", block.kind));
            diagnostics.push(unknown.at(block.span).suggesting(&block.kind, ["job", "variable", "locals"]));
        } else if job.is_some() {
            let second = Diagnostic::error("a file holds only one `job` block").at(block.span);
            diagnostics.push(second.help("move this job to a file of its own"));
        } else {
            job = Some(block);
        }
    }
    if job.is_none() && !diagnostics.has_errors() {
        let missing = Diagnostic::error("the file has no `job` block").at(Span::new(file, 0..0));
        diagnostics.push(missing.help("`yurta job init` writes an example"));
    }
    job
}

/// A file that could not be read in full is still validated, so that one run shows every mistake.
/// Findings at or under the `failed` fields only repeat what is known, and are left out.
fn conclude(
    draft: JobDraft,
    map: SourceMap,
    mut diagnostics: Diagnostics,
    failed: &HashSet<Path>,
) -> Result<Parsed, Diagnostics> {
    if !diagnostics.has_errors() {
        return Ok(Parsed { draft, warnings: diagnostics, map });
    }
    let any_server = Context { max_priority: i32::MAX, max_count: 0, ..Context::default() };
    if let Err(mut rejected) = admit(draft, &any_server) {
        rejected.errors.retain(|problem| !problem.path.ancestors().any(|path| failed.contains(path)));
        diagnostics.extend(map.diagnose(&rejected.errors, &[]));
    }
    Err(diagnostics)
}
