//! Waves in a square, as the listeners along its sides hear them.

use std::f32::consts::PI;

use situ::prelude::*;
use situ::{Grid, Near};

/// The cells that a wave crosses in a step where the medium is 1. Above 0.7 the scheme is unstable.
const SPEED: f32 = 0.5;
/// The cells along each side that swallow waves, so that none comes back.
pub const MARGIN: usize = 6;
/// The steps of one swing of a source.
const PERIOD: f32 = 20.0;
/// Only the fields between two such stretches are kept for the backward pass.
const STRETCH: usize = 16;
const LISTENERS_PER_SIDE: usize = 12;

#[device_fn(edge = zero)]
pub fn cells_to_the_side(field: Near<2>) -> i32 {
    let ([row, column], [rows, columns]) = (field.position(), field.shape());
    row.min(rows - 1 - row).min(column).min(columns - 1 - column)
}

/// The next field, from this one and the one before.
#[device_fn(edge = zero)]
fn advance(now: Near<2>, before: f32, medium: f32, source: f32, force: f32) -> f32 {
    let damping = 0.3 * (1.0 - cells_to_the_side(now) as f32 / MARGIN as f32).max(0.0).powi(2);
    let curvature = now[[-1, 0]] + now[[1, 0]] + now[[0, -1]] + now[[0, 1]] - 4.0 * now[[0, 0]];
    let pull = (SPEED * medium).powi(2) * curvature + source * force;
    (2.0 * now[[0, 0]] - (1.0 - damping) * before + pull) / (1.0 + damping)
}

#[device_fn(edge = zero)]
fn listen(field: Grid<2>, row: i32, column: i32) -> f32 {
    field[[row, column]]
}

/// A single swing, which starts and ends softly.
fn force(step: usize) -> f32 {
    let phase = PI * (step as f32 / PERIOD - 1.0);
    (1.0 - 2.0 * phase * phase) * (-phase * phase).exp()
}

/// Four experiments at once, each with its source at one side.
#[derive(ToDevice)]
pub struct Survey<D: Device> {
    /// `[4, size, size]`, with a 1 at each source.
    sources: Tensor<D>,
    /// The listeners' places.
    rows: Tensor<D, i32>,
    columns: Tensor<D, i32>,
    stretches: usize,
}

impl<D: Device> Survey<D> {
    pub const LEAST_SIZE: usize = 4 * MARGIN;

    pub fn new(size: usize) -> Result<Self> {
        let (near, far) = (MARGIN, size - 1 - MARGIN);
        let on_side =
            |side: usize, along: usize| [[near, along], [along, far], [far, along], [along, near]][side];
        let listeners = |axis: usize| {
            Tensor::from_fn([4, LISTENERS_PER_SIDE], |at| {
                on_side(at[0], near + at[1] * (far - near) / (LISTENERS_PER_SIDE - 1))[axis] as i32
            })
        };
        Ok(Self {
            sources: Tensor::from_fn([4, size, size], |at| f32::from(at[1..] == on_side(at[0], size / 2)))?,
            rows: listeners(0)?,
            columns: listeners(1)?,
            // Long enough for a wave to cross, and for a slow one to follow.
            stretches: (1.6 * size as f32 / SPEED) as usize / STRETCH,
        })
    }

    /// What each listener hears at each step of each experiment. `medium` is the speed of waves in each cell, of about 1.
    #[device_fn(shapes(self.sources = [experiments, size, size], medium = [size, size], return = [_, experiments, 4, _]))]
    pub fn record(&self, medium: &Tensor<D>) -> Result<Tensor<D>> {
        let (mut now, mut recordings) = (self.sources.zeros_like()?, Vec::new());
        let mut before = now.clone();
        for first in (0..self.stretches).map(|stretch| stretch * STRETCH) {
            let heard;
            (now, before, heard) = situ::recompute(
                self,
                &(now, before, medium.clone()),
                move |survey, (now, before, medium)| {
                    let (mut now, mut before, mut heard) = (now.clone(), before.clone(), Vec::new());
                    for step in first..first + STRETCH {
                        (now, before) =
                            (advance::map(&now, before, medium, &survey.sources, force(step))?, now);
                        heard.push(listen::map(&now, &survey.rows, &survey.columns)?);
                    }
                    Ok((now, before, Tensor::stack_all(heard, 0)?))
                },
            )?;
            recordings.push(heard);
        }
        Tensor::concat_all(recordings, 0)
    }
}
