//! Starting rayon's global pool. Left to itself, rayon panics if the system refuses it a thread.

use std::error::Error;
use std::hint::black_box;
use std::sync::{LazyLock, mpsc};
use std::thread::JoinHandle;
use std::{io, panic, thread};

use rayon_core::{ThreadBuilder, ThreadPoolBuilder};

/// The memory that must be left for another thread to start. One that finds none as it starts aborts the process.
/// It is more than `malloc` serves from its own reserves, so asking for it does ask the system.
const HEADROOM: usize = 40 << 20;

/// Whether rayon has threads for this one: those of its own pool, or of the global one, which this starts.
pub(crate) fn exist() -> bool {
    static HAS_GLOBAL_POOL: LazyLock<bool> = LazyLock::new(start);
    rayon_core::current_thread_index().is_some() || *HAS_GLOBAL_POOL
}

fn start() -> bool {
    let mut threads = Vec::new();
    let built = ThreadPoolBuilder::new()
        .spawn_handler(|worker| spawn(worker).map(|thread| threads.push(thread)))
        .build_global();
    match built {
        Ok(()) => true,
        // The program has built the pool itself. Only a panic tells whether that failed.
        Err(error) if error.source().is_none() => {
            panic::catch_unwind(rayon_core::current_num_threads).is_ok()
        }
        Err(_) => {
            // Rayon has told them to end. The operation that is waiting may need their memory.
            threads.into_iter().for_each(|thread| _ = thread.join());
            false
        }
    }
}

/// Returns once the thread runs, so that the next one sees what memory is really left.
fn spawn(worker: ThreadBuilder) -> io::Result<JoinHandle<()>> {
    let mut probe = Vec::<u8>::new();
    probe.try_reserve_exact(HEADROOM)?;
    drop(black_box(probe));
    let (starting, started) = mpsc::channel::<()>();
    let thread = thread::Builder::new().spawn(move || {
        drop(starting);
        worker.run();
    })?;
    _ = started.recv();
    Ok(thread)
}
