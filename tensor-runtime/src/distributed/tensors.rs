//! The collectives on tensors, with their gradients.
//!
//! The gradients are those of the sum of all ranks' losses, so each rule is a collective itself.

use std::sync::Arc;

use situ_kernels::{DType, Dims, Reducer};

use super::agreement::Call;
use super::group::{Caller, Group, described};
use crate::autograd::Derivation;
use crate::backend::{Addend, Collective};
use crate::error::{Result, ensure, error};
use crate::raw::{Raw, checked_len};
use crate::scope::Exchange;

/// How [`World::all_reduce`](super::World::all_reduce) joins the ranks' elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduce {
    /// Their sum, for any type but `bool`.
    Sum,
    /// Their mean, for floats.
    Mean,
    /// The largest, or NaN if one is.
    Max,
    /// The smallest, or NaN if one is.
    Min,
}

/// The user's call that a collective is made for.
#[derive(Clone)]
pub(super) struct Purpose {
    method: &'static str,
    /// The method with those of its arguments that are no tensors.
    name: String,
    location: Caller,
}

impl Purpose {
    pub(super) fn new(method: &'static str, arguments: &str, location: Caller) -> Self {
        Self { method, name: format!("`{method}`{arguments}"), location }
    }

    /// The `number` of the call among all collectives keeps the gradients of two like calls from being taken for each other.
    fn of_gradient(&self, number: u64) -> Self {
        Self { name: format!("the gradient of {} (collective {number})", self.name), ..*self }
    }
}

impl Group {
    pub(super) fn all_reduce(
        self: &Arc<Self>,
        x: Result<Raw>,
        reduce: Reduce,
        purpose: &Purpose,
    ) -> Result<Raw> {
        // NCCL's own would pass over a NaN.
        let extreme = |reducer, x| self.all_gather(x, purpose)?.reduce(purpose.method, reducer, 0);
        match reduce {
            Reduce::Sum | Reduce::Mean => self.sum(x, reduce == Reduce::Mean, purpose),
            Reduce::Max => extreme(Reducer::Max, x),
            Reduce::Min => extreme(Reducer::Min, x),
        }
    }

    fn sum(self: &Arc<Self>, x: Result<Raw>, is_mean: bool, purpose: &Purpose) -> Result<Raw> {
        let x = x.and_then(|x| {
            let dtype = x.dtype();
            ensure!(
                dtype.is_float() || !is_mean,
                InvalidArgument,
                "a mean needs floats, not `{dtype}`: cast it first"
            );
            ensure!(
                dtype != DType::Bool,
                InvalidArgument,
                "`bool` has no sum: use `Max` or `Min`, or cast it first"
            );
            Ok(x)
        });
        let (x, sum) =
            self.run(x, purpose, |x| Collective::Sum { addend: Addend::for_elements(x.dtype()), is_mean })?;
        let rule =
            self.rule(purpose, move |group, upstream, purpose| group.sum(Ok(upstream), is_mean, purpose));
        Ok(Derivation::new().from(&x, rule).of(sum))
    }

    pub(super) fn all_gather(self: &Arc<Self>, x: Result<Raw>, purpose: &Purpose) -> Result<Raw> {
        let (x, all) = self.run(x, purpose, |_| Collective::Gather)?;
        let rule = self.rule(purpose, |group, upstream, purpose| {
            group.sum(Ok(upstream), false, purpose)?.narrow(0, group.rank, 1)?.squeeze(0)
        });
        Ok(Derivation::new().from(&x, rule).of(all))
    }

    pub(super) fn broadcast(self: &Arc<Self>, x: Result<Raw>, root: usize, purpose: &Purpose) -> Result<Raw> {
        let x = x.and_then(|x| {
            let size = self.size;
            ensure!(
                root < size,
                InvalidArgument,
                "the root is rank {root}, but the last is rank {}",
                size - 1
            );
            Ok(x)
        });
        let (x, copy) = self.run(x, purpose, |_| Collective::Broadcast { root })?;
        let rule = self.rule(purpose, move |group, upstream, purpose| {
            let sum = group.sum(Ok(upstream), false, purpose)?;
            // Not new zeros: in a tracked pass, every rank must come back through the sum.
            let is_root = Raw::full(group.place, &[], DType::Bool, group.rank == root)?;
            crate::ops::select(&is_root, sum.dtype(), (&sum).into(), 0.0.into())
        });
        Ok(Derivation::new().from(&x, rule).of(copy))
    }

    /// The values of rank 0 for each of `tensors`, except on that rank.
    pub(super) fn broadcast_all(&self, tensors: &[(String, Raw)], location: Caller) -> Result<Vec<Raw>> {
        const METHOD: &str = "broadcast_module";
        let operands =
            tensors.iter().map(|(name, tensor)| format!("`{name}` as {}", described(tensor))).collect();
        let bytes = tensors.iter().map(|(_, tensor)| tensor.byte_len()).sum();
        let (_turn, exchange) = (self.take_turn()?, self.exchange(METHOD, bytes, location));
        self.agree_on(&Call { name: format!("`{METHOD}`"), operands, location }, exchange.check())?;
        let mut received = Vec::new();
        for (_, tensor) in tensors.iter().filter(|_| self.size > 1) {
            let values = self.committed(|| self.carry(Collective::Broadcast { root: 0 }, tensor))?;
            received.extend((self.rank != 0).then_some(values));
        }
        exchange.list();
        Ok(received)
    }

    pub(super) fn barrier(&self, location: Caller) -> Result<()> {
        let (_turn, exchange) = (self.take_turn()?, self.exchange("barrier", 0, location));
        let is_idle = self.place.backend().synchronize();
        self.agree_on(&Call::without_operands("`barrier`", location), is_idle).map(|()| exchange.list())
    }

    pub(super) fn exchange(&self, collective: &'static str, bytes: usize, location: Caller) -> Exchange {
        Exchange { collective, place: self.place, bytes, location }
    }

    /// A whole call on one tensor. It gives that back, with the untracked result.
    fn run(
        &self,
        x: Result<Raw>,
        purpose: &Purpose,
        choose: impl FnOnce(&Raw) -> Collective,
    ) -> Result<(Raw, Raw)> {
        let &Purpose { method, ref name, location } = purpose;
        let call = Call { name: name.clone(), operands: x.iter().map(described).collect(), location };
        let (_turn, exchange) =
            (self.take_turn()?, self.exchange(method, x.as_ref().map_or(0, Raw::byte_len), location));
        let x = self.agree_on(&call, exchange.check().and(x))?;
        let result = self.committed(|| self.carry(choose(&x), &x))?;
        exchange.list();
        Ok((x, result))
    }

    fn carry(&self, collective: Collective, x: &Raw) -> Result<Raw> {
        let (mut shape, mut dtype, mut part) = (Dims::from_slice(x.shape()), x.dtype(), Some((0, x)));
        match collective {
            Collective::Sum { addend, .. } => dtype = addend.dtype(),
            Collective::Gather => {
                shape.insert(0, self.size);
                part = Some((self.rank.saturating_mul(x.len()), x));
            }
            Collective::Broadcast { root } => part = part.filter(|_| self.rank == root),
        }
        let started = self.start(collective, self.pack(checked_len(&shape)?, dtype, part.as_slice())?)?;
        self.finish(started, &shape, dtype)?.cast(x.dtype())
    }

    /// A rule does not keep the world alive, so that the other ranks hear of its end.
    fn rule<F>(
        self: &Arc<Self>,
        purpose: &Purpose,
        gradient: F,
    ) -> impl Fn(&Raw) -> Result<Raw> + Send + use<F>
    where
        F: Fn(&Arc<Self>, Raw, &Purpose) -> Result<Raw> + Send,
    {
        let number = self.member.as_ref().map_or(0, |member| member.link.started());
        let (group, purpose) = (Arc::downgrade(self), purpose.of_gradient(number));
        move |upstream| {
            let gone = || error!(Autograd, "{} needs its world, which has been dropped", purpose.name);
            gradient(&group.upgrade().ok_or_else(gone)?, upstream.clone(), &purpose)
        }
    }
}
