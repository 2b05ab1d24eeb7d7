//! The common forms of go-sockaddr's templates, which pick an address from the machine's interfaces.

use std::net::IpAddr;

use ipnet::IpNet;

use super::AddressError;
use crate::machine::Interface;

/// `text` with each `{{ ... }}` replaced by its result.
pub(crate) fn expand(text: &str, interfaces: &[Interface]) -> Result<String, AddressError> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("{{") {
        let (pipeline, after) =
            after.split_once("}}").ok_or_else(|| AddressError::Template(text.to_owned()))?;
        expanded += before;
        expanded += &run(pipeline.trim_matches(['-', ' ']), interfaces)?;
        rest = after;
    }
    Ok(expanded + rest)
}

fn run(pipeline: &str, interfaces: &[Interface]) -> Result<String, AddressError> {
    let unsupported = || AddressError::Template(pipeline.to_owned());
    let mut chosen: Vec<&Interface> = interfaces.iter().collect();
    let mut attribute = None;
    for stage in stages(pipeline) {
        match stage[..] {
            ["GetAllInterfaces"] => {}
            ["GetDefaultInterfaces"] => chosen.retain(|found| found.default),
            ["GetPrivateIP" | "GetPrivateInterfaces"] => chosen.retain(|found| is_private(found.ip)),
            ["GetPublicIP" | "GetPublicInterfaces"] => {
                chosen.retain(|found| is_forwardable(found.ip) && !is_private(found.ip));
            }
            ["GetInterfaceIP", name] => {
                chosen.retain(|found| names(name, &found.name) && is_forwardable(found.ip))
            }
            [verb @ ("include" | "exclude"), selector, wanted] => {
                let verdicts: Option<Vec<bool>> =
                    chosen.iter().map(|found| selects(selector, wanted, found)).collect();
                let mut verdicts = verdicts.ok_or_else(unsupported)?.into_iter();
                chosen.retain(|_| verdicts.next() == Some(verb == "include"));
            }
            ["limit", count] => chosen.truncate(count.parse().map_err(|_| unsupported())?),
            ["attr", name @ ("address" | "name")] => attribute = Some(name),
            _ => return Err(unsupported()),
        }
        if stage.first().is_some_and(|function| function.ends_with("IP")) {
            attribute = Some("address");
        }
    }
    let attribute = attribute.ok_or_else(unsupported)?;
    let first = chosen.first().ok_or_else(|| AddressError::NoMatch(pipeline.to_owned()))?;
    Ok(if attribute == "name" { first.name.clone() } else { first.ip.to_string() })
}

/// The words of each stage of a pipeline, without their quotes.
fn stages(pipeline: &str) -> Vec<Vec<&str>> {
    let mut words = Vec::new();
    for (index, part) in pipeline.split(['"', '`']).enumerate() {
        if index % 2 == 1 {
            words.push(Some(part));
            continue;
        }
        for (index, stage) in part.split('|').enumerate() {
            words.extend((index > 0).then_some(None));
            words.extend(stage.split_whitespace().map(Some));
        }
    }
    words.split(Option::is_none).map(|stage| stage.iter().flatten().copied().collect()).collect()
}

fn selects(selector: &str, wanted: &str, interface: &Interface) -> Option<bool> {
    let ip = interface.ip;
    let one = |wanted: &str| match (selector, wanted.to_lowercase().as_str()) {
        ("network", _) => wanted.parse::<IpNet>().ok().map(|network| network.contains(&ip)),
        ("type", "ipv4") => Some(ip.is_ipv4()),
        ("type", "ipv6") => Some(ip.is_ipv6()),
        ("type", "ip") => Some(true),
        ("flag" | "flags", "loopback") => Some(ip.is_loopback()),
        ("flag" | "flags", "forwardable") => Some(is_forwardable(ip)),
        _ => None,
    };
    match selector {
        "name" => regex::Regex::new(wanted).ok().map(|pattern| pattern.is_match(&interface.name)),
        "flag" | "flags" => wanted.split('|').try_fold(true, |all, wanted| Some(one(wanted)? && all)),
        _ => wanted.split('|').try_fold(false, |any, wanted| Some(one(wanted)? || any)),
    }
}

fn names(pattern: &str, name: &str) -> bool {
    regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(name))
}

/// In one of the ranges that are kept for private networks, carrier-grade NAT included.
pub(super) fn is_private(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_private() || matches!(ip.octets(), [100, 64..=127, ..] | [198, 18..=19, ..]),
        IpAddr::V6(ip) => ip.is_unique_local(),
    }
}

fn is_forwardable(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => !ip.is_loopback() && !ip.is_link_local(),
        IpAddr::V6(ip) => !ip.is_loopback() && !ip.is_unicast_link_local(),
    }
}
