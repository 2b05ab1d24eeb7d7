//! How much of a node is taken. The scheduler and the check of its plans both count with this.

use std::borrow::Cow;

use imbl::OrdMap;
use yurta_model::{AllocatedResources, Node};

/// What a node's allocations hold. An allocation holds its share until it has really ended, so a node whose
/// allocation is being replaced can for a moment count more than it has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeUsage {
    /// In MHz.
    pub cpu: u64,
    pub memory_mb: u64,
    pub disk_mb: u64,
    /// The address of each holder of each port.
    ports: OrdMap<u16, Vec<String>>,
    /// How many allocations hold each reserved core.
    cores: OrdMap<u16, u32>,
}

/// The first thing that a node has too little of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.words())]
pub enum Shortage {
    Cpu,
    Cores,
    Memory,
    Disk,
    Port(u16),
}

impl Shortage {
    /// Its name, which an account of a full cluster asks for once for each node.
    pub fn words(self) -> Cow<'static, str> {
        match self {
            Self::Cpu => "cpu".into(),
            Self::Cores => "cores".into(),
            Self::Memory => "memory".into(),
            Self::Disk => "disk".into(),
            Self::Port(port) => format!("port {port}").into(),
        }
    }
}

impl NodeUsage {
    /// All that `node` can give out: what it has, less what it reserves.
    pub fn capacity(node: &Node) -> Self {
        let (total, reserved) = (&node.node_resources, &node.reserved_resources);
        Self {
            cpu: total.cpu.cpu_shares.saturating_sub(reserved.cpu.cpu_shares),
            memory_mb: total.memory.memory_mb.saturating_sub(reserved.memory.memory_mb),
            disk_mb: total.disk.disk_mb.saturating_sub(reserved.disk.disk_mb),
            ..Self::default()
        }
    }

    /// The processor, memory and disk of `resources`, without their cores and ports.
    pub fn amounts(resources: &AllocatedResources) -> Self {
        Self {
            cpu: resources.cpu(),
            memory_mb: resources.memory_mb(),
            disk_mb: resources.shared.disk_mb,
            ..Self::default()
        }
    }

    /// Counts an allocation.
    pub fn add(&mut self, resources: &AllocatedResources) {
        self.cpu = self.cpu.saturating_add(resources.cpu());
        self.memory_mb = self.memory_mb.saturating_add(resources.memory_mb());
        self.disk_mb = self.disk_mb.saturating_add(resources.shared.disk_mb);
        resources.cores().for_each(|core| *self.cores.entry(core).or_default() += 1);
        for (address, port) in resources.host_ports() {
            let holders = self.ports.entry(port).or_default();
            holders.push(address.to_owned());
            holders.sort_unstable();
        }
    }

    /// Stops counting an allocation.
    pub fn remove(&mut self, resources: &AllocatedResources) {
        self.cpu = self.cpu.saturating_sub(resources.cpu());
        self.memory_mb = self.memory_mb.saturating_sub(resources.memory_mb());
        self.disk_mb = self.disk_mb.saturating_sub(resources.shared.disk_mb);
        for core in resources.cores() {
            if let Some(holders @ 2..) = self.cores.remove(&core) {
                self.cores.insert(core, holders - 1);
            }
        }
        for (address, port) in resources.host_ports() {
            let Some(holders) = self.ports.get_mut(&port) else { continue };
            if let Some(position) = holders.iter().position(|holder| holder == address) {
                holders.remove(position);
            }
            if holders.is_empty() {
                self.ports.remove(&port);
            }
        }
    }

    /// Whether an allocation holds this port on this address.
    pub fn holds_port(&self, address: &str, port: u16) -> bool {
        self.ports.get(&port).is_some_and(|holders| holders.iter().any(|holder| holder == address))
    }

    /// The cores of `node` that can be reserved beside what is counted here.
    pub fn free_cores(&self, node: &Node) -> impl Iterator<Item = u16> {
        let kept = &node.reserved_resources.cpu.reserved_cpu_cores;
        let all = node.node_resources.cpu.reservable_cpu_cores.iter().copied();
        all.filter(|core| !kept.contains(core) && !self.cores.contains_key(core))
    }

    /// What keeps `resources` from fitting on `node` beside what is counted here. Ports are left out.
    pub fn shortage(&self, node: &Node, resources: &AllocatedResources) -> Option<Shortage> {
        if resources.cores().any(|core| !self.free_cores(node).any(|free| free == core)) {
            return Some(Shortage::Cores);
        }
        self.overflow(&Self::amounts(resources), &Self::capacity(node))
    }

    /// The first amount in which this and `more` together pass `capacity`.
    #[inline]
    pub fn overflow(&self, more: &Self, capacity: &Self) -> Option<Shortage> {
        [
            (self.cpu, more.cpu, capacity.cpu, Shortage::Cpu),
            (self.memory_mb, more.memory_mb, capacity.memory_mb, Shortage::Memory),
            (self.disk_mb, more.disk_mb, capacity.disk_mb, Shortage::Disk),
        ]
        .into_iter()
        .find_map(|(used, wanted, most, shortage)| (used.saturating_add(wanted) > most).then_some(shortage))
    }

    /// The first port of `resources` that is taken.
    pub fn collision(&self, resources: &AllocatedResources) -> Option<Shortage> {
        let mut ports = resources.host_ports().filter(|(_, port)| !resources.shares_port(*port));
        ports.find(|(address, port)| self.holds_port(address, *port)).map(|(_, port)| Shortage::Port(port))
    }
}
