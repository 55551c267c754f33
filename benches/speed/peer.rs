//! Another library's side of the benchmark: a process that lasts the whole run, so that it compiles and warms up once.
//!
//! It greets with `{"description": TEXT}`, and then answers each line of JSON on its input with one on its output.
//!
//! | Request | What it does | Answer |
//! |---|---|---|
//! | `{"prepare": OPERATION, "inputs": PATH, "calls": N, "results": PATH}` | Loads the inputs, makes `N` calls and saves their results as `f32`. | `{}`, or `{"declined": true}` |
//! | `{"time": SECONDS}` | Takes a turn with that operation. | `{"seconds": MEDIAN}` |
//!
//! An operation is a name, and any whole numbers that it needs, with spaces between. Any answer may be `{"error": TEXT}`
//! instead. The files are safetensors whose names sort in the tensors' order. A peer answers only once its threads
//! have stopped spinning, so that the next side has the cores to itself.

use std::fmt;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use clap::ValueEnum;
use serde_json::{Value, json};
use situ::StateDict;
use situ::prelude::*;

use crate::Failure;
use crate::array::Array;
use crate::case::Case;
use crate::options::Options;

/// What situ is measured against.
#[derive(ValueEnum, Clone, Copy, PartialEq)]
pub enum Peer {
    /// PyTorch.
    Eager,
    /// PyTorch with `torch.compile`.
    Compile,
    /// PyTorch with the channels of its images innermost.
    ChannelsLast,
    /// candle.
    Candle,
    /// ONNX Runtime.
    Onnx,
    /// llama.cpp.
    LlamaCpp,
    /// JAX, for products.
    Jax,
    /// Another case of situ's own, such as the built-in form of a user's function. It needs no process.
    #[value(skip)]
    BuiltIn,
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Eager => "PyTorch",
            Self::Compile => "torch.compile",
            Self::Candle => "candle",
            Self::ChannelsLast => "channels-last",
            Self::Onnx => "ONNX Runtime",
            Self::LlamaCpp => "llama.cpp",
            Self::Jax => "JAX",
            Self::BuiltIn => "situ's own",
        })
    }
}

pub struct Process {
    /// The library's version and settings.
    pub description: String,
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Process {
    pub fn start(peer: Peer, options: &Options) -> Result<Self, Failure> {
        let (mut command, remedy);
        if peer == Peer::Candle {
            command = Command::new(&options.candle);
            remedy = "run `cargo build --release` in benches/candle, or pass --candle";
        } else {
            command = Command::new(&options.python);
            command.arg(&options.script).args(["--threads", &options.threads().to_string()]);
            command.args(["--runtime", peer.to_possible_value().expect("it has a process").get_name()]);
            remedy = "pass --python with one that has the packages of docs/performance.md";
        }
        command.arg(options.device.to_string()).stdin(Stdio::piped()).stdout(Stdio::piped());
        Self::greeted(&mut command).map_err(|error| {
            format!("{} did not start: {error}; {remedy}", command.get_program().display()).into()
        })
    }

    fn greeted(command: &mut Command) -> Result<Self, Failure> {
        let mut child = command.spawn()?;
        let answers = BufReader::new(child.stdout.take().expect("the output is a pipe"));
        let mut process = Self { description: String::new(), child, answers };
        process.description = process.answer()?["description"].as_str().ok_or("it did not greet")?.to_owned();
        Ok(process)
    }

    /// Has the peer take up `case`, and fails unless its results are situ's. `false` if it declines.
    pub fn prepare(&mut self, case: &Case, own_results: &[Array]) -> Result<bool, Failure> {
        let folder = tempfile::tempdir()?;
        let [inputs, results] = ["inputs", "results"].map(|name| folder.path().join(name));
        case.inputs.save(&inputs)?;
        let answer = self.ask(json!({
            "prepare": case.operation,
            "inputs": inputs.to_string_lossy(),
            "calls": case.checked_calls,
            "results": results.to_string_lossy(),
        }))?;
        if answer["declined"] == true {
            return Ok(false);
        }

        let results = StateDict::<Cpu>::load(results)?;
        if results.len() != own_results.len() {
            return Err(format!("situ has {} results, not {}", own_results.len(), results.len()).into());
        }
        for (own, name) in own_results.iter().zip(results.names()) {
            let theirs = Array::of(&results.get::<f32>(&name)?, 0.0)?;
            own.matches_all_of(&theirs).map_err(|error| format!("result {name}: {error}"))?;
        }
        Ok(true)
    }

    pub fn time(&mut self, turn: Duration) -> Result<f64, Failure> {
        let answer = self.ask(json!({ "time": turn.as_secs_f64() }))?;
        answer["seconds"].as_f64().ok_or_else(|| format!("it answered {answer}").into())
    }

    fn ask(&mut self, request: Value) -> Result<Value, Failure> {
        writeln!(self.child.stdin.as_mut().expect("the input is a pipe"), "{request}")?;
        self.answer()
    }

    fn answer(&mut self) -> Result<Value, Failure> {
        let mut line = String::new();
        if self.answers.read_line(&mut line)? == 0 {
            return Err("it ended without an answer".into());
        }
        let answer: Value = serde_json::from_str(&line).map_err(|_| format!("it answered {line:?}"))?;
        match answer["error"].as_str() {
            Some(error) => Err(error.into()),
            None => Ok(answer),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Waiting closes the peer's input, on which it ends. Its status adds nothing to its answers.
        let _ = self.child.wait();
    }
}
