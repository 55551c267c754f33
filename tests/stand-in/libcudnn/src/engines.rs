//! The three engines: how the heuristic offers them, and how a plan runs on one.

use std::sync::Arc;

use stand_in_executor::convolution::Convolution;
use stand_in_executor::{Format, Workspace};
use stand_in_library::Result;

use crate::descriptor::{Attribute, Descriptor, Values};
use crate::graph::Operation;
use crate::names::*;

pub const WORKSPACE_SIZE: usize = 256;
const WORKSPACE_ALIGNMENT: u64 = 16;

const NOTE_TENSOR_CORE: i64 = 0;
const NOTE_NONDETERMINISTIC: i64 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Nondeterministic,
    TensorCore,
    Plain,
}

impl Engine {
    /// Fastest first, so that a caller who ignores the notes gets the worst numbers.
    const ALL: [Self; 3] = [Self::Nondeterministic, Self::TensorCore, Self::Plain];

    /// The engine that a descriptor names, and its graph.
    pub fn read(descriptor: &Descriptor) -> Result<(Self, &Descriptor)> {
        let descriptor = descriptor.check_kind(Kind::Engine)?;
        let engine = Self::ALL.get(descriptor.integer(ENGINE_GLOBAL_INDEX)? as usize);
        let &engine = engine.ok_or_else(|| descriptor.problem(ENGINE_GLOBAL_INDEX, "is out of range"))?;
        Ok((engine, descriptor.child(ENGINE_OPERATION_GRAPH)?.check_kind(Kind::Graph)?))
    }

    pub fn of_plan(plan: &Descriptor) -> Result<(Self, &Descriptor)> {
        let configuration = plan.check_kind(Kind::Plan)?.child(EXECUTION_PLAN_ENGINE_CONFIG)?;
        Self::read(configuration.check_kind(Kind::EngineConfig)?.child(ENGINECFG_ENGINE)?)
    }

    pub fn notes(self) -> Vec<i64> {
        match self {
            Self::Nondeterministic => vec![NOTE_NONDETERMINISTIC],
            Self::TensorCore => vec![NOTE_TENSOR_CORE],
            Self::Plain => vec![],
        }
    }

    fn configuration(self, graph: &Arc<Descriptor>) -> Arc<Descriptor> {
        let finalized = |kind, attributes| Arc::new(Descriptor { kind, is_finalized: true, attributes });
        let holding = |name, child| Attribute {
            name,
            element: Element::Descriptor,
            values: Values::Descriptors(vec![child]),
        };
        let values = Values::Integers(vec![self as i64]);
        let index = Attribute { name: ENGINE_GLOBAL_INDEX, element: Element::Int64, values };
        let engine = finalized(Kind::Engine, vec![holding(ENGINE_OPERATION_GRAPH, Arc::clone(graph)), index]);
        finalized(Kind::EngineConfig, vec![holding(ENGINECFG_ENGINE, engine)])
    }

    /// The work of running `graph` on the memory that a variant pack names.
    pub fn bind(self, graph: &Descriptor, pack: &Descriptor) -> Result<Convolution> {
        let Operation { tensors, mut convolution, .. } = Operation::of_graph(graph)?;
        let pointers = pointers(pack)?;
        for (tensor, address) in tensors.iter().zip(&mut convolution.addresses) {
            let (id, alignment) = (tensor.id, tensor.alignment);
            let pointer = pointers.iter().find(|pointer| pointer.0 == id && pointer.1 != 0);
            *address = pointer.ok_or_else(|| BAD_PARAM.because(format!("tensor {id} has no pointer")))?.1;
            if !address.is_multiple_of(alignment) {
                let misuse = format!("tensor {id} lacks its declared alignment of {alignment}");
                return Err(BAD_PARAM_MISALIGNED_POINTER.because(misuse));
            }
        }
        let address = pack.integer(VARIANT_PACK_WORKSPACE)? as u64;
        if address == 0 || !address.is_multiple_of(WORKSPACE_ALIGNMENT) {
            return Err(BAD_PARAM.because("the workspace is null or misaligned"));
        }
        convolution.workspace = Workspace { address, size: WORKSPACE_SIZE };
        convolution.is_nondeterministic = self == Self::Nondeterministic;
        if self == Self::TensorCore && convolution.format == Format::F32 {
            convolution.precision = Format::Tf32;
        }
        Ok(convolution)
    }
}

/// The results of the heuristic, which are the same in every mode.
pub fn configurations(heuristic: &Descriptor, capability: u32) -> Result<Vec<Arc<Descriptor>>> {
    if !(0..4).contains(&heuristic.integer(ENGINEHEUR_MODE)?) {
        return Err(heuristic.problem(ENGINEHEUR_MODE, "is out of range"));
    }
    let graph = heuristic.child(ENGINEHEUR_OPERATION_GRAPH)?;
    let engines = Operation::of_graph(graph)?.has_engines(capability).then_some(Engine::ALL);
    Ok(engines.into_iter().flatten().map(|engine| engine.configuration(graph)).collect())
}

/// Each id of a variant pack, with its address.
pub fn pointers(pack: &Descriptor) -> Result<Vec<(i64, u64)>> {
    let pack = pack.check_kind(Kind::VariantPack)?;
    let (ids, addresses) = (pack.list(VARIANT_PACK_UNIQUE_IDS)?, pack.list(VARIANT_PACK_DATA_POINTERS)?);
    if ids.len() != addresses.len() {
        return Err(BAD_PARAM.because(format!("{} ids have {} pointers", ids.len(), addresses.len())));
    }
    Ok(ids.iter().zip(addresses).map(|(&id, &address)| (id, address as u64)).collect())
}
