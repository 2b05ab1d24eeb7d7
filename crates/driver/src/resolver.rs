//! The text of a task's `/etc/resolv.conf` and `/etc/hosts`.

use std::path::Path;
use std::{fs, io};

use crate::{Dns, DriverError, TaskLaunch};

pub(crate) const RESOLV_CONF: &str = "resolv.conf";
pub(crate) const HOSTS: &str = "hosts";

/// The node's file, or else the host's with the group's `dns` block laid over it.
pub(crate) fn resolv_conf(launch: &TaskLaunch) -> Result<String, DriverError> {
    match &launch.attachments.resolv_conf {
        Some(given) => read(given),
        None => Ok(overlay(&of_host(RESOLV_CONF)?, &launch.dns.clone().unwrap_or_default())),
    }
}

/// The node's file, or else the host's with a line for the group's host name.
pub(crate) fn hosts(launch: &TaskLaunch) -> Result<String, DriverError> {
    let hostname = launch.attachments.network.as_ref().and_then(|network| network.hostname.as_deref());
    match &launch.attachments.hosts {
        Some(given) => read(given),
        None => Ok(with_hosts(&of_host(HOSTS)?, hostname.map(|name| (name, "127.0.1.1")))),
    }
}

/// Replaces each kind of line for which `dns` has values.
pub(crate) fn overlay(base: &str, dns: &Dns) -> String {
    let is_replaced = |line: &&str| match line.split_whitespace().next() {
        Some("nameserver") => !dns.servers.is_empty(),
        Some("search" | "domain") => !dns.searches.is_empty(),
        Some("options") => !dns.options.is_empty(),
        _ => false,
    };
    let kept = base.lines().filter(|line| !is_replaced(line)).map(|line| format!("{line}\n"));
    let servers = dns.servers.iter().map(|server| format!("nameserver {server}\n"));
    let lists = [("search", &dns.searches), ("options", &dns.options)].into_iter();
    let lists = lists
        .filter(|(_, words)| !words.is_empty())
        .map(|(key, words)| format!("{key} {}\n", words.join(" ")));
    kept.chain(servers).chain(lists).collect()
}

/// Adds a line for each name and its address.
pub(crate) fn with_hosts<'a>(base: &str, more: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let more = more.into_iter().map(|(name, address)| format!("{address}\t{name}\n"));
    base.lines().map(|line| format!("{line}\n")).chain(more).collect()
}

fn of_host(name: &str) -> Result<String, DriverError> {
    let path = Path::new("/etc").join(name);
    if path.exists() { read(&path) } else { Ok(String::new()) }
}

fn read(path: &Path) -> Result<String, DriverError> {
    let text: io::Result<_> = fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    text.map_err(DriverError::unavailable(&format!("read {}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_kinds_of_line_that_are_given_are_replaced() {
        let base = "nameserver 10.0.0.1\ndomain old\noptions ndots:2";
        let dns = Dns { searches: vec!["a".into(), "b".into()], ..Dns::default() };
        assert_eq!(overlay(base, &dns), "nameserver 10.0.0.1\noptions ndots:2\nsearch a b\n");
        let dns = Dns { servers: vec!["::1".into()], ..Dns::default() };
        assert_eq!(overlay(base, &dns), "domain old\noptions ndots:2\nnameserver ::1\n");
    }

    #[test]
    fn the_files_of_the_node_win() {
        let given = tempfile::NamedTempFile::new().unwrap();
        fs::write(&given, "given\n").unwrap();
        let dns = Some(Dns { servers: vec!["::1".into()], ..Dns::default() });
        let mut launch = TaskLaunch { dns, ..TaskLaunch::default() };
        assert!(resolv_conf(&launch).unwrap().ends_with("nameserver ::1\n"));
        launch.attachments.resolv_conf = Some(given.path().into());
        launch.attachments.hosts = Some(given.path().into());
        assert_eq!([resolv_conf(&launch).unwrap(), hosts(&launch).unwrap()], ["given\n"; 2]);
    }
}
