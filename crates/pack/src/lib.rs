//! Loads and renders packs in nomad-pack's format, and keeps the registries that they come from.
//!
//! [`Pack::load`] reads a folder, [`Pack::values`] gives its variables their values, [`Pack::render`] runs its
//! templates, and [`Pack::jobs`] reads the result. Every mistake is shown at its place in the pack's own files.
//! [`Deployment`] says which jobs of a cluster belong to a pack.

mod deployment;
mod error;
mod git;
mod jobs;
mod load;
mod metadata;
mod registry;
mod render;
mod scaffold;
#[cfg(test)]
mod tests;
mod values;

pub use deployment::{Deployment, Stamp};
pub use error::{Error, Result};
pub use jobs::PackJob;
pub use load::Pack;
pub use metadata::Metadata;
pub use registry::{Cache, DEFAULT_REGISTRY, LATEST, Snapshot, vendor};
pub use render::{Rendered, Role};
pub use scaffold::{new_pack, new_registry, variable_file};
pub use values::{Overrides, Values, Variable};
