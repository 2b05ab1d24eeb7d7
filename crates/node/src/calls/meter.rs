//! Measures the node for its own agent's metrics.

use std::sync::Arc;

use futures::future::{OptionFuture, join, join_all};
use yurta_model::api::{AllocReadings, NodeReadings};

use super::stats;
use crate::alloc::Alloc;
use crate::allocations::Allocations;

/// A handle that measures a node.
#[derive(Clone)]
pub struct Meter(pub(crate) Arc<Allocations>);

impl Meter {
    /// The node and its allocations now, with what the machine and the tasks use if `host` and `tasks` ask.
    pub async fn read(&self, host: bool, tasks: bool) -> NodeReadings {
        let (context, all) = (&self.0.context, self.0.all());
        let host = OptionFuture::from(host.then(|| stats::host(context.clone())));
        let (host, allocs) = join(host, join_all(all.iter().map(|alloc| read_alloc(alloc, tasks)))).await;
        NodeReadings { node: context.node.borrow().clone(), host: host.and_then(Result::ok), allocs }
    }
}

async fn read_alloc(alloc: &Arc<Alloc>, measure: bool) -> AllocReadings {
    let stats = if measure { stats::alloc(alloc, None).await.ok() } else { None };
    let record = alloc.read();
    let (allocation, report) = (record.allocation.clone(), record.report());
    AllocReadings { allocation, status: report.client_status, tasks: report.task_states, stats }
}
