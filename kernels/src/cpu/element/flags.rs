//! Logic on stored `bool`s. A function of two has four cases, so it is looked up by bytes instead of computed in floats.

use crate::cpu::machine::isa::autovectorize;
use crate::cpu::machine::threads;
use crate::cpu::{Dense, Input, Shortage, View};
use crate::{DType, Layout};

/// Below this, finding the cases would take longer than the function itself.
const LEAST_LEN: usize = 1 << 12;

/// Runs the function on a shape, with inputs and an output.
type Function<'f> = dyn Fn(&[usize], &[Input<'_>], Dense<'_>) -> Result<(), Shortage> + 'f;

/// Writes `to`, if that is `bool`s and each of the two inputs is as many contiguous ones or a number. Says whether it has.
pub(super) fn map_flags(
    inputs: [Input<'_>; 2],
    to: Dense<'_>,
    function: &Function<'_>,
) -> Result<bool, Shortage> {
    let len = to.memory.len();
    let flags = |input| match input {
        Input::View(view @ View { dtype: DType::Bool, layout, .. }) if layout.is_run_of(len) => {
            Some(view.elements::<u8>())
        }
        _ => None,
    };
    let (Some(first), DType::Bool, LEAST_LEN..) = (flags(inputs[0]), to.dtype, len) else { return Ok(false) };
    let (layout, mut cases) = (&Layout::contiguous(&[4]), [0; 4]);
    let case = |memory| Input::View(View { memory, dtype: DType::Bool, layout });
    let (second, of_second) = match (flags(inputs[1]), inputs[1]) {
        (Some(second), _) => (second, case(&[0, 0, 1, 1][..])),
        (None, number @ Input::Number(_)) => (first, number),
        _ => return Ok(false),
    };
    function(&[4], &[case(&[0, 1, 0, 1]), of_second], Dense { memory: &mut cases, dtype: DType::Bool })?;
    let [neither, only_first, only_second, both] = cases;
    let (by_first, by_second) = (neither ^ only_first, neither ^ only_second);
    let by_both = by_first ^ only_second ^ both;
    let per_task = threads::task_size(len / size_of::<f32>(), 1) * size_of::<f32>();
    threads::for_each(to.memory.chunks_mut(per_task).enumerate(), |(task, to)| {
        let pairs = first[task * per_task..].iter().zip(&second[task * per_task..]);
        autovectorize(
            #[inline(always)]
            move || {
                for (to, (a, b)) in to.iter_mut().zip(pairs) {
                    *to = neither ^ (a & by_first) ^ (b & by_second) ^ (a & b & by_both);
                }
            },
        );
    });
    Ok(true)
}
