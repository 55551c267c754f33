//! The text of an `einsum`, checked against the shapes of its operands.

use std::collections::BTreeMap;
use std::fmt;

use crate::error::{Result, ensure, error};

/// The name of an axis.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Label {
    /// One that `...` stands for, counted from the last of them, since that is how they broadcast.
    Dots(usize),
    Letter(char),
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dots(_) => f.write_str("an axis of `...`"),
            Self::Letter(letter) => write!(f, "`{letter}`"),
        }
    }
}

pub(super) struct Equation {
    /// A label for each axis of each operand.
    pub inputs: Vec<Vec<Label>>,
    pub output: Vec<Label>,
    /// What the axes of each label broadcast to.
    pub sizes: BTreeMap<Label, usize>,
}

/// The letters of one operand or of the result, and how many come before its `...`.
struct Term {
    letters: Vec<Label>,
    dots: Option<usize>,
}

impl Term {
    fn parse(text: &str) -> Result<Self> {
        let (before, after) =
            text.split_once("...").map_or((text, None), |(before, after)| (before, Some(after)));
        let letters = |text: &'_ str| text.chars().filter(|c| !c.is_whitespace()).collect::<Vec<_>>();
        let label = |letter: char| {
            ensure!(
                letter.is_ascii_alphabetic(),
                InvalidArgument,
                "`{text}` has a `{letter}`, but may have only letters and one `...`"
            );
            Ok(Label::Letter(letter))
        };
        let (before, rest) = (letters(before), letters(after.unwrap_or_default()));
        let dots = after.map(|_| before.len());
        Ok(Self { letters: before.into_iter().chain(rest).map(label).collect::<Result<_>>()?, dots })
    }

    /// With `...` as `count` axes.
    fn labels(mut self, count: usize) -> Vec<Label> {
        if let Some(at) = self.dots {
            self.letters.splice(at..at, (0..count).rev().map(Label::Dots));
        }
        self.letters
    }
}

impl Equation {
    pub(super) fn parse(text: &str, shapes: &[&[usize]]) -> Result<Self> {
        let (left, right) = text.split_once("->").map_or((text, None), |(left, right)| (left, Some(right)));
        let terms: Vec<_> = left.split(',').collect();
        ensure!(
            terms.len() == shapes.len(),
            InvalidArgument,
            "it names {} operands, but {} were given",
            terms.len(),
            shapes.len()
        );
        let mut inputs = Vec::new();
        for (number, (text, shape)) in terms.into_iter().zip(shapes).enumerate() {
            let term = Term::parse(text)?;
            let unnamed = shape
                .len()
                .checked_sub(term.letters.len())
                .filter(|&count| count == 0 || term.dots.is_some());
            let misfit = || {
                error!(
                    Shape,
                    "`{}` names {} axes, but operand {number} is {shape:?}",
                    text.trim(),
                    term.letters.len()
                )
            };
            let unnamed = unnamed.ok_or_else(misfit)?;
            inputs.push(term.labels(unnamed));
        }
        let sizes = sizes(&inputs, shapes)?;
        let uses = |label: &Label| inputs.iter().flatten().filter(|&other| other == label).count();
        let is_letter = |label: &Label| matches!(label, Label::Letter(_));
        let result = match right {
            Some(text) => Term::parse(text)?,
            // Without `->`, the result has `...` and then the letters that appear once, in the order of the alphabet.
            None => Term {
                letters: sizes.keys().copied().filter(|label| is_letter(label) && uses(label) == 1).collect(),
                dots: Some(0),
            },
        };
        let output = result.labels(sizes.keys().filter(|label| !is_letter(label)).count());
        for (axis, label) in output.iter().enumerate() {
            ensure!(uses(label) > 0, InvalidArgument, "the result has {label}, which no operand has");
            ensure!(!output[..axis].contains(label), InvalidArgument, "the result has {label} twice");
        }
        Ok(Self { inputs, output, sizes })
    }
}

fn sizes(inputs: &[Vec<Label>], shapes: &[&[usize]]) -> Result<BTreeMap<Label, usize>> {
    // Each size, with the operand that it was taken from.
    let mut known = BTreeMap::new();
    for (number, (labels, shape)) in inputs.iter().zip(shapes).enumerate() {
        for (axis, (&label, &size)) in labels.iter().zip(*shape).enumerate() {
            let is_square = (0..axis).all(|other| labels[other] != label || shape[other] == size);
            ensure!(
                is_square,
                Shape,
                "{label} repeats in operand {number}, {shape:?}, on axes of different sizes"
            );
            let (earlier, owner) = *known.entry(label).or_insert((size, number));
            ensure!(
                size == earlier || size == 1 || earlier == 1,
                Shape,
                "{label} is {earlier} in operand {owner}, {:?}, but {size} in operand {number}, {shape:?}",
                shapes[owner]
            );
            if earlier == 1 {
                known.insert(label, (size, number));
            }
        }
    }
    Ok(known.into_iter().map(|(label, (size, _))| (label, size)).collect())
}
