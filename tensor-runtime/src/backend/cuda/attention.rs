//! Attention on the tensor cores: the copies that its kernels need, and the room for their results.

use situ_kernels::cuda::{self, AttentionKernels};
use situ_kernels::{DType, Dims, Layout};

use super::{Gpu, read};
use crate::Result;
use crate::backend::prepared::Prepared;
use crate::backend::{Allocation, Attention, AttentionBackward, Few, Owned, View};

/// The operands of a call, as its kernels can read them.
struct Readable<'a> {
    given: Attention<'a>,
    matrices: [Prepared<'a>; 3],
    bias: Option<(Prepared<'a>, Layout)>,
}

impl Readable<'_> {
    fn operands(&self) -> situ_kernels::Attention<'_, cuda::Address> {
        let [queries, keys, values] = self.matrices.each_ref().map(Prepared::view);
        let bias = self.bias.as_ref().map(|(bias, layout)| View { layout, ..bias.view() });
        Attention { queries, keys, values, bias, ..self.given }.with_memory(Allocation::address)
    }
}

/// The distinct elements of a view that may be broadcast.
fn distinct(layout: &Layout) -> Layout {
    let shape: Dims = layout.axes().map(|(size, stride)| if stride == 0 { 1 } else { size }).collect();
    Layout::strided(&shape, layout.strides(), layout.offset())
}

impl Gpu {
    fn readable<'a>(&'static self, view: View<'a>, dtype: DType) -> Result<Prepared<'a>> {
        Prepared::new(self, view).unless(
            |view| AttentionKernels::can_read(read(view)),
            dtype,
            0..view.layout.rank(),
        )
    }

    /// `bias` has the distinct elements of that of `given`. Converting all would take the memory of the scores.
    fn all_readable<'a>(
        &'static self,
        given: Attention<'a>,
        bias: Option<&'a Layout>,
        dtype: DType,
    ) -> Result<Readable<'a>> {
        let convert = |(all, layout): (View<'a>, _)| {
            let bias = Prepared::new(self, View { layout, ..all }).converted(DType::F32)?;
            let layout = bias.view().layout.broadcast_to(all.layout.shape());
            Ok::<_, crate::Error>((bias, layout))
        };
        let matrices = [
            self.readable(given.queries, dtype)?,
            self.readable(given.keys, dtype)?,
            self.readable(given.values, dtype)?,
        ];
        Ok(Readable { given, matrices, bias: given.bias.zip(bias).map(convert).transpose()? })
    }

    /// Room for matrices of `shape` whose heads and rows lie as those of the `queries` do, so that joining the heads
    /// again takes no copy.
    fn room_like(&'static self, queries: View<'_>, shape: &[usize], dtype: DType) -> Result<Owned> {
        let last = shape.len() - 1;
        let order = queries.layout.select_axes(0..last).order().into_iter().chain([last]);
        Owned::unset_as(self, Layout::in_order(shape, order, 1), dtype)
    }

    /// The result, and what its gradient needs to know of each query's softmax.
    pub(super) fn attend_with(
        &'static self,
        kernels: AttentionKernels,
        operands: Attention<'_>,
    ) -> Result<[Owned; 2]> {
        let (shape, bias) =
            (operands.queries.layout.shape(), operands.bias.map(|bias| distinct(bias.layout)));
        let result = self.room_like(operands.queries, shape, kernels.dtype)?;
        let softmaxes = Owned::unset(self, &[result.layout.len() / kernels.width, 2], DType::F32)?;
        let readable = self.all_readable(operands, bias.as_ref(), kernels.dtype)?;
        self.run(|plan| {
            kernels.forward(plan, &readable.operands(), read(result.view()), softmaxes.allocation.address())
        })?;
        Ok([result, softmaxes])
    }

    /// `kept` is what [`attend_with`](Self::attend_with) gave.
    pub(super) fn attention_gradients_with(
        &'static self,
        kernels: AttentionKernels,
        operands: Attention<'_>,
        [result, softmaxes]: [View<'_>; 2],
        &AttentionBackward { upstream, dtypes, wants_bias, .. }: &AttentionBackward<'_>,
    ) -> Result<Few<Owned>> {
        let room = |(like, wanted): (View<'_>, DType)| {
            self.room_like(
                operands.queries,
                like.layout.shape(),
                if wanted == kernels.dtype { wanted } else { DType::F32 },
            )
        };
        let of_bias = operands
            .bias
            .filter(|_| wants_bias)
            .map(|bias| Owned::unset(self, bias.layout.shape(), DType::F32));
        let of_matrices =
            [operands.queries, operands.keys, operands.values].into_iter().zip(dtypes).map(room);
        let gradients = of_matrices.chain(of_bias).collect::<Result<Few<_>>>()?;
        let (upstream, bias) =
            (self.readable(upstream, kernels.dtype)?, operands.bias.map(|bias| distinct(bias.layout)));
        let readable = self.all_readable(operands, bias.as_ref(), kernels.dtype)?;
        let backward = cuda::AttentionBackward {
            result: read(result),
            softmaxes: read(softmaxes).first(),
            upstream: read(upstream.view()),
            gradients: [0, 1, 2].map(|number| read(gradients[number].view())),
            of_bias: gradients.get(3).map_or(0, |of_bias| of_bias.allocation.address()),
        };
        self.run(|plan| kernels.backward(plan, &readable.operands(), &backward))?;
        Ok(gradients)
    }
}
