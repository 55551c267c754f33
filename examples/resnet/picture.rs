//! Image files.

use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageError, ImageReader, ImageResult, Limits, RgbImage};
use pretrained::text::in_file;
use situ::{ErrorKind, Result};

/// The picture upright, as a viewer shows it, in 8 bits of red, green and blue. Transparency is ignored.
pub fn read(path: &Path) -> Result<RgbImage> {
    match decode(path) {
        Ok(image) if image.is_empty() => Err(in_file(ErrorKind::Format, path, "it has no pixels")),
        Ok(image) => Ok(image),
        Err(ImageError::IoError(error)) => Err(in_file(ErrorKind::Io, path, error)),
        Err(error) => Err(in_file(ErrorKind::Format, path, error)),
    }
}

fn decode(path: &Path) -> ImageResult<RgbImage> {
    // Many files from the web have the wrong extension, so the content decides.
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    // A damaged header can claim more pixels than memory holds.
    Limits::default().reserve(decoder.total_bytes())?;
    // A camera stores the pixels as its sensor lay, and notes how it was held.
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image.into_rgb8())
}
