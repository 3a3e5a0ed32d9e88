//! The time and memory that each part of a job takes.

use std::alloc::System;
use std::time::{Duration, Instant};

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use toolyard_core::BoxError;

const MIB: f64 = 1024.0 * 1024.0;
/// Linux reports CPU time in these units, whatever the kernel's own clock is.
const TICK: Duration = Duration::from_millis(10);

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

pub(crate) struct Meter {
    turns_per_part: u32,
    /// One from the start, and one from the end of each part.
    readings: Vec<Result<Reading, BoxError>>,
    turns: u32,
    /// The sum of the live heap after each turn of this part. One sample would depend on how full
    /// the window happens to be.
    heap_sum: f64,
}

struct Reading {
    at: Instant,
    /// Of all threads, in the program and in the kernel.
    cpu: Duration,
    /// The bytes ever allocated. Unlike the times, this does not depend on the machine's load.
    allocated: usize,
    mean_heap_mib: f64,
    resident_mib: f64,
}

impl Meter {
    pub(crate) fn start(turns_per_part: u32) -> Result<Self, BoxError> {
        Ok(Self { turns_per_part, readings: vec![Ok(read(0.0)?)], turns: 0, heap_sum: 0.0 })
    }

    pub(crate) fn end_turn(&mut self) {
        let heap = HEAP.stats();
        self.heap_sum += heap.bytes_allocated.saturating_sub(heap.bytes_deallocated) as f64;
        self.turns += 1;
        if self.turns.is_multiple_of(self.turns_per_part) {
            let mean_heap = std::mem::take(&mut self.heap_sum) / f64::from(self.turns_per_part);
            self.readings.push(read(mean_heap));
        }
    }

    pub(crate) fn print(&mut self) -> Result<(), BoxError> {
        let readings = self.readings.drain(..).collect::<Result<Vec<_>, _>>()?;
        println!("  part   wall/turn    CPU/turn  allocated/turn   live heap    resident");
        for (index, [start, end]) in readings.array_windows().enumerate() {
            let wall = (end.at - start.at) / self.turns_per_part;
            let cpu = (end.cpu - start.cpu) / self.turns_per_part;
            let allocated_kib =
                (end.allocated - start.allocated) / self.turns_per_part as usize / 1024;
            println!(
                "  {:>4}  {wall:>10.2?}  {cpu:>10.2?}  {allocated_kib:>10} KiB  {:>6.2} MiB  {:>6.1} MiB",
                index + 1,
                end.mean_heap_mib,
                end.resident_mib,
            );
        }
        Ok(())
    }
}

fn read(mean_heap: f64) -> Result<Reading, BoxError> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let mut ticks = 0;
    // These are `utime` and `stime`.
    for field in after_name.split_whitespace().skip(11).take(2) {
        ticks += field.parse::<u32>()?;
    }
    let status = std::fs::read_to_string("/proc/self/status")?;
    let resident = status.split("VmRSS:").nth(1).and_then(|rest| rest.split_whitespace().next());
    Ok(Reading {
        at: Instant::now(),
        cpu: TICK * ticks,
        allocated: HEAP.stats().bytes_allocated,
        mean_heap_mib: mean_heap / MIB,
        resident_mib: resident.ok_or("no VmRSS")?.parse::<f64>()? / 1024.0,
    })
}
