//! The example reads text as editors save it, and names what failed downloads leave.

use std::fs;

use pretrained::{Files, text};
use situ::ErrorKind;
use situ::prelude::*;

use crate::config::Config;
use crate::tokenizer::Tokenizer;
use crate::{tiny, tiny_model, weights};

const TOKENIZER: &str = r#"{
  "pre_tokenizer": {"type": "Whitespace"},
  "model": {"type": "WordLevel", "vocab": {"one": 0, "zwölf": 1}, "unk_token": "one"}
}
"#;

/// `text` with Windows line ends and a byte order mark, in UTF-8 and in both orders of UTF-16.
fn as_windows_saves(text: &str) -> [Vec<u8>; 3] {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    [text.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
}

#[test]
fn training_text_may_have_a_byte_order_mark_and_windows_line_ends() -> Result<()> {
    let (file, plain) = (tempfile::NamedTempFile::new()?, "one\nzwölf \u{1f600}\n");
    for bytes in as_windows_saves(plain) {
        fs::write(&file, bytes)?;
        assert_eq!(text::read(file.path())?, plain);
    }
    Ok(())
}

#[test]
fn so_may_the_files_of_a_model_and_their_copies_do_not() -> Result<()> {
    let (folder, copy) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let (files, config) = (Files::find(&folder.path().to_string_lossy())?, text::read(&tiny("config.json"))?);
    let (config_path, tokenizer_path) = (files.get("config.json")?, files.get("tokenizer.json")?);
    for (config_bytes, tokenizer_bytes) in as_windows_saves(&config).iter().zip(as_windows_saves(TOKENIZER)) {
        fs::write(&config_path, config_bytes)?;
        fs::write(&tokenizer_path, tokenizer_bytes)?;
        assert_eq!(Config::read(&config_path)?.positions, 40);
        let tokenizer = Tokenizer::read(&tokenizer_path)?;
        assert_eq!((tokenizer.encode("zwölf one")?, tokenizer.decoder()(1)?), (vec![1, 0], "zwölf".into()));

        files.copy(&["config.json", "tokenizer.json"], copy.path())?;
        assert_eq!(fs::read_to_string(copy.path().join("config.json"))?, config);
        assert_eq!(fs::read_to_string(copy.path().join("tokenizer.json"))?, TOKENIZER);
    }
    Ok(())
}

#[test]
fn what_is_not_json_is_named() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    for (contents, cause) in [
        (&b""[..], "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\n", "git lfs pull"),
        (b"<!DOCTYPE html>\n<html>404</html>", "HTML"),
        (b"{\"n_embd\": 7", "cut off"),
        (b"{\"name\": \"zw\xf6lf\"}", "not UTF-8"),
        (b"\xff\xfe{\0}", "UTF-16"),
    ] {
        fs::write(&file, contents)?;
        for result in [Config::read(file.path()).map(drop), Tokenizer::read(file.path()).map(drop)] {
            let error = result.unwrap_err();
            let text = error.to_string();
            assert_eq!(error.kind(), ErrorKind::Format, "{text}");
            assert!(text.starts_with(&*file.path().to_string_lossy()) && text.contains(cause), "{text}");
        }
    }
    Ok(())
}

#[test]
fn a_folder_with_only_a_pickle_says_how_to_convert_it() -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::copy(tiny("../../files/fixtures/zipped.pt"), folder.path().join("pytorch_model.bin"))?;
    let files = Files::find(&folder.path().to_string_lossy())?;
    let error = weights::load(&mut tiny_model::<Cpu>()?, &files.weights()?).unwrap_err().to_string();
    assert!(error.contains("torch.load("), "{error}");
    Ok(())
}
