//! Doing independent jobs on all cores.

use std::sync::{LazyLock, Mutex};
use std::thread;

/// As much as the main thread has on Linux, so that the limits on nesting hold for every thread.
const STACK_BYTES: usize = 8 << 20;

/// Going through this many small items takes about as long as starting a thread.
const CHUNK_ITEMS: usize = 4096;

/// Asking the system reads several files.
static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// Maps `jobs` in parallel. The results are in the jobs' order, whatever the number of threads.
pub fn map<J: Send, R: Send>(jobs: Vec<J>, work: impl Fn(J) -> R + Sync) -> Vec<R> {
    if jobs.len() < 2 {
        return jobs.into_iter().map(work).collect();
    }
    let helpers = jobs.len().min(*CORES) - 1;
    let mut results: Vec<Option<R>> = jobs.iter().map(|_| None).collect();
    let queue = Mutex::new(jobs.into_iter().zip(&mut results));
    let drain = || {
        while let Some((job, result)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
            *result = Some(work(job));
        }
    };
    thread::scope(|scope| {
        for _ in 0..helpers {
            // Without the helper, this thread does its share.
            drop(thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, drain));
        }
        drain();
    });
    results.into_iter().flatten().collect()
}

/// Maps the consecutive parts of a long list in parallel. A short list is one part.
pub fn map_chunks<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a [T]) -> R + Sync) -> Vec<R> {
    map(items.chunks(CHUNK_ITEMS).collect(), work)
}

/// The items that `is_wanted` accepts, in order.
pub fn filter<T: Copy + Send + Sync>(items: &[T], is_wanted: impl Fn(T) -> bool + Sync) -> Vec<T> {
    map_chunks(items, |chunk| chunk.iter().copied().filter(|&item| is_wanted(item)).collect::<Vec<_>>()).concat()
}

/// Frees something large on another thread, so that the caller need not wait. A process may exit in the meantime.
pub fn drop_in_background<T: Send + 'static>(garbage: T) {
    // Without the thread, the closure is dropped here, and the garbage with it.
    drop(thread::Builder::new().spawn(move || drop(garbage)));
}
