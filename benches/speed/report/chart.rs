//! The ratios as a bar chart. The axis is logarithmic, and each bar starts at 1×, so a loss points left.

use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Measurement, Ratio, rounded};
use crate::Failure;
use crate::peer::Peer;

const WIDTH: i32 = 820;
/// Where the axis starts and ends. The names stand before it, and the longest bar's figure after it.
const AXIS: [i32; 2] = [150, WIDTH - 56];
const HEAD: i32 = 72;
const FOOT: i32 = 34;
const BAR: i32 = 16;
const GAP: i32 = 12;

const INK: RGBColor = RGBColor(40, 40, 40);
const GRID: RGBColor = RGBColor(222, 222, 222);
/// Colours that stay apart for colour-blind readers.
const COLOURS: [(Peer, RGBColor); 4] = [
    (Peer::Eager, RGBColor(230, 159, 0)),
    (Peer::Compile, RGBColor(86, 180, 233)),
    (Peer::Candle, RGBColor(0, 158, 115)),
    (Peer::BuiltIn, RGBColor(204, 121, 167)),
];

struct Bar {
    peer: Peer,
    colour: RGBColor,
    ratio: Ratio,
}

/// The bars of one workload.
struct Group<'a> {
    measurement: &'a Measurement,
    bars: Vec<Bar>,
}

impl<'a> Group<'a> {
    fn of(measurement: &'a Measurement) -> Self {
        let bar = |(peer, colour)| Some(Bar { peer, colour, ratio: measurement.ratio(peer)? });
        Self { measurement, bars: COLOURS.into_iter().filter_map(bar).collect() }
    }

    fn height(&self) -> i32 {
        BAR * self.bars.len() as i32 + GAP
    }

    /// Every ratio that is drawn.
    fn marks(&self) -> impl Iterator<Item = f64> {
        let spreads = self.bars.iter().flat_map(|bar| [bar.ratio.lowest, bar.ratio.highest]);
        spreads.chain(self.measurement.target.map(|target| target.ratio))
    }
}

pub fn write(path: &Path, measurements: &[Measurement]) -> Result<(), Failure> {
    let groups: Vec<_> = measurements.iter().map(Group::of).filter(|group| !group.bars.is_empty()).collect();
    if groups.is_empty() {
        return Err("no peer was timed".into());
    }
    let marks = || groups.iter().flat_map(Group::marks).map(f64::log2);
    let exponents = [marks().fold(0.0, f64::min).floor() as i32, marks().fold(1.0, f64::max).ceil() as i32];
    let bottom = HEAD + groups.iter().map(Group::height).sum::<i32>();
    let area = SVGBackend::new(path, (WIDTH as u32, (bottom + FOOT) as u32)).into_drawing_area();
    area.fill(&WHITE)?;

    let page = Page { area, exponents };
    page.head(&groups)?;
    page.grid(bottom)?;
    let mut top = HEAD + GAP / 2;
    for group in &groups {
        page.group(group, top)?;
        top += group.height();
    }
    Ok(page.area.present()?)
}

struct Page<'a> {
    area: DrawingArea<SVGBackend<'a>, Shift>,
    /// The powers of two at the ends of the axis.
    exponents: [i32; 2],
}

impl Page<'_> {
    fn x(&self, ratio: f64) -> i32 {
        let [low, high] = self.exponents.map(f64::from);
        AXIS[0] + (f64::from(AXIS[1] - AXIS[0]) * (ratio.log2() - low) / (high - low)).round() as i32
    }

    fn text(&self, text: &str, size: u32, side: HPos, at: (i32, i32)) -> Result<(), Failure> {
        let style = ("sans-serif", size).into_font().color(&INK).pos(Pos::new(side, VPos::Center));
        Ok(self.area.draw_text(text, &style, at)?)
    }

    fn line(&self, from: (i32, i32), to: (i32, i32), style: impl Into<ShapeStyle>) -> Result<(), Failure> {
        Ok(self.area.draw(&PathElement::new([from, to], style))?)
    }

    fn target_mark(&self, x: i32, top: i32) -> Result<(), Failure> {
        Ok(self.area.draw(&Polygon::new([(x - 5, top), (x + 5, top), (x, top + 8)], INK))?)
    }

    fn head(&self, groups: &[Group<'_>]) -> Result<(), Failure> {
        const ENTRY: i32 = 130;
        let (mut x, y) = (AXIS[0], 52);
        self.text("A peer's time over situ's: beyond 1×, situ is faster", 22, HPos::Left, (x, 22))?;
        let is_drawn = |peer| groups.iter().flat_map(|group| &group.bars).any(|bar| bar.peer == peer);
        for (peer, colour) in COLOURS.into_iter().filter(|&(peer, _)| is_drawn(peer)) {
            self.area.draw(&Rectangle::new([(x, y - 6), (x + 12, y + 6)], colour.filled()))?;
            self.text(&peer.to_string(), 16, HPos::Left, (x + 18, y))?;
            x += ENTRY;
        }
        self.line((x, y), (x + 12, y), INK)?;
        self.text("spread", 16, HPos::Left, (x + 18, y))?;
        if groups.iter().any(|group| group.measurement.target.is_some()) {
            self.target_mark(x + 91, y - 4)?;
            self.text("target", 16, HPos::Left, (x + 103, y))?;
        }
        Ok(())
    }

    fn grid(&self, bottom: i32) -> Result<(), Failure> {
        for exponent in self.exponents[0]..=self.exponents[1] {
            let ratio = 2_f64.powi(exponent);
            let x = self.x(ratio);
            self.line((x, HEAD), (x, bottom), if exponent == 0 { INK } else { GRID })?;
            self.text(&format!("{ratio}×"), 16, HPos::Center, (x, bottom + 14))?;
        }
        Ok(())
    }

    fn group(&self, Group { measurement, bars }: &Group<'_>, top: i32) -> Result<(), Failure> {
        let middle = top + BAR * bars.len() as i32 / 2;
        self.text(measurement.workload.name, 16, HPos::Right, (AXIS[0] - 12, middle))?;
        for (Bar { colour, ratio, .. }, top) in bars.iter().zip((top..).step_by(BAR as usize)) {
            let (start, end, y) = (self.x(1.0), self.x(ratio.median), top + BAR / 2);
            let corners = [(start.min(end), top + 1), (start.max(end), top + BAR - 1)];
            self.area.draw(&Rectangle::new(corners, colour.filled()))?;
            self.line((self.x(ratio.lowest), y), (self.x(ratio.highest), y), INK)?;
            let after = self.x(ratio.highest).max(start) + 8;
            self.text(&format!("{}×", rounded(ratio.median)), 14, HPos::Left, (after, y))?;
        }
        measurement.target.map_or(Ok(()), |target| self.target_mark(self.x(target.ratio), top - 5))
    }
}
