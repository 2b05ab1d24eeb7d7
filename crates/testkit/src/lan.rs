//! Hosts on a network of their own, which a test can cut apart. It needs root, `ip` and `iptables`.

use std::fs::File;
use std::os::fd::AsFd;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::run;

/// A network namespace for each host, and one for the bridge between them. None has a route to anywhere else.
///
/// The thread that makes it stands on the bridge until it is dropped, and so do the threads and processes that it
/// starts. They reach every host, whatever is cut.
pub struct Lan {
    name: String,
    hosts: usize,
    home: File,
}

#[track_caller]
fn shell(script: &str) {
    run(Command::new("sh").args(["-ec", script]), "").exits(0);
}

fn enter(namespace: &File) {
    move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
}

impl Lan {
    /// Makes hosts that are numbered from 0.
    pub fn of(hosts: usize) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name = format!("yurta-lan-{}-{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let lan = Self { name, hosts, home: File::open("/proc/thread-self/ns/net").unwrap() };
        let name = &lan.name;
        shell(&format!(
            "ip netns add {name}-hub
             ip -n {name}-hub link add hub type bridge
             ip -n {name}-hub address add 192.0.2.254/24 dev hub
             ip -n {name}-hub link set hub up"
        ));
        for host in 0..hosts {
            let address = Self::address(host);
            shell(&format!(
                "ip netns add {name}-{host}
                 ip -n {name}-hub link add port{host} type veth peer name eth0 netns {name}-{host}
                 ip -n {name}-hub link set port{host} master hub up
                 ip -n {name}-{host} address add {address}/24 dev eth0
                 ip -n {name}-{host} link set eth0 up
                 ip -n {name}-{host} link set lo up"
            ));
        }
        enter(&lan.namespace("hub"));
        lan
    }

    /// A host's IP address.
    pub fn address(host: usize) -> String {
        format!("192.0.2.{}", host + 1)
    }

    /// Does `work` on a host. A process that it starts stays there.
    pub fn on<T>(&self, host: usize, work: impl FnOnce() -> T) -> T {
        enter(&self.namespace(&host.to_string()));
        let outcome = work();
        enter(&self.namespace("hub"));
        outcome
    }

    /// Silently drops all that passes between the hosts of one side and those of the other.
    pub fn cut_between(&self, one: &[usize], other: &[usize]) {
        // Only on arrival, since a sender is told of what its own rules drop.
        for (hosts, strangers) in [(one, other), (other, one)] {
            let rules =
                strangers.iter().map(|&host| format!("-A INPUT -s {} -j DROP\n", Self::address(host)));
            let rules: String = rules.collect();
            hosts.iter().for_each(|&host| self.filter(host, &["--noflush"], &rules));
        }
    }

    /// Undoes every cut.
    pub fn heal(&self) {
        (0..self.hosts).for_each(|host| self.filter(host, &[], ""));
    }

    /// `ip` enters the namespace, so that no mistake here can touch the machine's own rules.
    fn filter(&self, host: usize, flags: &[&str], rules: &str) {
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &format!("{}-{host}", self.name), "iptables-restore", "--wait"]);
        run(command.args(flags), &format!("*filter\n{rules}COMMIT\n")).exits(0);
    }

    fn namespace(&self, part: &str) -> File {
        File::open(format!("/run/netns/{}-{part}", self.name)).unwrap()
    }
}

impl Drop for Lan {
    fn drop(&mut self) {
        enter(&self.home);
        for part in (0..self.hosts).map(|host| host.to_string()).chain(["hub".to_owned()]) {
            let _ = Command::new("ip").args(["netns", "delete", &format!("{}-{part}", self.name)]).output();
        }
    }
}
