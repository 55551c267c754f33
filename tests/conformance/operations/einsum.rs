//! `einsum`, against the sum over every value of every letter.

use situ::{Device, Numeric, Tensor};

use crate::harness::{Case, Sample, tables};
use crate::reference::{Array, Real, broadcast_shape};

tables!(equations: [f32, f64], in_every_type: numbers);

/// `equation` has a letter for each axis, and `->`.
fn einsum(equation: &str, operands: &[Array]) -> Array {
    let (inputs, output) = equation.split_once("->").expect("the equation is written out");
    let inputs: Vec<Vec<_>> = inputs.split(',').map(|term| term.chars().collect()).collect();
    let mut letters: Vec<_> = output.chars().collect();
    for &letter in inputs.iter().flatten() {
        letters.extend((!letters.contains(&letter)).then_some(letter));
    }
    let size = |letter: &char| {
        let axes =
            inputs.iter().zip(operands).flat_map(|(term, operand)| term.iter().zip(operand.shape.chunks(1)));
        broadcast_shape(&axes.filter(|(own, _)| *own == letter).map(|(_, size)| size).collect::<Vec<_>>())[0]
    };
    let products = Array::from_fn(&letters.iter().map(size).collect::<Vec<_>>(), &|index| {
        let value_of =
            |letter: &char| index[letters.iter().position(|own| own == letter).expect("it is listed")];
        let factors =
            inputs.iter().zip(operands).map(|(term, x)| x.at(&term.iter().map(value_of).collect::<Vec<_>>()));
        factors.fold(Real::constant(1.0), |product, factor| product * factor)
    });
    (output.len()..letters.len()).fold(products, |terms, _| terms.reduce(-1, &Real::sum))
}

/// `written_out` is `equation` for these `shapes`, without any of its short forms.
fn case<D: Device, E: Numeric + Sample>(
    equation: &'static str,
    written_out: &'static str,
    shapes: &[&[usize]],
) -> Case {
    Case::new::<D, E, E>(
        equation,
        Box::new(move |operands| Tensor::einsum(equation, &operands.iter().collect::<Vec<_>>())),
        Box::new(move |operands| einsum(written_out, operands)),
    )
    .on(shapes)
}

fn equations<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    let (short, plain) =
        (case::<D, E>, |equation, shapes: &[&[usize]]| case::<D, E>(equation, equation, shapes));
    vec![
        plain("bij,bjk->bik", &[&[2, 3, 5], &[2, 5, 4]])
            .on(&[&[1, 3, 5], &[2, 5, 4]])
            .on(&[&[2, 3, 1], &[2, 5, 4]])
            .on(&[&[2, 3, 0], &[2, 0, 4]])
            .on(&[&[2, 3, 1], &[2, 0, 4]])
            .on(&[&[0, 3, 5], &[0, 5, 4]]),
        plain("bqhd,bkhd->bhqk", &[&[2, 3, 2, 5], &[2, 4, 2, 5]]),
        plain("ijk,kjl->li", &[&[2, 3, 4], &[4, 3, 5]]),
        plain("i,j->ji", &[&[3], &[5]]),
        plain("ij,ij->", &[&[3, 5], &[3, 5]]),
        plain("ij,kl->k", &[&[2, 3], &[4, 5]]),
        plain(",i->i", &[&[], &[3]]),
        plain("bi,oij,bj->bo", &[&[2, 3], &[4, 3, 5], &[2, 5]]),
        plain("i,i,i->", &[&[3], &[3], &[3]]),
        plain("ijk->j", &[&[2, 3, 4]]),
        plain("iji->ij", &[&[3, 2, 3]]),
        plain("iii,ij->j", &[&[3, 3, 3], &[3, 2]]),
        plain("->", &[&[]]),
        short("ii", "ii->", &[&[4, 4]]),
        short("ba", "ba->ab", &[&[2, 3]]),
        short("aj, jB", "aj,jB->Ba", &[&[2, 3], &[3, 4]]),
        short("...ij,...jk", "abij,bjk->abik", &[&[2, 1, 3, 4], &[5, 4, 2]]),
        short("i...j, j -> ...i", "iabj,j->abi", &[&[2, 3, 4, 5], &[5]]),
        short("...i->i", "abi->i", &[&[2, 3, 4]]),
        short("...i,i->...", "i,i->", &[&[3], &[3]]),
    ]
}

fn in_every_type<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    vec![case::<D, E>("bij,bkj->kbi", "bij,bkj->kbi", &[&[2, 3, 5], &[2, 4, 5]])]
}
