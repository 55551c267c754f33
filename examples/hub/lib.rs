//! Files of models on the Hugging Face Hub, each downloaded once.
//!
//! A download is one plain `GET`, which every mirror answers. The Hub's own client either needs headers that mirrors
//! leave out or, from its version 1, brings an asynchronous runtime and more crates than all of situ.

#[cfg(test)]
mod tests;

use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tempfile::NamedTempFile;
use ureq::tls::{RootCerts, TlsConfig};

/// Where files come from, and where they are kept.
pub struct Hub {
    endpoint: String,
    token: Option<String>,
    cache: PathBuf,
}

impl Hub {
    /// Follows the variables of Hugging Face's own tools: `HF_ENDPOINT` names a mirror, `HF_TOKEN` opens private
    /// models, and files are kept in the folder `situ` of `HF_HOME`.
    pub fn from_env() -> io::Result<Self> {
        let home = variable("HF_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cache").join("huggingface")))
            .ok_or_else(|| io::Error::other("there is no home folder for downloads; set HF_HOME"))?;
        Ok(Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned()),
            token: variable("HF_TOKEN"),
            cache: home.join("situ"),
        })
    }

    /// The path of the file `name` of `model`, such as `config.json` of `openai-community/gpt2`. If it is not in the
    /// cache, it is downloaded from the main branch first.
    pub fn file(&self, model: &str, name: &str) -> io::Result<PathBuf> {
        let path = self.cache.join(relative(model)?).join(relative(name)?);
        if !path.is_file() {
            let url = format!("{}/{model}/resolve/main/{name}", self.endpoint.trim_end_matches('/'));
            self.download(&url, name, &path)
                .map_err(|error| io::Error::other(format!("{url} to {}: {error}", path.display())))?;
        }
        Ok(path)
    }

    fn download(&self, url: &str, name: &str, path: &Path) -> Result<(), Box<dyn std::error::Error>> {
        #[allow(
            deprecated,
            reason = "it lacks post-quantum ciphers, but the alternative is a far larger C library"
        )]
        let cryptography = rustls::crypto::ring::default_provider();
        // This fails only if an earlier download has installed it.
        _ = cryptography.install_default();
        // A company's proxy or mirror has a certificate that only the system knows.
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
        let mut request = ureq::get(url).config().tls_config(tls).build();
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let body = request.call()?.into_body();
        let bar = progress(name, body.content_length());

        let folder = path.parent().expect("the file is inside the cache");
        fs::create_dir_all(folder)?;
        // A download that is cut off must not be taken for the file.
        let mut draft = NamedTempFile::new_in(folder)?;
        io::copy(&mut bar.wrap_read(body.into_reader()), &mut draft)?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        Ok(())
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// `name` as a path that stays inside the folder to which it is joined.
fn relative(name: &str) -> io::Result<&Path> {
    let path = Path::new(name);
    if name.is_empty() || !path.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, format!("`{name}` is no name on the Hub")));
    }
    Ok(path)
}

fn progress(name: &str, bytes: Option<u64>) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {bar:40} {decimal_bytes}/{decimal_total_bytes}, {eta} left")
            .expect("the template is valid");
    bytes
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
        .with_message(name.to_owned())
        .with_finish(ProgressFinish::AndClear)
}
