//! The processor's convolutions, with the copies that they need.

use std::sync::Arc;

use situ_kernels::cpu::{Convolver, Packing};
use situ_kernels::{Layout, Reducer};

use super::{CpuBackend, read, wide_type, write};
use crate::Result;
use crate::backend::prepared::Prepared;
use crate::backend::{Backend, Convolve, Owned, Rounding, View, has_channels_innermost};
use crate::memory::{Shelf, outside_pool};

/// The packed copies of the filters that are views of one storage.
pub(crate) type PackedFilters = Shelf<(Packing, Layout, Rounding), Arc<Owned>>;

/// Contiguous, and after any rounding in the type that it computes in.
fn wide(given: View<'_>, rounding: Rounding) -> Result<Prepared<'_>> {
    Prepared::new(&CpuBackend, given).rounded(rounding)?.contiguous(wide_type(given))
}

pub(super) fn convolve(call: &Convolve<'_>) -> Result<Option<Owned>> {
    let first = call.operands[0];
    Convolver::all(call.pass, call.sizes, wide_type(first), has_channels_innermost(first.layout))
        .find_map(|convolver| attempt(convolver, call).transpose())
        .transpose()
}

fn attempt(convolver: Convolver, call: &Convolve<'_>) -> Result<Option<Owned>> {
    let Convolve { pass, sizes, rounding, operands: [first, second], bias, .. } = *call;
    let (batch, dtype) = (first.layout.shape()[0], wide_type(first));
    let (shape, count) = (pass.shape(&sizes, batch), convolver.parts(batch));
    let mut parts = Owned::unset(&CpuBackend, &[1, count, shape.iter().product()], dtype)?;
    let [first_order, order] = convolver.orders();
    let first = Prepared::new(&CpuBackend, first).rounded(rounding)?.in_order(dtype, &first_order)?;
    let bias = bias.map(|bias| wide(bias, None)).transpose()?;
    let (packed, plain);
    let second = if let Some(packing) = convolver.packing() {
        packed = packed_filters(packing, call)?;
        packed.view()
    } else {
        plain = wide(second, rounding)?;
        plain.view()
    };
    let (operands, bias) = ([first.view(), second].map(read), bias.as_ref().map(|bias| read(bias.view())));
    if !outside_pool(|| convolver.run(operands, bias, write(parts.dense())))? {
        return Ok(None);
    }
    if count > 1 {
        let mut sums = Owned::unset(&CpuBackend, &shape, dtype)?;
        CpuBackend.reduce(Reducer::Sum, parts.view(), sums.dense())?;
        parts = sums;
    }
    Ok(Some(Owned { layout: Layout::in_order(&shape, order.into_iter(), 1), ..parts }))
}

fn packed_filters(packing: Packing, call: &Convolve<'_>) -> Result<Arc<Owned>> {
    let Convolve { rounding, operands: [_, filters], packed, .. } = *call;
    let pack = || {
        let mut copy = Owned::unset(&CpuBackend, &packing.shape(filters.layout.shape()), wide_type(filters))?;
        let filters = wide(filters, rounding)?;
        outside_pool(|| packing.pack(read(filters.view()), write(copy.dense())))?;
        let bytes = copy.allocation.len();
        Ok((Arc::new(copy), bytes))
    };
    match packed {
        Some(shelf) => shelf.get((packing, filters.layout.clone(), rounding), pack),
        None => pack().map(|(copy, _)| copy),
    }
}
