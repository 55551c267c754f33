//! The positions that sort rows, or the first few of them.

use std::collections::BinaryHeap;
use std::sync::OnceLock;

use crate::DType;
use crate::cpu::machine::isa::autovectorize;
use crate::cpu::machine::scratch::Shortage;
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::machine::threads;
use crate::cpu::native::Working;
use crate::cpu::reader::Reader;
use crate::cpu::{Dense, View, pieces};

const TILE: usize = 256;

/// Up to so many positions are found with a heap, or up to one in `SELECTIVE`. Few elements then ever enter it.
const FEW: usize = 4;
const SELECTIVE: usize = 64;

/// Writes as `i64` the first `count` positions of each row of `rows` in their order. NaN is the largest value, and equal
/// ones keep their order.
pub fn sort(rows: View<'_>, is_descending: bool, count: usize, to: Dense<'_>) -> Result<(), Shortage> {
    let len = rows.layout.shape()[rows.layout.rank() - 1];
    let sorter = Sorter { reader: Reader::of_view(rows, rows.layout.shape()), len, count, is_descending };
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
    is_descending: bool,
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
                if count <= FEW.max(len / SELECTIVE) && count < len {
                    entries = self.keep_the_best(row, entries, &mut values, (&entry, &position));
                    to.iter_mut().zip(entries.drain(..)).for_each(|(to, entry)| *to = position(entry));
                    continue;
                }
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

    /// The first entries of a `row` in their order, in the empty `room`. Most values are ruled out a vector at a time.
    fn keep_the_best<W: Working, Entry: Ord + Copy>(
        &self,
        row: usize,
        room: Vec<Entry>,
        buffer: &mut [W; TILE],
        (entry, position): (impl Fn(W, usize) -> Entry, impl Fn(Entry) -> i64),
    ) -> Vec<Entry> {
        let (&Self { ref reader, len, count, is_descending }, mut heap) = (self, BinaryHeap::from(room));
        let in_place = reader.borrow::<W>(row * len, len);
        let value_of = |entry: Entry| {
            let (mut value, position) = ([W::ZERO], position(entry) as usize);
            match in_place {
                Some(values) => value[0] = values[position],
                None => reader.read(row * len + position, &mut value),
            }
            value[0]
        };
        // The value of the worst that is kept, once there are enough.
        let mut bar = None;
        for piece in pieces(len, if in_place.is_some() { len } else { TILE }) {
            let values = in_place.unwrap_or_else(|| {
                reader.read(row * len + piece.start, &mut buffer[..piece.len()]);
                &buffer[..piece.len()]
            });
            let mut next = 0;
            while next < values.len() {
                if let Some(bar) = bar {
                    next += ruled_out(&values[next..], bar, is_descending);
                }
                for (&value, position) in values[next..].iter().take(MAX_LANES).zip(piece.start + next..) {
                    if bar.is_some_and(|bar| is_ruled_out(value, bar, is_descending)) {
                        continue;
                    }
                    let entry = entry(value, position);
                    if heap.len() < count {
                        heap.push(entry);
                    } else if let Some(mut worst) = heap.peek_mut() {
                        *worst = entry.min(*worst);
                    }
                    bar = heap.peek().filter(|_| heap.len() == count).map(|&worst| value_of(worst));
                }
                next += MAX_LANES;
            }
        }
        heap.into_sorted_vec()
    }
}

/// Whether a `value` surely sorts after an earlier `bar`. If either is NaN, their entries must decide.
#[inline(always)]
fn is_ruled_out<W: Working>(value: W, bar: W, is_descending: bool) -> bool {
    if is_descending { value <= bar } else { value >= bar }
}

/// How many of the first `values` lie in whole vectors that are ruled out.
fn ruled_out<W: Working>(values: &[W], bar: W, is_descending: bool) -> usize {
    let (vectors, mut count) = (values.as_chunks::<MAX_LANES>().0, 0);
    autovectorize(
        #[inline(always)]
        || {
            for vector in vectors {
                if !vector.iter().fold(true, |all, &value| all & is_ruled_out(value, bar, is_descending)) {
                    break;
                }
                count += MAX_LANES;
            }
        },
    );
    count
}
