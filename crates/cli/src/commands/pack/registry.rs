//! The commands that fetch packs with git, and that look at what was fetched.

use std::path::PathBuf;

use yurta_pack::{LATEST, Metadata};

use super::source::cache;
use crate::console::finish;
use crate::error::Exit;
use crate::flags::Session;
use crate::{Style, render};

#[derive(Debug, clap::Args)]
pub(crate) struct List {
    /// Only the packs of this registry
    #[arg(long, value_name = "NAME")]
    registry: Option<String>,
    /// Only the packs at this ref
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
}

impl List {
    pub(super) fn run(self) -> Exit {
        let allows = |wanted: &Option<String>, name| wanted.as_ref().is_none_or(|wanted| wanted == name);
        let (snapshots, mut packs) = (cache()?.snapshots()?, Vec::new());
        for from in snapshots
            .iter()
            .filter(|it| allows(&self.registry, &it.registry) && allows(&self.reference, &it.reference))
        {
            for (name, folder) in from.packs()? {
                let version =
                    Metadata::load(&folder, Style::Plain).map_or("(invalid)".into(), |pack| pack.version);
                packs.push((from, name, version));
            }
        }
        finish(if packs.is_empty() && !snapshots.is_empty() {
            "No packs match".into()
        } else {
            render::pack::list(&packs)
        })
    }
}

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Registry {
    /// Fetch a registry
    Add {
        #[command(flatten)]
        part: Part,
        /// A git URL or a path, such as github.com/hashicorp/nomad-pack-community-registry
        source: String,
    },
    /// Fetch a registry again
    Update(Part),
    /// Delete a registry from this machine
    Delete(Part),
    /// List the registries on this machine
    List,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Part {
    /// What the registry is called here
    name: String,
    /// Only this tag, branch or commit
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// Only this pack
    #[arg(long, value_name = "PACK")]
    target: Option<String>,
}

impl Registry {
    pub(super) fn run(self) -> Exit {
        let cache = cache()?;
        let fetched = match self {
            Self::Add { part, source } => {
                cache.add(&part.name, &source, part.reference.as_deref(), part.target.as_deref())?
            }
            Self::Update(part) => cache.update(
                &part.name,
                part.reference.as_deref().unwrap_or(LATEST),
                part.target.as_deref(),
            )?,
            Self::Delete(part) => {
                cache.delete(&part.name, part.reference.as_deref(), part.target.as_deref())?;
                return finish("Deleted");
            }
            Self::List => return finish(render::pack::registries(&cache.snapshots()?)),
        };
        finish(render::pack::registries(&[fetched]))
    }
}

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Deps {
    /// Fetch a pack's dependencies into its deps folder
    Vendor {
        /// The pack
        #[arg(long, value_name = "FOLDER", default_value = ".")]
        path: PathBuf,
    },
}

impl Deps {
    pub(super) fn run(self, session: &Session) -> Exit {
        let Self::Vendor { path } = self;
        match yurta_pack::vendor(&path, session.colours.diagnostics())?.join(", ") {
            names if names.is_empty() => finish("No dependency needs fetching"),
            names => finish(format_args!("Fetched {names}")),
        }
    }
}
