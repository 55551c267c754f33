//! The work of moving a whole value, which keeps its ties.

use std::panic::Location;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::Device;
use crate::autograd::Origin;
use crate::device::Place;
use crate::error::{AtCaller, Result, ensure};
use crate::ops::Moving;
use crate::raw::Raw;
use crate::scope::with_gradients;
use crate::tensor::Slot;

/// What the copies are to their originals.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// They are independent.
    Copy,
    /// They stand in for them in a call through `on`.
    Arguments,
    /// They take their place, as the results of such a call.
    Results,
    /// They keep their values and their origins as they are now, on the same device.
    Snapshot,
}

/// One move of a whole value, or the moves of one call through `on`.
#[doc(hidden)]
#[allow(missing_debug_implementations, reason = "only generated code holds one")]
pub struct Mover {
    purpose: Purpose,
    /// Each slot that has been met, with its copy.
    slots: IndexMap<*const Slot, [Arc<Slot>; 2]>,
    /// If the copies overlap with other work: those under way.
    pub(crate) overlapped: Option<Vec<Moving>>,
    /// Of a snapshot: every tensor that has been met, parameters and buffers too.
    pub(super) met: Vec<Raw>,
    pub(crate) location: &'static Location<'static>,
}

impl Mover {
    #[track_caller]
    pub(crate) fn new() -> Self {
        Self {
            purpose: Purpose::Copy,
            slots: IndexMap::new(),
            overlapped: None,
            met: Vec::new(),
            location: Location::caller(),
        }
    }

    #[track_caller]
    pub fn for_arguments() -> Self {
        Self { purpose: Purpose::Arguments, ..Self::new() }
    }

    #[track_caller]
    pub(super) fn for_snapshot() -> Self {
        Self { purpose: Purpose::Snapshot, ..Self::new() }
    }

    /// The copy of each slot that has been met.
    pub(super) fn copies(&self) -> impl Iterator<Item = &Arc<Slot>> {
        self.slots.values().map(|[_, copy]| copy)
    }

    /// Does to the arguments' parameters and buffers what the call did to their copies, and goes on to its results.
    pub fn for_results(self) -> Result<Self> {
        let mut slots = IndexMap::new();
        for [original, copy] in self.slots.into_values() {
            if copy.is_written() {
                let values = copy.get().detach().to(original.get().place(), self.location);
                values.and_then(|values| original.set(&values)).at(self.location)?;
            }
            original.set_trainable(copy.is_trainable());
            slots.insert(Arc::as_ptr(&copy), [copy, original]);
        }
        Ok(Self { purpose: Purpose::Results, slots, ..self })
    }

    pub(crate) fn tensor<T: Device>(&mut self, tensor: &Raw) -> Result<Raw> {
        T::place().and_then(|place| self.move_tensor(tensor, place)).at(self.location)
    }

    pub(super) fn slot<T: Device>(&mut self, slot: &Arc<Slot>) -> Result<Arc<Slot>> {
        T::place().and_then(|place| self.move_slot(slot, place)).at(self.location)
    }

    fn move_tensor(&mut self, tensor: &Raw, place: Place) -> Result<Raw> {
        match &mut self.overlapped {
            _ if self.purpose == Purpose::Snapshot => self.keep(tensor, place).map(|()| tensor.clone()),
            Some(under_way) if tensor.place().is_host() => {
                let moving = tensor.start_move(place, true, self.location)?;
                let result = moving.destination().clone();
                under_way.push(moving);
                Ok(result)
            }
            _ if self.purpose == Purpose::Copy => tensor.to(place, self.location),
            // A direct call would not cut a tensor's history by merely passing it on, even inside `no_grad`.
            _ => Ok(with_gradients(|| tensor.to(place, self.location))?.standing_for(tensor)),
        }
    }

    fn keep(&mut self, tensor: &Raw, place: Place) -> Result<()> {
        let own = tensor.place();
        ensure!(
            own == place,
            InvalidArgument,
            "recompute: the model and its input must be on one device, but are on {own} and {place}"
        );
        self.met.push(tensor.clone());
        Ok(())
    }

    fn move_slot(&mut self, slot: &Arc<Slot>, place: Place) -> Result<Arc<Slot>> {
        if let Some([_, copy]) = self.slots.get(&Arc::as_ptr(slot)) {
            return Ok(Arc::clone(copy));
        }
        let value = slot.thawed();
        if matches!(self.purpose, Purpose::Arguments | Purpose::Results) && value.place() == place {
            return Ok(Arc::clone(slot));
        }
        let copy = match self.purpose {
            Purpose::Arguments => Slot::new(self.move_tensor(&value, place)?),
            Purpose::Snapshot => self.keep(&slot.get(), place).map(|()| Slot::new(value))?,
            Purpose::Results => {
                // What the call computed from a new parameter still gives that parameter its gradient.
                let origin = value.origin().and_then(Origin::successor);
                Slot::new(self.move_tensor(&value.detach(), place)?.with_origin(origin))
            }
            Purpose::Copy if slot.is_parameter() => {
                Slot::parameter(&self.move_tensor(&value.detach(), place)?)
            }
            Purpose::Copy => Slot::new(self.move_tensor(&value, place)?),
        };
        copy.set_trainable(slot.is_trainable());
        if matches!(self.purpose, Purpose::Copy | Purpose::Results) && slot.is_written() {
            copy.mark_written();
        }
        self.slots.insert(Arc::as_ptr(slot), [Arc::clone(slot), Arc::clone(&copy)]);
        Ok(copy)
    }
}
