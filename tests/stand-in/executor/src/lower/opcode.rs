//! Takes an opcode such as `cvt.rn.f32.s32` apart.

use super::Result;
use crate::kernel::Space;
use crate::ptx::{Instruction, Operand, Type};
use crate::real::Rounding;

/// An instruction whose modifiers are taken one by one. Any left over make it unknown, so that a variant
/// which the stand-in does not model can never run as if it were a plainer one.
pub(super) struct Opcode<'a> {
    pub name: &'a str,
    pub operands: &'a [Operand<'a>],
    text: &'a str,
    modifiers: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    pub fn new(instruction: &'a Instruction<'a>) -> Self {
        let mut parts = instruction.opcode.split('.');
        let name = parts.next().unwrap_or_default();
        Self { name, operands: &instruction.operands, text: instruction.opcode, modifiers: parts.collect() }
    }

    /// Takes the first modifier that `meaning` knows.
    pub fn take<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, found) =
            self.modifiers.iter().enumerate().find_map(|(index, name)| Some((index, meaning(name)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    pub fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take(|name| names.contains(&name).then_some(name))
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub fn require(&mut self, names: &[&str]) -> Result {
        if names.iter().all(|name| self.flag(name)) { Ok(()) } else { Err(self.unsupported()) }
    }

    /// Drops modifiers that make no difference on the stand-in, such as cache hints.
    pub fn ignore(&mut self, is_irrelevant: impl Fn(&str) -> bool) {
        self.modifiers.retain(|name| !is_irrelevant(name));
    }

    pub fn ty(&mut self) -> Result<Type> {
        self.take(Type::named).ok_or_else(|| self.unsupported())
    }

    pub fn is_float(&self) -> bool {
        self.modifiers.iter().any(|name| Type::named(name).is_some_and(Type::is_float))
    }

    /// Takes `.rn` and its kin, or with the suffix `i`, `.rni` and its kin.
    pub fn rounding(&mut self, suffix: &str) -> Option<Rounding> {
        self.take(|name| match name.strip_suffix(suffix)? {
            "rn" => Some(Rounding::Nearest),
            "rz" => Some(Rounding::Zero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            _ => None,
        })
    }

    pub fn space(&mut self) -> Space {
        let space = self.take(|name| match name {
            "global" | "const" => Some(Space::Global),
            "shared" | "shared::cta" => Some(Space::Shared),
            "local" => Some(Space::Local),
            "param" | "param::entry" | "param::func" => Some(Space::Parameter),
            _ => None,
        });
        space.unwrap_or(Space::Generic)
    }

    pub fn operand(&self, index: usize) -> Result<&'a Operand<'a>> {
        self.operands.get(index).ok_or_else(|| format!("`{}` has too few operands", self.text))
    }

    pub fn unsupported(&self) -> String {
        format!("unknown opcode `{}`", self.text)
    }

    pub fn finish(&self) -> Result {
        if self.modifiers.is_empty() { Ok(()) } else { Err(self.unsupported()) }
    }
}
