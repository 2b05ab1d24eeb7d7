//! Reads the editor's text, and says at which line each mistake is.

use yurta_hcl::{Diagnostics, Inputs, Sandbox, Severity, Sources};
use yurta_job::{Context, JobDraft};
use yurta_model::JobSource;

/// The names of the editor's two fields.
const SOURCE: &str = "source";
const VARIABLES: &str = "variables";
const MAX_FINDINGS: usize = 30;

#[derive(Debug)]
pub(crate) struct Finding {
    pub is_error: bool,
    pub message: String,
    pub help: Option<String>,
    /// The field that it is in, and the line there.
    pub place: Option<(String, usize)>,
}

pub(crate) struct Reading {
    /// `None` if the text has errors.
    pub draft: Option<JobDraft>,
    pub findings: Vec<Finding>,
    /// What a server is likely to refuse. Its own settings have a say, so these count only once it has.
    pub doubts: Vec<Finding>,
}

pub(crate) fn is_json(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim_start().starts_with('{')
}

/// As on a server, the text can reach no file.
pub(crate) fn read(source: &JobSource) -> Reading {
    if is_json(&source.source) && !source.variables.trim().is_empty() {
        let finding = Finding {
            is_error: true,
            message: "a job in JSON takes no variables".into(),
            help: Some("empty this field, or write the job in HCL".into()),
            place: Some((VARIABLES.into(), 1)),
        };
        return Reading { draft: None, findings: vec![finding], doubts: Vec::new() };
    }
    let mut sources = Sources::new();
    let file = sources.add(SOURCE, &source.source);
    let inputs = Inputs {
        var_files: vec![sources.add(VARIABLES, &source.variables)],
        vars: source.variable_flags.clone().into_iter().collect(),
        ..Inputs::default()
    };
    let parsed = match is_json(&source.source) {
        true => yurta_job::parse_json(&sources, file),
        false => yurta_job::parse_hcl(&sources, file, &inputs, &Sandbox { random: rand::random }),
    };
    match parsed {
        Err(mistakes) => Reading { draft: None, findings: placed(&mistakes, &sources), doubts: Vec::new() },
        Ok(parsed) => {
            let any_server = Context { max_priority: i32::MAX, max_count: 0, ..Context::default() };
            let rejected = yurta_job::admit(parsed.draft.clone(), &any_server).err();
            let doubts = rejected.map(|it| placed(&parsed.diagnose(&it.errors, &[]), &sources));
            let findings = placed(&parsed.warnings, &sources);
            Reading { draft: Some(parsed.draft), findings, doubts: doubts.unwrap_or_default() }
        }
    }
}

fn placed(diagnostics: &Diagnostics, sources: &Sources) -> Vec<Finding> {
    let mut sorted: Vec<_> = diagnostics.iter().collect();
    sorted.sort_by_key(|found| (found.severity == Severity::Warning, found.span));
    let findings = sorted.into_iter().take(MAX_FINDINGS).map(|found| {
        let fix = found.fix.as_ref().map(|fix| format!("write `{fix}`"));
        let hints: Vec<_> = [&found.label, &found.help, &fix].into_iter().flatten().cloned().collect();
        Finding {
            is_error: found.severity == Severity::Error,
            message: format!("{:.500}", found.message),
            help: (!hints.is_empty()).then(|| format!("{:.500}", hints.join("; "))),
            place: found.span.map(|span| sources.position(span)).map(|at| (at.file.to_owned(), at.line)),
        }
    });
    findings.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(findings: &[Finding]) -> Vec<(&str, usize)> {
        findings.iter().flat_map(|it| &it.place).map(|(field, line)| (field.as_str(), *line)).collect()
    }

    fn job(in_group: &str, variables: &str) -> Reading {
        let task = "task \"t\" { driver = \"raw_exec\" }";
        let source = format!("variable \"n\" {{}}\njob \"a\" {{\ngroup \"g\" {{\n{in_group}\n{task}\n}}\n}}");
        read(&JobSource { source, variables: variables.into(), ..JobSource::default() })
    }

    #[test]
    fn each_kind_of_mistake_has_its_line() {
        assert_eq!(places(&job("cuont = var.n", "n = 1").findings), [(SOURCE, 4)]);
        assert!(places(&job("count = var.n", "\nn = ]").findings).contains(&(VARIABLES, 2)));
        let invalid = job("update { max_parallel = -1 }", "n = 1");
        assert_eq!([places(&invalid.findings), places(&invalid.doubts)].concat(), [(SOURCE, 4)]);
    }

    #[test]
    fn variables_beside_json_are_a_mistake() {
        let source =
            JobSource { source: r#"{"ID": "a"}"#.into(), variables: "n = 1".into(), ..JobSource::default() };
        assert_eq!(places(&read(&source).findings), [(VARIABLES, 1)]);
    }

    #[test]
    fn json_with_a_byte_order_mark_is_still_json() {
        let source = "\u{feff}{\"ID\": \"a\"}".into();
        assert!(read(&JobSource { source, ..JobSource::default() }).draft.is_some());
    }

    #[test]
    fn the_text_cannot_read_the_agents_files() {
        assert!(job("meta { a = file(\"Cargo.toml\") }", "n = 1").draft.is_none());
    }
}
