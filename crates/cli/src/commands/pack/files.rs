//! The commands that only read a pack or write files.

use std::io::IsTerminal;
use std::path::PathBuf;

use yurta_pack::{Overrides, Pack, Role, Values};

use super::source::{Location, Source};
use crate::console::{confirm_unless, finish, note, say};
use crate::error::{Error, Exit, Result};
use crate::flags::Session;
use crate::{Style, exit, render};

#[derive(Clone, Copy, Debug, clap::Args)]
pub(crate) struct Approval {
    /// Overwrite files without asking
    #[arg(long, visible_aliases = ["y", "overwrite"])]
    auto_approve: bool,
}

impl Approval {
    /// Writes all of the files, or none if one may not be overwritten.
    fn write(self, files: &[(PathBuf, String)]) -> Result<()> {
        let is_lost =
            |(path, text): &&(PathBuf, String)| std::fs::read(path).is_ok_and(|old| old != text.as_bytes());
        let lost: Vec<_> = files.iter().filter(is_lost).map(|(path, _)| path.display().to_string()).collect();
        match (lost.join(", "), self.auto_approve) {
            (names, false) if !names.is_empty() && std::io::stdin().is_terminal() => {
                confirm_unless("-auto-approve", format_args!("Overwrite {names}?"))?
            }
            (names, false) if !names.is_empty() => {
                return Err(Error::refused(format!(
                    "nothing was written; -auto-approve would overwrite {names}"
                )));
            }
            _ => {}
        }
        files.iter().try_for_each(|(path, text)| {
            let written = path
                .parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| std::fs::write(path, text));
            written.map_err(|source| Error::File {
                action: "write",
                path: path.display().to_string(),
                source,
            })
        })
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Render {
    #[command(flatten)]
    source: Source,
    /// Also write the files under this folder
    #[arg(long, visible_alias = "o", value_name = "FOLDER")]
    to_dir: Option<PathBuf>,
    /// Also render outputs.tpl
    #[arg(long)]
    render_output_template: bool,
    /// Render only the jobs
    #[arg(long)]
    skip_aux_files: bool,
    /// Leave the jobs as the templates lay them out
    #[arg(long)]
    no_format: bool,
    #[command(flatten)]
    approval: Approval,
}

impl Render {
    pub(super) async fn run(self, session: &Session) -> Exit {
        let roles = [
            (Role::Job, true),
            (Role::Auxiliary, !self.skip_aux_files),
            (Role::Outputs, self.render_output_template),
        ];
        let roles: Vec<_> = roles.into_iter().filter_map(|(role, wanted)| wanted.then_some(role)).collect();
        let mut files = Vec::new();
        let output = self.source.render(session, &roles, false).await?;
        for file in output.files.into_iter().chain(output.outputs?) {
            // Seeing a job as it came out is how its mistakes are found, and formatting would mend some unseen.
            let words = |text: &str| text.split_whitespace().collect::<String>();
            let formatted = (file.role == Role::Job && !self.no_format)
                .then(|| yurta_hcl::format("", file.text(), Style::Plain));
            let formatted = formatted.and_then(|it| it.ok()).filter(|text| words(text) == words(file.text()));
            files.push((PathBuf::from(&file.name), formatted.unwrap_or_else(|| file.text().to_owned())));
        }
        if let Some(folder) = &self.to_dir {
            let placed: Vec<_> = files.iter().map(|(name, text)| (folder.join(name), text.clone())).collect();
            self.approval.write(&placed)?;
        }
        if files.is_empty() {
            note("The pack renders nothing with these variables.");
        }
        files
            .iter()
            .try_for_each(|(name, text)| say(format_args!("{}:\n\n{}\n", name.display(), text.trim())))?;
        Ok(exit::SUCCESS)
    }
}

fn with_defaults(location: &Location, session: &Session) -> Result<(Pack, Values)> {
    let mut pack = location.load(session)?;
    let values = pack.values(&Overrides { allow_unset: true, ..Overrides::default() })?;
    Ok((pack, values))
}

#[derive(Debug, clap::Args)]
pub(crate) struct Info {
    #[command(flatten)]
    location: Location,
}

impl Info {
    pub(super) fn run(self, session: &Session) -> Exit {
        let (pack, values) = with_defaults(&self.location, session)?;
        finish(render::pack::info(pack.metadata(), &values.variables))
    }
}

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Generate {
    /// Write a pack that runs one job
    Pack(Scaffold),
    /// Write a registry that holds one pack
    Registry(Scaffold),
    /// Print a variable file that describes every variable of a pack
    VarFile(VarFile),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Scaffold {
    name: String,
    /// The folder to make it in
    #[arg(long, visible_alias = "o", value_name = "FOLDER", default_value = ".")]
    to_dir: PathBuf,
    #[command(flatten)]
    approval: Approval,
}

#[derive(Debug, clap::Args)]
pub(crate) struct VarFile {
    #[command(flatten)]
    location: Location,
    /// Also write it to this file
    #[arg(long, visible_alias = "o", value_name = "FILE")]
    to_file: Option<PathBuf>,
    #[command(flatten)]
    approval: Approval,
}

impl Generate {
    pub(super) fn run(self, session: &Session) -> Exit {
        let (files, Scaffold { name, to_dir, approval }) = match self {
            Self::Pack(args) => (yurta_pack::new_pack(&args.name)?, args),
            Self::Registry(args) => (yurta_pack::new_registry(&args.name)?, args),
            Self::VarFile(VarFile { location, to_file, approval }) => {
                let text = yurta_pack::variable_file(&with_defaults(&location, session)?.1.variables);
                approval.write(to_file.map(|path| (path, text.clone())).as_slice())?;
                return finish(text.trim_end());
            }
        };
        approval
            .write(&files.into_iter().map(|(path, text)| (to_dir.join(path), text)).collect::<Vec<_>>())?;
        finish(format_args!("Wrote {}", to_dir.join(name).display()))
    }
}
