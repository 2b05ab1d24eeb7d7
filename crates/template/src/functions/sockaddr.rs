//! `sockaddr`: the part of go-sockaddr's language that selects a node's addresses.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Call, Function, function};
use crate::error::{Fallible, invalid};
use crate::syntax;
use crate::value::Value;
use crate::{Answer, ErrorKind, InterfaceAddress, Query};

pub(super) const PLAIN: &[Function] = &[function("sockaddr", 1..=1, sockaddr)];

const UNSUPPORTED: ErrorKind = ErrorKind::Unsupported(
    "sockaddr takes GetPrivateIP, GetPublicIP, GetInterfaceIP \"name\" or their plurals; or \
     GetAllInterfaces, GetPrivateInterfaces or GetPublicInterfaces, piped through include or exclude \
     (by name, address, network or type) and limit, into attr or join (of name or address)",
);

const PRIVATE: &str = "10.0.0.0/8|172.16.0.0/12|192.168.0.0/16|100.64.0.0/10|fc00::/7";
const LOCAL: &str = "127.0.0.0/8|169.254.0.0/16|::1/128|fe80::/10";

type Addresses<'a> = Vec<&'a InterfaceAddress>;

fn sockaddr(call: &Call<'_>) -> Fallible {
    let expression = call.text(0)?;
    let all = call.runtime.ask(&Query::Addresses, |answer| match answer {
        Answer::Addresses(all) => Some(all.as_slice()),
        _ => None,
    })?;
    let mut found: Addresses<'_> = all.into_iter().flatten().collect();
    call.budget().work(expression.len().saturating_mul(4 + found.len()))?;
    found.sort_by_key(|it| it.address.is_ipv6());
    let stages = syntax::stages(expression).ok_or(UNSUPPORTED)?;
    let mut text: Option<String> = None;
    for stage in &stages {
        if text.is_some() {
            return Err(UNSUPPORTED);
        }
        text = run(call, &stage.iter().map(String::as_str).collect::<Vec<_>>(), &mut found)?;
    }
    text.map(Value::from).ok_or(UNSUPPORTED)
}

/// Runs one stage. It narrows the addresses, or gives the text that ends the pipeline.
fn run(call: &Call<'_>, stage: &[&str], found: &mut Addresses<'_>) -> Fallible<Option<String>> {
    match *stage {
        ["GetAllInterfaces"] => {}
        ["GetPrivateInterfaces" | "GetPrivateIP" | "GetPrivateIPs"] => {
            keep(call, found, "network", PRIVATE, true)?
        }
        ["GetPublicInterfaces" | "GetPublicIP" | "GetPublicIPs"] => {
            keep(call, found, "network", &format!("{PRIVATE}|{LOCAL}"), false)?;
        }
        ["GetInterfaceIP" | "GetInterfaceIPs", name] => {
            keep(call, found, "name", name, true)?;
            keep(call, found, "network", LOCAL, false)?;
        }
        [verb @ ("include" | "exclude"), selector, pattern] => {
            keep(call, found, selector, pattern, verb == "include")?
        }
        ["limit", count] => found.truncate(count.parse().map_err(|_| UNSUPPORTED)?),
        ["attr", name] => return join(found.get(..1).unwrap_or_default(), name, "").map(Some),
        ["join", name, separator] => return join(found, name, separator).map(Some),
        _ => return Err(UNSUPPORTED),
    }
    match stage.first() {
        Some(name) if name.ends_with("IP") => run(call, &["attr", "address"], found),
        Some(name) if name.ends_with("IPs") => join(found, "address", " ").map(Some),
        _ => Ok(None),
    }
}

fn attribute(address: &InterfaceAddress, name: &str) -> Fallible<String> {
    match name {
        "name" => Ok(address.interface.clone()),
        "address" => Ok(address.address.to_string()),
        _ => Err(UNSUPPORTED),
    }
}

fn join(found: &[&InterfaceAddress], name: &str, separator: &str) -> Fallible<String> {
    Ok(found.iter().map(|it| attribute(it, name)).collect::<Fallible<Vec<_>>>()?.join(separator))
}

fn within(networks: &str, address: IpAddr) -> Fallible<bool> {
    networks.split('|').try_fold(false, |within, network| {
        let parsed: IpNet = network.parse().map_err(|_| invalid(format!("{network:?} is not a network")))?;
        Ok(within || parsed.contains(&address))
    })
}

/// Keeps the addresses that match, or those that do not.
fn keep(
    call: &Call<'_>,
    found: &mut Addresses<'_>,
    selector: &str,
    pattern: &str,
    matching: bool,
) -> Fallible<()> {
    for it in std::mem::take(found) {
        let matches = match selector {
            "network" => within(pattern, it.address)?,
            "type" => {
                let family = if it.address.is_ipv4() { "ipv4" } else { "ipv6" };
                pattern.to_lowercase().split('|').any(|wanted| wanted == family || wanted == "ip")
            }
            _ => {
                let text = attribute(it, selector)?;
                call.runtime.regex(pattern, &text)?.is_match(&text)
            }
        };
        found.extend((matches == matching).then_some(it));
    }
    Ok(())
}
