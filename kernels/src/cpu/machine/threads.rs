//! Sharing a loop with rayon's threads.
//!
//! The caller does the work itself, and helpers from the pool join in if they arrive in time. Unlike
//! `rayon::join`, it never waits for a sleeping thread to wake, and never runs somebody else's task
//! while it waits, so no other code meets the caller's thread-local scopes.

use std::any::Any;
use std::collections::BTreeSet;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, Instant};

use super::{scratch, workers};

/// The elements of simple work that are worth a task. Below two of these, one thread is faster.
pub(crate) const GRAIN: usize = 1 << 15;

/// How long a thread polls before it sleeps. The next operation of a model usually comes sooner, and
/// waking a thread takes longer than most operations do.
const PATIENCE: Duration = Duration::from_micros(200);

/// How long a helper may keep its thread from the pool's other users.
const SHIFT: Duration = Duration::from_millis(20);

static LATEST: Mutex<Option<Arc<Job>>> = Mutex::new(None);
static JOBS_POSTED: AtomicUsize = AtomicUsize::new(0);
/// The seats of the helpers that have not gone back to the pool.
static HELPERS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// What a thread does, given its seat. The caller has seat 0.
type Work<'a> = dyn Fn(usize) + Sync + 'a;

struct Job {
    /// Helpers hold the read lock while they work. The owner empties it before the borrow ends.
    work: RwLock<Option<&'static Work<'static>>>,
    /// The bytes of scratch memory that a helper must have.
    scratch: usize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// The number of threads that may share a loop.
pub(crate) fn count() -> usize {
    if workers::exist() { rayon_core::current_num_threads() } else { 1 }
}

/// The threads that are worth having for as much work as `cost` simple elements.
pub(crate) fn wanted(cost: usize) -> usize {
    (cost / GRAIN).clamp(1, count())
}

/// [`for_each`], unless the `cost` of all items together is so low that they are done sooner here.
pub(crate) fn for_each_if_worth<I: ExactSizeIterator<Item: Send>>(
    cost: usize,
    items: I,
    work: impl Fn(I::Item) + Sync,
) {
    if wanted(cost) == 1 { items.for_each(work) } else { for_each(items, work) }
}

/// How many of `units` to put in one task, if each is as much work as `cost` simple elements.
pub(crate) fn task_size(units: usize, cost: usize) -> usize {
    let least = GRAIN.div_ceil(cost.max(1));
    if units < 2 * least { units.max(1) } else { least.max(units / (8 * count())) }
}

/// Calls `work` on every item, on as many threads as is useful.
pub(crate) fn for_each<I: ExactSizeIterator<Item: Send>>(items: I, work: impl Fn(I::Item) + Sync) {
    if items.len() < 2 || count() == 1 {
        return items.for_each(work);
    }
    hand_out(items, |items| items.for_each(&work));
}

/// Calls `work` on each thread that joins in, with the items that fall to it as it asks for them.
pub(crate) fn hand_out<T: Send>(
    mut items: impl ExactSizeIterator<Item = T>,
    work: impl Fn(&mut dyn Iterator<Item = T>) + Sync,
) {
    let Ok(items) = scratch::list(items.by_ref().map(|item| Mutex::new(Some(item)))) else {
        // Alone, this thread needs no list.
        return work(&mut items);
    };
    hand_out_indices(items.len(), &|indices| {
        work(&mut indices.filter_map(|index| lock(&items[index]).take()))
    });
}

/// Each thread starts on the same stretch of every loop, where its cache has what the last operation wrote. Once that
/// is done, it takes from the end of the longest.
fn hand_out_indices(len: usize, work: &(dyn Fn(&mut dyn Iterator<Item = usize>) + Sync)) {
    let seats = len.clamp(1, count());
    let stretches: Vec<Range<usize>> =
        (0..seats).map(|seat| seat * len / seats..(seat + 1) * len / seats).collect();
    let stretches = Mutex::new(stretches);
    let next = |seat: usize| {
        let mut stretches = lock(&stretches);
        stretches[seat % seats]
            .next()
            .or_else(|| stretches.iter_mut().max_by_key(|rest| rest.len())?.next_back())
    };
    share(seats - 1, &|seat| work(&mut std::iter::from_fn(|| next(seat))));
}

/// Calls `work` with the number and the elements of each `size`-long part of `output`.
pub(crate) fn for_each_part<T: Send>(output: &mut [T], size: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    let per_task = task_size(output.len() / size, size);
    for_each(output.chunks_mut(per_task * size).enumerate(), |(task, parts)| {
        for (i, part) in parts.chunks_exact_mut(size).enumerate() {
            work(task * per_task + i, part);
        }
    });
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` here and on whichever helpers arrive before it returns, and waits for those.
#[allow(unsafe_code)]
fn share(helpers: usize, work: &Work<'_>) {
    // SAFETY: The reference is only reachable through `job.work`, and only used under its read lock.
    // `Withdraw` takes the write lock and removes it before this function returns or unwinds.
    let borrowed = unsafe { std::mem::transmute::<&Work<'_>, &'static Work<'static>>(work) };
    let job = Arc::new(Job {
        work: RwLock::new(Some(borrowed)),
        scratch: scratch::reserved(),
        panic: Mutex::new(None),
    });
    {
        let _withdraw = Withdraw(&job);
        *lock(&LATEST) = Some(Arc::clone(&job));
        JOBS_POSTED.fetch_add(1, Ordering::Release);
        let mut seats = lock(&HELPERS);
        for seat in (1..=helpers).filter(|&seat| seats.insert(seat)) {
            rayon_core::spawn(move || help(seat));
        }
        drop(seats);
        work(0);
    }
    if let Some(panic) = lock(&job.panic).take() {
        resume_unwind(panic);
    }
}

struct Withdraw<'a>(&'a Job);

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        let work = &self.0.work;
        let wait = || work.write().unwrap_or_else(PoisonError::into_inner);
        *poll(|| work.try_write().ok()).unwrap_or_else(wait) = None;
    }
}

fn help(seat: usize) {
    let started = Instant::now();
    loop {
        let seen = JOBS_POSTED.load(Ordering::Acquire);
        let job = lock(&LATEST).clone();
        if let Some(job) = &job
            && let Ok(guard) = job.work.try_read()
            && let Some(work) = *guard
            && scratch::reserve(job.scratch).is_ok()
            && let Err(panic) = catch_unwind(AssertUnwindSafe(|| work(seat)))
        {
            *lock(&job.panic) = Some(panic);
        }
        let is_new = || (JOBS_POSTED.load(Ordering::Acquire) != seen).then_some(());
        if started.elapsed() > SHIFT || poll(is_new).is_none() {
            break;
        }
    }
    lock(&HELPERS).remove(&seat);
}

fn poll<T>(attempt: impl Fn() -> Option<T>) -> Option<T> {
    attempt().or_else(|| {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            std::hint::spin_loop();
            if let Some(value) = attempt() {
                return Some(value);
            }
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_is_visited_once_when_many_threads_share_loops() {
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for len in 0..200 {
                        let mut visits = vec![0; len];
                        for_each(visits.iter_mut(), |visit| *visit += 1);
                        assert_eq!(visits, vec![1; len]);
                    }
                });
            }
        });
    }

    #[test]
    fn a_panic_on_any_thread_reaches_the_caller() {
        for victim in 0..20 {
            let work = |item| {
                std::thread::sleep(Duration::from_micros(50));
                if item == victim {
                    resume_unwind(Box::new(victim));
                }
            };
            let panic = catch_unwind(|| for_each(0..20, work)).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&victim));
        }
    }
}
