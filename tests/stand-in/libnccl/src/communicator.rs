//! The ranks' meeting place: a temporary folder, with a file for each rank and collective.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, SystemTime};
use std::{env, fs, process, thread};

pub struct Communicator {
    folder: PathBuf,
    pub rank: usize,
    pub size: usize,
    pub device: usize,
    /// The number of the next meeting.
    next: AtomicU64,
    pub is_aborted: AtomicBool,
}

/// A name for a folder that no other job has.
pub fn unique_name() -> String {
    format!(
        "stand-in-nccl-{}-{}",
        process::id(),
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos()
    )
}

impl Communicator {
    /// Waits for the other ranks.
    pub fn new(name: &str, rank: usize, size: usize, device: usize) -> Self {
        let (folder, (next, is_aborted)) = (env::temp_dir().join(name), Default::default());
        fs::create_dir_all(&folder).expect("the temporary folder is writable");
        let communicator = Self { folder, rank, size, device, next, is_aborted };
        communicator.meet(&format!("a start with {size} ranks"), &[]);
        communicator
    }

    /// The input of each rank, or `None` once this is aborted. Like NCCL, it waits for ever for a rank whose `call` differs.
    pub fn meet(&self, call: &str, input: &[u8]) -> Option<Vec<Vec<u8>>> {
        let number = self.next.fetch_add(1, Ordering::Relaxed);
        let (path, heading) =
            (|number: u64, rank: usize| self.folder.join(format!("{number}-{rank}")), format!("{call}\n"));
        if number == 0 || env::var_os("STAND_IN_NCCL_MUTE").is_none_or(|rank| rank != *self.rank.to_string())
        {
            let draft = path(number, self.rank).with_extension("draft");
            fs::write(&draft, [heading.as_bytes(), input].concat())
                .and_then(|()| fs::rename(&draft, path(number, self.rank)))
                .expect("the temporary folder is writable");
        }
        let input_of = |rank| {
            while !self.is_aborted.load(Ordering::Relaxed) {
                match fs::read(path(number, rank)).unwrap_or_default().strip_prefix(heading.as_bytes()) {
                    Some(input) => return Some(input.to_vec()),
                    None => thread::sleep(Duration::from_micros(200)),
                }
            }
            None
        };
        let inputs = (0..self.size).map(input_of).collect::<Option<_>>()?;
        // All have come to this meeting, so they have read the last one's files.
        _ = fs::remove_file(path(number.wrapping_sub(1), self.rank));
        Some(inputs)
    }
}
