//! What the process holds between rounds.

use std::alloc::System;
use std::time::Duration;

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use toolyard::BoxError;

pub(crate) const ROUNDS: usize = 10;
const WARM_UP_ROUNDS: usize = 3;
/// As shares of the use after the warm-up. Resident memory also wanders with the allocator.
const HEAP_SLACK: f64 = 0.1;
const RESIDENT_SLACK: f64 = 0.25;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Use {
    heap_kib: f64,
    resident_mib: f64,
    descriptors: usize,
    children: usize,
}

pub(crate) async fn measure(scratch: &std::path::Path) -> Result<Use, BoxError> {
    // Abandoned searches and killed commands wind down in the background.
    tokio::time::sleep(Duration::from_secs(3)).await;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let resident = status.split("VmRSS:").nth(1).and_then(|rest| rest.split_whitespace().next());
    let own = std::process::id().to_string();
    let is_ours = |process: &std::path::Path| {
        let stat = std::fs::read_to_string(process.join("stat")).unwrap_or_default();
        let parent = stat.rsplit(')').next().and_then(|rest| rest.split_whitespace().nth(1));
        // An orphan has another parent, but still works in the scratch folder.
        parent == Some(&own)
            || process.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(scratch))
    };
    let children =
        std::fs::read_dir("/proc")?.flatten().filter(|each| is_ours(&each.path())).count();
    let resident_mib = resident.ok_or("no VmRSS")?.parse::<f64>()? / 1024.0;
    let heap = HEAP.stats();
    let heap_kib = heap.bytes_allocated.saturating_sub(heap.bytes_deallocated) as f64 / 1024.0;
    Ok(Use {
        heap_kib,
        resident_mib,
        descriptors: std::fs::read_dir("/proc/self/fd")?.count(),
        children,
    })
}

pub(crate) fn check_flat(uses: &[Use]) -> Result<(), BoxError> {
    uses.iter().for_each(|each| println!("  {each:.1?}"));
    let (warm, last) = (uses[WARM_UP_ROUNDS - 1], uses[ROUNDS - 1]);
    if last.children > 0
        || last.descriptors > warm.descriptors
        || last.heap_kib > warm.heap_kib * (1.0 + HEAP_SLACK)
        || last.resident_mib > warm.resident_mib * (1.0 + RESIDENT_SLACK)
    {
        return Err(format!("something grew, from {warm:?} to {last:?}").into());
    }
    Ok(())
}
