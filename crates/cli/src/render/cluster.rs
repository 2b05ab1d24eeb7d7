//! Servers and agents.

use std::collections::BTreeMap;

use yurta_model::api::{AgentSelf, AutopilotSettings, ClusterHealth, Member, RaftConfiguration};

use super::View;
use super::layout::{Table, fields, indent};

/// `leaders` gives the RPC address of each region's leader, where it is known.
pub(crate) fn members(members: &[Member], leaders: &BTreeMap<String, String>, view: &View) -> String {
    let rows = members.iter().map(|member| {
        let tag = |name| member.tags.get(name).map_or("", String::as_str);
        let leads = leaders.get(tag("region")).and_then(|leader| leader.rsplit_once(':')).is_some_and(
            |(host, port)| {
                [tag("rpc_addr"), &member.addr].contains(&host.trim_matches(['[', ']']))
                    && port == tag("port")
            },
        );
        let tags: Vec<_> = member.tags.iter().map(|(name, value)| format!("{name}={value}")).collect();
        cells![
            member.name,
            member.addr,
            member.port,
            member.status,
            leads,
            member.protocol_cur,
            tag("raft_vsn"),
            tag("build"),
            tag("dc"),
            tag("region"),
            tags.join(","),
        ]
    });
    Table::new("Name|Address|Port|Status|Leader|Protocol|Raft Version|Build|Datacenter|Region|Tags", rows)
        .only_if(view.verbose, "Protocol|Tags")
        .to_string()
}

pub(crate) fn peers(configuration: &RaftConfiguration) -> String {
    let rows = configuration.servers.iter().map(|server| {
        let state = if server.leader { "leader" } else { "follower" };
        cells![server.node, server.id, server.address, state, server.voter, server.raft_protocol]
    });
    Table::new("Node|ID|Address|State|Voter|RaftProtocol", rows).to_string()
}

pub(crate) fn autopilot(settings: AutopilotSettings) -> String {
    fields([
        ("CleanupDeadServers", settings.cleanup_dead_servers.to_string()),
        ("LastContactThreshold", settings.last_contact_threshold.to_string()),
        ("MaxTrailingLogs", settings.max_trailing_logs.to_string()),
        ("MinQuorum", settings.min_quorum.to_string()),
        ("ServerStabilizationTime", settings.server_stabilization_time.to_string()),
    ])
}

pub(crate) fn health(health: &ClusterHealth) -> String {
    let summary = fields([
        ("Healthy", health.healthy.to_string()),
        ("FailureTolerance", health.failure_tolerance.to_string()),
    ]);
    let rows = health.servers.iter().map(|server| {
        let contact = format!("{}ms", server.last_contact.to_std().as_millis());
        let (name, address, status) = (&server.name, &server.address, &server.serf_status);
        cells![
            name,
            address,
            status,
            server.leader,
            server.voter,
            server.healthy,
            contact,
            server.last_index,
            server.version
        ]
    });
    format!(
        "{summary}\n\n{}",
        Table::new("Name|Address|Status|Leader|Voter|Healthy|Last Contact|Last Index|Build", rows)
    )
}

pub(crate) fn snapshot(meta: &yurta_backup::Meta) -> String {
    let mut facts = vec![
        ("ID", meta.id.clone()),
        ("Size", format!("{} bytes", meta.size)),
        ("Index", meta.index.to_string()),
        ("Term", meta.term.to_string()),
        ("Version", meta.version.to_string()),
    ];
    let Some(origin) = &meta.yurta else { return fields(facts) };
    facts.extend([
        ("Created", format!("{:.0}", origin.create_time.to_jiff())),
        ("Region", origin.region.clone()),
        ("Build", origin.build.clone()),
        ("Format", origin.format.to_string()),
        ("Redacted", origin.redacted.to_string()),
    ]);
    let rows = origin.counts.iter().map(|(kind, count)| cells![kind, count]);
    format!("{}\n\n{}", fields(facts), Table::new("Type|Count", rows))
}

pub(crate) fn agent(agent: AgentSelf) -> String {
    let subsystems =
        agent.stats.iter().map(|(name, stats)| format!("{name}\n{}", indent(&fields(stats), "  ")));
    subsystems.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_leader_is_told_by_its_rpc_address() {
        let member = |port: &str| Member {
            tags: [("region", "eu"), ("rpc_addr", "::1"), ("port", port)]
                .map(|(k, v)| (k.into(), v.into()))
                .into(),
            ..Member::default()
        };
        let text =
            members(&[member("1"), member("2")], &[("eu".into(), "[::1]:2".into())].into(), &View::fixed());
        assert_eq!(text.lines().map(|line| line.contains("true")).collect::<Vec<_>>(), [false, false, true]);
    }
}
