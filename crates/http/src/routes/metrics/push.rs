//! Sends the gauges to StatsD and to Datadog's agent, over UDP.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use tokio::net::{UdpSocket, lookup_host};
use tokio::time::MissedTickBehavior;
use yurta_acl::Permissions;

use super::{Reader, collect, measure};
use crate::Api;

/// What fits in one Ethernet frame.
const DATAGRAM_BYTES: usize = 1400;

/// Pushes for ever, unless there is nowhere to push to.
pub(crate) async fn run(api: &Arc<Api>) {
    let settings = &api.agent.config.telemetry;
    let addresses = [&settings.statsd_address, &settings.datadog_address];
    let (mut ticks, mut failing) = (tokio::time::interval(settings.collection_interval), [false; 2]);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while addresses.iter().any(|address| address.is_some()) {
        ticks.tick().await;
        let (readings, shared) = (measure(&api.agent).await, Arc::clone(api));
        let gather = move || {
            Ok(collect(Reader { agent: &shared.agent, permissions: &Permissions::management() }, readings))
        };
        let Ok(gauges) = api.workers.for_list(gather).await else { continue };
        let datagrams = [
            addresses[0].as_ref().map(|address| (address, pack(gauges.statsd()))),
            addresses[1].as_ref().map(|address| (address, pack(gauges.datadog()))),
        ];
        for (sink, was_failing) in datagrams.into_iter().zip(&mut failing) {
            let Some((address, datagrams)) = sink else { continue };
            let failure = send(address, &datagrams).await.err();
            if let Some(error) = failure.as_ref().filter(|_| !*was_failing) {
                tracing::warn!(address, %error, "cannot push metrics; trying again at each interval");
            }
            *was_failing = failure.is_some();
        }
    }
}

/// Joins whole lines into datagrams.
fn pack(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut datagrams = Vec::<String>::new();
    for line in lines {
        match datagrams.last_mut().filter(|last| last.len() + line.len() <= DATAGRAM_BYTES) {
            Some(last) => last.push_str(&line),
            None => datagrams.push(line),
        }
    }
    datagrams
}

/// The name is looked up each time, since a collector may move. Of several addresses, collectors listen on IPv4.
async fn send(address: &str, datagrams: &[String]) -> io::Result<()> {
    let target = lookup_host(address).await?.min_by_key(|found| found.is_ipv6());
    let target = target.ok_or(io::ErrorKind::AddrNotAvailable)?;
    let any: IpAddr =
        if target.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).await?;
    for datagram in datagrams {
        socket.send_to(datagram.as_bytes(), target).await?;
    }
    Ok(())
}
