//! Servers and regions.

use askama::Template;
use yurta_model::api::{Member, Members, RaftConfiguration};

use crate::layout::{Outcome, page};
use crate::show::{Badge, Tone};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "servers.html")]
struct List<'a> {
    v: &'a Visit,
    regions: Vec<Region>,
}

struct Region {
    name: String,
    /// The RPC address of its leader, if it has one and can be reached.
    leader: Option<String>,
    servers: Vec<Server>,
}

struct Server {
    member: Member,
    /// Empty if the visitor may not know.
    role: &'static str,
}

impl Server {
    fn tag(&self, name: &str) -> &str {
        self.member.tags.get(name).map_or("", String::as_str)
    }

    fn address(&self) -> String {
        let host = self.member.tags.get("rpc_addr").unwrap_or(&self.member.addr);
        if host.contains(':') {
            format!("[{host}]:{}", self.tag("port"))
        } else {
            format!("{host}:{}", self.tag("port"))
        }
    }

    fn badge(&self) -> Badge {
        match self.member.status.as_str() {
            "alive" => Tone::Good,
            "failed" => Tone::Bad,
            _ => Tone::Quiet,
        }
        .says(&self.member.status)
    }
}

pub(crate) async fn list(v: &Visit) -> Outcome {
    let Members { members, .. } = v.api.get(v.v1("agent/members")).await?;
    let names: Vec<String> = v.api.get(v.v1("regions")).await?;
    let regions = futures::future::join_all(names.into_iter().map(|name| region(v, name, &members))).await;
    v.api.watches.poll();
    page("Servers", &List { v, regions })
}

/// A region that is cut off, or has no leader, is still listed.
async fn region(v: &Visit, name: String, members: &[Member]) -> Region {
    let leader = v.api.get::<String>(v.v1("status/leader").with("region", &name)).await;
    let leader = leader.ok().filter(|address| !address.is_empty());
    let raft = v.v1("operator/raft/configuration").with("region", &name);
    let raft: RaftConfiguration = if leader.is_some() {
        v.api.get(raft).await.unwrap_or_default()
    } else {
        RaftConfiguration::default()
    };
    let server = |member: &Member| {
        let server = Server { member: member.clone(), role: "" };
        let role = match raft.servers.iter().find(|peer| peer.node == member.name) {
            _ if leader == Some(server.address()) => "leader",
            Some(peer) if peer.voter => "voter",
            Some(_) => "non-voter",
            None => "",
        };
        Server { role, ..server }
    };
    let servers =
        members.iter().filter(|member| member.tags.get("region") == Some(&name)).map(server).collect();
    Region { name, leader, servers }
}
