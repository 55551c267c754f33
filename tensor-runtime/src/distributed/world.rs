//! The typed shell of a world.

use std::collections::BTreeSet;
use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use super::Reduce;
use super::buckets::Source;
use super::group::Group;
use super::placement::DeviceType;
use super::tensors::Purpose;
use crate::error::{AtCaller, Result};
use crate::options::WorldOptions;
use crate::raw::Raw;
use crate::tensor::{Call, Slot};
use crate::{Device, Element, Float, Gradients, Module, Of, On, StateDict, Tensor};

/// The ranks of a job, each with one device `D`. The [module](super) has an example.
///
/// Its methods that return a `Result` are *collectives*: all ranks must call the same ones in the same order, each from
/// one thread at a time. They take tensors on `D` only, give every rank the same bits, and are listed by
/// [`record_transfers`](crate::record_transfers). On a GPU they are queued like any operation.
///
/// ```compile_fail,E0277
/// # use situ::prelude::*;
/// let world = situ::distributed::World::<Cuda<0>>::join()?;
/// world.all_gather(Tensor::<Cpu>::ones([2])?)?; // device mismatch: move it with `.to()?`
/// # Ok::<(), situ::Error>(())
/// ```
///
/// Dropping it tells the other ranks that this one has left.
///
/// # Errors
/// The ranks first compare their calls. If those differ, or one has a bad argument, all get an error that names the rank,
/// and can go on: [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for another call,
/// [`Shape`](crate::ErrorKind::Shape) for other tensors or models, and [`Distributed`](crate::ErrorKind::Distributed) for
/// another rank's error.
///
/// A rank that leaves, panics, fails later in a call or passes the [time limit](WorldOptions::timeout) breaks the world.
/// Then every call is `Distributed`. So is every read from a GPU, if a collective was cut short there.
pub struct World<D> {
    group: Arc<Group>,
    device: PhantomData<Tensor<D>>,
}

impl<D: Device> World<D> {
    /// Connects to the other processes of this launch, and waits for all of them. Without a launcher it is alone.
    ///
    /// Call it before the first use of [`Auto`](crate::Auto), which then becomes the GPU of this
    /// [`local_rank`](Self::local_rank), or the only one that this rank sees. Under a launcher, each rank prints a line
    /// with its process, machine and device on standard error.
    ///
    /// # Errors
    /// [`DeviceUnavailable`](crate::ErrorKind::DeviceUnavailable) if MPI or NCCL is missing, if the launcher is torchrun
    /// or that of another MPI, if two ranks would share a GPU, or if only some have one.
    #[track_caller]
    pub fn join() -> Result<Self> {
        Self::join_with(WorldOptions::new())
    }

    /// [`join`](Self::join) with options.
    #[track_caller]
    pub fn join_with(options: WorldOptions) -> Result<Self> {
        let device = DeviceType { for_rank: D::for_rank, open_as: D::open_as };
        let group = Group::join(device, D::place, options, Location::caller()).at_caller()?;
        Ok(Self { group: Arc::new(group), device: PhantomData })
    }

    /// The number of this process, from 0.
    pub fn rank(&self) -> usize {
        self.group.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.group.size
    }

    /// The number of this process among those on its machine.
    pub fn local_rank(&self) -> usize {
        self.group.local_rank
    }

    /// Gives the parameters of `model`, and all else in its [`state_dict`](Module::state_dict), the values of rank 0.
    ///
    /// After an error nothing has changed.
    #[track_caller]
    pub fn broadcast_module(&self, model: &mut (impl Module<D> + ?Sized)) -> Result<()> {
        let (_call, parameters, state) = (Call::start("broadcast_module"), slots(model), model.state_dict());
        let names: HashSet<_> = parameters.iter().map(|(name, _)| name.as_str()).collect();
        let others = state.entries().into_iter().filter(|(name, _)| !names.contains(name));
        let tensors: Vec<_> = (parameters.iter().map(|(name, slot)| (name.clone(), slot.get())))
            .chain(others.map(|(name, tensor)| (name.to_owned(), tensor.clone())))
            .collect();
        let values =
            self.named("broadcast_module", self.group.broadcast_all(&tensors, Location::caller()))?;
        let mut received: Vec<_> = tensors.into_iter().map(|(name, _)| name).zip(values).collect();
        // A parameter may be left out of the state, so it is set through its slot.
        model.assign(&StateDict::from_raw(received.split_off(parameters.len().min(received.len()))))?;
        parameters.iter().zip(received).try_for_each(|((_, slot), (_, values))| slot.set(&values)).at_caller()
    }

    /// [`Tensor::backward`], with the mean over all ranks for each trainable parameter of `model`. The gradients are sent
    /// in buckets while the pass goes on.
    ///
    /// A rank that has not used a parameter counts with zeros, and one that no rank has used gets no gradient. The
    /// gradients of all other tensors stay this rank's own, so pass several models as a tuple.
    ///
    /// # Errors
    /// Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the ranks' weights
    /// [differ](WorldOptions::compare_weights).
    #[track_caller]
    pub fn backward<E: Float>(
        &self,
        loss: impl On<D> + Of<E>,
        model: &(impl Module<D> + ?Sized),
    ) -> Result<Gradients> {
        self.mean_gradients("backward", Source::Loss(Self::operand(&loss)), BTreeSet::new(), &slots(model))
    }

    /// The mean that [`backward`](Self::backward) takes, of gradients that have been
    /// [accumulated](Gradients::accumulate) on each rank. The means are not tracked.
    #[track_caller]
    pub fn average(&self, model: &(impl Module<D> + ?Sized), gradients: Gradients) -> Result<Gradients> {
        let (kept, averaged) = gradients.into_parts();
        self.mean_gradients("average", Source::Gradients(kept), averaged, &slots(model))
    }

    /// Joins the ranks' tensors element by element. Halves are summed as `f32`. `Max` and `Min` gather all tensors first.
    ///
    /// Its gradient, like that of [`all_gather`](Self::all_gather) and [`broadcast`](Self::broadcast), is a collective too,
    /// and collects what every rank's loss owes to `x`.
    ///
    /// # Errors
    /// Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a mean of integers, or a sum of `bool`.
    #[track_caller]
    pub fn all_reduce<E: Element>(&self, x: impl On<D> + Of<E>, reduce: Reduce) -> Result<Tensor<D, E>> {
        let purpose = Purpose::new("all_reduce", &format!(" with `{reduce:?}`"), Location::caller());
        let call = Call::start("all_reduce");
        call.returns(self.named("all_reduce", self.group.all_reduce(Self::operand(&x), reduce, &purpose)))
    }

    /// The ranks' tensors, stacked along a new first axis in the order of the ranks.
    #[track_caller]
    pub fn all_gather<E: Element>(&self, x: impl On<D> + Of<E>) -> Result<Tensor<D, E>> {
        let (purpose, call) = (Purpose::new("all_gather", "", Location::caller()), Call::start("all_gather"));
        call.returns(self.named("all_gather", self.group.all_gather(Self::operand(&x), &purpose)))
    }

    /// The tensor of rank `root`. The others pass one of the same shape.
    ///
    /// # Errors
    /// Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if there is no such rank.
    #[track_caller]
    pub fn broadcast<E: Element>(&self, x: impl On<D> + Of<E>, root: usize) -> Result<Tensor<D, E>> {
        let purpose = Purpose::new("broadcast", &format!(" from rank {root}"), Location::caller());
        let call = Call::start("broadcast");
        call.returns(self.named("broadcast", self.group.broadcast(Self::operand(&x), root, &purpose)))
    }

    /// Waits until all ranks have come here, and their devices have done all that was queued.
    #[track_caller]
    pub fn barrier(&self) -> Result<()> {
        let _call = Call::start("barrier");
        self.named("barrier", self.group.barrier(Location::caller()))
    }

    /// An `Err` goes on into the call, so that the other ranks hear of it.
    fn operand<E: Element>(x: &(impl On<D> + Of<E>)) -> Result<Raw> {
        Tensor::<D, E>::raw_operand(x).map(|raw| raw.into_owned())
    }

    #[track_caller]
    fn mean_gradients(
        &self,
        method: &'static str,
        source: Source,
        mut averaged: BTreeSet<u64>,
        model: &[(String, Arc<Slot>)],
    ) -> Result<Gradients> {
        let kept = self.named(method, self.group.mean_gradients(method, source, model))?;
        averaged.extend(model.iter().filter(|_| self.size() > 1).filter_map(|(_, slot)| slot.get().key()));
        Ok(Gradients::from_parts(kept, averaged))
    }

    /// All ranks print to one terminal, so an error says whose it is.
    #[track_caller]
    fn named<T>(&self, method: &str, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.within(format_args!("`{method}` on rank {}", self.rank()))).at_caller()
    }
}

fn slots<D: Device>(model: &(impl Module<D> + ?Sized)) -> Vec<(String, Arc<Slot>)> {
    model.parameters().into_iter().map(|param| (param.name().to_owned(), param.slot)).collect()
}

impl<D> fmt::Debug for World<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Group { rank, size, place, .. } = &*self.group;
        f.debug_struct("World")
            .field("rank", rank)
            .field("size", size)
            .field("device", place)
            .finish_non_exhaustive()
    }
}
