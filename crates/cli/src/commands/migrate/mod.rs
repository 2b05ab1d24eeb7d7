//! `yurta migrate`: reads one cluster, says what would be different here, and copies what it holds to another.
//!
//! It keeps no record of its own. Each object is compared with its copy, so a run that was interrupted is simply
//! run again.

mod assess;
mod copy;
mod inventory;

use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use yurta_client::{ALL_NAMESPACES, Client, Config, TlsConfig};

use self::copy::Copier;
use self::inventory::{Inventory, Kind};
use crate::console::{finish, note, say};
use crate::error::{Error, Exit, Result};
use crate::exit;
use crate::flags::Session;
use crate::render::migration::{self, Outcome};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "The general options name the cluster to copy to, and -namespace limits what is read.\n\
                        Exits 0 if all went well, 2 if something could not be copied, and 1 on an error."
)]
pub(super) struct Migrate {
    /// Copy, and not only report
    #[arg(long)]
    apply: bool,
    /// Start the jobs that are running there, so that they run in both clusters
    #[arg(long, requires = "apply")]
    start: bool,
    /// Replace what is already here and differs
    #[arg(long, requires = "apply")]
    overwrite: bool,
    #[command(flatten)]
    source: Source,
}

/// None of these falls back on the other cluster's setting, so that its token is never sent here.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "The cluster to read")]
struct Source {
    /// Its address
    #[arg(long, value_name = "URL")]
    from: String,
    /// The secret of a management token
    #[arg(long, value_name = "TOKEN", env = "YURTA_FROM_TOKEN", hide_env_values = true)]
    from_token: Option<String>,
    /// The region to read
    #[arg(long, value_name = "REGION")]
    from_region: Option<String>,
    /// A PEM file of authorities to verify it with
    #[arg(long, value_name = "FILE")]
    from_ca_cert: Option<PathBuf>,
    /// A PEM certificate to show to it
    #[arg(long, value_name = "FILE")]
    from_client_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE")]
    from_client_key: Option<PathBuf>,
    /// The name that its certificate must have
    #[arg(long, value_name = "NAME")]
    from_tls_server_name: Option<String>,
}

impl Source {
    fn client(self, namespace: Option<&str>) -> Result<Client> {
        Ok(Client::new(&Config {
            address: Some(self.from),
            region: self.from_region,
            namespace: Some(namespace.unwrap_or(ALL_NAMESPACES).to_owned()),
            token: self.from_token.filter(|token| !token.is_empty()),
            http_auth: None,
            tls: TlsConfig {
                ca_cert: self.from_ca_cert,
                client_cert: self.from_client_cert,
                client_key: self.from_client_key,
                server_name: self.from_tls_server_name,
                ..TlsConfig::default()
            },
        })?)
    }
}

/// A bar on standard error, which shows only on a terminal.
fn progress(verb: &'static str, count: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {bar:30} {pos}/{len} {wide_msg}");
    ProgressBar::new(count as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_prefix(verb)
}

impl Migrate {
    pub(super) async fn run(self, session: &Session) -> Exit {
        let (source, target) = (self.source.client(session.client.chosen_namespace())?, &session.client);
        if self.apply {
            check_target(&source, target).await?;
        }
        let inventory = Inventory::read(&source).await.map_err(|error| {
            Error::refused(format!(
                "cannot read the cluster: {error}\nhelp: check -from, and -from-token or YURTA_FROM_TOKEN"
            ))
        })?;
        let jobs = inventory.objects.iter().filter(|object| object.kind == Kind::Job);
        let verdicts: Vec<_> = jobs.map(|job| assess::job(&job.label(), &job.body)).collect();
        let counts = Kind::ALL
            .map(|kind| (kind.noun(), inventory.objects.iter().filter(|it| it.kind == kind).count()));
        say(migration::report(source.address(), &counts, &verdicts, &inventory.left_behind))?;
        if !self.apply {
            return finish("\nNothing was changed. Add -apply to copy.");
        }
        say(format_args!("\nCopying to {}", target.address()))?;
        let copier = Copier { source: &source, target, start: self.start, overwrite: self.overwrite };
        let (bar, mut outcomes) = (progress("Copying", inventory.objects.len()), Vec::new());
        for object in &inventory.objects {
            let name = format!("{} {}", object.kind.noun(), object.label());
            bar.set_message(name.clone());
            let outcome = copier.copy(object).await.inspect_err(|_| {
                bar.finish_and_clear();
                note(format_args!("Interrupted at the {name}. Run the same command again to go on."));
            })?;
            bar.inc(1);
            if outcome != Outcome::Present {
                bar.suspend(|| say(migration::step(&name, &outcome)))?;
            }
            outcomes.push((name, outcome));
        }
        bar.finish_and_clear();
        say(migration::summary(&outcomes))?;
        Ok(if outcomes.iter().any(|(_, it)| matches!(it, Outcome::Left(_))) {
            exit::INCOMPLETE
        } else {
            exit::SUCCESS
        })
    }
}

/// A shell that is set up for the old cluster makes it the target too, under whatever address.
async fn check_target(source: &Client, target: &Client) -> Result<()> {
    target.get_json(&["status", "leader"]).await?;
    // Each cluster makes its own keys.
    let keys = (source.jwks().await.ok(), target.jwks().await.ok());
    let has_keys = keys.0.as_ref().is_some_and(|keys| keys["keys"][0].is_object());
    match source.address() == target.address() || (has_keys && keys.0 == keys.1) {
        true => Err(Error::refused(
            "-from is the very cluster to copy to; name the new one with -address or NOMAD_ADDR",
        )),
        false => Ok(()),
    }
}
