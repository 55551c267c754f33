//! Convolution with the channels innermost: by cuDNN where it has an engine, and otherwise by columns.

use situ_kernels::builtin::float;
use situ_kernels::{DType, Layout};

use super::blas::allows_tf32;
use super::choice::AMPERE;
use super::command::Command;
use super::cudnn::{ALIGNMENT, Execution, Problem};
use super::fast_paths::Case;
use super::{Gpu, read};
use crate::Result;
use crate::backend::prepared::{Prepared, is_in_order};
use crate::backend::{Backend, Convolve, FILTERS_BY_TAP, IMAGES_BY_PIXEL, Input, Map, Owned, Pass, View};

impl Gpu {
    pub(super) fn convolution(&'static self, call: &Convolve<'_>, wanted: DType) -> Result<Owned> {
        let wide = call.operands[0].dtype.precision().dtype();
        let factors =
            call.rounding.filter(|&half| half != DType::BF16 || self.capability >= AMPERE).unwrap_or(wide);
        let dtype = if wanted == factors { wanted } else { wide };
        let by_cudnn = if dtype != DType::F64 && self.may_take(Case::Cudnn(dtype))? {
            self.by_cudnn(call, dtype)?
        } else {
            None
        };
        let mut result = by_cudnn.map_or_else(|| self.by_columns(call, factors, dtype), Ok)?;
        if let Some(bias) = call.bias {
            let layout = &bias.layout.broadcast_to(result.layout.shape()).select_axes(IMAGES_BY_PIXEL);
            let inputs = &[Input::Output(0), Input::View(View { layout, ..bias })];
            let add = Map {
                code: &float::add::kernel().forward,
                precision: dtype.precision(),
                shape: layout.shape(),
                inputs,
                summing: None,
            };
            self.map(&add, &mut [Some(result.dense())])?;
        }
        Ok(result)
    }

    pub(super) fn room_for(&'static self, call: &Convolve<'_>, dtype: DType) -> Result<Owned> {
        let order = if call.pass == Pass::FilterGradients { FILTERS_BY_TAP } else { IMAGES_BY_PIXEL };
        let shape = call.pass.shape(&call.sizes, call.operands[0].layout.shape()[0]);
        Owned::unset_as(self, Layout::in_order(&shape, order.into_iter(), 1), dtype)
    }

    /// Its engines have one type for all three tensors. For a result in `f32`, halves are therefore widened, and then
    /// lose nothing on the tensor cores: TF32 holds both kinds exactly.
    pub(super) fn by_cudnn(&'static self, call: &Convolve<'_>, dtype: DType) -> Result<Option<Owned>> {
        let Convolve { pass, sizes, rounding, operands: [first, second], .. } = *call;
        let may_use_tensor_cores = rounding.is_some() && self.capability >= AMPERE
            || dtype == DType::F16
            || allows_tf32(self.capability);
        let problem = Problem { pass, sizes, batch: first.layout.shape()[0], dtype, may_use_tensor_cores };
        let Some(plan) = self.making_room(|| self.queue.lane.dnn.plan(problem))? else { return Ok(None) };
        let prepare = |view, order: [usize; 4]| {
            let is_fit = |view: View<'_>| {
                is_in_order(view.layout, &order) && read(view).first().is_multiple_of(ALIGNMENT)
            };
            let rounded = match rounding {
                Some(half) => Prepared::new(self, view).unless(|_| true, half, order.into_iter())?,
                None => Prepared::new(self, view),
            };
            rounded.unless(is_fit, dtype, order.into_iter())
        };
        let first = prepare(first, IMAGES_BY_PIXEL)?;
        let second =
            prepare(second, if pass == Pass::FilterGradients { IMAGES_BY_PIXEL } else { FILTERS_BY_TAP })?;
        let (result, workspace) =
            (self.room_for(call, dtype)?, self.allocate(plan.workspace_bytes, DType::U8)?);
        let [a, b, to] = [first.view(), second.view(), result.view()].map(|view| read(view).first());
        let tensors = match pass {
            Pass::Forward => [a, b, to],
            Pass::ImageGradients => [to, b, a],
            Pass::FilterGradients => [b, to, a],
        };
        self.submit(Command::Convolution(Execution { plan, tensors, workspace: workspace.address() }))
            .map(|()| Some(result))
    }
}
