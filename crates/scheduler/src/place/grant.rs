//! Turns what a group asks for into what it is given on one node.

use std::borrow::Cow;
use std::collections::HashSet;

use rand::{Rng, RngExt};
use yurta_job::{Network, Port, Task, TaskGroup};
use yurta_model::{
    AllocatedNetwork, AllocatedPort, AllocatedResources, Cpu, Memory, Node, NodeAddress, PortMapping,
    SharedResources, TaskResources,
};
use yurta_state::{NodeUsage, Shortage};

use crate::rules::{addresses, networks};

/// For a node that states no range of its own.
const DYNAMIC_PORTS: (u16, u16) = (20_000, 32_000);

/// What a node has too little of.
#[derive(Clone, Copy, Debug)]
pub(super) enum Lack<'a> {
    Capacity(Shortage),
    Port(&'a Port),
}

impl Lack<'_> {
    /// As Nomad says it.
    pub(super) fn words(self) -> Cow<'static, str> {
        match self {
            Self::Capacity(shortage) => shortage.words(),
            Self::Port(Port { value: 0, .. }) => "network: dynamic port selection failed".into(),
            Self::Port(port) => {
                format!("network: reserved port collision {}={}", port.label, port.value).into()
            }
        }
    }
}

/// What `group` takes on any node: everything but its cores and ports.
pub(super) fn ask(group: &TaskGroup) -> AllocatedResources {
    let of_task = |task: &Task| TaskResources {
        cpu: Cpu { cpu_shares: task.resources.cpu, ..Cpu::default() },
        memory: Memory { memory_mb: task.resources.memory_mb, ..Memory::default() },
        networks: Vec::new(),
    };
    AllocatedResources {
        tasks: group.tasks.iter().map(|task| (task.name.clone(), of_task(task))).collect(),
        shared: SharedResources { disk_mb: group.ephemeral_disk.size_mb, ..SharedResources::default() },
    }
}

/// `ask` with the cores that the group's tasks want, each of which counts as its share of the node's MHz.
pub(super) fn with_cores<'r>(
    ask: &'r AllocatedResources,
    group: &TaskGroup,
    node: &Node,
    usage: &NodeUsage,
) -> Result<Cow<'r, AllocatedResources>, Lack<'static>> {
    let (mut resources, mut free, cpu) =
        (Cow::Borrowed(ask), usage.free_cores(node), &node.node_resources.cpu);
    for task in group.tasks.iter().filter(|task| task.resources.cores > 0) {
        let given = &mut resources.to_mut().tasks.entry(task.name.clone()).or_default().cpu;
        given.reserved_cores = free.by_ref().take(task.resources.cores as usize).collect();
        if given.reserved_cores.len() < task.resources.cores as usize {
            return Err(Lack::Capacity(Shortage::Cores));
        }
        let speed = cpu.cpu_shares / u64::from(cpu.total_cpu_cores.max(1));
        given.cpu_shares = speed.saturating_mul(task.resources.cores.into());
    }
    Ok(resources)
}

/// Gives each task its `memory_max`. One that asks for no limit may use all that the node has.
pub(super) fn oversubscribe(group: &TaskGroup, node: &Node, resources: &mut AllocatedResources) {
    for task in &group.tasks {
        if let Some(given) = resources.tasks.get_mut(&task.name) {
            let all = node.node_resources.memory.memory_mb;
            given.memory.memory_max_mb = task.resources.memory_max_mb.try_into().unwrap_or(all);
        }
    }
}

/// Whether the group wants no cores or ports, so that every node gives it just what it [`ask`]s for.
pub(super) fn is_uniform(group: &TaskGroup) -> bool {
    networks(group).next().is_none() && group.tasks.iter().all(|task| task.resources.cores == 0)
}

/// [`ask`] with cores and ports that are free on `node`.
pub(super) fn grant<'a>(
    group: &'a TaskGroup,
    node: &Node,
    usage: &NodeUsage,
    rng: &mut impl Rng,
) -> Result<AllocatedResources, Lack<'a>> {
    let statics = networks(group).flat_map(Network::ports).map(|port| port.value).collect();
    let mut desk = PortDesk { node, usage, statics, given: HashSet::new(), rng };
    let mut resources = with_cores(&ask(group), group, node, usage)?.into_owned();
    for network in &group.networks {
        let (granted, mappings) = desk.for_group(network)?;
        resources.shared.networks.push(granted);
        resources.shared.ports.extend(mappings);
    }
    for task in &group.tasks {
        let granted = task.resources.networks.iter().map(|network| desk.for_task(network));
        resources.tasks.entry(task.name.clone()).or_default().networks = granted.collect::<Result<_, _>>()?;
    }
    Ok(resources)
}

/// Hands out one allocation's ports.
struct PortDesk<'n, R> {
    node: &'n Node,
    usage: &'n NodeUsage,
    /// The numbers that the group asks for by name, which its dynamic ports must leave free.
    statics: HashSet<u16>,
    given: HashSet<(&'n str, u16)>,
    rng: &'n mut R,
}

impl<'n, R: Rng> PortDesk<'n, R> {
    /// Each port of a group goes on the first address of its host network that has it free.
    fn for_group<'a>(
        &mut self,
        network: &'a Network,
    ) -> Result<(AllocatedNetwork, Vec<PortMapping>), Lack<'a>> {
        let mut granted = AllocatedNetwork { mode: network.mode.clone(), ..AllocatedNetwork::default() };
        let mut mappings = Vec::new();
        for port in network.ports() {
            // A mapped port may answer on every address of the host, so a second address is no second chance.
            let most = if network.is_host() { usize::MAX } else { 1 };
            let mut offers = addresses(self.node, &port.host_network).take(most);
            let found =
                offers.find_map(|(_, address)| Some((address, self.take(port, address, &mut granted)?)));
            let (address, AllocatedPort { label, value, to, .. }) = found.ok_or(Lack::Port(port))?;
            mappings.push(PortMapping { label, value, to, host_ip: address.address.clone() });
        }
        granted.ip = mappings.first().map(|mapping| mapping.host_ip.clone()).unwrap_or_default();
        Ok((granted, mappings))
    }

    /// The ports of a task's own network all go on one address.
    fn for_task<'a>(&mut self, network: &'a Network) -> Result<AllocatedNetwork, Lack<'a>> {
        let bare = AllocatedNetwork {
            mode: network.mode.clone(),
            mbits: network.mbits.into(),
            ..Default::default()
        };
        let first = network.ports().next();
        let mut lack = first.map(Lack::Port);
        for (device, address) in addresses(self.node, first.map_or("", |port| &port.host_network)) {
            let mut granted =
                AllocatedNetwork { device: device.into(), ip: address.address.clone(), ..bare.clone() };
            match network.ports().find(|port| self.take(port, address, &mut granted).is_none()) {
                None => return Ok(granted),
                Some(port) => lack = Some(Lack::Port(port)),
            }
            for port in granted.ports() {
                self.given.remove(&(address.address.as_str(), port.value));
            }
        }
        lack.map_or(Ok(bare), Err)
    }

    /// Adds `port` to `network`, if `address` has a number for it.
    fn take(
        &mut self,
        port: &Port,
        address: &'n NodeAddress,
        network: &mut AllocatedNetwork,
    ) -> Option<AllocatedPort> {
        let (value, list) = match port.value {
            0 => (self.pick(address)?, &mut network.dynamic_ports),
            value if self.is_free(address, value) || port.ignore_collision => {
                (value, &mut network.reserved_ports)
            }
            _ => return None,
        };
        self.given.insert((&address.address, value));
        let to = if port.to == -1 { value.into() } else { port.to };
        list.push(AllocatedPort {
            label: port.label.clone(),
            value,
            to,
            host_network: address.alias.clone(),
            ignore_collision: port.ignore_collision,
        });
        list.last().cloned()
    }

    /// Searches the whole range from a random start, so that the last free port is found too.
    fn pick(&mut self, address: &NodeAddress) -> Option<u16> {
        let resources = &self.node.node_resources;
        let (low, high) = match (resources.min_dynamic_port, resources.max_dynamic_port) {
            (0, 0) => DYNAMIC_PORTS,
            (low, high) if low.max(1) <= high => (low.max(1), high),
            _ => return None,
        };
        let start = self.rng.random_range(low..=high);
        (start..=high)
            .chain(low..start)
            .find(|value| !self.statics.contains(value) && self.is_free(address, *value))
    }

    fn is_free(&self, address: &NodeAddress, value: u16) -> bool {
        !self.usage.holds_port(&address.address, value)
            && !self.given.contains(&(address.address.as_str(), value))
            && !lists(&address.reserved_ports, value)
            && !lists(&self.node.reserved_resources.networks.reserved_host_ports, value)
    }
}

/// Whether a list such as `22,8000-8100` has `port`.
fn lists(ports: &str, port: u16) -> bool {
    ports.split(',').any(|item| {
        let (low, high) = item.split_once('-').unwrap_or((item, item));
        matches!((low.trim().parse(), high.trim().parse()), (Ok(low), Ok(high)) if (low..=high).contains(&port))
    })
}
