//! The mean of a model's gradients. They travel in buckets, each of which leaves as soon as it is full.
//!
//! The buckets follow from the model alone, so they are the same on ranks whose graphs differ.

use std::collections::{BTreeMap, HashMap};
use std::panic::Location;
use std::sync::Arc;

use situ_kernels::{DType, Dims, Layout};

use super::agreement::Call;
use super::group::{Group, Started, described};
use super::replicas::Samples;
use crate::autograd::{EarlyPass, Site};
use crate::backend::{Addend, Collective};
use crate::error::{Error, Result};
use crate::raw::Raw;
use crate::tensor::Slot;

/// PyTorch's sizes: a small first one, so that sending starts early, and then large ones, which use a network better.
const FIRST_BYTES: usize = 1 << 20;
const LATER_BYTES: usize = 25 << 20;

/// Each gradient starts at a multiple of this many elements, so that a GPU can load it in vectors.
const ALIGNMENT: usize = 4;

/// Gradients by their keys.
type Kept = BTreeMap<u64, Raw>;

/// Where a rank's own gradients come from.
pub(super) enum Source {
    Loss(Result<Raw>),
    Gradients(Kept),
}

/// A source that has been checked.
enum Prepared {
    Pass(EarlyPass),
    Gradients(Kept),
}

impl Group {
    /// The gradients of `source`, with the mean over all ranks for those of `model`.
    #[track_caller]
    pub(super) fn mean_gradients(
        &self,
        method: &'static str,
        source: Source,
        model: &[(String, Arc<Slot>)],
    ) -> Result<Kept> {
        let location = Location::caller();
        let values: Vec<_> = model.iter().map(|(_, slot)| slot.get()).collect();
        let bytes = values.iter().filter(|value| value.key().is_some()).map(Raw::byte_len).sum();
        let exchange = self.exchange(method, bytes, location);
        let Some(member) = &self.member else {
            exchange.check()?;
            let kept = match source {
                Source::Loss(loss) => loss?.backward(),
                Source::Gradients(kept) => Ok(kept),
            };
            return kept.inspect(|_| exchange.list());
        };
        let describe = |((name, _), value): (&(String, _), &Raw)| {
            format!("`{name}` as {}{}", described(value), if value.key().is_some() { "" } else { ", frozen" })
        };
        let call = Call {
            name: format!("`{method}`"),
            operands: model.iter().zip(&values).map(describe).collect(),
            location,
        };
        let mut buckets = Buckets::plan(self, &values, Site::new(method, location));

        let _turn = self.take_turn()?;
        let prepared = exchange.check().and_then(|()| {
            let prepared = match source {
                Source::Loss(loss) => {
                    Prepared::Pass(loss?.early_pass(buckets.places.keys().copied(), location)?)
                }
                Source::Gradients(kept) => Prepared::Gradients(kept),
            };
            let samples = self.replicas.as_ref().map(|replicas| replicas.sample(model, self.place, location));
            Ok((prepared, samples.transpose()?.flatten()))
        });
        let digest = prepared.as_ref().map(|(_, samples)| samples.as_ref().map(|samples| samples.digest()));
        let digests = self.agree(&call, digest.map_err(Error::clone))?;
        let (prepared, samples) = prepared?;
        // A rank that has made its model anew counts from there, so it may be the only one whose time has come.
        if digests.iter().any(Option::is_some) {
            let samples = samples.map_or_else(|| self.committed(|| Samples::of(model, location)), Ok)?;
            samples.compare(member, &digests, model)?;
        }
        self.replicas.iter().for_each(|replicas| replicas.count(model));

        let mut kept = self.committed(|| {
            let others = match prepared {
                Prepared::Pass(pass) => pass.run(&mut |key, gradient| buckets.fill(key, gradient))?,
                Prepared::Gradients(mut kept) => {
                    buckets.keys().into_iter().try_for_each(|key| buckets.fill(key, kept.remove(&key)))?;
                    kept
                }
            };
            buckets.finish(&Call::without_operands(format!("the end of `{method}`"), location), others)
        })?;
        // One that was frozen after the forward pass has only this rank's gradient.
        let frozen = model.iter().filter(|(_, slot)| !slot.is_trainable());
        frozen.filter_map(|(_, slot)| slot.thawed().key()).for_each(|key| _ = kept.remove(&key));
        exchange.list();
        Ok(kept)
    }
}

/// A trainable parameter's place in a bucket.
struct Entry {
    key: u64,
    shape: Dims,
    dtype: DType,
    offset: usize,
    /// From its arrival until its bucket leaves.
    gradient: Option<Raw>,
    /// The size of an element of this rank's gradient, or 0 if it has none. That of an `f16` parameter may be `f32`.
    width: u8,
}

struct Bucket {
    addend: Addend,
    entries: Vec<Entry>,
    len: usize,
    /// The entries that the pass has yet to come to.
    missing: usize,
}

struct Buckets<'a> {
    group: &'a Group,
    all: Vec<Bucket>,
    /// The bucket and the entry of each key.
    places: HashMap<u64, [usize; 2]>,
    /// The first few of `all`. They leave in order, as they do on every rank.
    started: Vec<Started>,
    site: Site,
}

impl<'a> Buckets<'a> {
    /// A backward pass tends to reach the last parameters first.
    fn plan(group: &'a Group, parameters: &[Raw], site: Site) -> Self {
        let (mut all, mut places) = (Vec::<Bucket>::new(), HashMap::new());
        for (parameter, key) in
            parameters.iter().rev().filter_map(|parameter| Some((parameter, parameter.key()?)))
        {
            // A copy that `recompute` or `on` has made shares its original's key.
            if places.contains_key(&key) {
                continue;
            }
            let (addend, len) =
                (Addend::for_elements(parameter.dtype()), parameter.len().next_multiple_of(ALIGNMENT));
            let room = if all.len() > 1 { LATER_BYTES } else { FIRST_BYTES } / addend.dtype().size();
            if all.last().is_none_or(|last| last.addend != addend || last.len + len > room) {
                all.push(Bucket { addend, entries: Vec::new(), len: 0, missing: 0 });
            }
            let number = all.len() - 1;
            let bucket = &mut all[number];
            places.insert(key, [number, bucket.entries.len()]);
            let (shape, dtype) = (parameter.shape().into(), parameter.dtype());
            bucket.entries.push(Entry { key, shape, dtype, offset: bucket.len, gradient: None, width: 0 });
            (bucket.len, bucket.missing) = (bucket.len + len, bucket.missing + 1);
        }
        Self { group, all, places, started: Vec::new(), site }
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.all.iter().flat_map(|bucket| &bucket.entries)
    }

    fn keys(&self) -> Vec<u64> {
        self.entries().map(|entry| entry.key).collect()
    }

    /// Takes the final gradient of a parameter, or the news that it has none.
    fn fill(&mut self, key: u64, gradient: Option<Raw>) -> Result<()> {
        let [bucket, entry] = self.places[&key];
        let bucket = &mut self.all[bucket];
        bucket.missing -= 1;
        // A bucket of zeros stays until the next gradient, lest it overtake the gradient of a collective near the loss.
        let Some(gradient) = gradient else { return Ok(()) };
        let entry = &mut bucket.entries[entry];
        entry.width = gradient.dtype().size() as u8;
        // It is elsewhere only if the parameter is a copy that `on` has made.
        entry.gradient = Some(gradient.detach().to(self.group.place, self.site.location)?);
        self.send_full()
    }

    fn send_full(&mut self) -> Result<()> {
        while let Some(bucket) = self.all.get_mut(self.started.len()).filter(|bucket| bucket.missing == 0) {
            let _site = self.site.enter(true);
            self.started.push(bucket.send(self.group)?);
        }
        Ok(())
    }

    /// Adds the means to `kept`. A parameter that no rank has a gradient for gets none, as in one process.
    fn finish(mut self, call: &Call, mut kept: Kept) -> Result<Kept> {
        self.send_full()?;
        let _site = self.site.enter(true);
        let widths =
            self.group.agree(call, Ok(self.entries().map(|entry| entry.width).collect::<Vec<_>>()))?;
        let mut widest = (0..).map(|entry| widths.iter().map(|of_rank| of_rank[entry]).max());
        for (bucket, started) in self.all.into_iter().zip(self.started) {
            let means = self.group.finish(started, &[bucket.len], bucket.addend.dtype())?;
            for (Entry { key, shape, dtype, offset, .. }, width) in
                bucket.entries.into_iter().zip(&mut widest)
            {
                let Some(width @ 1..) = width else { continue };
                let mean = means.viewed(Layout::contiguous(&shape).starting_at(offset));
                kept.insert(key, if usize::from(width) == dtype.size() { mean.cast(dtype)? } else { mean });
            }
        }
        Ok(kept)
    }
}

impl Bucket {
    fn send(&mut self, group: &Group) -> Result<Started> {
        let (dtype, mut parts, mut gaps) = (self.addend.dtype(), Vec::new(), Vec::new());
        for entry in &mut self.entries {
            let len: usize = entry.shape.iter().product();
            let filled = if entry.gradient.is_some() { len } else { 0 };
            gaps.push(entry.offset + filled..entry.offset + len.next_multiple_of(ALIGNMENT));
            parts.extend(entry.gradient.take().map(|gradient| (entry.offset, gradient)));
        }
        gaps.retain(|gap| !gap.is_empty());
        if !gaps.is_empty() {
            let zero = Raw::zeros(group.place, &[], dtype)?;
            for gap in gaps {
                parts.push((gap.start, zero.broadcast_to(&[gap.len()])?));
            }
        }
        let parts: Vec<_> = parts.iter().map(|(offset, part)| (*offset, part)).collect();
        group.start(
            Collective::Sum { addend: self.addend, is_mean: true },
            group.pack(self.len, dtype, &parts)?,
        )
    }
}
