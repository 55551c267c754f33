//! `shapes(..)`.

use situ::prelude::*;
use situ::{ErrorKind, Of, On, record_transfers};

use crate::support::on_every_device;

on_every_device!(
    a_breach_is_an_error_at_the_callers_line,
    names_are_sizes_in_the_body_whose_errors_keep_their_lines,
    results_are_checked_however_they_are_returned,
    formulas_constants_and_options,
    a_method_checks_its_fields_and_on_checks_before_it_moves,
);

/// Checks that `result` is a breach with this message, at the line of this call.
#[track_caller]
fn assert_breach<T: std::fmt::Debug>(result: Result<T>, message: &str) {
    let (error, here) = (result.unwrap_err(), std::panic::Location::caller());
    assert!(error.to_string().starts_with(&format!("{message}, at ")), "{error}");
    assert_eq!(
        (error.kind(), error.location().file(), error.location().line()),
        (ErrorKind::Shape, here.file(), here.line())
    );
}

fn ones<D: Device>(shape: &[usize]) -> Tensor<D> {
    Tensor::ones(shape).unwrap()
}

#[device_fn(shapes(x = [.., n], w = [n, m], b = [m], return = [.., m]))]
fn affine<D: Device>(x: &Tensor<D>, w: &Tensor<D>, b: &Tensor<D>) -> Result<Tensor<D>> {
    x.matmul(w)? + b
}

#[device_fn(resident, shapes(a = [.., n, n], b = [.., _, 2]))]
fn first<D: Device>(a: Tensor<D>, b: impl On<D> + Of<f32>) -> Result<Tensor<D>> {
    _ = b;
    Ok(a)
}

#[rustfmt::skip]
fn a_breach_is_an_error_at_the_callers_line<D: Device>() -> Result<()> {
    let [x, w, b] = [&[8, 3][..], &[4, 2], &[2]].map(ones::<D>);
    assert_eq!(affine(&ones(&[5, 8, 4]), &w, &b)?.shape(), [5, 8, 2]);
    assert_eq!(affine(&ones(&[4]), &w, &b)?.to_vec()?, [5.0, 5.0]);
    assert_breach(affine(&x, &w, &b), "affine: `n` is 3 in `x` [8, 3], but 4 in `w` [4, 2]");
    assert_breach(affine(&ones(&[]), &w, &b), "affine: `x` is [], but must be [.., n]");
    // It would broadcast without a word.
    assert_breach(affine(&ones(&[4]), &w, &ones(&[1, 2])), "affine: `b` is [1, 2], but must be [m]");
    assert_breach(affine::cpu(&ones(&[4]), &ones(&[4, 2]), &ones(&[1])), "affine: `m` is 2 in `w` [4, 2], but 1 in `b` [1]");

    assert_eq!(first(ones::<D>(&[5, 3, 3]), Tensor::ones([5, 0, 2]))?.shape(), [5, 3, 3]);
    assert_breach(first(x, &w), "first: `n` is 8 in `a` [8, 3], but 3 in `a` [8, 3]");
    assert_breach(first(ones(&[5, 3, 3]), &w), "first: `..` is [5] in `a` [5, 3, 3], but [] in `b` [4, 2]");
    assert_breach(first(ones::<D>(&[3, 3]), ones(&[4, 3])), "first: `b` is [4, 3], but must be [.., _, 2]");
    let failed = w.reshape([7]);
    assert_eq!(first(ones(&[3, 3]), failed).unwrap_err().location().line(), line!() - 1);
    Ok(())
}

const RESHAPE_LINE: u32 = line!() + 3;
#[device_fn(shapes(x = [batch, length, heads * (width / heads)], like = [width]))]
fn by_head<D: Device>(x: &Tensor<D>, like: &Param<D>, heads: usize, spare: usize) -> Result<Tensor<D>> {
    x.reshape([batch, length + spare, heads, width / heads])
}

#[rustfmt::skip]
fn names_are_sizes_in_the_body_whose_errors_keep_their_lines<D: Device>() -> Result<()> {
    let (x, like) = (ones::<D>(&[2, 5, 6]), Param::new(ones(&[6])));
    assert_eq!(by_head(&x, &like, 3, 0)?.shape(), [2, 5, 3, 2]);
    assert_eq!(by_head(&x, &like, 3, 1).unwrap_err().location().line(), RESHAPE_LINE);
    let head = "by_head: `x` is [2, 5, 6], but must be [batch, length, heads * (width / heads)], where `heads * (width / heads)`";
    assert_breach(by_head(&x, &like, 4, 0), &format!("{head} is 4"));
    assert_breach(by_head(&x, &like, 0, 0), &format!("{head} is negative, overflows or divides by 0"));
    Ok(())
}

#[device_fn(shapes(x = [.., n], return = ([.., n - 1], _, [])))]
fn tail<D: Device>(x: Tensor<D>, mistake: u8) -> Result<(Tensor<D>, usize, Tensor<D>)> {
    if mistake == 1 {
        return Ok((x.clone(), n, x.sum_all()?));
    }
    Ok((x.narrow(-1, 1, n - 1)?, n, if mistake == 2 { x } else { x.sum_all()? }))
}

#[device_fn(shapes(x = [n], return = [n]))]
fn borrowed<D: Device>(x: &mut Tensor<D>) -> Result<&Tensor<D>, Box<dyn std::error::Error>> {
    *x = x.neg()?;
    Ok(x)
}

#[rustfmt::skip]
fn results_are_checked_however_they_are_returned<D: Device>() -> Result<()> {
    let mut x = ones::<D>(&[3]);
    assert_eq!(tail(x.clone(), 0)?.1, 3);
    assert_breach(tail(x.clone(), 1), "tail: result 0 is [3], but must be [.., n - 1], where `n - 1` is 2");
    assert_breach(tail(x.clone(), 2), "tail: result 2 is [3], but must be []");
    assert_eq!(borrowed(&mut x).unwrap().to_vec()?, [-1.0; 3]);
    Ok(())
}

const COLOURS: usize = 3;

#[device_fn(shapes(mask = [height, width], image = [COLOURS, height, width], return = [N * COLOURS]))]
fn summary<D: Device, const N: usize>(
    mask: Option<&Tensor<D, bool>>,
    image: &Tensor<D>,
) -> Result<Tensor<D>> {
    mask.map_or(Ok(image.clone()), |mask| mask.select(image, 0.0))?.sum_over([1, 2])?.tile([N])
}

#[rustfmt::skip]
fn formulas_constants_and_options<D: Device>() -> Result<()> {
    let (image, mask) = (ones::<D>(&[3, 4, 5]), Tensor::ones([1, 5])?);
    assert_eq!(summary::<D, 2>(None, &image)?.to_vec()?, [20.0; 6]);
    assert_breach(summary::<D, 1>(Some(&mask), &image), "summary: `height` is 4 in `image` [3, 4, 5], but 1 in `mask` [1, 5]");
    assert_breach(summary::<D, 1>(None, &ones(&[4, 5, 3])), "summary: `image` is [4, 5, 3], but must be [COLOURS, height, width], where `COLOURS` is 3");
    Ok(())
}

#[derive(Module)]
struct Classifier<D: Device> {
    layer: nn::Linear<D>,
    classes: usize,
}

impl<D: Device> Classifier<D> {
    #[device_fn(on = scores_on, shapes(self.layer.weight = [_, inputs], x = [batch, inputs], return = [batch, self.classes]))]
    fn scores(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
        self.layer.forward(x)
    }
}

impl<D: Device> Forward<D> for Classifier<D> {
    #[device_fn(shapes(x = [_, _]))]
    fn forward(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
        self.scores(x)?.softmax(-1)
    }
}

#[rustfmt::skip]
fn a_method_checks_its_fields_and_on_checks_before_it_moves<D: Device>() -> Result<()> {
    let model = Classifier { layer: nn::Linear::<Cpu>::new(4, 2)?, classes: 2 };
    assert_eq!(model.scores_on::<D>(&ones(&[5, 4]))?.shape(), [5, 2]);
    assert_breach(model.forward(&ones(&[4])), "forward: `x` is [4], but must be [_, _]");
    let ((), transfers) = record_transfers(|| {
        assert_breach(model.scores_on::<D>(&ones(&[5, 3])), "scores: `inputs` is 4 in `self.layer.weight` [2, 4], but 3 in `x` [5, 3]");
        assert_breach(affine::on::<D>(&ones(&[3]), &ones(&[4, 2]), &ones(&[2])), "affine: `n` is 3 in `x` [3], but 4 in `w` [4, 2]");
    });
    assert!(transfers.is_empty(), "{transfers:?}");
    let wrong = Classifier { classes: 3, ..model };
    assert_breach(wrong.scores_on::<D>(&ones(&[5, 4])), "scores: the result is [5, 2], but must be [batch, self.classes], where `self.classes` is 3");
    Ok(())
}
