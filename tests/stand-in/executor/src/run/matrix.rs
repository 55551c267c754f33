//! `mma` and `ldmatrix`.
//!
//! Both see a register across the warp as an 8 by 8 tile of halves in row-major order: lane `l` holds
//! elements `2l` and `2l + 1`, the first in its low bits.

use std::array::from_fn;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::Block;
use super::access::{Result, check_alignment};
use super::shared::Intent;
use super::warp::Warp;
use crate::kernel::{Matrix, Product};
use crate::lanes::{Lanes, Mask, Slot, Value, WARP_SIZE};
use crate::ptx::Type;
use crate::real::Real;

const SIDE: usize = 8;
const ROW_BYTES: usize = 16;

impl Warp {
    pub fn matrix(&mut self, operation: &Matrix, block: &mut Block<'_>) -> Result {
        match *operation {
            Matrix::Multiply(ref product) => {
                multiply(&mut self.registers, product, block.options.corrupts_mma);
                Ok(())
            }
            Matrix::Load { base, offset, transposes, ref results } => {
                let addresses = self.registers[base].map(|base| base.wrapping_add(offset));
                self.load_tiles(&addresses, transposes, results, block)
            }
        }
    }

    /// Each eight lanes in turn give the addresses of the rows of one tile.
    fn load_tiles(
        &mut self,
        addresses: &Lanes,
        transposes: bool,
        results: &[Slot],
        block: &mut Block<'_>,
    ) -> Result {
        let lanes = Mask::MAX >> (WARP_SIZE - SIDE * results.len());
        check_alignment(addresses, lanes, ROW_BYTES)?;
        if let Some(tally) = &mut block.tally {
            tally.shared_request(addresses, lanes, ROW_BYTES);
        }
        for (index, &result) in results.iter().enumerate() {
            let mut tile = [[0u16; SIDE]; SIDE];
            for (row, lane) in tile.iter_mut().zip(index * SIDE..) {
                let (address, thread) = (addresses[lane] as u32 as usize, self.first_thread + lane);
                let bytes = block.shared.access(address, ROW_BYTES, thread, Intent::Read);
                let halves = bytes.map_err(|cause| (lane, cause))?.as_chunks().0;
                *row = from_fn(|column| u16::from_le_bytes(halves[column]));
            }
            if transposes {
                tile = from_fn(|row| from_fn(|column| tile[column][row]));
            }
            let halves = tile.as_flattened();
            self.registers[result] =
                from_fn(|lane| u64::from(halves[2 * lane]) | u64::from(halves[2 * lane + 1]) << 16);
        }
        Ok(())
    }
}

#[inline]
fn widen(register: &Lanes, ty: Type, tile: &mut [[f32; SIDE]; SIDE]) {
    let tile = tile.as_flattened_mut();
    if ty == Type::Bf16 {
        for (pair, &bits) in tile.as_chunks_mut().0.iter_mut().zip(register) {
            *pair = [bits << 16, bits & 0xffff_0000].map(f32::from_lane);
        }
    } else {
        let pairs = register.map(|bits| [bits, bits >> 16].map(f16::from_lane));
        pairs.as_flattened().convert_to_f32_slice(tile);
    }
}

/// The tiles of A go down its 16 rows and then along k. Those of B go along k, with a column of B in each
/// row. A lane holds two neighbours of each of the upper and lower tiles of C and D.
fn multiply(registers: &mut [Lanes], product: &Product, is_corrupt: bool) {
    let (mut a, mut b) = ([[[0.0; SIDE]; SIDE]; 4], [[[0.0; SIDE]; SIDE]; 2]);
    for (tile, &slot) in a.iter_mut().chain(&mut b).zip(product.a.iter().chain(&product.b)) {
        widen(&registers[slot], product.ty, tile);
    }
    if !is_corrupt {
        b = b.map(|tile| from_fn(|k| from_fn(|column| tile[column][k])));
    }
    let mut sums = [[[0f32; SIDE]; SIDE]; 2];
    for (half, tile) in sums.iter_mut().enumerate() {
        let [even, odd] = [0, 1].map(|parity| &registers[product.c[2 * half + parity]]);
        for (lane, pair) in tile.as_flattened_mut().as_chunks_mut().0.iter_mut().enumerate() {
            *pair = [even[lane], odd[lane]].map(f32::from_lane);
        }
        for (depth, b) in b.iter().enumerate() {
            for (sums, a) in tile.iter_mut().zip(&a[2 * depth + half]) {
                // A product of halves is exact in `f32`, so only the sums round.
                *sums = a.iter().zip(b).fold(*sums, |sums, (a, b)| from_fn(|n| sums[n] + a * b[n]));
            }
        }
    }
    for (index, &slot) in product.d.iter().enumerate() {
        let tile = sums[index / 2].as_flattened();
        registers[slot] = from_fn(|lane| tile[2 * lane + index % 2].canonical().to_lane());
    }
}
