//! Several calls of one element kernel as a single launch. An optimizer has a small one for each parameter,
//! and joining tensors a copy for each.
//!
//! Each call gets a range of blocks, and its own copy of the kernel's parameters.

use super::element::{self, Source};
use super::{Arguments, Kernel, Launch, Variant, emit, indent};

/// The parameters of a kernel may take 4 KiB.
const MOST_ARGUMENTS: usize = 512;
const MOST_CALLS: usize = 16;

/// One kernel for any number of calls up to `calls`, so that a model's parameters share it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Batch {
    single: element::Variant,
    calls: usize,
}

/// The same work in fewer launches. The order changes, so none may read what another writes.
pub fn batch(launches: impl Iterator<Item = Launch>) -> Vec<Launch> {
    let mut groups: Vec<Vec<Launch>> = Vec::new();
    for launch in launches {
        let has_room =
            |group: &&mut Vec<Launch>| group[0].kernel == launch.kernel && group.len() < most_calls(&launch);
        match groups.iter_mut().rev().take(MOST_CALLS).find(has_room) {
            Some(group) => group.push(launch),
            None => groups.push(vec![launch]),
        }
    }
    let mut batched = Vec::new();
    for group in groups {
        match &group[0].kernel.0 {
            Variant::Element(single) if group.len() > 1 => {
                batched.push(Batch { single: single.clone(), calls: most_calls(&group[0]) }.launch(&group));
            }
            _ => batched.extend(group),
        }
    }
    batched
}

fn most_calls(launch: &Launch) -> usize {
    MOST_CALLS.min(MOST_ARGUMENTS / (launch.arguments.len() + 1))
}

impl Batch {
    fn launch(self, calls: &[Launch]) -> Launch {
        let (mut blocks, mut arguments) = (0, Arguments::new());
        for slot in 0..self.calls {
            // A slot without a call begins after the last block, so none reads its arguments.
            arguments.push(blocks as u64);
            arguments.extend_from_slice(&calls[slot.min(calls.len() - 1)].arguments);
            blocks += calls.get(slot).map_or(0, |call| call.blocks);
        }
        Launch { kernel: Kernel(Variant::Batch(self)), blocks, arguments, ..calls[0] }
    }

    pub(super) fn name(&self) -> String {
        format!("{}_batch", self.single.name())
    }

    pub(super) fn source(&self) -> String {
        let Source { definitions, parameters, body } = self.single.parts("(blockIdx.x - first_block)");
        let declarations = || ["u64 first_block"].into_iter().chain(parameters.split(',').map(str::trim));
        let names = || declarations().filter_map(|declaration| declaration.rsplit(' ').next());
        let of_slot = |slot| {
            declarations()
                .map(|declaration| format!("{declaration}_of_{slot}"))
                .collect::<Vec<_>>()
                .join(", ")
        };

        let mut choice = String::new();
        for (declaration, name) in declarations().zip(names()) {
            emit!(choice, "{declaration} = {name}_of_0;");
        }
        // From the last, so that a block makes one choice.
        for slot in (1..self.calls).rev() {
            let assignments: String = names().map(|name| format!(" {name} = {name}_of_{slot};")).collect();
            let otherwise = if slot == 1 { "" } else { " else" };
            emit!(choice, "if (blockIdx.x >= first_block_of_{slot}) {{{assignments} }}{otherwise}");
        }
        let parameters = (0..self.calls).map(of_slot).collect::<Vec<_>>().join(",\n    ");
        format!(
            "{definitions}\nKERNEL {}(\n    {parameters}) {{\n{}}}\n",
            self.name(),
            indent(&(choice + &body), 1)
        )
    }
}
