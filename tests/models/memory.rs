//! Memory over a long run, and at the peak of a real model.

use situ::data::Loader;
use situ::prelude::*;

use crate::resnet::{RESNET18, ResNet};
use crate::support::on_every_device;
use crate::support::process::alone;
use crate::tagger::{Tagger, texts};

on_every_device!(memory_is_flat_over_a_thousand_steps);

fn memory_is_flat_over_a_thousand_steps<D: Device>() -> Result<()> {
    alone(&[], || {
        let (mut model, mut optimizer) = (Tagger::<D>::new(0)?, optim::AdamW::new(1e-3));
        let loader = Loader::new(texts(20)?, 2).shuffle(0);
        let mut figures = Vec::new();
        for epoch in 0..100 {
            loader.epoch::<D>(epoch).try_for_each(|texts| model.step(&mut optimizer, &texts?).map(drop))?;
            figures.push((D::memory()?, Cpu::memory()?));
        }
        assert!(figures[0].0.allocated > 0);
        // The first epoch fills the caches.
        assert!(figures[1..].iter().all(|&later| later == figures[1]), "{figures:?}");
        Ok(())
    })
}

/// The weights and the images are 56 MB, and each result of the first layers is 51.
#[test]
fn resnet_18_evaluates_16_images_in_170_mb() -> Result<()> {
    alone(&[], || {
        let (mut model, images) = (ResNet::<Cpu>::new(&RESNET18, 1000)?, Tensor::randn([16, 3, 224, 224])?);
        model.set_training(false);
        assert_eq!(situ::no_grad(|| model.forward(&images))?.shape(), [16, 1000]);
        let memory = Cpu::memory()?;
        assert!(memory.peak <= 170_000_000, "{memory}");
        Ok(())
    })
}
