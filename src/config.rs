//! `yurta config`.

use std::io::Write;
use std::path::PathBuf;

use yurta_config::Overrides;

use crate::error::Error;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Check an agent's whole configuration without starting it
    Validate {
        /// Files, or folders of them; later ones win
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
}

pub(crate) fn run(Command::Validate { paths }: Command) -> Result<(), Error> {
    for warning in yurta_config::load(&paths, Overrides::default())?.warnings {
        // The verdict stands even if nobody can read this.
        let _ = writeln!(std::io::stderr(), "warning: {warning}");
    }
    crate::say("Configuration is valid!");
    Ok(())
}
