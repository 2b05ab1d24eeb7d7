//! The firewall rules that the plugins leave to their caller.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use tokio::sync::Mutex;

use crate::catalog::Bridge;
use crate::{Error, process};

/// The firewall plugin jumps here first. It has Nomad's name, because operators add their own rules to it.
pub(crate) const ADMIN_CHAIN: &str = "NOMAD-ADMIN";

/// Lets traffic for mapped ports through to the bridge on hosts that forward nothing by default, as Docker's.
/// The rule belongs to the bridge and stays as long as it does.
pub(crate) async fn admit(bridge: &Bridge, limit: Duration) -> Result<(), Error> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());
    let _turn = ONE_AT_A_TIME.lock().await;
    for subnet in &bridge.subnets {
        let program = if subnet.addr().is_ipv4() { "iptables" } else { "ip6tables" };
        let rule = [ADMIN_CHAIN, "-o", &bridge.name, "-d", &subnet.to_string(), "-j", "ACCEPT"];
        let run = async |verb: &'static str| {
            process::run(process::command(program).args(["-w", verb]).args(rule), program, limit).await
        };
        if !run("-C").await?.status.success() {
            let output = run("-A").await?;
            if !output.status.success() {
                return Err(process::refusal(program, &output, None));
            }
        }
    }
    Ok(())
}

/// Removes the NAT rules that still name `id`. The `bridge` and `ptp` plugins leave their masquerading behind if
/// the namespace or its interface went first.
pub(crate) async fn sweep(id: &str, input: &Path, limit: Duration) -> Result<(), Error> {
    for program in ["iptables", "ip6tables"] {
        let listing =
            match process::run(process::command(program).args(["-w", "-t", "nat", "-S"]), program, limit)
                .await
            {
                // Where there is no such program, no plugin has run it.
                Err(Error::System { cause, .. }) if cause.kind() == std::io::ErrorKind::NotFound => continue,
                other => other?.stdout,
            };
        let Some(script) = removal(&String::from_utf8_lossy(&listing), id) else { continue };
        let restore = format!("{program}-restore");
        let mut command = process::command(&restore);
        command.args(["-w", "--noflush"]);
        let output = process::run_with(command, &restore, limit, input, script.as_bytes()).await?;
        if !output.status.success() {
            return Err(process::refusal(&restore, &output, None));
        }
    }
    Ok(())
}

/// The script that deletes the rules whose comment names `id`, and the chains that are theirs alone.
fn removal(listing: &str, id: &str) -> Option<String> {
    let mark = format!(r#"id: \"{id}\""#);
    let rules =
        listing.lines().filter_map(|line| line.strip_prefix("-A ")).filter(|rule| rule.contains(&mark));
    let is_own = |chain: &&str| {
        let hash = chain.strip_prefix("CNI-DN-").or_else(|| chain.strip_prefix("CNI-"));
        hash.is_some_and(|hash| hash.len() > 16 && hash.chars().all(|c| c.is_ascii_hexdigit()))
    };
    let ends = rules.clone().flat_map(|rule| [rule.split(' ').next(), rule.rsplit(' ').next()]);
    let chains: BTreeSet<_> = ends.flatten().filter(is_own).collect();
    let chains = chains.iter().map(|chain| format!("-F {chain}\n-X {chain}\n"));
    let steps: String = rules.map(|rule| format!("-D {rule}\n")).chain(chains).collect();
    (!steps.is_empty()).then(|| format!("*nat\n{steps}COMMIT\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_rules_and_chains_of_one_allocation_are_removed() {
        let own = r#"POSTROUTING -s 10.0.0.2/32 -m comment --comment "name: \"n\" id: \"a1\"" -j CNI-0123456789abcdef01234567"#;
        let port = r#"CNI-HOSTPORT-DNAT -m comment --comment "dnat name: \"n\" id: \"a1\"" -j CNI-DN-0123456789abcdef01234"#;
        let other = own.replace("a1", "a12").replace("0123", "ffff");
        let listing = format!("-N CNI-HOSTPORT-DNAT\n-A {own}\n-A {other}\n-A {port}\n");
        let chains = ["CNI-0123456789abcdef01234567", "CNI-DN-0123456789abcdef01234"];
        let chains = chains.map(|chain| format!("-F {chain}\n-X {chain}\n")).concat();
        assert_eq!(removal(&listing, "a1").unwrap(), format!("*nat\n-D {own}\n-D {port}\n{chains}COMMIT\n"));
        assert_eq!(removal(&listing, "a"), None);
    }
}
