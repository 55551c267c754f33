//! Joining: which device each rank takes, and the check that no two take the same GPU.

use std::panic::Location;

use miniserde::{Deserialize, Serialize};

use super::agreement::{Call, JOIN};
use super::link::{Membership, say};
use super::watchdog::Watched;
use crate::DeviceId;
use crate::backend::cuda::{self, nccl::Nccl};
use crate::device::Place;
use crate::error::{Result, error};

/// A type of device, as a value.
#[derive(Clone, Copy)]
pub(super) struct DeviceType {
    /// What it is for the rank that has this number on its machine.
    pub for_rank: fn(usize) -> Result<DeviceId>,
    /// Opens it as that.
    pub open_as: fn(DeviceId) -> Result<Place>,
}

pub(super) struct Placement {
    pub local_rank: usize,
    pub place: Place,
    pub nccl: Option<Watched>,
}

/// The GPU that a rank is about to take.
#[derive(Serialize, Deserialize)]
struct Seat {
    pci_address: String,
    /// How many the rank sees.
    visible: usize,
}

impl Seat {
    fn of(id: DeviceId) -> Result<Option<Self>> {
        let DeviceId::Cuda(ordinal) = id else { return Ok(None) };
        let pci_address = cuda::pci_address(ordinal)?;
        Nccl::load().map(|_| Some(Self { pci_address, visible: cuda::device_count() }))
    }
}

/// Each step that can fail on one rank alone ends in an agreement, so that it fails on all.
pub(super) fn place(
    member: &Membership,
    device: DeviceType,
    location: &'static Location<'static>,
) -> Result<Placement> {
    let (link, call) = (member.link, Call::without_operands(JOIN, location));
    let _turn = link.take_turn()?;
    let hosts = member.agree(&call, Ok(link.host.clone()))?;
    let local_rank = hosts[..link.rank].iter().filter(|&host| *host == link.host).count();

    let id = (device.for_rank)(local_rank);
    check_seats(&hosts, &member.agree(&call, id.clone().and_then(Seat::of))?)?;

    let place = id.and_then(device.open_as);
    let nccl_id = place.clone().and_then(|place| match link.rank == 0 && !place.is_host() {
        true => Nccl::load()?.unique_id(),
        false => Ok(Vec::new()),
    });
    let (nccl_id, place) = (member.agree(&call, nccl_id)?.swap_remove(0), place?);
    let nccl = (!place.is_host()).then(|| Watched::connect(member, place.backend(), nccl_id)).transpose();
    let nccl = nccl.map_err(|error| link.fail(error))?;

    // When a rank is killed, some launchers name only its process, and kill the others before they can speak.
    let (rank, size, host, process) = (link.rank, link.size, &link.host, std::process::id());
    say(&format!("rank {rank} of {size} is process {process} on {host}, with {}", place.id()));
    Ok(Placement { local_rank, place, nccl })
}

fn check_seats(hosts: &[String], seats: &[Option<Seat>]) -> Result<()> {
    let first_with = |has_gpu| seats.iter().position(|seat| seat.is_some() == has_gpu);
    if let (Some(on_cpu), Some(on_gpu)) = (first_with(false), first_with(true)) {
        let error = error!(DeviceUnavailable, "rank {on_cpu} is on the CPU, but rank {on_gpu} on a GPU");
        return Err(error.with_hint(format!("see what `situ::diagnose` says on {}", hosts[on_cpu])));
    }
    let seats: Vec<_> = hosts.iter().zip(seats.iter().flatten()).collect();
    for (rank, &(host, Seat { pci_address, visible })) in seats.iter().enumerate() {
        let is_same = |&(other, seat): &(&String, &Seat)| other == host && seat.pci_address == *pci_address;
        let Some(earlier) = seats[..rank].iter().position(is_same) else { continue };
        let clash = format!("rank {earlier} and rank {rank} would share the GPU at {pci_address} on {host}");
        return Err(match hosts.iter().filter(|&other| other == host).count() {
            ranks if ranks > *visible => {
                let gpus = if *visible == 1 { "GPU" } else { "GPUs" };
                error!(DeviceUnavailable, "{clash}: it runs {ranks} ranks, and rank {rank} sees {visible} {gpus}")
                    .with_hint("start one rank for each GPU, and check CUDA_VISIBLE_DEVICES")
            }
            _ => error!(DeviceUnavailable, "{clash}").with_hint(
                "join a `World<Auto>` before any use of `Auto`, and name no GPU in `Auto::select` or SITU_DEVICE",
            ),
        });
    }
    Ok(())
}
