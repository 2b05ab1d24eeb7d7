//! `sockaddr`: the forms of go-sockaddr's language that give addresses directly.

use std::net::IpAddr;

use super::{Call, Function, function};
use crate::error::Fallible;
use crate::{Answer, ErrorKind, InterfaceAddress, Query};

pub(super) const PLAIN: &[Function] = &[function("sockaddr", 1..=1, sockaddr)];

const FORMS: &str = "sockaddr takes GetPrivateIP, GetPublicIP or GetInterfaceIP \"name\", or their plurals";

const PRIVATE: [&str; 5] = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"];
const LOCAL: [&str; 4] = ["127.0.0.0/8", "169.254.0.0/16", "::1/128", "fe80::/10"];

fn within(networks: &[&str], address: IpAddr) -> bool {
    networks
        .iter()
        .filter_map(|network| network.parse::<ipnet::IpNet>().ok())
        .any(|net| net.contains(&address))
}

fn sockaddr(call: &Call<'_>) -> Fallible {
    let expression = call.text(0)?.trim();
    let (form, argument) = expression.split_once(' ').unwrap_or((expression, ""));
    let quoted = argument.trim().strip_prefix(['"', '`']).and_then(|name| name.strip_suffix(['"', '`']));
    let wanted: Box<dyn Fn(&InterfaceAddress) -> bool> =
        match (form.strip_suffix('s').unwrap_or(form), quoted) {
            ("GetPrivateIP", _) if argument.is_empty() => Box::new(|it| within(&PRIVATE, it.address)),
            ("GetPublicIP", _) if argument.is_empty() => Box::new(|it| !within(&PRIVATE, it.address)),
            ("GetInterfaceIP", Some(name)) if !name.contains(['"', '`']) => {
                let pattern = call.runtime.regex(name)?;
                Box::new(move |it| pattern.is_match(&it.interface))
            }
            _ => return Err(ErrorKind::Unsupported(FORMS)),
        };
    let all = call.runtime.ask(&Query::Addresses, |answer| match answer {
        Answer::Addresses(all) => Some(all.as_slice()),
        _ => None,
    })?;
    let all = all.unwrap_or_default();
    call.budget().work(all.len() * 16)?;
    let mut found: Vec<_> = all.iter().filter(|it| !within(&LOCAL, it.address) && wanted(it)).collect();
    found.sort_by_key(|it| it.address.is_ipv6());
    found.truncate(if form.ends_with('s') { usize::MAX } else { 1 });
    Ok(found.iter().map(|it| it.address.to_string()).collect::<Vec<_>>().join(" ").into())
}
