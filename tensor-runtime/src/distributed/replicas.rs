//! The check that all ranks train the same weights. A mean of gradients at different points is no gradient at all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::agreement::hash;
use super::group::Caller;
use super::link::Membership;
use crate::device::Place;
use crate::error::{Result, error};
use crate::optim::fingerprint;
use crate::sync::lock;
use crate::tensor::Slot;

/// On a device other than `Cpu`, the calls from one check to the next. Each is a read, for which the host waits.
const INTERVAL: u64 = 100;

/// Machines round differently, so weights may differ by this fraction of the largest sample, or by a few last digits.
const TOLERANCE: f64 = 1e-4;
const LAST_DIGITS: i32 = 2;

/// How often each model has been averaged, by its `identity`.
#[derive(Default)]
pub(super) struct Replicas(Mutex<HashMap<u64, u64>>);

/// Some values of each parameter, as the bits of `f64`s.
pub(super) struct Samples(Vec<Vec<u64>>);

fn identity(model: &[(String, Arc<Slot>)]) -> u64 {
    hash(&model.iter().map(|(_, slot)| slot.thawed().key()).collect::<Vec<_>>())
}

impl Replicas {
    /// Samples of a model, if it is time to compare them.
    pub(super) fn sample(
        &self,
        model: &[(String, Arc<Slot>)],
        place: Place,
        location: Caller,
    ) -> Result<Option<Samples>> {
        let earlier = lock(&self.0).get(&identity(model)).copied().unwrap_or(0);
        if place != Place::CPU && !earlier.is_multiple_of(INTERVAL) {
            return Ok(None);
        }
        Samples::of(model, location).map(Some)
    }

    /// Notes a call that was not refused.
    pub(super) fn count(&self, model: &[(String, Arc<Slot>)]) {
        *lock(&self.0).entry(identity(model)).or_default() += 1;
    }
}

impl Samples {
    pub(super) fn of(model: &[(String, Arc<Slot>)], location: Caller) -> Result<Self> {
        let samples =
            fingerprint::samples(&model.iter().map(|(_, slot)| &**slot).collect::<Vec<_>>(), location)?;
        Ok(Self(samples.iter().map(|values| values.iter().map(|value| value.to_bits()).collect()).collect()))
    }

    pub(super) fn digest(&self) -> u64 {
        hash(&self.0)
    }

    /// Compares them with those of all ranks, unless all have reported the same digest.
    pub(super) fn compare(
        &self,
        member: &Membership,
        digests: &[Option<u64>],
        model: &[(String, Arc<Slot>)],
    ) -> Result<()> {
        if digests.iter().all(|digest| *digest == digests[0]) {
            return Ok(());
        }
        let all = member.share(&self.0)?;
        for (rank, samples) in all.iter().enumerate() {
            for ((name, slot), (first, other)) in model.iter().zip(all[0].iter().zip(samples)) {
                let digits = slot.lock().dtype().mantissa_digits().cast_signed();
                if let Some([first, other]) =
                    difference(first, other, TOLERANCE.max(2_f64.powi(LAST_DIGITS - digits)))
                {
                    let error = error!(
                        InvalidArgument,
                        "the ranks' weights differ: an element of `{name}` is {first:.6} on rank 0, but {other:.6} on rank {rank}"
                    );
                    return Err(error.with_hint(
                        "start with `broadcast_module`, load a checkpoint on every rank, and step all ranks alike",
                    ));
                }
            }
        }
        Ok(())
    }
}

/// The first two values that are further apart than `tolerance` of the largest.
fn difference(first: &[u64], other: &[u64], tolerance: f64) -> Option<[f64; 2]> {
    let pairs = || first.iter().zip(other).map(|(&a, &b)| [a, b].map(f64::from_bits));
    let largest =
        pairs().flatten().filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most));
    pairs().find(|&[a, b]| !(a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= tolerance * largest))
}
