//! From a picture of any size to what the model takes.

use std::path::Path;

use image::{RgbImage, imageops};
use pretrained::{read_config, text};
use serde::Deserialize;
use serde_json::json;
use situ::ErrorKind;
use situ::prelude::*;

use super::resize::resize_and_crop;

pub const PREPROCESSOR: &str = "preprocessor_config.json";
/// From this size on, `transformers` squeezes a picture into the square instead of cropping it.
const SQUEEZED: u32 = 384;
/// The least share of a picture's width, and of its height, that an augmented view has.
const LEAST_SHARE: f32 = 0.6;

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Preprocessor {
    size: Size,
    /// The share of the shorter edge that the model sees.
    crop_pct: f64,
    image_mean: [f32; 3],
    image_std: [f32; 3],
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, expecting = "`size` must be a whole number, or have one as its `shortest_edge`")]
enum Size {
    Plain(u32),
    Named { shortest_edge: u32 },
}

impl Preprocessor {
    pub fn read(path: &Path) -> Result<Self> {
        let supported = json!({
            "do_normalize": true,
            "do_rescale": true,
            "do_resize": true,
            "rescale_factor": 1.0 / 255.0,
            // Pillow's number for bicubic.
            "resample": 3,
        });
        let this: Self = read_config(path, &supported)?;
        if (1..SQUEEZED).contains(&this.side()) && (0.1..=1.0).contains(&this.crop_pct) {
            return Ok(this);
        }
        let cause = format!("this example needs a `size` below {SQUEEZED}, and a `crop_pct` from 0.1 to 1");
        Err(text::in_file(ErrorKind::Format, path, cause))
    }

    fn side(&self) -> u32 {
        let (Size::Plain(side) | Size::Named { shortest_edge: side }) = self.size;
        side
    }

    /// The middle of the picture, as `[3, side, side]`.
    pub fn centre(&self, image: &RgbImage) -> Result<Tensor<Cpu>> {
        let (old, new) = (image.width().min(image.height()), (f64::from(self.side()) / self.crop_pct) as u64);
        let size = [image.width(), image.height()].map(|len| u64::from(len) * new / u64::from(old));
        self.normalize(resize_and_crop(image, size, self.side()))
    }

    /// A random part of the picture, which is mirrored half of the time, as `[3, side, side]`.
    pub fn augmented(&self, image: &RgbImage) -> Result<Tensor<Cpu>> {
        // In a loader these numbers follow from its seed, whichever thread draws them.
        let random = || Tensor::<Cpu>::rand([])?.item();
        let span = |len: u32| -> Result<(u32, u32)> {
            let share = LEAST_SHARE + (1.0 - LEAST_SHARE) * random()?;
            let part = ((len as f32 * share).ceil() as u32).min(len);
            Ok((Tensor::<Cpu, u32>::randint(0..=len - part, [])?.item()?, part))
        };
        let ((left, width), (top, height)) = (span(image.width())?, span(image.height())?);
        let part = imageops::crop_imm(image, left, top, width, height).to_image();
        let view = self.normalize(resize_and_crop(&part, [self.side().into(); 2], self.side()))?;
        if random()? < 0.5 { view.flip(-1) } else { Ok(view) }
    }

    fn normalize(&self, square: RgbImage) -> Result<Tensor<Cpu>> {
        let side = self.side() as usize;
        let pixels = Tensor::<Cpu, u8>::from_vec(square.into_raw(), [side, side, 3])?.cast::<f32>()?;
        let [mean, std] =
            [self.image_mean, self.image_std].map(|values| Tensor::<Cpu>::from_slice(&values, [3]));
        pixels.div(255.0)?.sub(mean)?.div(std)?.permute([2, 0, 1])
    }
}
