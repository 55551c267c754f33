//! Models: trees of parameters with names, which can be moved, stored and trained.

mod containers;
mod gradients;
mod load;
mod mover;
mod named_param;
#[doc(hidden)]
pub mod overlooked;
mod recompute;
mod sequential;
mod state_dict;
mod to_device;
mod visitor;

use std::path::Path;

pub use self::mover::Mover;
pub use self::named_param::NamedParam;
pub use self::recompute::recompute;
pub use self::state_dict::StateDict;
pub use self::to_device::{MoveTo, ToDevice};
pub(crate) use self::visitor::Leaf;
pub use self::visitor::Visitor;
use self::visitor::parameters;
use crate::error::{AtCaller, Result};
use crate::{Device, Tensor};

/// A model or a part of one, on the device `D`. Derive it: see [`macro@crate::Module`].
///
/// Names are field paths, such as `blocks.0.attention.weight`. Tied parameters count once, under their first name.
///
/// ```
/// use situ::prelude::*;
///
/// let mut model = vec![nn::Linear::<Cpu>::new(4, 3)?, nn::Linear::new(3, 1)?];
/// assert_eq!(model.state_dict().names(), ["0.weight", "0.bias", "1.weight", "1.bias"]);
/// assert_eq!(model.parameter_count(), 19);
///
/// model[0].set_trainable(false);
/// assert_eq!(model.parameters().iter().filter(|param| param.is_trainable()).count(), 2);
/// # Ok::<(), situ::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a module on `{D}`",
    label = "not a module on `{D}`",
    note = "a list from `parameters()` is no module: freeze the others with `set_trainable(false)`, or collect `param.typed::<f32>()` in a `Vec`",
    note = "of maps, only a `BTreeMap<String, _>` is one; a type of your own needs `#[derive(Module)]`",
    note = "if it is a module on another device, move it with `.to::<{D}>()?`"
)]
pub trait Module<D: Device> {
    #[doc(hidden)]
    fn visit(&self, visitor: &mut Visitor<'_>);

    #[doc(hidden)]
    fn visit_mut(&mut self, visitor: &mut Visitor<'_>);

    /// Its parameters in the order of their fields, frozen ones included.
    fn parameters(&self) -> Vec<NamedParam<D>> {
        let named = |(name, slot)| NamedParam::new(name, slot);
        parameters(&mut |visitor| self.visit(visitor)).into_iter().map(named).collect()
    }

    /// The number of elements in all its parameters.
    fn parameter_count(&self) -> usize {
        self.parameters().iter().map(|param| param.shape().iter().product::<usize>()).sum()
    }

    /// Switches between training, which is how a model starts, and evaluation. Dropout and batch norm differ.
    fn set_training(&mut self, training: bool) {
        self.visit_mut(&mut Visitor::new(&mut |_, leaf| {
            if let Leaf::Mode(is_training) = leaf {
                *is_training = training;
            }
        }));
    }

    /// Freezes all its parameters, or thaws them. A frozen parameter gets no gradient, and no step changes it.
    fn set_trainable(&mut self, trainable: bool) {
        self.parameters().iter().for_each(|param| param.slot.set_trainable(trainable));
    }

    /// Thaws the parameters whose names pass `test`, and freezes all others. A tied one goes by its first name.
    ///
    /// ```
    /// use situ::prelude::*;
    ///
    /// let mut layer = nn::Linear::<Cpu>::new(4, 2)?;
    /// layer.set_trainable_if(|name| name.ends_with("bias"));
    /// assert!(!layer.weight.is_trainable());
    /// # Ok::<(), situ::Error>(())
    /// ```
    fn set_trainable_if(&mut self, mut test: impl FnMut(&str) -> bool)
    where
        Self: Sized,
    {
        self.parameters().iter().for_each(|param| param.slot.set_trainable(test(param.name())));
    }

    /// Its parameters, buffers and tensors by name. They share storage with it, but do not follow its changes.
    fn state_dict(&self) -> StateDict<D> {
        StateDict::from_raw(load::state_of(&mut |visitor| self.visit(visitor)))
    }

    /// Takes all its values from `state`, which must have exactly its names. They convert to its own element types.
    ///
    /// As in PyTorch, a batch norm's `num_batches_tracked` may be missing, and a scalar may have the shape `[1]`.
    ///
    /// # Errors
    /// [`Format`](crate::ErrorKind::Format) for names that are missing or left over, for a value that an integer
    /// type cannot hold, and for two different values of a tied parameter. [`Shape`](crate::ErrorKind::Shape) for another shape.
    /// After an error nothing has changed.
    #[track_caller]
    fn load_state_dict(&mut self, state: &StateDict<D>) -> Result<()> {
        load::load(self, &state.tensors, true).at_caller()
    }

    /// [`load_state_dict`](Self::load_state_dict) for a part of its values. The others stay as they are.
    ///
    /// # Errors
    /// The same, except that names may be missing.
    #[track_caller]
    fn assign(&mut self, state: &StateDict<D>) -> Result<()> {
        load::load(self, &state.tensors, false).at_caller()
    }

    /// Writes its [`state_dict`](Self::state_dict) as a checkpoint. See [`StateDict::save`].
    ///
    /// A `Box<dyn Module<D>>` and a `&mut dyn Module<D>` have this method too. Rust cannot call a generic method
    /// through a `&dyn Module<D>`, so there write `model.state_dict().save(path)`.
    ///
    /// # Errors
    /// [`Io`](crate::ErrorKind::Io) if the file cannot be written. The old one is then still whole.
    #[track_caller]
    fn save(&self, path: impl AsRef<Path>) -> Result<()>
    where
        Self: Sized,
    {
        self.state_dict().save(path)
    }

    /// Takes all its values from a file that was saved on any device, or from the weights in a hub model's folder.
    ///
    /// The device holds the old values and the new ones until all of those have been read and checked; the old
    /// ones of a model built [`without_init`](crate::without_init) take no room. Then its cache is emptied. For a
    /// `&mut dyn Module<D>`, write `Module::load(&mut model, path)`.
    ///
    /// # Errors
    /// Those of [`StateDict::load`] and [`load_state_dict`](Self::load_state_dict). Then nothing has changed.
    #[track_caller]
    fn load(&mut self, path: impl AsRef<Path>) -> Result<()>
    where
        Self: Sized,
    {
        load::load_file(self, path.as_ref(), &mut |name| Some(name.to_owned())).at_caller()
    }

    /// [`load`](Self::load) for a file with other names. `rename` gives the model's name for each of the file's, or
    /// `None` for a tensor that is not to be read.
    ///
    /// ```
    /// use situ::prelude::*;
    ///
    /// let folder = tempfile::tempdir()?;
    /// let path = folder.path().join("model.safetensors");
    /// nn::Linear::<Cpu>::new(4, 3)?.save(&path)?;
    ///
    /// let mut model = [nn::Linear::<Cpu>::new(4, 3)?];
    /// model.load_with(&path, |name| Some(format!("0.{name}")))?;
    /// # Ok::<(), situ::Error>(())
    /// ```
    ///
    /// # Errors
    /// Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if two tensors get the same name.
    #[track_caller]
    fn load_with(
        &mut self,
        path: impl AsRef<Path>,
        mut rename: impl FnMut(&str) -> Option<String>,
    ) -> Result<()>
    where
        Self: Sized,
    {
        load::load_file(self, path.as_ref(), &mut rename).at_caller()
    }
}

/// A model that takes one tensor and gives one.
///
/// So is a tuple of up to 12 of them, an array or a `Vec`, whose members run in order, as in PyTorch's `Sequential`.
/// Only a tuple's first member may change the element type.
///
/// ```
/// use situ::prelude::*;
///
/// #[derive(Module)]
/// struct Residual<D: Device>(nn::Linear<D>);
///
/// impl<D: Device> Forward<D> for Residual<D> {
///     fn forward(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
///         self.0.forward(x)?.relu()? + x
///     }
/// }
/// let block = Residual::<Auto>(nn::Linear::new(4, 4)?);
/// assert_eq!(block.forward(&Tensor::randn([8, 4])?)?.shape(), [8, 4]);
/// # Ok::<(), situ::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `forward` on `{D}` from `{In}` to `{Out}`",
    note = "if it is on another device, move it with `.to::<{D}>()?`; if it is your own type, implement `Forward`"
)]
pub trait Forward<D: Device, In = f32, Out = f32> {
    /// Computes the output.
    ///
    /// # Errors
    /// Those of its operations.
    // rustc quotes the next line when the input is on another device, and has no other way to name the fix.
    #[rustfmt::skip]
    fn forward(&self, x: &Tensor<D, In>) -> Result<Tensor<D, Out>>; // on another device? move it with `.to()?`
}
