//! Reading a job file with its variables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use futures::TryStreamExt;
use yurta_hcl::{Inputs, Sources, Style};
use yurta_job::{Context, JobDraft, Parsed};
use yurta_model::JobSource;

use crate::arguments::boolean;
use crate::error::{Error, Result};
use crate::input::{self, LocalHost, MAX_INPUT, display_name};

/// Where a job file is, and the values of its variables.
#[derive(Debug, clap::Args)]
pub struct JobFileArgs {
    /// The job file: a path, an HTTP URL, or - for standard input
    #[arg(value_name = "FILE")]
    pub(crate) path: String,
    /// Set a variable; may be repeated
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment)]
    vars: Vec<(String, String)>,
    /// Read variables from a file; may be repeated
    #[arg(long = "var-file", value_name = "FILE")]
    var_files: Vec<String>,
    /// Read the job as JSON
    #[arg(long, conflicts_with_all = ["vars", "var_files"])]
    json: bool,
    /// Refuse a variable that the job does not declare [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    hcl2_strict: Option<bool>,
}

pub(crate) fn assignment(text: &str) -> std::result::Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("give it as NAME=VALUE")
}

/// A job file that has been evaluated.
pub struct JobFile {
    /// The text and variables, to be kept with the version that they make.
    pub(crate) source: JobSource,
    parsed: Parsed,
    sources: Sources,
    style: Style,
}

impl JobFileArgs {
    /// One of several files that share their variables, so that it need not declare them all.
    pub(crate) fn one_of_many(path: String, vars: &[(String, String)], var_files: &[String]) -> Self {
        let json = path.ends_with(".json");
        Self { path, vars: vars.to_vec(), var_files: var_files.to_vec(), json, hcl2_strict: Some(false) }
    }

    /// Reads and evaluates the file. Its mistakes come as [`Error::Invalid`], rendered in `style`.
    pub async fn load(&self, style: Style) -> Result<JobFile> {
        let text = fetch(&self.path).await?;
        let mut sources = Sources::new();
        let file = sources.add(display_name(&self.path), &text);
        let mut source = JobSource { source: text, ..JobSource::default() };
        let parsed = if self.json {
            source.format = "json".into();
            yurta_job::parse_json(&sources, file)
        } else {
            source.format = "hcl2".into();
            let inputs = self.inputs(&mut sources, &mut source)?;
            let folder =
                Path::new(&self.path).parent().filter(|_| !is_url(&self.path)).unwrap_or(Path::new(""));
            yurta_job::parse_hcl(&sources, file, &inputs, &LocalHost { folder })
        };
        let parsed = parsed.map_err(|mistakes| Error::Invalid(mistakes.render(&sources, style)))?;
        Ok(JobFile { source, parsed, sources, style })
    }

    /// Gathers the variables, and records them in `source`.
    fn inputs(&self, sources: &mut Sources, source: &mut JobSource) -> Result<Inputs> {
        let environment = input::environment();
        source.variable_flags = recorded(&source.source, &environment, &self.vars);
        let mut var_files = Vec::new();
        for path in &self.var_files {
            let file = sources.add(display_name(path), &input::read_text(path)?);
            var_files.push(file);
            // As it was read, since a byte-order mark in the middle of the joined files would be an error.
            let text = sources.text(file);
            source.variables += text;
            source.variables += if text.ends_with('\n') { "" } else { "\n" };
        }
        Ok(Inputs {
            environment,
            var_files,
            vars: self.vars.clone(),
            strict: self.hcl2_strict.unwrap_or(true),
        })
    }

    /// The arguments that give this same job.
    pub(crate) fn arguments(&self) -> Vec<String> {
        let vars = self.vars.iter().map(|(name, value)| format!("-var={name}={value}"));
        let var_files = self.var_files.iter().map(|path| format!("-var-file={path}"));
        let json = self.json.then(|| "-json".to_owned());
        let lax = (self.hcl2_strict == Some(false)).then(|| "-hcl2-strict=false".to_owned());
        vars.chain(var_files).chain(json).chain(lax).chain([self.path.clone()]).collect()
    }
}

/// A shell often holds the variables of other jobs, secrets among them, so those that `text` never names stay out.
fn recorded(
    text: &str,
    environment: &[(String, String)],
    flags: &[(String, String)],
) -> BTreeMap<String, String> {
    let words: BTreeSet<_> =
        text.split(|c: char| c.is_whitespace() || (c.is_ascii_punctuation() && !"_-".contains(c))).collect();
    let inherited = environment.iter().filter_map(|(name, value)| {
        let name = name.strip_prefix("NOMAD_VAR_").filter(|name| words.contains(name))?;
        Some((name.into(), value.clone()))
    });
    inherited.chain(flags.iter().cloned()).collect()
}

fn is_url(path: &str) -> bool {
    path.starts_with("http://") || path.starts_with("https://")
}

async fn fetch(path: &str) -> Result<String> {
    if !is_url(path) {
        return input::read_text(path);
    }
    let download = async {
        let (mut body, mut bytes) = (yurta_client::download(path).await?, Vec::new());
        while bytes.len() as u64 <= MAX_INPUT
            && let Some(chunk) = body.try_next().await?
        {
            bytes.extend(chunk);
        }
        Ok(bytes)
    };
    input::as_text(path, download.await.map_err(|error: yurta_client::Error| std::io::Error::other(error)))
}

impl JobFile {
    /// The job as written, without defaults.
    pub(crate) fn draft(&self) -> &JobDraft {
        &self.parsed.draft
    }

    /// Checks all that can be checked without a cluster, and returns the warnings, rendered.
    pub fn validate(&self) -> Result<String> {
        // These limits are each cluster's own, so its servers apply them. A count of 0 is no limit.
        let context = Context { max_priority: i32::MAX, max_count: 0, ..Context::default() };
        let render = |errors: &[_], warnings: &[_]| {
            self.parsed.diagnose(errors, warnings).render(&self.sources, self.style)
        };
        match yurta_job::admit(self.draft().clone(), &context) {
            Ok(admitted) => Ok(render(&[], &admitted.warnings)),
            Err(rejected) => Err(Error::Invalid(render(&rejected.errors, &rejected.warnings))),
        }
    }

    /// What evaluating the file warned of, rendered.
    pub(crate) fn warnings(&self) -> String {
        self.parsed.warnings.render(&self.sources, self.style)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JOB: &str = r#"
variable "size" { type = number }
variable "unit" {}
job "shop" {
  group "web" {
    count = var.size
    task "app" {
      driver = "raw_exec"
      config { command = "${file("command")}${var.unit}" }
    }
  }
}"#;

    async fn load(size: &str) -> Result<JobFile> {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            std::fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name).to_str().unwrap().to_owned()
        };
        write("command", "/bin/sleep");
        let (path, var_files) = (write("shop.hcl", JOB), vec![write("vars.hcl", "\u{feff}unit = \"y\"\r")]);
        let args = JobFileArgs {
            path,
            vars: vec![("size".into(), size.into())],
            var_files,
            json: false,
            hcl2_strict: None,
        };
        args.load(Style::Plain).await
    }

    #[tokio::test]
    async fn files_are_found_beside_the_job_and_the_source_is_kept() {
        let file = load("3").await.unwrap();
        file.validate().unwrap();
        let group = &serde_json::to_value(file.draft()).unwrap()["TaskGroups"][0];
        assert_eq!(
            (&group["Count"], &group["Tasks"][0]["Config"]["command"]),
            (&3.into(), &"/bin/sleepy".into())
        );
        assert_eq!((file.source.source.as_str(), file.source.variables.as_str()), (JOB, "unit = \"y\"\n"));
        assert_eq!(file.source.variable_flags["size"], "3");
    }

    #[tokio::test]
    async fn a_mistake_comes_with_its_line_and_snippet() {
        let report = load("-1").await.and_then(|file| file.validate()).unwrap_err().report();
        assert!(report.contains("shop.hcl:6") && report.contains("count = var.size"), "{report}");
    }

    #[test]
    fn only_job_variables_are_recorded_and_flags_win() {
        let pairs =
            |pairs: &[(&str, &str)]| pairs.iter().map(|&(k, v)| (k.into(), v.into())).collect::<Vec<_>>();
        let environment = pairs(&[
            ("NOMAD_TOKEN", "hush"),
            ("NOMAD_VAR_a", "env"),
            ("NOMAD_VAR_b", "env"),
            ("NOMAD_VAR_other", "hush"),
        ]);
        let recorded =
            recorded("variable \"a\" {}\nvariable b {} # another", &environment, &pairs(&[("b", "flag")]));
        assert_eq!(Vec::from_iter(recorded), pairs(&[("a", "env"), ("b", "flag")]));
    }
}
