//! `yurta service`.

use yurta_client::{ALL_NAMESPACES, Client};

use crate::console::finish;
use crate::error::{Error, Exit, Result};
use crate::flags::{Format, Listing};
use crate::render;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// List the services that are registered
    List(Format),
    /// List a service's instances
    Info {
        /// The service's name or a prefix of it
        service: String,
        #[command(flatten)]
        listing: Listing,
    },
    /// Take an instance out of the catalog
    Delete {
        /// The service's name
        service: String,
        /// The instance's ID, as `service info -verbose` shows it
        id: String,
    },
}

impl Command {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::List(format) => {
                let everywhere = client.chosen_namespace() == Some(ALL_NAMESPACES);
                format.show(client.services(), |all| render::operating::services(all, everywhere)).await
            }
            Self::Info { service, listing } => {
                let (client, name) = find(client, service).await?;
                listing.show(client.service(&name), render::operating::instances).await
            }
            Self::Delete { service, id } => {
                client.delete_service(&service, &id).await?;
                finish("Successfully deleted service registration")
            }
        }
    }
}

/// A client in the service's namespace, and its whole name. A service with no instances is no mistake.
async fn find(client: &Client, prefix: String) -> Result<(Client, String)> {
    let mut found = client.services().await?;
    let is_exact = found.iter().flat_map(|space| &space.services).any(|it| it.service_name == prefix);
    for space in &mut found {
        let fits = |name: &str| if is_exact { name == prefix } else { name.starts_with(&prefix) };
        space.services.retain(|service| fits(&service.service_name));
    }
    let mut each = found.iter().flat_map(|space| space.services.iter().map(|it| (&space.namespace, it)));
    match (each.next(), each.next()) {
        (None, _) => Ok((client.clone(), prefix)),
        (Some((namespace, only)), None) => Ok((client.in_namespace(namespace), only.service_name.clone())),
        _ => Err(Error::Ambiguous {
            kind: "service",
            prefix,
            matches: render::operating::services(found, true),
        }),
    }
}
