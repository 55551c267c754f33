//! MPI between its start and its end, behind types that keep its rules.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;

use super::launcher::Launcher;
use super::library::{BINDING, Library, text};
use super::sys::{self, Constants, Handle, MPI_Status};
use crate::backend::Allocation;
use crate::error::{Result, ensure, error};

/// A count is an `i32`, so longer stretches go in several messages.
const MAX_MESSAGE: usize = 1 << 30;

/// Calls a function of MPI, and turns its status into a `Result`.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        check(stringify!($function), sys::$function(&BINDING, $($argument),*))
    };
}

fn check(function: &str, status: super::Status) -> Result<()> {
    // SAFETY: The library has answered, so it is loaded, and `text` gives enough room.
    let describe = || text(|to, len| unsafe { sys::MPI_Error_string(&BINDING, status, to, len) });
    ensure!(status == sys::MPI_SUCCESS, Distributed, "{function} failed: {}", describe());
    Ok(())
}

/// The one of its process. Every call needs it mutably, so no two are made at once, which is all that MPI was told.
pub(crate) struct Session {
    constants: Constants,
    pub rank: usize,
    pub size: usize,
    /// The name of this machine.
    pub host: String,
}

/// Some bytes of a buffer, and the rank that they go to or come from.
pub(crate) type Part = (usize, Range<usize>);

/// Bytes that stay where they are when their owner moves.
pub(crate) trait Buffer: sealed::Bytes {}

mod sealed {
    pub trait Bytes {
        fn bytes(&mut self) -> &mut [u8];
    }
}

impl Buffer for Vec<u8> {}
impl sealed::Bytes for Vec<u8> {
    fn bytes(&mut self) -> &mut [u8] {
        self
    }
}

impl Buffer for Allocation {}
impl sealed::Bytes for Allocation {
    fn bytes(&mut self) -> &mut [u8] {
        self.host_mut()
    }
}

/// Messages that are under way, with the buffer that they use. If they are given up, it is leaked.
pub(crate) struct Messages<B> {
    /// `None` once it has been handed back.
    buffer: Option<B>,
    requests: Vec<(usize, Handle)>,
}

impl<B> Messages<B> {
    /// The ranks with which a message is unfinished.
    pub(crate) fn peers(&self) -> impl Iterator<Item = usize> {
        self.requests.iter().map(|&(peer, _)| peer)
    }

    /// The buffer, once, when [`Session::test`] has found all of them finished.
    pub(crate) fn take(&mut self) -> Option<B> {
        self.buffer.take_if(|_| self.requests.is_empty())
    }
}

impl<B> Drop for Messages<B> {
    fn drop(&mut self) {
        if !self.requests.is_empty() {
            std::mem::forget(self.buffer.take());
        }
    }
}

impl Session {
    /// The tags that every MPI has.
    pub(crate) const TAGS: u16 = 1 << 15;

    /// Starts MPI, which waits for all other ranks. Only one thread may ever call it.
    pub(crate) fn start(launcher: Launcher) -> Result<Self> {
        let library = Library::for_launcher(launcher)?;
        let constants @ Constants { MPI_COMM_WORLD: world, MPI_THREAD_SERIALIZED: serialized, .. } =
            library.constants;
        let (mut is_started, mut provided, mut rank, mut size) = (0, 0, 0, 0);
        // SAFETY: The pointers are to locals, or null where MPI allows that. The handles are this library's, and are
        // used after its one start.
        let host = unsafe {
            call!(MPI_Initialized(&mut is_started))?;
            ensure!(
                is_started == 0,
                DeviceUnavailable,
                "other code has started MPI, which situ cannot share"
            );
            call!(MPI_Init_thread(ptr::null_mut(), ptr::null_mut(), serialized, &mut provided))?;
            call!(MPI_Comm_set_errhandler(world, constants.MPI_ERRORS_RETURN))?;
            call!(MPI_Comm_rank(world, &mut rank))?;
            call!(MPI_Comm_size(world, &mut size))?;
            text(|to, len| sys::MPI_Get_processor_name(&BINDING, to, len))
        };
        ensure!(provided >= serialized, DeviceUnavailable, "{library} was built without support for threads");
        let (rank, size) = (rank.unsigned_abs() as usize, size.unsigned_abs() as usize);
        let is_alone_by_mistake = size == 1 && launcher.rank.is_some_and(|rank| rank > 0);
        if is_alone_by_mistake || launcher.size.is_some_and(|started| started != size) {
            let error = error!(
                DeviceUnavailable,
                "{launcher} has started several processes, but this one is in a world of {size} with {library}"
            );
            return Err(error.with_hint(launcher.remedy()));
        }
        Ok(Self { constants, rank, size, host })
    }

    /// Ends MPI, which may wait for all other ranks. This belongs on the thread that started it.
    pub(crate) fn finalize(self) {
        // SAFETY: It has started, and no later call can be made.
        unsafe { sys::MPI_Finalize(&BINDING) };
    }

    /// Has the launcher kill all ranks, and end with `status`.
    pub(crate) fn abort(self, status: i32) {
        // SAFETY: It has started, and no later call can be made.
        unsafe { sys::MPI_Abort(&BINDING, self.constants.MPI_COMM_WORLD, status) };
    }

    /// Starts to send and to receive parts of `buffer`. Between two ranks, the parts of one tag match in order.
    pub(crate) fn post<B: Buffer>(
        &mut self,
        buffer: B,
        tag: u16,
        sends: &[Part],
        receives: &[Part],
    ) -> Result<Messages<B>> {
        let mut messages = Messages { buffer: None, requests: Vec::new() };
        let bytes = messages.buffer.insert(buffer).bytes();
        let (start, len, tag) = (bytes.as_mut_ptr(), bytes.len(), i32::from(tag));
        let parts = || receives.iter().chain(sends).map(|(_, range)| range);
        let are_apart = |a: &Range<usize>, b: &Range<usize>| a.end <= b.start || b.end <= a.start;
        assert!(parts().all(|range| range.end <= len), "the parts lie in the buffer");
        assert!(
            (receives.iter().enumerate()).all(|(i, (_, a))| parts().skip(i + 1).all(|b| are_apart(a, b))),
            "what is received overlaps no other part"
        );
        let Constants { MPI_COMM_WORLD: world, MPI_BYTE: byte, .. } = self.constants;
        for (position, (peer, range)) in receives.iter().chain(sends).enumerate() {
            for offset in range.clone().step_by(MAX_MESSAGE) {
                let (count, rank) = (MAX_MESSAGE.min(range.end - offset) as i32, *peer as i32);
                let mut request = Handle::default();
                // SAFETY: The bytes are in the buffer, and no other message touches those that are written. `messages`
                // keeps the buffer from all use, and from being freed, until the request has finished.
                unsafe {
                    let at = start.add(offset).cast();
                    match position < receives.len() {
                        true => call!(MPI_Irecv(at, count, byte, rank, tag, world, &mut request)),
                        false => call!(MPI_Isend(at, count, byte, rank, tag, world, &mut request)),
                    }
                }?;
                messages.requests.push((*peer, request));
            }
        }
        Ok(messages)
    }

    /// Lets `messages` go on, and says whether all have finished.
    pub(crate) fn test<B>(&mut self, messages: &mut Messages<B>) -> Result<bool> {
        for position in (0..messages.requests.len()).rev() {
            let ((peer, request), mut is_finished) = (&mut messages.requests[position], 0);
            // SAFETY: The request is unfinished, and a null status is `MPI_STATUS_IGNORE` in both ABIs.
            unsafe { call!(MPI_Test(request, &mut is_finished, ptr::null_mut())) }
                .map_err(|error| error.within(format_args!("the connection to rank {peer} is lost")))?;
            if is_finished != 0 {
                messages.requests.swap_remove(position);
            }
        }
        Ok(messages.requests.is_empty())
    }

    /// Starts to receive the next message with this tag, if one has come from any rank.
    pub(crate) fn receive_any(&mut self, tag: u16) -> Result<Option<(usize, Messages<Vec<u8>>)>> {
        let Constants { MPI_COMM_WORLD: world, MPI_BYTE: byte, .. } = self.constants;
        let (mut has_come, mut status, mut count) = (0, MPI_Status::default(), 0);
        // SAFETY: The pointers are to locals, and the status is read only if the probe has filled it in.
        unsafe {
            call!(MPI_Iprobe(sys::MPI_ANY_SOURCE, tag.into(), world, &mut has_come, &mut status))?;
            if has_come == 0 {
                return Ok(None);
            }
            call!(MPI_Get_count(&status, byte, &mut count))?;
        }
        let (peer, len) = (status.MPI_SOURCE.unsigned_abs() as usize, count.unsigned_abs() as usize);
        Ok(Some((peer, self.post(vec![0; len], tag, &[], &[(peer, 0..len)])?)))
    }
}
