//! Recognising a parameter by its values, after a save or a move has cut the tie to it.

use std::panic::Location;

use situ_kernels::DType;
use situ_kernels::builtin::random;

use crate::Result;
use crate::raw::Raw;
use crate::tensor::Slot;

/// The elements that are looked at, spread over the whole parameter.
const SAMPLES: usize = 32;

/// A hash of the values of each of `slots`, which are on one device. It is the same on every device, and is stored in
/// checkpoints.
pub(super) fn hashes(slots: &[&Slot], location: &'static Location<'static>) -> Result<Vec<u64>> {
    // Devices differ in what they make of the payload of a NaN.
    let mix = |hash, value: &f64| random::bits(hash, if value.is_nan() { 0 } else { value.to_bits() });
    Ok(samples(slots, location)?.iter().map(|values| values.iter().fold(0, mix)).collect())
}

/// Some values of each of `slots`, which are on one device. All are read in one transfer.
pub(crate) fn samples(slots: &[&Slot], location: &'static Location<'static>) -> Result<Vec<Vec<f64>>> {
    let samples = slots.iter().map(|slot| sample(&slot.get().detach())).collect::<Result<Vec<_>>>()?;
    if samples.is_empty() {
        return Ok(Vec::new());
    }
    let all = Raw::concat(&samples.iter().collect::<Vec<_>>(), 0)?.inspect(location)?;
    let mut values = bytemuck::cast_slice::<_, f64>(all.host_bytes().unwrap_or_default()).iter().copied();
    Ok(samples.iter().map(|sample| values.by_ref().take(sample.len()).collect()).collect())
}

fn sample(values: &Raw) -> Result<Raw> {
    let count = values.len().min(SAMPLES);
    // Shorter than an even split by one, so that the samples of a matrix do not all lie in one column.
    let step = (values.len() / SAMPLES).saturating_sub(1).max(1);
    let runs = values.reshape(&[values.len()])?.narrow(0, 0, count * step)?.reshape(&[count, step])?;
    runs.narrow(1, 0, 1)?.cast(DType::F64)?.reshape(&[count])
}
