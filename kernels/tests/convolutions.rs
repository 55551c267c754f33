//! Every method of convolution that takes some sizes, in all three passes, beside a plain loop.
//!
//! The numbers are small and whole, so every sum is exact in any order. The buffers have not a byte to spare.

use bytemuck::{cast_slice, cast_slice_mut};
use situ_kernels::cpu::Convolver;
use situ_kernels::{Convolution, DType, Dense, Layout, Pass, View, Window};

const PASSES: [Pass; 3] = [Pass::Forward, Pass::ImageGradients, Pass::FilterGradients];

struct Random(u64);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % end
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

struct Array {
    values: Box<[f32]>,
    layout: Layout,
}

impl Array {
    fn new(shape: &[usize], mut value: impl FnMut() -> f32) -> Self {
        let layout = Layout::contiguous(shape);
        Self { values: (0..layout.len()).map(|_| value()).collect(), layout }
    }

    fn view(&self) -> View<'_, &[u8]> {
        View { memory: cast_slice(&self.values), dtype: DType::F32, layout: &self.layout }
    }

    fn dense(&mut self) -> Dense<&mut [u8]> {
        Dense { memory: cast_slice_mut(&mut self.values), dtype: DType::F32 }
    }
}

/// Calls `term` with the places of each product in the results, the images and the filters.
fn for_each_term(sizes: &Convolution, batch: usize, mut term: impl FnMut([usize; 3])) {
    let Convolution { window, groups, inputs, outputs } = *sizes;
    let Window { image, kernel, stride, padding, dilation, output } = window;
    for (position, tap) in (0..window.positions()).flat_map(|at| (0..window.taps()).map(move |tap| (at, tap)))
    {
        let along = |axis: usize, position: usize, tap: usize| {
            (position * stride[axis] + tap * dilation[axis])
                .checked_sub(padding[axis])
                .filter(|&at| at < image[axis])
        };
        let row = along(0, position / output[1], tap / kernel[1]);
        let Some((row, column)) = row.zip(along(1, position % output[1], tap % kernel[1])) else { continue };
        for (stack, o) in (0..batch * groups).flat_map(|stack| (0..outputs).map(move |o| (stack, o))) {
            for i in 0..inputs {
                term([
                    (stack * outputs + o) * window.positions() + position,
                    (stack * inputs + i) * window.pixels() + row * image[1] + column,
                    ((stack % groups * outputs + o) * inputs + i) * window.taps() + tap,
                ]);
            }
        }
    }
}

/// The result of `convolver`, with its parts summed and its axes in their order.
fn computed(
    convolver: Convolver,
    [first, second]: [&Array; 2],
    bias: Option<&Array>,
    shape: [usize; 4],
) -> Vec<f32> {
    let orders = convolver.orders();
    let (turned, mut places) = (first.layout.select_axes(orders[0]), 0..);
    let first = Array::new(turned.shape(), || first.values[turned.offset_of(places.next().unwrap())]);
    let packed = convolver.packing().map(|packing| {
        let mut packed = Array::new(&packing.shape(second.layout.shape()), || f32::NAN);
        packing.pack(second.view(), packed.dense()).unwrap();
        packed
    });
    let (count, len) = (convolver.parts(first.layout.shape()[0]), shape.iter().product());
    let mut parts = Array::new(&[count, len], || f32::NAN);
    let operands = [first.view(), packed.as_ref().unwrap_or(second).view()];
    assert!(convolver.run(operands, bias.map(Array::view), parts.dense()).unwrap(), "{convolver:?} declined");
    let layout = Layout::in_order(&shape, orders[1].into_iter(), 1);
    (0..len).map(|i| parts.values[layout.offset_of(i)..].iter().step_by(len).sum()).collect()
}

/// Returns the number of methods and passes that it has checked.
fn check(sizes: Convolution, batch: usize, random: &mut Random) -> usize {
    let mut draw = |shape: &[usize]| Array::new(shape, || random.below(7) as f32 - 3.0);
    let [upstream, images, filters] = PASSES.map(|pass| draw(&pass.shape(&sizes, batch)));
    let bias = draw(&[sizes.groups * sizes.outputs]);
    let mut expected = [&upstream, &images, &filters].map(|like| vec![0.0; like.values.len()]);
    for (i, result) in expected[0].iter_mut().enumerate() {
        *result = bias.values[i / sizes.window.positions() % bias.values.len()];
    }
    for_each_term(&sizes, batch, |[y, x, w]| {
        expected[0][y] += images.values[x] * filters.values[w];
        expected[1][x] += upstream.values[y] * filters.values[w];
        expected[2][w] += upstream.values[y] * images.values[x];
    });
    let (all_operands, mut count) = ([[&images, &filters], [&upstream, &filters], [&upstream, &images]], 0);
    for ((pass, operands), expected) in PASSES.into_iter().zip(all_operands).zip(expected) {
        for convolver in Convolver::all(pass, sizes, DType::F32, true) {
            let found = computed(
                convolver,
                operands,
                (pass == Pass::Forward).then_some(&bias),
                pass.shape(&sizes, batch),
            );
            let wrong = found.iter().zip(&expected).position(|(found, expected)| found != expected);
            assert_eq!(wrong, None, "a batch of {batch} by {convolver:?}");
            count += 1;
        }
    }
    count
}

/// `None` if no window fits.
fn window([image, kernel, stride, padding, dilation]: [[usize; 2]; 5]) -> Option<Window> {
    let count = |axis: usize| {
        let spare = (image[axis] + 2 * padding[axis]).checked_sub((kernel[axis] - 1) * dilation[axis] + 1)?;
        Some(spare / stride[axis] + 1)
    };
    Some(Window { image, kernel, stride, padding, dilation, output: [count(0)?, count(1)?] })
}

#[test]
fn small_convolutions_of_any_form_are_exact() {
    let (mut random, mut count) = (Random(1), 0);
    for _ in 0..300 {
        let mut pair = |choices: &[usize]| [random.one_of(choices), random.one_of(choices)];
        let (image, padding) = (pair(&[1, 2, 3, 4, 7, 8, 13]), pair(&[0, 0, 1, 1, 2, 4]));
        let any = [image, pair(&[1, 2, 3, 5]), pair(&[1, 1, 2, 3]), padding, pair(&[1, 1, 2])];
        let Some(window) = window(random.one_of(&[any, any, [image, [3; 2], [1; 2], padding, [1; 2]]]))
        else {
            continue;
        };
        let channels = [
            [1, 3, 8],
            [1, 9, 2],
            [1, 16, 16],
            [2, 17, 24],
            [1, 35, 67],
            [1, 66, 18],
            [8, 1, 1],
            [32, 1, 1],
            [35, 1, 1],
        ];
        let [groups, inputs, outputs] = random.one_of(&channels);
        count +=
            check(Convolution { window, groups, inputs, outputs }, random.one_of(&[1, 2, 5]), &mut random);
    }
    assert!(count > 900, "only {count} methods took their sizes");
}

/// Several bands, blocks of channels, runs of terms and parts of the batch, of which the last is smaller.
#[test]
fn convolutions_in_many_tasks_are_exact() {
    let cases = [
        (2, [1, 17, 19], [37, 45], 3, 1),
        (11, [1, 130, 133], [4, 3], 3, 1),
        (1, [1, 261, 8], [9, 9], 3, 2),
        (1, [1, 8, 261], [9, 9], 2, 1),
        (2, [2, 9, 10], [75, 61], 3, 2),
        (1, [1, 3, 40], [50, 70], 7, 2),
        (1, [1, 8, 8], [121, 70], 1, 3),
        (3, [2, 9, 20], [13, 21], 1, 1),
        (70, [1, 8, 9], [5, 5], 3, 2),
        (2, [19, 1, 1], [67, 45], 3, 1),
        (2, [48, 1, 1], [67, 15], 3, 2),
        (1, [19, 1, 1], [90, 45], 5, 2),
    ];
    for (batch, [groups, inputs, outputs], image, kernel, stride) in cases {
        let window = window([image, [kernel; 2], [stride; 2], [kernel / 2; 2], [1; 2]]).unwrap();
        assert!(check(Convolution { window, groups, inputs, outputs }, batch, &mut Random(2)) >= 2);
    }
}
