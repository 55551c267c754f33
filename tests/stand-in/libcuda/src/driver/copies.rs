//! Copies and fills, each waiting exactly as much as NVIDIA's "API synchronization behavior" says.

use super::work::{Place, Work};
use super::{Driver, Handle};
use crate::error::{Code, Result};
use crate::journal;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// A function without the `Async` suffix, which uses the default stream.
    Blocking,
    Async(Handle),
}

impl Mode {
    fn stream(self) -> Handle {
        match self {
            Self::Blocking => 0,
            Self::Async(stream) => stream,
        }
    }
}

impl Driver {
    /// Pageable memory is read at once, through `stage`. Pinned memory is read when the copy runs.
    pub fn upload(
        &mut self,
        to: u64,
        host: usize,
        size: usize,
        mode: Mode,
        stage: impl FnOnce() -> Vec<u8>,
    ) -> Result {
        let (stream, device) = self.capturable_stream(mode.stream())?;
        let destination = self.device_place(device, to, size)?;
        let awaited = match self.pinned_place(host, size)? {
            Some(from) => {
                self.enqueue(stream, Work::Copy { from, to: destination, size }, |_| {});
                self.end_of(stream)
            }
            // Even the blocking call waits only for earlier work: the last leg may be unfinished on return.
            None => {
                self.check_not_capturing(stream, device)?;
                let earlier = self.submit(stream, None);
                self.enqueue(stream, Work::Upload { bytes: stage(), address: to }, |_| {});
                earlier
            }
        };
        if mode == Mode::Blocking { self.wait(device, awaited) } else { Ok(()) }
    }

    /// A download to pageable memory always waits, and hands its bytes to `deliver`.
    pub fn download(
        &mut self,
        host: usize,
        from: u64,
        size: usize,
        mode: Mode,
        deliver: impl FnOnce(&[u8]),
    ) -> Result {
        let (stream, device) = self.current_stream(mode.stream())?;
        let source = self.device_place(device, from, size)?;
        let pinned = self.pinned_place(host, size)?;
        journal::count(|counters| {
            counters.downloads += 1;
            counters.bytes_moved += size as u64;
        });
        if let Some(to) = pinned {
            let end = self.submit(stream, Work::Copy { from: source, to, size });
            return if mode == Mode::Blocking { self.wait(device, end) } else { Ok(()) };
        }
        let end = self.submit(stream, None);
        self.wait(device, end)?;
        let snapshot = self.memory.view(device, 0).snapshot(from, size);
        deliver(&snapshot.map_err(|cause| Code::ERROR_INVALID_VALUE.because(cause))?.bytes);
        Ok(())
    }

    /// Copies between two addresses, each given with its device. The host never waits.
    pub fn copy(&mut self, to: (usize, u64), from: (usize, u64), size: usize, mode: Mode) -> Result {
        let (stream, _) = self.current_stream(mode.stream())?;
        let place = |(device, address)| -> Result<Place> { self.device_place(device, address, size) };
        let work = Work::Copy { from: place(from)?, to: place(to)?, size };
        if to.1.abs_diff(from.1) < size as u64 {
            return Err(Code::ERROR_INVALID_VALUE.because("the source and the destination overlap"));
        }
        self.submit(stream, work);
        let reaches = |device: usize, peer: usize| self.contexts[device].peers >> peer & 1 == 1;
        let is_direct = to.0 == from.0 || reaches(to.0, from.0) && reaches(from.0, to.0);
        journal::count(|counters| {
            counters.staged_copies += u64::from(!is_direct);
            counters.device_copies += 1;
            counters.bytes_moved += size as u64;
        });
        Ok(())
    }

    /// Writes `pattern` `count` times over. The host never waits.
    pub fn fill(&mut self, address: u64, pattern: &[u8], count: usize, mode: Mode) -> Result {
        let (stream, device) = self.current_stream(mode.stream())?;
        let size = count.saturating_mul(pattern.len());
        self.device_place(device, address, size)?;
        if !address.is_multiple_of(pattern.len() as u64) {
            return Err(Code::ERROR_INVALID_VALUE.because(format!("{address:#x} is misaligned")));
        }
        self.submit(stream, Work::Fill { address, size, pattern: pattern.to_vec() });
        journal::count(|counters| counters.memsets += 1);
        Ok(())
    }
}
