//! What the machine and its tasks use.

use std::sync::Arc;

use futures::future::join_all;
use yurta_driver::DriverError;
use yurta_model::{AllocStats, HostCpu, HostStats, ResourceUsage, TaskStats, Timestamp};
use yurta_rpc::Reply;

use super::{driver_fault, internal, running};
use crate::alloc::Alloc;
use crate::context::{Context, lock};
use crate::os::blocking;
use crate::os::machine::{self, CpuTimes};

/// Processor figures cover the time since the previous call.
pub(super) async fn host(context: Arc<Context>) -> Reply<HostStats> {
    let measure = move || -> std::io::Result<_> {
        let now = machine::cpu_times();
        let before = std::mem::replace(&mut *lock(&context.cpu_times), now.clone());
        let cpu: Vec<_> = before.iter().zip(&now).map(|(before, now)| core(before, now)).collect();
        let busy = cpu.iter().map(|core| core.total_percent / 100.0).sum::<f64>() / cpu.len().max(1) as f64;
        let mhz = context.node.borrow().node_resources.cpu.cpu_shares;
        Ok(HostStats {
            memory: machine::memory(),
            cpu,
            disk_stats: machine::disks(),
            alloc_dir_stats: machine::disk(&context.alloc_dir)?,
            uptime: machine::uptime(),
            timestamp: Timestamp::now(),
            cpu_ticks_consumed: busy * mhz as f64,
        })
    };
    blocking(measure).await.map_err(internal)
}

fn core(before: &CpuTimes, now: &CpuTimes) -> HostCpu {
    let spent = |part: fn(&CpuTimes) -> u64| part(now).saturating_sub(part(before));
    let share = |ticks| machine::percent(ticks, spent(|times| times.total));
    let busy = share(spent(|times| times.total.saturating_sub(times.idle)));
    let (user, system) = (share(spent(|times| times.user)), share(spent(|times| times.system)));
    HostCpu { cpu: now.name.clone(), user, system, idle: 100.0 - busy, total_percent: busy }
}

pub(super) async fn alloc(alloc: &Alloc, task: Option<&str>) -> Reply<AllocStats> {
    let measuring =
        running(alloc, task)?.into_iter().map(|(name, run)| async move { (name, run.stats().await) });
    let mut stats = AllocStats { timestamp: Timestamp::now(), ..AllocStats::default() };
    for (name, usage) in join_all(measuring).await {
        if usage != Err(DriverError::NotRunning) {
            let resource_usage = usage.map_err(driver_fault)?;
            add(&mut stats.resource_usage, &resource_usage);
            stats.tasks.insert(name, TaskStats { resource_usage, timestamp: stats.timestamp });
        }
    }
    Ok(stats)
}

fn add(sum: &mut ResourceUsage, task: &ResourceUsage) {
    let (memory, cpu, more, work) =
        (&mut sum.memory_stats, &mut sum.cpu_stats, &task.memory_stats, &task.cpu_stats);
    for (total, part) in [
        (&mut memory.rss, more.rss),
        (&mut memory.cache, more.cache),
        (&mut memory.swap, more.swap),
        (&mut memory.usage, more.usage),
        (&mut memory.max_usage, more.max_usage),
        (&mut cpu.throttled_periods, work.throttled_periods),
        (&mut cpu.throttled_time, work.throttled_time),
    ] {
        *total = total.saturating_add(part);
    }
    cpu.system_mode += work.system_mode;
    cpu.user_mode += work.user_mode;
    cpu.total_ticks += work.total_ticks;
    cpu.percent += work.percent;
    for (names, more) in [(&mut memory.measured, &more.measured), (&mut cpu.measured, &work.measured)] {
        let new: Vec<_> = more.iter().filter(|name| !names.contains(name)).cloned().collect();
        names.extend(new);
    }
}
