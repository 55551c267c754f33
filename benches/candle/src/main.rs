//! candle's side of the benchmark. It answers the requests that benches/speed/peer.rs describes.

mod operations;
#[path = "../../speed/timing.rs"]
mod timing;
mod training;

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;
use std::time::Duration;
use std::{env, io, thread};

use candle_core::{Device, safetensors};
use serde_json::{Value, json};

use self::operations::Call;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Far longer than rayon's threads spin before they sleep.
const UNTIL_IDLE: Duration = Duration::from_millis(10);

struct Peer {
    device: Device,
    call: Option<Call>,
}

impl Peer {
    fn answer(&mut self, request: &str) -> Result<Value> {
        let request: Value = serde_json::from_str(request)?;
        match request["time"].as_f64() {
            Some(seconds) => Ok(json!({ "seconds": self.time(Duration::try_from_secs_f64(seconds)?)? })),
            None => self.prepare(&request).map(|()| json!({})),
        }
    }

    fn prepare(&mut self, request: &Value) -> Result<()> {
        let text = |key| request[key].as_str().ok_or_else(|| format!("the request has no `{key}`"));
        let inputs = BTreeMap::from_iter(safetensors::load(text("inputs")?, &self.device)?);
        let call = self.call.insert(operations::prepare(text("prepare")?, inputs.into_values().collect())?);
        let mut results = HashMap::new();
        for _ in 0..request["calls"].as_u64().ok_or("the request has no `calls`")? {
            for result in call()? {
                results.insert(format!("{:03}", results.len()), result.detach());
            }
        }
        Ok(safetensors::save(&results, text("results")?)?)
    }

    fn time(&mut self, turn: Duration) -> Result<f64> {
        let call = self.call.as_mut().ok_or("no operation is prepared")?;
        Ok(timing::median_seconds(turn, || {
            drop(black_box(call()?));
            self.device.synchronize()
        })?)
    }
}

/// The release of candle in the lock file.
fn version() -> &'static str {
    let entry = include_str!("../Cargo.lock").split("name = \"candle-core\"").nth(1);
    entry.and_then(|entry| entry.split('"').nth(1)).unwrap_or("an unknown version")
}

fn main() -> Result<()> {
    let name = env::args().nth(1).ok_or("usage: candle-peer DEVICE")?;
    let (device, hardware) = match name.strip_prefix("cuda:") {
        Some(ordinal) => (Device::new_cuda(ordinal.parse()?)?, name.as_str()),
        None => (Device::Cpu, "the CPU"),
    };
    println!("{}", json!({ "description": format!("{}, on {hardware}", version()) }));
    let mut peer = Peer { device, call: None };
    for request in io::stdin().lines() {
        let answer = peer.answer(&request?).unwrap_or_else(|error| json!({ "error": error.to_string() }));
        thread::sleep(UNTIL_IDLE);
        println!("{answer}");
    }
    Ok(())
}
