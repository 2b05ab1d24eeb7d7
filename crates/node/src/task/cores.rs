//! Keeps a task on the cores that it has reserved, or else off those that others have.

use std::convert::Infallible;

use tokio::sync::watch;
use yurta_driver::RunningTask;

use super::runner::Runner;
use crate::os::machine;

/// Marks cores as taken for as long as it lives.
struct Claim<'a> {
    taken: &'a watch::Sender<Vec<u16>>,
    cores: &'a [u16],
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.taken.send_modify(|taken| taken.retain(|core| !self.cores.contains(core)));
    }
}

impl Runner {
    pub(super) async fn follow_cores(&self, run: &dyn RunningTask) -> Infallible {
        let (context, allocation) = (&self.alloc.context, self.alloc.read().allocation.clone());
        let given =
            allocation.allocated_resources.tasks.get(self.name()).map(|given| &given.cpu.reserved_cores);
        if let Some(cores) = given.filter(|cores| !cores.is_empty()) {
            context.taken_cores.send_modify(|taken| taken.extend(cores));
            let _claim = Claim { taken: &context.taken_cores, cores };
            self.warn_unless_ended("set the cores of", run.confine(cores).await);
            return std::future::pending().await;
        }
        let (all, mut taken) = (machine::usable_cores(), context.taken_cores.subscribe());
        let mut applied = all.clone();
        loop {
            let withheld = [&taken.borrow_and_update()[..], &context.config.reserved.cores].concat();
            let shared: Vec<_> = all.iter().copied().filter(|core| !withheld.contains(core)).collect();
            if shared != applied && !shared.is_empty() {
                self.warn_unless_ended("set the cores of", run.confine(&shared).await);
                applied = shared;
            }
            taken.changed().await.ok();
        }
    }
}
