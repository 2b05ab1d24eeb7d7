//! `yurta job init`.

use yurta_client::Client;

use crate::console::finish;
use crate::error::{Error, Exit, Result};
use crate::input;

const EXAMPLE: &str = include_str!("example.nomad.hcl");

/// Where a cluster keeps its own examples, each a variable with the item `template`.
const TEMPLATES: &str = "nomad/job-templates/";

#[derive(Debug, clap::Args)]
pub(crate) struct Init {
    /// The file to create
    #[arg(default_value = "example.nomad.hcl")]
    file: String,
    /// Leave out the comments
    #[arg(long, conflicts_with = "template")]
    short: bool,
    /// Write the template in the variable nomad/job-templates/NAME
    #[arg(long, value_name = "NAME")]
    template: Option<String>,
    /// List the cluster's templates
    #[arg(long, conflicts_with_all = ["file", "short", "template"])]
    list_templates: bool,
}

impl Init {
    pub(crate) async fn run(self, client: &Client) -> Exit {
        if self.list_templates {
            let found = client.variables().prefix(TEMPLATES).await?;
            let names: Vec<_> =
                found.iter().filter_map(|variable| variable.path.strip_prefix(TEMPLATES)).collect();
            return finish(if names.is_empty() {
                format!("No variables under {TEMPLATES}")
            } else {
                names.join("\n")
            });
        }
        let text = match &self.template {
            Some(name) => template(client, name).await?,
            None if self.short => without_comments(EXAMPLE),
            None => EXAMPLE.to_owned(),
        };
        input::create(&self.file, &text)?;
        finish(format_args!("Example job file written to {}", self.file))
    }
}

async fn template(client: &Client, name: &str) -> Result<String> {
    let path = format!("{TEMPLATES}{name}");
    let text =
        client.variable(&path).found().await?.and_then(|mut variable| variable.items.remove("template"));
    text.ok_or_else(|| Error::refused(format!("there is no variable {path:?} with an item \"template\"")))
}

fn without_comments(text: &str) -> String {
    let kept: String =
        text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with('#')).collect();
    kept.trim_start().to_owned()
}

#[cfg(test)]
mod tests {
    use yurta_hcl::{Inputs, Sandbox, Sources};
    use yurta_job::{Context, admit, parse_hcl, unsupported};

    use super::*;

    #[test]
    fn both_examples_are_the_same_job_and_earn_no_warning() {
        let [long, short] = [EXAMPLE, &without_comments(EXAMPLE)].map(|text| {
            let mut sources = Sources::new();
            let file = sources.add("example", text);
            let parsed =
                parse_hcl(&sources, file, &Inputs::default(), &Sandbox { random: || [0; 16] }).unwrap();
            let admitted = admit(parsed.draft, &Context::default()).unwrap();
            assert!(admitted.warnings.is_empty() && unsupported(&admitted.job).is_empty());
            admitted.job
        });
        assert_eq!(long, short);
    }
}
