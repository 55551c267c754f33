//! The charts of the examples.
//!
//! It is a crate of its own because `plotters` is generic, and would be compiled again with each change to a model.

use std::io;
use std::path::Path;

use plotters::prelude::*;

/// Writes the loss of each step to `path`, as SVG.
pub fn losses(path: &Path, losses: &[f32]) -> io::Result<()> {
    in_file(path, draw_losses(path, losses))
}

/// A function as a network has learned it, and as it is, at some places from -1 to 1.
#[allow(missing_docs, reason = "the names say it all")]
pub struct Comparison {
    pub title: String,
    pub places: Vec<f64>,
    pub learned: Vec<f64>,
    pub exact: Vec<f64>,
}

/// Writes `comparisons` side by side to `path`, as SVG.
pub fn comparisons(path: &Path, comparisons: &[Comparison]) -> io::Result<()> {
    in_file(path, draw_comparisons(path, comparisons))
}

/// Writes squares of `size` × `size` values side by side to `path`, as SVG. Each has a title, and all have the shades of the
/// first, from dark for its lowest value to light for its highest.
pub fn maps(path: &Path, size: usize, maps: &[(&str, Vec<f32>)]) -> io::Result<()> {
    in_file(path, draw_maps(path, size, maps))
}

type Drawn = Result<(), Box<dyn std::error::Error>>;

fn in_file(path: &Path, drawn: Drawn) -> io::Result<()> {
    drawn.map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
}

fn draw_comparisons(path: &Path, comparisons: &[Comparison]) -> Drawn {
    let page = SVGBackend::new(path, (360 * comparisons.len() as u32, 360)).into_drawing_area();
    page.fill(&WHITE)?;
    for (Comparison { title, places, learned, exact }, panel) in
        comparisons.iter().zip(page.split_evenly((1, comparisons.len())))
    {
        let mut chart = ChartBuilder::on(&panel)
            .caption(title, ("sans-serif", 20))
            .margin(12)
            .x_label_area_size(36)
            .y_label_area_size(44)
            .build_cartesian_2d(-1.0..1.0, -1.1..1.1)?;
        chart.configure_mesh().max_light_lines(0).x_labels(5).x_desc("x").y_desc("u").draw()?;
        for (name, values, style) in
            [("exact", exact, BLACK.mix(0.25).stroke_width(6)), ("learned", learned, BLUE.stroke_width(2))]
        {
            let line = LineSeries::new(places.iter().copied().zip(values.iter().copied()), style);
            chart
                .draw_series(line)?
                .label(name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        chart.configure_series_labels().position(SeriesLabelPosition::UpperRight).draw()?;
    }
    Ok(page.present()?)
}

fn draw_maps(path: &Path, size: usize, maps: &[(&str, Vec<f32>)]) -> Drawn {
    let first = || maps.iter().take(1).flat_map(|(_, values)| values).copied();
    let (lowest, highest) =
        (first().fold(f32::INFINITY, f32::min), first().fold(f32::NEG_INFINITY, f32::max));
    let page = SVGBackend::new(path, (360 * maps.len() as u32, 390)).into_drawing_area();
    page.fill(&WHITE)?;
    for ((title, values), panel) in maps.iter().zip(page.split_evenly((1, maps.len()))) {
        let square = panel.margin(8, 8, 8, 8).titled(title, ("sans-serif", 20))?;
        for (cell, value) in square.split_evenly((size, size)).iter().zip(values) {
            let lightness = 0.3 + 0.6 * f64::from((value - lowest) / (highest - lowest));
            cell.fill(&HSLColor(0.6, 0.7, lightness.clamp(0.0, 1.0)))?;
        }
    }
    Ok(page.present()?)
}

fn draw_losses(path: &Path, losses: &[f32]) -> Drawn {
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
