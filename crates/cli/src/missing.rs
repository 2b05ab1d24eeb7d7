//! The commands and flags of Nomad's that Yurta lacks, so that their users are told why, and not of a typing mistake.

/// The words that start some commands, and what to know instead.
const COMMANDS: &[(&[&str], &str)] = &[
    (&["alloc pause"], "it has no task schedules"),
    (&["license", "operator utilization"], "it needs no licence, and reports no use"),
    (&["monitor export"], "read the agent's `log_file` or its journal"),
    (&["node identity", "node intro"], "nodes are admitted by their TLS certificates"),
    (&["operator client-state"], "`node status -verbose` and `alloc status` show what a node holds"),
    (&["operator debug"], "gather `agent-info`, `operator metrics` and `monitor -log-level=debug`"),
    (&["operator gossip"], "it has no gossip key, since TLS protects all traffic between servers"),
    (
        &["operator raft info", "operator raft logs", "operator raft state"],
        "`operator raft list-peers` and `operator autopilot health` describe the servers",
    ),
    (&["operator snapshot state"], "`operator snapshot inspect` describes a snapshot"),
    (&["plugin", "volume"], "it has no CSI and no dynamic host volumes; give a client a `host_volume` block"),
    (&["quota", "recommendation", "sentinel"], "that belongs to Nomad's paid edition"),
    (&["setup"], "docs/consul.md and docs/vault.md have the steps"),
];

/// The words that start some commands, flags of theirs, and what to know instead.
const FLAGS: &[(&str, &[&str], &str)] = &[
    ("", &["ui"], "`yurta ui ID` opens the page"),
    ("agent", &["dev-connect", "dev-consul", "dev-vault"], "use -dev with a -config that has those settings"),
    ("agent", &["eventlog", "eventlog-level"], "it runs only on Linux"),
    ("init", &["connect"], "docs/connect.md has an example"),
    ("job init", &["connect"], "docs/connect.md has an example"),
    (
        "operator autopilot set-config",
        &["disable-upgrade-migration", "redundancy-zone-tag", "upgrade-version-tag"],
        "that belongs to Nomad's paid edition",
    ),
];

/// Why a command line that could not be parsed is not its writer's mistake, if that is so. `arguments` follow the
/// program's name, and flags have two dashes.
pub(crate) fn explain(arguments: &[&str]) -> Option<String> {
    let words = || arguments.iter().copied().filter(|word| !word.starts_with('-'));
    let starts_with = |command: &str| {
        let mut given = words();
        command.split_whitespace().all(|word| given.next() == Some(word))
    };
    let command = COMMANDS.iter().find_map(|(commands, help)| {
        let command = commands.iter().find(|command| starts_with(command))?;
        Some(format!("error: Yurta does not support `{command}`\nhelp: {help}\n"))
    });
    command.or_else(|| {
        FLAGS.iter().filter(|(command, ..)| starts_with(command)).find_map(|(_, flags, help)| {
            let flag = flags.iter().find(|flag| arguments.contains(&format!("--{flag}").as_str()))?;
            Some(format!("error: Yurta does not support the flag -{flag}\nhelp: {help}\n"))
        })
    })
}
