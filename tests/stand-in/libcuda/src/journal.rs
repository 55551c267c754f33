//! What has happened so far: counts of calls, and faults.

use std::cell::Cell;
use std::io::Write;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use stand_in_control::{Counters, GraphCounters};

static PROCESS: LazyLock<Mutex<Counters>> = LazyLock::new(Mutex::default);
static FAULTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

thread_local! {
    static THREAD: Cell<Counters> = Cell::default();
    static GRAPHS: Cell<GraphCounters> = Cell::default();
}

/// Locks despite poison: the panic has been reported, and failing every later call would only bury it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Applies `update` to the counters of the calling thread and of the process.
pub fn count(update: impl Fn(&mut Counters)) {
    update(&mut lock(&PROCESS));
    let mut counters = THREAD.get();
    update(&mut counters);
    THREAD.set(counters);
}

pub fn count_graphs(update: impl FnOnce(&mut GraphCounters)) {
    let mut counters = GRAPHS.get();
    update(&mut counters);
    GRAPHS.set(counters);
}

pub fn graph_counters() -> GraphCounters {
    GRAPHS.get()
}

pub fn thread_counters() -> Counters {
    THREAD.get()
}

pub fn process_counters() -> Counters {
    *lock(&PROCESS)
}

pub fn report(fault: String) {
    // If standard error is closed, the fault still reaches the list and the caller's error code.
    let _ = std::io::stderr().write_all(format!("stand-in CUDA: {fault}\n").as_bytes());
    faults().push(fault);
}

pub fn faults() -> MutexGuard<'static, Vec<String>> {
    lock(&FAULTS)
}
