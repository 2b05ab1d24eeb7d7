//! The drivers that a node may use.

use std::collections::BTreeMap;
use std::sync::Arc;

use yurta_model::NodeId;

use crate::Driver;

/// What drivers need to know of their node.
#[derive(Clone, Debug, Default)]
pub struct NodeFacts {
    pub id: NodeId,
    pub name: String,
    pub cpu_cores: u32,
    /// The speed of all cores together.
    pub cpu_total_mhz: u64,
}

/// The drivers that the configuration allows.
#[derive(Clone, Default)]
pub struct Drivers {
    by_name: BTreeMap<&'static str, Arc<dyn Driver>>,
    limitations: Vec<String>,
}

impl Drivers {
    /// Exactly these drivers.
    pub fn of(drivers: impl IntoIterator<Item = Arc<dyn Driver>>) -> Self {
        let by_name = drivers.into_iter().map(|driver| (driver.traits().name, driver)).collect();
        Self { by_name, limitations: Vec::new() }
    }

    /// The driver that job files call `name`.
    pub fn get(&self, name: &str) -> Option<Arc<dyn Driver>> {
        self.by_name.get(name).cloned()
    }

    /// Every driver, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<dyn Driver>> {
        self.by_name.values()
    }

    /// Sentences on what the agent's privileges rule out, to be logged once.
    pub fn limitations(&self) -> &[String] {
        &self.limitations
    }
}
