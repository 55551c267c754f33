//! Collectives in main memory, made of MPI's messages.
//!
//! MPI's own do not promise every rank the same bits, and do not tell whom they wait for. Here each rank owns one part of
//! the buffer. It is first sent what that part is made of, and then sends the part to all. So each element is summed
//! once, and no rank sends more than twice the buffer.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use situ_kernels::DType;

use crate::Result;
use crate::backend::mpi::{Messages, Part, Session};
use crate::backend::{Addend, Allocation, Backend, Collective, CpuBackend};

pub(super) struct HostCollective {
    collective: Collective,
    tag: u16,
    /// The bytes that each rank owns.
    parts: Vec<Range<usize>>,
    buffer: Messages<Allocation>,
    /// For a sum: the other ranks' terms of this one's part.
    terms: Option<Messages<Allocation>>,
    is_sharing: bool,
}

impl HostCollective {
    pub(super) fn start(
        session: &mut Session,
        collective: Collective,
        buffer: Allocation,
        tag: u16,
    ) -> Result<Self> {
        let (rank, size) = (session.rank, session.size);
        let unit = if let Collective::Sum { addend, .. } = collective { addend.dtype().size() } else { 1 };
        let edge = |rank: usize| buffer.len() / unit * rank / size * unit;
        let parts: Vec<_> = (0..size).map(|rank| edge(rank)..edge(rank + 1)).collect();
        let (own, theirs) = (parts[rank].clone(), of_others(&parts, rank));
        let (sends, receives, terms) = match collective {
            Collective::Sum { .. } => {
                let len = own.len();
                let places: Vec<_> =
                    theirs.iter().enumerate().map(|(i, &(peer, _))| (peer, i * len..(i + 1) * len)).collect();
                let room = CpuBackend.allocate(places.len() * len, DType::U8)?;
                (theirs, Vec::new(), Some(session.post(room, tag, &[], &places)?))
            }
            Collective::Broadcast { root } if root == rank => (theirs, Vec::new(), None),
            Collective::Broadcast { root } => (Vec::new(), vec![(root, own)], None),
            Collective::Gather => (Vec::new(), Vec::new(), None),
        };
        let buffer = session.post(buffer, tag, &sends, &receives)?;
        Ok(Self { collective, tag, parts, buffer, terms, is_sharing: false })
    }

    /// Goes on as far as it can without waiting.
    pub(super) fn advance(&mut self, session: &mut Session) -> Result<()> {
        let has_terms = self.terms.as_mut().map_or(Ok(true), |terms| session.test(terms))?;
        if !session.test(&mut self.buffer)? || !has_terms || self.is_sharing {
            return Ok(());
        }
        let Some(mut buffer) = self.buffer.take() else { return Ok(()) };
        let (rank, size) = (session.rank, session.size);
        let (own, mut receives) = (self.parts[rank].clone(), of_others(&self.parts, rank));
        let mut sends: Vec<_> = receives.iter().map(|&(peer, _)| (peer, own.clone())).collect();
        match (self.collective, self.terms.take().and_then(|mut terms| terms.take())) {
            (Collective::Sum { addend, is_mean }, Some(terms)) if !own.is_empty() => {
                add(addend, &mut buffer.host_mut()[own], terms.host(), is_mean.then_some(size));
            }
            (Collective::Broadcast { root }, _) if root == rank => receives.clear(),
            (Collective::Broadcast { root }, _) => sends.retain(|&(peer, _)| peer != root),
            _ => {}
        }
        (self.buffer, self.is_sharing) = (session.post(buffer, self.tag, &sends, &receives)?, true);
        Ok(())
    }

    /// The ranks that it waits for.
    pub(super) fn peers(&self) -> impl Iterator<Item = usize> {
        self.buffer.peers().chain(self.terms.iter().flat_map(Messages::peers))
    }

    /// The buffer, if it has ended.
    pub(super) fn take(&mut self) -> Option<Allocation> {
        self.is_sharing.then(|| self.buffer.take())?
    }
}

/// From the next rank on, so that not all turn to the same one first.
fn of_others(parts: &[Range<usize>], rank: usize) -> Vec<Part> {
    (rank + 1..parts.len()).chain(0..rank).map(|peer| (peer, parts[peer].clone())).collect()
}

/// Adds each row of `terms` to `sums`, and divides by any `divisor`.
fn add(addend: Addend, sums: &mut [u8], terms: &[u8], divisor: Option<usize>) {
    fn fold<T: Pod>(sums: &mut [u8], terms: &[u8], add: impl Fn(T, T) -> T, last: Option<impl Fn(T) -> T>) {
        let sums = cast_slice_mut::<_, T>(sums);
        for row in cast_slice::<_, T>(terms).chunks_exact(sums.len()) {
            sums.iter_mut().zip(row).for_each(|(sum, &term)| *sum = add(*sum, term));
        }
        if let Some(last) = last {
            sums.iter_mut().for_each(|sum| *sum = last(*sum));
        }
    }
    match addend {
        // A world of one has no terms.
        _ if terms.is_empty() => {}
        Addend::F32 => fold::<f32>(sums, terms, |a, b| a + b, divisor.map(|n| move |sum| sum / n as f32)),
        Addend::F64 => fold::<f64>(sums, terms, |a, b| a + b, divisor.map(|n| move |sum| sum / n as f64)),
        Addend::I64 => fold(sums, terms, i64::wrapping_add, divisor.map(|n| move |sum| sum / n as i64)),
    }
}
