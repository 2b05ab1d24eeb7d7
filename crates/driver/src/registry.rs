//! The drivers that a node may use.

use std::collections::BTreeMap;
use std::sync::Arc;

use yurta_config::AgentConfig;
use yurta_model::NodeId;

use crate::Driver;
use crate::docker::{self, DockerDriver};
use crate::exec::java::{self, Java};
use crate::exec::{self, Exec};
use crate::raw_exec::{self, RawExec};

/// What drivers need to know of their node.
#[derive(Clone, Debug, Default)]
pub struct NodeFacts {
    pub id: NodeId,
    pub name: String,
    pub cpu_cores: u32,
    /// The speed of all cores together.
    pub cpu_total_mhz: u64,
}

impl NodeFacts {
    /// The speed of one core.
    pub(crate) fn core_mhz(&self) -> f64 {
        self.cpu_total_mhz as f64 / f64::from(self.cpu_cores.max(1))
    }
}

/// The drivers that the configuration allows.
#[derive(Clone, Default)]
pub struct Drivers {
    by_name: BTreeMap<&'static str, Arc<dyn Driver>>,
    limitations: Vec<String>,
}

impl Drivers {
    /// The drivers that `driver.allowlist` and `driver.denylist` leave. The others are never looked for.
    ///
    /// Call it inside the runtime: drivers tidy up in the background for as long as they are held.
    pub fn new(config: &AgentConfig, node: NodeFacts) -> Self {
        let mut drivers = Self::default();
        if config.client.options.allows_driver(raw_exec::NAME) {
            let driver = RawExec::new(config.plugins.raw_exec.clone(), &node);
            drivers.limitations.extend(driver.limitations());
            drivers.by_name.insert(raw_exec::NAME, Arc::new(driver));
        }
        if config.client.options.allows_driver(exec::NAME) {
            let driver = Exec::new(config.plugins.exec.clone(), config.client.chroot_env.clone(), &node);
            drivers.by_name.insert(exec::NAME, Arc::new(driver));
        }
        if config.client.options.allows_driver(java::NAME) {
            let sandbox = Exec::new(config.plugins.java.clone(), config.client.chroot_env.clone(), &node);
            drivers.by_name.insert(java::NAME, Arc::new(Java::new(sandbox)));
        }
        if config.client.options.allows_driver(docker::NAME) {
            drivers
                .by_name
                .insert(docker::NAME, Arc::new(DockerDriver::new(config.plugins.docker.clone(), node)));
        }
        drivers
    }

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
