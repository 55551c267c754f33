//! The `embed` example, beside `transformers`.

#[path = "../../examples/embed/config.rs"]
mod config;
#[path = "../../examples/embed/encoder.rs"]
mod encoder;
#[path = "../../examples/embed/lines.rs"]
mod lines;
#[path = "../../examples/embed/model.rs"]
mod model;

use std::num::NonZeroUsize;

use situ::prelude::*;
use situ::s;

use self::encoder::{Encoder, closest};
use crate::fixtures::{as_windows_saves, assert_close, assert_refused, edited, expected, files, tiny};
use crate::support::on_every_device;

on_every_device!(vectors_match_however_the_lines_are_padded, the_closest_lines_come_first);

fn vectors_match_however_the_lines_are_padded<D: Device>() -> Result<()> {
    let (encoder, lines) = (Encoder::<D>::load(&files(&tiny("bert"))?)?, lines::read(&tiny("lines.txt"))?);
    let texts: Vec<_> = lines.iter().map(|line| line.text.as_str()).collect();
    for batch in [1, 2, 32].into_iter().filter_map(NonZeroUsize::new) {
        let mut done = 0;
        let vectors = encoder.embed(&texts, batch, |count| done += count)?;
        assert_close(&vectors, &expected("bert", "vectors")?, 1e-5)?;
        assert_eq!(done, texts.len());
    }
    Ok(())
}

fn the_closest_lines_come_first<D: Device>() -> Result<()> {
    let vectors = Tensor::<D>::from_slice(&[0.0, 1.0, -1.0, 0.0, 1.0, 0.0], [3, 2])?;
    let query = vectors.slice(s![2..])?;
    assert_eq!(closest(&vectors, &query, 2)?, [(2, 1.0), (0, 0.0)]);
    assert_eq!(closest(&vectors, &query, 9)?, [(2, 1.0), (0, 0.0), (1, -1.0)]);
    Ok(())
}

#[test]
fn lines_keep_their_numbers_and_lose_what_windows_adds() -> Result<()> {
    let lines = lines::read(as_windows_saves("one\n\n \nfour\n")?.path())?;
    let found: Vec<_> = lines.iter().map(|line| (line.number, line.text.as_str())).collect();
    assert_eq!(found, [(1, "one"), (4, "four")]);
    assert_refused(lines::read(as_windows_saves("\n")?.path()), "no text");
    assert_refused(lines::read(&tiny("turned.jpg")), "not UTF-8");
    Ok(())
}

#[test]
fn a_model_that_embeds_in_another_way_is_refused() -> Result<()> {
    for (file, old, new, cause) in [
        ("1_Pooling/config.json", "false", "true", "`pooling_mode_cls_token` is true"),
        ("modules.json", "Normalize", "Dense", "no sentence_transformers.models.Dense"),
        ("config.json", "\"bert\"", "\"mpnet\"", "`model_type` is \"mpnet\""),
        ("config.json", "\"num_attention_heads\": 3", "\"num_attention_heads\": 5", "into 5 heads"),
        ("sentence_bert_config.json", "10", "1", "no room"),
    ] {
        assert_refused(Encoder::<Cpu>::load(&files(&edited("bert", file, old, new)?)?), cause);
    }
    Ok(())
}
