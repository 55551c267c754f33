//! Downloads from a mirror on this machine, which sends none of the Hub's own headers.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::{fs, io, thread};

use tempfile::TempDir;

use crate::Hub;

const MODEL: &str = "owner/model";
const NAME: &str = "onnx/config.json";
const WHOLE: &str = "200 OK\r\nContent-Length: 5\r\n\r\nwhole";

struct Mirror {
    hub: Hub,
    /// The lines of each request, in lower case.
    requests: Receiver<Vec<String>>,
    cache: TempDir,
}

impl Mirror {
    /// Gives these answers, each from its status on, to one request after another.
    fn answering(answers: &'static [&str]) -> io::Result<Self> {
        let (listener, cache) = (TcpListener::bind("127.0.0.1:0")?, tempfile::tempdir()?);
        let endpoint = format!("http://{}/mirror/", listener.local_addr()?);
        let (sender, requests) = mpsc::channel();
        thread::spawn(move || {
            for answer in answers {
                let (mut stream, _) = listener.accept().unwrap();
                let lines = BufReader::new(&stream).lines().map(|line| line.unwrap().to_lowercase());
                sender.send(lines.take_while(|line| !line.is_empty()).collect()).unwrap();
                let answer = answer.replacen("\r\n", "\r\nConnection: close\r\n", 1);
                stream.write_all(format!("HTTP/1.1 {answer}").as_bytes()).unwrap();
            }
        });
        Ok(Self { hub: Hub { endpoint, token: None, cache: cache.path().to_owned() }, requests, cache })
    }
}

#[test]
fn a_file_is_downloaded_once() -> io::Result<()> {
    let Mirror { hub, requests, cache } = Mirror::answering(&[WHOLE, WHOLE])?;
    for _ in 0..2 {
        let path = hub.file(MODEL, NAME)?;
        assert_eq!(path, cache.path().join("owner/model/onnx/config.json"));
        assert_eq!(fs::read_to_string(path)?, "whole");
    }
    let asked: Vec<_> = requests.try_iter().map(|lines| lines[0].clone()).collect();
    assert_eq!(asked, ["get /mirror/owner/model/resolve/main/onnx/config.json http/1.1"]);
    Ok(())
}

#[test]
fn a_redirection_is_followed_without_the_token() -> io::Result<()> {
    let mut mirror =
        Mirror::answering(&["302 Found\r\nLocation: /store\r\nContent-Length: 0\r\n\r\n", WHOLE])?;
    mirror.hub.token = Some("secret".to_owned());
    assert_eq!(fs::read_to_string(mirror.hub.file(MODEL, NAME)?)?, "whole");
    let has_token = |lines: Vec<String>| lines.iter().any(|line| line == "authorization: bearer secret");
    assert_eq!(Vec::from_iter(mirror.requests.try_iter().map(has_token)), [true, false]);
    Ok(())
}

#[test]
fn a_refusal_or_half_a_file_is_an_error_and_is_not_kept() -> io::Result<()> {
    let mirror = Mirror::answering(&[
        "404 Not Found\r\nContent-Length: 4\r\n\r\nnone",
        "200 OK\r\nContent-Length: 5\r\n\r\nwh",
        WHOLE,
    ])?;
    let refusal = mirror.hub.file(MODEL, NAME).unwrap_err().to_string();
    assert!(refusal.contains("resolve/main/onnx/config.json") && refusal.ends_with("404"), "{refusal}");
    assert!(mirror.hub.file(MODEL, NAME).is_err());

    let path = mirror.hub.file(MODEL, NAME)?;
    assert_eq!(fs::read_to_string(&path)?, "whole");
    assert_eq!(path.parent().unwrap().read_dir()?.count(), 1);
    Ok(())
}

#[test]
fn a_name_that_leads_out_of_the_cache_is_refused() -> io::Result<()> {
    let mirror = Mirror::answering(&[WHOLE])?;
    for (model, name) in [("owner/../..", NAME), ("/owner", NAME), ("", NAME), (MODEL, "../config.json")] {
        assert_eq!(mirror.hub.file(model, name).unwrap_err().kind(), io::ErrorKind::InvalidInput);
    }
    Ok(())
}
