//! The flags that say which pack is meant and what its variables are.

use std::path::{Path, PathBuf};

use yurta_hcl::Inputs;
use yurta_pack::{Cache, DEFAULT_REGISTRY, Deployment, LATEST, Overrides, Pack, PackJob, Rendered, Role};

use super::host::Host;
use crate::arguments::boolean;
use crate::console::note;
use crate::error::{Error, Result};
use crate::flags::Session;
use crate::input::{self, LocalHost};
use crate::job_file::assignment;

pub(super) fn cache() -> Result<Cache> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder = folder.ok_or_else(|| Error::refused("this user has no home folder; set XDG_CACHE_HOME"))?;
    Ok(Cache::new(folder.join("yurta/packs")))
}

#[derive(Debug, clap::Args)]
pub(super) struct Location {
    /// A folder, or the name of a pack in a registry
    pack: String,
    /// The registry that has the pack [default: default]
    #[arg(long, value_name = "NAME")]
    registry: Option<String>,
    /// The tag, branch or commit of the registry [default: latest]
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
}

impl Location {
    /// The registry and the ref, unless the pack is a folder.
    fn in_registry(&self) -> Result<Option<(&str, &str)>> {
        let is_path = self.pack.contains('/') || self.pack.starts_with('.');
        match (self.registry.as_deref(), self.reference.as_deref()) {
            (None, None) if is_path || Pack::is_in(Path::new(&self.pack)) => Ok(None),
            _ if is_path => Err(Error::refused("-registry and -ref do not go with a pack in a folder")),
            (registry, reference) => {
                Ok(Some((registry.unwrap_or(DEFAULT_REGISTRY), reference.unwrap_or(LATEST))))
            }
        }
    }

    fn folder(&self) -> Result<PathBuf> {
        let Some((registry, reference)) = self.in_registry()? else { return Ok(self.pack.clone().into()) };
        Ok(cache()?.find(registry, reference, &self.pack)?)
    }

    pub(super) fn load(&self, session: &Session) -> Result<Pack> {
        Ok(Pack::load(&self.folder()?, session.colours.diagnostics())?)
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct Source {
    #[command(flatten)]
    location: Location,
    /// The name of this deployment of the pack [default: the folder's name, or PACK@REF]
    #[arg(long)]
    name: Option<String>,
    /// Set a variable; may be repeated [env: NOMAD_PACK_VAR_name]
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment)]
    vars: Vec<(String, String)>,
    /// Read variables from a file; may be repeated
    #[arg(long = "var-file", visible_alias = "f", value_name = "FILE")]
    var_files: Vec<PathBuf>,
    /// Only warn of a variable that the pack does not declare
    #[arg(long)]
    ignore_missing_vars: bool,
    /// Let a variable without a default stay unset [env: NOMAD_PACK_ALLOW_UNSET_VARS]
    #[arg(long)]
    allow_unset_vars: bool,
    /// For scripts written for nomad-pack; the older syntax is always understood
    #[arg(long)]
    parser_v1: bool,
}

/// A pack whose templates have been run.
pub(super) struct Output {
    pack: Pack,
    pub(super) files: Vec<Rendered>,
    /// Apart from the files, since a mistake in `outputs.tpl` is no reason not to deploy.
    pub(super) outputs: Result<Vec<Rendered>>,
}

impl Output {
    /// Its jobs, all of which are valid.
    pub(super) fn jobs(&mut self) -> Result<Vec<PackJob>> {
        let inputs = Inputs { environment: input::environment(), ..Inputs::default() };
        Ok(self.pack.jobs(&self.files, &inputs, &LocalHost { folder: Path::new("") })?)
    }
}

impl Source {
    /// Whether `-var` or `-var-file` was given.
    pub(super) fn sets_variables(&self) -> bool {
        !self.vars.is_empty() || !self.var_files.is_empty()
    }

    /// Renders the files that have one of `roles`. With `allow_unset`, no variable needs a value.
    pub(super) async fn render(
        &self,
        session: &Session,
        roles: &[Role],
        allow_unset: bool,
    ) -> Result<Output> {
        let allowed =
            std::env::var("NOMAD_PACK_ALLOW_UNSET_VARS").is_ok_and(|value| boolean(&value) == Ok(true));
        let overrides = Overrides {
            environment: input::environment(),
            files: self.var_files.clone(),
            flags: self.vars.clone(),
            ignore_undeclared: self.ignore_missing_vars,
            allow_unset: allow_unset || allowed || self.allow_unset_vars,
        };
        let mut pack = self.location.load(session)?;
        let values = pack.values(&overrides)?;
        note(&values.warnings);
        let runtime = tokio::runtime::Handle::current();
        let host = Host { pack: self.location.folder()?, client: session.client.clone(), runtime };
        let (outputs, roles): (Vec<_>, Vec<_>) = roles.iter().partition(|role| **role == Role::Outputs);
        let rendering = tokio::task::spawn_blocking(move || {
            let files = pack.render(&values, &roles, &host)?;
            let outputs = pack.render(&values, &outputs, &host).map_err(Error::from);
            Ok(Output { pack, files, outputs })
        });
        rendering.await.map_err(|error| Error::refused(format!("rendering failed: {error}")))?
    }

    /// The deployment that the flags name. The pack itself may be gone, and then there is no `output`.
    pub(super) fn deployment(&self, output: Option<&Output>) -> Result<Deployment> {
        let (pack, name) = (&self.location.pack, self.name.as_deref().filter(|name| !name.is_empty()));
        let Some((registry, reference)) = self.location.in_registry()? else {
            // As in nomad-pack, a link goes by its own name, which stays when it is pointed at another release.
            let folder = std::path::absolute(pack)?;
            let folder = if folder.file_name().is_some() {
                folder.components().collect()
            } else {
                folder.canonicalize()?
            };
            return Ok(Deployment::of_folder(
                output.map_or("", |it| &it.pack.metadata().name),
                &folder,
                name,
            ));
        };
        let folder = cache()?.folder_of(registry, reference)?.join(pack);
        Ok(Deployment::of_registry(pack, &folder, registry, reference, name))
    }
}
