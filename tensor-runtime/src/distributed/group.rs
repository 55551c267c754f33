//! A world without its type: the frame of every collective call, and the choice between MPI and NCCL.

use std::panic::Location;

use miniserde::{Deserialize, Serialize};
use situ_kernels::{DType, Layout};

use super::agreement::Call;
use super::link::{Link, Membership, Turn};
use super::placement::{self, DeviceType, Placement};
use super::replicas::Replicas;
use super::watchdog::Watched;
use crate::backend::cuda::nccl::Queued;
use crate::backend::mpi::Launcher;
use crate::backend::{Allocation, Collective, Dense};
use crate::device::Place;
use crate::error::{Error, Result, ensure, error};
use crate::options::WorldOptions;
use crate::raw::Raw;

pub(super) type Caller = &'static Location<'static>;

pub(super) struct Group {
    pub rank: usize,
    pub size: usize,
    pub local_rank: usize,
    pub place: Place,
    /// `None` unless the weights are compared.
    pub replicas: Option<Replicas>,
    /// It is dropped first, so that a rank has done its part before it leaves.
    nccl: Option<Watched>,
    /// `None` without a launcher.
    pub member: Option<Membership>,
}

/// A collective that has been started.
pub(super) enum Started {
    Alone(Allocation),
    OnHost(u64),
    OnGpu(Queued),
}

impl Group {
    pub(super) fn join(
        device: DeviceType,
        alone: fn() -> Result<Place>,
        options: WorldOptions,
        location: Caller,
    ) -> Result<Self> {
        ensure!(!options.timeout.is_zero(), InvalidArgument, "a world's time limit must be more than 0");
        let Some(launcher) = Launcher::current()? else {
            return Ok(Self {
                rank: 0,
                size: 1,
                local_rank: 0,
                place: alone()?,
                replicas: None,
                nccl: None,
                member: None,
            });
        };
        let of_rank = |rank: Option<usize>| {
            move |error: Error| match rank {
                Some(rank) => error.within(format_args!("rank {rank} cannot join")),
                None => error,
            }
        };
        let member = Link::join(launcher, options.timeout).map_err(of_rank(launcher.rank))?;
        let (rank, size) = (member.link.rank, member.link.size);
        let Placement { local_rank, place, nccl } =
            placement::place(&member, device, location).map_err(of_rank(Some(rank)))?;
        let replicas = (options.compares_weights && size > 1).then(Replicas::default);
        Ok(Self { rank, size, local_rank, place, replicas, nccl, member: Some(member) })
    }

    /// Held from the start of a collective call to its end.
    pub(super) fn take_turn(&self) -> Result<Option<Turn<'_>>> {
        self.member.as_ref().map(|member| member.link.take_turn()).transpose()
    }

    /// The `report` of each rank, if all can make the same `call`.
    pub(super) fn agree<R: Serialize + Deserialize>(&self, call: &Call, report: Result<R>) -> Result<Vec<R>> {
        let Some(member) = &self.member else { return report.map(|report| vec![report]) };
        // The worlds of a process share their link, but one would wait in MPI and the other in NCCL.
        let all = member.agree(call, report.map(|report| (self.place.is_host(), report)))?;
        if let Some(rank) = all.iter().position(|(is_host, _)| *is_host != all[0].0) {
            let [on_cpu, on_gpu] = if all[0].0 { [0, rank] } else { [rank, 0] };
            return Err(error!(
                InvalidArgument,
                "the ranks' calls differ: rank {on_cpu} is in {} of a world on the CPU, but rank {on_gpu} in that of one on GPUs",
                call.name
            ));
        }
        Ok(all.into_iter().map(|(_, report)| report).collect())
    }

    /// Returns what this rank has `prepared` for `call`, if all have.
    pub(super) fn agree_on<P>(&self, call: &Call, prepared: Result<P>) -> Result<P> {
        self.agree(call, prepared.as_ref().map(drop).map_err(Error::clone)).and(prepared)
    }

    /// Runs the part of a call that the ranks have agreed on. The others count on it, so an error breaks the world.
    pub(super) fn committed<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        work().map_err(|error| match &self.member {
            Some(member) => member.link.fail(error),
            None => error,
        })
    }

    /// A buffer of `len` elements, with each of `parts` in row-major order from its offset on. The rest is unset.
    pub(super) fn pack(&self, len: usize, dtype: DType, parts: &[(usize, &Raw)]) -> Result<Allocation> {
        let backend = self.place.backend();
        let mut buffer = backend.allocate(len, dtype)?;
        let mut copies = (parts.iter().filter(|(_, part)| !part.is_empty()))
            .map(|(offset, part)| (part.view(), Layout::contiguous(part.shape()).starting_at(*offset)));
        backend.copy_all(&mut copies, Dense { memory: &mut buffer, dtype })?;
        Ok(buffer)
    }

    pub(super) fn start(&self, collective: Collective, buffer: Allocation) -> Result<Started> {
        match (&self.member, &self.nccl) {
            (Some(member), None) if buffer.len() > 0 => member.start(collective, buffer).map(Started::OnHost),
            (_, Some(nccl)) if buffer.len() > 0 => nccl.start(collective, buffer).map(Started::OnGpu),
            _ => Ok(Started::Alone(buffer)),
        }
    }

    /// The result, as a tensor that is all of the buffer. For a GPU the host does not wait.
    pub(super) fn finish(&self, started: Started, shape: &[usize], dtype: DType) -> Result<Raw> {
        let buffer = match started {
            Started::Alone(buffer) => buffer,
            Started::OnHost(number) => self.member.as_ref().expect("it has started this").finish(number)?,
            Started::OnGpu(queued) => queued.finish()?,
        };
        Ok(Raw::over(buffer, self.place, shape, dtype))
    }
}

/// The line by which ranks compare a tensor.
pub(super) fn described(tensor: &Raw) -> String {
    format!("{:?} of `{}`", tensor.shape(), tensor.dtype())
}
