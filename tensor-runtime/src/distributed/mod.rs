//! Data parallel training: each process, a *rank*, computes gradients on its share of a batch, and all step with the mean.
//!
//! A launcher of MPI, such as `mpiexec` or `srun`, starts the ranks. MPI carries tensors on the CPU, and NCCL those on
//! GPUs. Both are loaded by [`World::join`]. Without a launcher the world has one rank, and needs neither.
//!
//! ```
//! use situ::data::Loader;
//! use situ::distributed::{Reduce, World};
//! use situ::prelude::*;
//!
//! let world = World::<Auto>::join()?; // before the first use of `Auto`, which becomes this rank's GPU
//! let (mut model, mut optimizer) = (nn::Linear::<Auto>::new(8, 10)?, optim::Sgd::new(0.1));
//! world.broadcast_module(&mut model)?;
//!
//! let data = (Tensor::<Cpu>::ones([100, 8])?, Tensor::<Cpu, i64>::zeros([100])?);
//! let loader = Loader::new(data, 32).shuffle(7).shard(world.rank(), world.size());
//! for batch in loader.epoch::<Auto>(0) {
//!     let (x, labels) = batch?;
//!     let loss = model.forward(&x)?.cross_entropy(&labels)?;
//!     let gradients = world.backward(&loss, &model)?;
//!     optimizer.step(&mut model, &gradients)?;
//!     println!("{}", world.all_reduce(&loss, Reduce::Mean)?);
//! }
//! # Ok::<(), situ::Error>(())
//! ```

mod agreement;
mod buckets;
mod group;
mod host;
mod link;
mod mail;
mod placement;
mod replicas;
mod tensors;
mod watchdog;
mod world;

pub use self::tensors::Reduce;
pub use self::world::World;
