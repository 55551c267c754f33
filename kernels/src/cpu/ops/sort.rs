//! The positions that sort rows, or the first few of them.

use std::sync::OnceLock;

use crate::DType;
use crate::cpu::machine::scratch::Shortage;
use crate::cpu::machine::threads;
use crate::cpu::native::Working;
use crate::cpu::reader::Reader;
use crate::cpu::{Dense, View, pieces};

const TILE: usize = 256;

/// Writes as `i64` the first `count` positions of each row of `rows` in their order. NaN is the largest value, and equal
/// ones keep their order.
pub fn sort(rows: View<'_>, is_descending: bool, count: usize, to: Dense<'_>) -> Result<(), Shortage> {
    let len = rows.layout.shape()[rows.layout.rank() - 1];
    let sorter = Sorter { reader: Reader::of_view(rows, rows.layout.shape()), len, count };
    let (flip, to) = (if is_descending { u64::MAX } else { 0 }, to.elements());
    // Key and position make one number, which is quicker to compare than a pair.
    let narrow = |key: u64, position| (key ^ flip) & !u64::from(u32::MAX) | position as u64;
    let wide = |key: u64, position| u128::from(key ^ flip) << u64::BITS | position as u128;
    match rows.dtype {
        DType::F32 | DType::F16 | DType::BF16 if u32::try_from(len).is_ok() => sorter.run(
            to,
            |x: f32, position| narrow(ordered(u64::from(x.to_bits()) << 32, x.is_nan()), position),
            |entry| i64::from(entry as u32),
        ),
        dtype if dtype.is_float() => sorter.run(
            to,
            |x: f64, position| wide(ordered(x.to_bits(), x.is_nan()), position),
            |entry| entry as i64,
        ),
        _ => sorter.run(
            to,
            |x: i64, position| wide((x ^ i64::MIN).cast_unsigned(), position),
            |entry| entry as i64,
        ),
    }
}

/// From the bits of a float, with its sign at the top, to an unsigned number that sorts as it does.
fn ordered(bits: u64, is_nan: bool) -> u64 {
    const SIGN: u64 = 1 << 63;
    match bits {
        _ if is_nan => u64::MAX,
        // -0 equals 0.
        ..=SIGN => bits | SIGN,
        _ => !bits,
    }
}

struct Sorter<'a> {
    reader: Reader<'a>,
    len: usize,
    count: usize,
}

impl Sorter<'_> {
    /// No two entries are equal, so an unstable sort of them is a stable one of the values.
    fn run<W: Working, Entry: Ord + Copy>(
        &self,
        to: &mut [i64],
        entry: impl Fn(W, usize) -> Entry + Sync,
        position: impl Fn(Entry) -> i64 + Sync,
    ) -> Result<(), Shortage> {
        let (&Self { len, count, .. }, shortage) = (self, OnceLock::new());
        // Whenever twice as many have gathered as are wanted, the worse half goes, which takes linear time in all.
        let (most, per_task) = (2 * count.max(TILE), threads::task_size(to.len() / count, len));
        let room = len.min(most + TILE);
        threads::for_each(to.chunks_mut(per_task * count).enumerate(), |(task, to)| {
            let (mut entries, mut values) = (Vec::new(), [W::ZERO; TILE]);
            if entries.try_reserve_exact(room).is_err() {
                shortage.get_or_init(|| Shortage { bytes: room * size_of::<Entry>() });
                return;
            }
            for (row, to) in (task * per_task..).zip(to.chunks_exact_mut(count)) {
                let mut bar = None;
                for piece in pieces(len, TILE) {
                    self.reader.read::<W>(row * len + piece.start, &mut values[..piece.len()]);
                    let all =
                        values.iter().zip(piece.clone()).map(|(&value, position)| entry(value, position));
                    entries.extend(all.filter(|&entry| bar.is_none_or(|bar| entry < bar)));
                    if entries.len() > if piece.end == len { count } else { most } {
                        bar = Some(*entries.select_nth_unstable(count - 1).1);
                        entries.truncate(count);
                    }
                }
                entries.sort_unstable();
                to.iter_mut().zip(entries.drain(..)).for_each(|(to, entry)| *to = position(entry));
            }
        });
        shortage.into_inner().map_or(Ok(()), Err)
    }
}
