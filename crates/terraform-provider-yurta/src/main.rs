//! A provider for Terraform and OpenTofu that manages Yurta or Nomad.

mod catalog;
mod diagnostic;
mod field;
mod install;
mod job;
mod lookup;
mod managed;
mod plugin;
mod resource;
mod schema;
mod settings;
mod shape;
mod value;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

const USAGE: &str = "\
This is a provider: Terraform and OpenTofu run it.

Usage: terraform-provider-yurta install [FOLDER]

Copies it to FOLDER, or to ~/.terraform.d/plugins, where `terraform init` and `tofu init` find it.";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let outcome = match arguments.as_slice() {
        [] if plugin::started_by_terraform() => serve(),
        [.., last] if last == "--help" || last == "-h" => {
            println!("{USAGE}");
            Ok(())
        }
        [command] if command == "install" => default_folder().and_then(install),
        [command, folder] if command == "install" => install(folder.into()),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::FAILURE;
        }
    };
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn serve() -> io::Result<()> {
    // Jobspecs are parsed on these threads, and may nest deeply.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().thread_stack_size(16 << 20).enable_all().build()?;
    let outcome = runtime.block_on(plugin::serve());
    runtime.shutdown_background();
    outcome
}

fn default_folder() -> io::Result<PathBuf> {
    let home =
        std::env::home_dir().ok_or_else(|| io::Error::other("there is no home folder: name a FOLDER"))?;
    Ok(home.join(".terraform.d/plugins"))
}

fn install(folder: PathBuf) -> io::Result<()> {
    let copies = install::install(&std::env::current_exe()?, &folder)
        .map_err(|error| io::Error::other(format!("cannot install in {}: {error}", folder.display())))?;
    copies.iter().for_each(|copy| println!("Installed {}", copy.display()));
    Ok(())
}
