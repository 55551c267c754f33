//! Handwritten digits by E. Alpaydin and C. Kaynak (1998), from the UCI Machine Learning Repository, CC BY 4.0.

use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;
use situ::prelude::*;
use situ::{Error, ErrorKind};

pub const PIXELS: usize = 64;
pub const CLASSES: usize = 10;
const DARKEST: f32 = 16.0;

/// Images of `[count, PIXELS]`, from 0 to 1, and their digits.
#[derive(ToDevice)]
pub struct Digits<D: Device> {
    pub images: Tensor<D>,
    pub labels: Tensor<D, u8>,
}

impl Digits<Cpu> {
    /// The training set, and every fifth row as the test set.
    pub fn load() -> Result<(Self, Self)> {
        let (mut train, mut test) = (Vec::new(), Vec::new());
        for (number, line) in
            BufReader::new(GzDecoder::new(&include_bytes!("digits.csv.gz")[..])).lines().enumerate()
        {
            for field in line?.split(',') {
                let value = field.parse().map_err(|error| {
                    Error::new(ErrorKind::Format, format!("line {}: {error}", number + 1))
                })?;
                if number % 5 == 0 { test.push(value) } else { train.push(value) }
            }
        }
        Ok((Self::from_rows(&train)?, Self::from_rows(&test)?))
    }

    fn from_rows(values: &[u8]) -> Result<Self> {
        let rows = Tensor::from_slice(values, [values.len() / (PIXELS + 1), PIXELS + 1])?;
        // A tensor of their own lets the labels be checked without reading them back from a GPU.
        let labels = rows.narrow(1, PIXELS, 1)?.to_vec()?;
        Ok(Self {
            images: (rows.narrow(1, 0, PIXELS)?.cast()? / DARKEST)?,
            labels: Tensor::from_slice(&labels, [labels.len()])?,
        })
    }

    /// Batches of `size` in a random order. The last may be smaller.
    pub fn shuffled(&self, size: usize) -> Result<Vec<Self>> {
        let draws = Tensor::<Cpu, f64>::rand([self.labels.len()])?.to_vec()?;
        let mut order: Vec<u32> = (0..draws.len() as u32).collect();
        for (i, draw) in draws.into_iter().enumerate() {
            order.swap(i, (draw * (i + 1) as f64) as usize);
        }
        let batch = |rows: &[u32]| {
            let rows = Tensor::from_slice(rows, [rows.len()])?;
            Ok(Self {
                images: self.images.index_select(0, &rows)?,
                labels: self.labels.index_select(0, &rows)?,
            })
        };
        order.chunks(size).map(batch).collect()
    }
}
