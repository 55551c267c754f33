//! A chart of the training loss.
//!
//! It is a crate of its own because `plotters` is generic, and would be compiled again with each change to a model.

use std::io;
use std::path::Path;

use plotters::prelude::*;

/// Writes the loss of each step to `path`, as SVG.
pub fn losses(path: &Path, losses: &[f32]) -> io::Result<()> {
    draw(path, losses).map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
}

fn draw(path: &Path, losses: &[f32]) -> Result<(), Box<dyn std::error::Error>> {
    let highest = losses.iter().copied().filter(|loss| loss.is_finite()).fold(0.1, f32::max);
    let page = SVGBackend::new(path, (720, 420)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page)
        .caption("Training loss", ("sans-serif", 22))
        .margin(16)
        .x_label_area_size(40)
        .y_label_area_size(52)
        .build_cartesian_2d(0..losses.len().max(1), 0.0..highest * 1.05)?;
    chart.configure_mesh().max_light_lines(1).x_desc("step").y_desc("cross-entropy").draw()?;
    chart.draw_series(LineSeries::new(losses.iter().copied().enumerate(), &BLUE))?;
    Ok(page.present()?)
}
