//! Before any tensor moves, all ranks say what they are about to do. A library would hang on calls that differ, or mix
//! them up. All ranks hear the same and reach the same verdict, so they are still in step after an error.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::Location;

use miniserde::{Deserialize, Serialize, json};

use super::link::Membership;
use crate::error::{Result, error};

pub(super) const JOIN: &str = "`join`";

/// What must be the same on all ranks.
pub(super) struct Call {
    /// Such as "`all_reduce` with `Sum`".
    pub name: String,
    /// A line for each tensor.
    pub operands: Vec<String>,
    /// This may differ.
    pub location: &'static Location<'static>,
}

impl Call {
    pub(super) fn without_operands(name: impl Into<String>, location: &'static Location<'static>) -> Self {
        Self { name: name.into(), operands: Vec::new(), location }
    }
}

#[derive(Serialize, Deserialize)]
struct Statement {
    name: String,
    location: String,
    /// The hash of the operands, which are long.
    operands: u64,
    /// How many collectives the rank has started. That can differ only inside a backward pass.
    started: u64,
    /// Why the rank cannot make the call.
    failure: Option<String>,
    /// As JSON, since its type depends on the call.
    report: String,
}

pub(super) fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Membership {
    /// Returns the `report` of each rank, if all make the same `call` and none has an error in place of its report.
    pub(super) fn agree<R: Serialize + Deserialize>(&self, call: &Call, report: Result<R>) -> Result<Vec<R>> {
        let own = Statement {
            name: call.name.clone(),
            location: call.location.to_string(),
            operands: hash(&call.operands),
            started: self.link.started(),
            failure: report.as_ref().err().map(|error| error.message().to_owned()),
            report: report.as_ref().map(|report| json::to_string(report)).unwrap_or_default(),
        };
        let all: Vec<Statement> = self.parse(self.exchange(json::to_string(&own), call.name == JOIN)?)?;
        report?;
        let find = |test: &dyn Fn(&Statement) -> bool| all.iter().enumerate().find(|(_, other)| test(other));
        let first = &all[0];
        if let Some((rank, Statement { name, failure: Some(cause), .. })) =
            find(&|other| other.failure.is_some())
        {
            return Err(error!(Distributed, "rank {rank} failed in {name}: {cause}"));
        }
        if let Some((rank, Statement { name, location, .. })) = find(&|other| other.name != first.name) {
            let error = error!(
                InvalidArgument,
                "the ranks' calls differ: rank 0 is in {} ({}), but rank {rank} is in {name} ({location})",
                first.name,
                first.location
            );
            return Err(error.with_hint("every rank must make the same collective calls, in the same order"));
        }
        if let Some((rank, _)) = find(&|other| other.started != first.started) {
            let error = error!(
                Autograd,
                "rank 0 and rank {rank} reach {} at different points of the pass", first.name
            );
            return Err(error.with_hint("call `backward` on the loss, and then `World::average`"));
        }
        if find(&|other| other.operands != first.operands).is_some() {
            compare_operands(&self.share(&call.operands)?)?;
        }
        self.parse(all.into_iter().map(|statement| statement.report).collect())
    }

    /// The `value` of each rank. They must have agreed on this call.
    pub(super) fn share<T: Serialize + Deserialize>(&self, value: &T) -> Result<Vec<T>> {
        self.parse(self.exchange(json::to_string(value), false)?)
    }

    fn parse<T: Deserialize>(&self, words: Vec<String>) -> Result<Vec<T>> {
        let foreign = |rank| self.link.fail(error!(Distributed, "rank {rank} runs another version of situ"));
        words.iter().enumerate().map(|(rank, word)| json::from_str(word).map_err(|_| foreign(rank))).collect()
    }
}

/// They may be equal after all, since builds can differ in their hashes.
fn compare_operands(all: &[Vec<String>]) -> Result<()> {
    let Some(rank) = all.iter().position(|operands| *operands != all[0]) else { return Ok(()) };
    let position = all[0].iter().zip(&all[rank]).take_while(|(a, b)| a == b).count();
    let [first, other] = [0, rank].map(|rank| all[rank].get(position).map_or("nothing more", String::as_str));
    Err(error!(Shape, "the ranks' tensors differ: rank 0 has {first}, but rank {rank} has {other}"))
}
