//! The workloads, as a user would write them, with their targets.

mod fields;
mod formulas;
mod general;
pub mod gpt2;
mod large;
mod models;
mod operations;
mod real;
mod sweep;
mod tensors;
mod training;

use situ::prelude::*;

use self::operations::Shape::Plain;
use self::tensors::{ROWS, WIDTH};
pub use self::training::{blocks_step, gpt, gpt_batch, gpt_logits};
use crate::Failure;
use crate::case::Case;
use crate::peer::Peer;

/// Workloads that share their peers and a table.
pub struct Set {
    name: &'static str,
    pub title: &'static str,
    pub unit: Unit,
    pub peers: &'static [Peer],
    pub workloads: &'static [Workload],
}

#[derive(Clone, Copy)]
pub enum Unit {
    Milliseconds,
    TokensPerSecond { tokens: usize },
}

pub struct Workload {
    pub name: &'static str,
    build: Build,
    /// The case of [`Peer::BuiltIn`].
    pub built_in: Option<fn() -> Result<Case>>,
    cpu_target: Option<Target>,
    cuda_target: Option<Target>,
}

#[derive(Clone, Copy)]
enum Build {
    Fixed(fn() -> Result<Case>),
    /// With so many times the rows, or the batch.
    Scaled(fn(usize) -> Result<Case>),
    /// From a row of a table.
    Row(&'static (dyn Fn() -> Result<Case> + Sync)),
}

/// The least that each of some peers' times should be, over situ's.
#[derive(Clone, Copy)]
pub struct Target {
    pub ratio: f64,
    pub over: &'static [Peer],
}

const EAGER: &[Peer] = &[Peer::Eager];
const COMPILED: &[Peer] = &[Peer::Compile];
const BOTH_MODES: &[Peer] = &[Peer::Eager, Peer::Compile];

impl Workload {
    const fn new(name: &'static str, build: Build) -> Self {
        Self { name, build, built_in: None, cpu_target: None, cuda_target: None }
    }

    const fn on_cpu(self, ratio: f64, over: &'static [Peer]) -> Self {
        Self { cpu_target: Some(Target { ratio, over }), ..self }
    }

    const fn on_cuda(self, ratio: f64, over: &'static [Peer]) -> Self {
        Self { cuda_target: Some(Target { ratio, over }), ..self }
    }

    const fn beside(self, built_in: fn() -> Result<Case>) -> Self {
        Self { built_in: Some(built_in), ..self }
    }

    pub fn target(&self, device: DeviceId) -> Option<Target> {
        if device == DeviceId::Cpu { self.cpu_target } else { self.cuda_target }
    }

    pub fn case(&self) -> Result<Case, Failure> {
        self.scaled_case(1)
    }

    pub fn scaled_case(&self, scale: usize) -> Result<Case, Failure> {
        // The inputs must not depend on which workloads ran before.
        situ::manual_seed(0);
        match self.build {
            Build::Scaled(build) => Ok(build(scale)?),
            Build::Fixed(build) if scale == 1 => Ok(build()?),
            Build::Row(build) if scale == 1 => Ok(build()?),
            Build::Fixed(_) | Build::Row(_) => Err(format!("`{}` has only one size", self.name).into()),
        }
    }
}

const fn scaled(name: &'static str, build: fn(usize) -> Result<Case>, lead: f64) -> Workload {
    Workload::new(name, Build::Scaled(build)).on_cpu(lead, BOTH_MODES)
}

const MAIN: Set = Set {
    name: "main",
    title: "The main workloads",
    unit: Unit::Milliseconds,
    peers: &[Peer::Eager, Peer::Compile, Peer::Candle, Peer::Jax],
    workloads: &[
        scaled("add_small", tensors::add_small, 8.0),
        scaled("matmul_2000", tensors::matmul_2000, 1.15).on_cuda(0.97, EAGER),
        scaled("chain", tensors::chain, 2.0).on_cuda(1.0, COMPILED),
        scaled("chain_grad", tensors::chain_grad, 2.5).on_cuda(1.0, COMPILED),
        scaled("softmax", tensors::softmax, 1.2).on_cuda(1.0, COMPILED),
        scaled("layer_norm_grad", tensors::layer_norm_grad, 1.3).on_cuda(1.0, COMPILED),
        scaled("mlp_step", training::mlp_step, 1.5).on_cuda(1.5, EAGER),
        scaled("cnn_step", training::cnn_step, 1.3),
        scaled("gpt_step", training::gpt_step, 1.4).on_cuda(1.5, EAGER),
    ],
};

const ROW_FUNCTIONS: Set = Set {
    name: "rows",
    title: "Users' row functions beside the built-in softmax and layer norm",
    unit: Unit::Milliseconds,
    peers: &[Peer::BuiltIn],
    workloads: &[
        Workload::new("user_softmax", Build::Fixed(tensors::user_softmax)).beside(|| tensors::softmax(1)),
        Workload::new("user_rms_norm", Build::Fixed(tensors::user_rms_norm))
            .beside(|| operations::layer_norm::<f32>(Plain(&[ROWS, WIDTH]))),
    ],
};

const SECOND_ORDER: Set = Set {
    name: "pinn",
    title: "Training on second derivatives",
    unit: Unit::Milliseconds,
    // `torch.compile` does not differentiate twice.
    peers: EAGER,
    workloads: &[
        Workload::new("pinn_step", Build::Fixed(|| training::pinn_step(4, 32, 1024))).on_cpu(3.0, EAGER),
        Workload::new("deep_pinn_step", Build::Fixed(|| training::pinn_step(8, 20, 10_000))),
        Workload::new("wide_pinn_step", Build::Fixed(|| training::pinn_step(3, 128, 2048))),
    ],
};

fn sets() -> Vec<&'static Set> {
    vec![
        &MAIN,
        &ROW_FUNCTIONS,
        &SECOND_ORDER,
        &fields::SET,
        &fields::CONTRACTS,
        &general::SET,
        &sweep::methods::SET,
        &sweep::layers::SET,
        &real::RESNET,
        &real::MINILM,
        &real::SMOLLM,
        &real::DECODING,
        &large::SET,
        &gpt2::SET,
    ]
}

/// The sets that `sweep` stands for.
const SWEEP: [&str; 3] = ["general", "methods", "layers"];

/// The chosen workloads of one set.
pub struct Selection {
    pub set: &'static Set,
    pub workloads: Vec<&'static Workload>,
}

/// Whether `name` is `pattern`, in which a `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    name.strip_prefix(start).is_some_and(|name| (0..=name.len()).any(|cut| matches(rest, &name[cut..])))
}

/// The workloads that are named, or whose set is.
pub fn select(names: &[&str]) -> Result<Vec<Selection>, Failure> {
    let chooses = |name: &str, set: &Set, workload: &Workload| {
        name == set.name || (name == "sweep" && SWEEP.contains(&set.name)) || matches(name, workload.name)
    };
    let is_known =
        |name| sets().iter().any(|set| set.workloads.iter().any(|workload| chooses(name, set, workload)));
    if let Some(unknown) = names.iter().find(|name| !is_known(name)) {
        let known = Vec::from_iter(sets().iter().map(|set| set.name)).join(", ");
        return Err(format!("there is no workload or set `{unknown}`; the sets are {known} and sweep").into());
    }
    let chosen = sets().into_iter().map(|set| {
        let is_chosen = |workload: &&Workload| names.iter().any(|name| chooses(name, set, workload));
        Selection { set, workloads: set.workloads.iter().filter(is_chosen).collect() }
    });
    Ok(chosen.filter(|selection| !selection.workloads.is_empty()).collect())
}
