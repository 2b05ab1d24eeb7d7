//! What all parts of a node share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use futures::future::BoxFuture;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use yurta_config::ClientConfig;
use yurta_driver::Drivers;
use yurta_rpc::{Channel, Connection, LogQuery};

use crate::os::machine::CpuTimes;
use crate::outbox::Outbox;
use crate::store::Store;

/// What the node is told of the machine and the process that it runs in.
#[derive(Clone, Default)]
pub(crate) struct Host {
    /// Differs after each start of the machine.
    pub(crate) boot_id: String,
    /// The agent's environment.
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) is_root: bool,
}

pub(crate) struct Context {
    pub(crate) config: ClientConfig,
    pub(crate) region: String,
    /// The folder that holds a folder for each allocation.
    pub(crate) alloc_dir: PathBuf,
    pub(crate) host: Host,
    pub(crate) store: Store,
    pub(crate) drivers: Drivers,
    pub(crate) consul: crate::consul::Consul,
    pub(crate) vaults: yurta_vault::Clusters,
    /// The latest fingerprint.
    pub(crate) node: watch::Sender<yurta_model::Node>,
    /// The connection to a server, while the node is registered through it.
    pub(crate) connection: watch::Sender<Option<Connection>>,
    pub(crate) outbox: Outbox,
    pub(crate) contact: crate::contact::Contact,
    pub(crate) meta: crate::meta::Meta,
    /// Wakes the garbage collector.
    pub(crate) garbage: Notify,
    /// The cores that running tasks have reserved.
    pub(crate) taken_cores: watch::Sender<Vec<u16>>,
    /// The previous reading of the processor, which host statistics are measured from.
    pub(crate) cpu_times: Mutex<Vec<CpuTimes>>,
    pub(crate) watches: crate::templates::Watches,
    /// Answers a server that asks for the agent's log, which the node does not own.
    pub(crate) log: OnceLock<LogServer>,
    pub(crate) workers: Workers,
}

pub(crate) type LogServer = Box<dyn Fn(LogQuery, Channel) -> BoxFuture<'static, ()> + Send + Sync>;

/// The node's background work. Ending it is no different from a crash, which every step is made to survive.
#[derive(Default)]
pub(crate) struct Workers {
    tracker: TaskTracker,
    ended: CancellationToken,
}

impl Workers {
    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        // Unboxed, the wrapper would hold several copies of it.
        self.tracker.spawn(self.ended.clone().run_until_cancelled_owned(Box::pin(work)));
    }

    pub(crate) async fn end(&self) {
        self.ended.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}

/// Locks a mutex whose contents are whole between any two statements, so that poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
