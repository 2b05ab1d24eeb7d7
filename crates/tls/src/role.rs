//! What a certificate's names allow its holder to be.

use crate::error::WrongRole;

/// The last label of the names that agents look for.
pub const DOMAIN: &str = "nomad";

/// Whom a certificate is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Server,
    /// A node.
    Client,
    /// A person or program that calls the API.
    Cli,
}

impl Role {
    /// The first label of its name.
    pub fn label(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Client => "client",
            Self::Cli => "cli",
        }
    }

    pub(crate) fn name(self, region: &str, domain: &str) -> String {
        format!("{}.{region}.{domain}", self.label())
    }
}

/// Who may dial a server.
pub(crate) const AGENTS: &[Role] = &[Role::Client, Role::Server];

/// Whether `names` make their holder one of `roles` in `region`. Wildcards never do. Unless `strict`, any
/// names will do but those of a CLI, whose certificates are handed out most freely.
pub(crate) fn check(names: &[String], roles: &[Role], region: &str, strict: bool) -> Result<(), WrongRole> {
    let wanted: Vec<_> = roles.iter().map(|role| role.name(region, DOMAIN)).collect();
    let is_named = names.iter().any(|name| wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(name)));
    let is_cli = names.iter().any(|name| name.starts_with("cli.") && name.rsplit('.').next() == Some(DOMAIN));
    if is_named || !strict && !is_cli {
        return Ok(());
    }
    Err(WrongRole { names: names.to_vec(), wanted: wanted.join(" or ") })
}

/// The regions that `names` make their holder a server of. Unless `strict`, names that give no role at all will
/// do for any region, which is `None`.
pub(crate) fn server_regions(names: &[String], strict: bool) -> Result<Option<Vec<String>>, WrongRole> {
    let regions = |role: Role| -> Vec<String> {
        let region = |name: &String| {
            let name = name.to_ascii_lowercase();
            let (label, rest) = name.split_once('.')?;
            let (region, domain) = rest.rsplit_once('.')?;
            (label == role.label() && domain == DOMAIN).then(|| region.to_owned())
        };
        names.iter().filter_map(region).collect()
    };
    let served = regions(Role::Server);
    if !served.is_empty() {
        return Ok(strict.then_some(served));
    }
    if !strict && regions(Role::Client).is_empty() && regions(Role::Cli).is_empty() {
        return Ok(None);
    }
    Err(WrongRole { names: names.to_vec(), wanted: Role::Server.name("REGION", DOMAIN) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_or_a_cli_is_never_a_server() {
        let regions = |name: &str, strict| server_regions(&[name.into()], strict).ok();
        assert_eq!(regions("Server.EU.nomad", true), Some(Some(vec!["eu".into()])));
        assert_eq!([regions("host.example", true), regions("host.example", false)], [None, Some(None)]);
        for name in ["client.eu.nomad", "cli.eu.nomad"] {
            assert_eq!([regions(name, true), regions(name, false)], [None, None], "{name}");
        }
    }

    #[test]
    fn only_the_exact_name_passes_a_strict_check_and_a_cli_passes_none() {
        for (name, strictly, loosely) in [
            ("client.eu.nomad", true, true),
            ("Server.EU.nomad", true, true),
            ("client.us.nomad", false, true),
            ("*.eu.nomad", false, true),
            ("client.eu.nomad.example", false, true),
            ("cli.eu.nomad", false, false),
            ("cli.us.nomad", false, false),
        ] {
            let passes = |strict| check(&["localhost".into(), name.into()], AGENTS, "eu", strict).is_ok();
            assert_eq!([passes(true), passes(false)], [strictly, loosely], "{name}");
        }
    }
}
