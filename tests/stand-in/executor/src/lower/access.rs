//! Loads, stores, atomics and address conversions.

use super::names::Symbol;
use super::{Lowering, Opcode, Result};
use crate::kernel::{Access, AccessKind, Action, AtomicUpdate, Space};
use crate::lanes::{Slot, Value};
use crate::ptx::{Operand, Type};

/// Cache hints and memory orders, which cannot matter while threads take turns.
pub(super) fn is_hint(name: &str) -> bool {
    const HINTS: [&str; 17] = [
        "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "volatile", "weak", "relaxed", "acquire", "release",
        "acq_rel", "cta", "gpu", "sys",
    ];
    HINTS.contains(&name) || name.starts_with("L1::") || name.starts_with("L2::")
}

/// Takes the operation of an `atom`, a `red` or a `redux`. Lanes arrive extended to 64 bits.
pub(super) fn atomic_update(op: &mut Opcode<'_>, ty: Type) -> Result<AtomicUpdate> {
    let update = op.take(|name| -> Option<AtomicUpdate> {
        Some(match (name, ty) {
            ("add", Type::F32) => |old, [a, _]| (f32::from_lane(old) + f32::from_lane(a)).to_lane(),
            ("add", Type::F64) => |old, [a, _]| (f64::from_lane(old) + f64::from_lane(a)).to_lane(),
            _ if ty.is_float() => return None,
            ("add", _) => |old, [a, _]| old.wrapping_add(a),
            ("min", _) if ty.is_signed() => |old, [a, _]| (old as i64).min(a as i64) as u64,
            ("max", _) if ty.is_signed() => |old, [a, _]| (old as i64).max(a as i64) as u64,
            ("min", _) => |old, [a, _]| old.min(a),
            ("max", _) => |old, [a, _]| old.max(a),
            ("and", _) => |old, [a, _]| old & a,
            ("or", _) => |old, [a, _]| old | a,
            ("xor", _) => |old, [a, _]| old ^ a,
            ("inc", _) => |old, [limit, _]| if old >= limit { 0 } else { old + 1 },
            ("dec", _) => |old, [limit, _]| if old == 0 || old > limit { limit } else { old - 1 },
            ("exch", _) => |_, [new, _]| new,
            ("cas", _) => |old, [expected, new]| if old == expected { new } else { old },
            _ => return None,
        })
    });
    update.ok_or_else(|| op.unsupported())
}

/// An address operand: a register or a variable, plus an offset.
struct Place {
    space: Space,
    register: Option<Slot>,
    offset: u64,
}

impl<'a> Lowering<'a> {
    pub(super) fn load_or_store(&mut self, op: &mut Opcode<'a>) -> Result {
        op.ignore(|name| is_hint(name) || matches!(name, "v2" | "v4"));
        let (space, ty) = (op.space(), op.ty()?);
        if op.name == "st" {
            let place = self.address(space, op.operand(0)?)?;
            let values =
                op.operand(1)?.elements().iter().map(|value| self.source(value)).collect::<Result<_>>()?;
            self.access(place, ty, values, AccessKind::Store);
            return Ok(());
        }

        let place = self.address(space, op.operand(1)?)?;
        let values: Vec<_> =
            op.operand(0)?.elements().iter().map(|value| self.result(value)).collect::<Result<_>>()?;
        let arguments_end = self.kernel.parameters.last().map_or(0, |last| last.offset + last.size);
        let end = (place.offset as usize).saturating_add(values.len() * ty.size());
        if place.space == Space::Parameter && place.register.is_none() && end <= arguments_end {
            for (index, result) in values.into_iter().enumerate() {
                self.emit(Action::Argument { result, offset: place.offset as usize + index * ty.size(), ty });
            }
        } else {
            self.access(place, ty, values, AccessKind::Load);
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, op: &mut Opcode<'a>) -> Result {
        op.ignore(is_hint);
        let (space, ty) = (op.space(), op.ty()?);
        let update = atomic_update(op, ty)?;
        let (old, first) =
            if op.name == "atom" { (self.result(op.operand(0)?)?, 1) } else { (self.new_slot(), 0) };
        let place = self.address(space, op.operand(first)?)?;
        // Only `cas` has a second operand. For the rest, the last is the first again.
        let operands =
            [self.source(op.operand(first + 1)?)?, self.source(op.operand(op.operands.len() - 1)?)?];
        self.access(place, ty, vec![old], AccessKind::Atomic { operands, update });
        Ok(())
    }

    pub(super) fn convert_address(&mut self, op: &mut Opcode<'a>) -> Result {
        let window = op.space().window();
        let shift = if op.flag("to") { window.wrapping_neg() } else { window };
        op.flag("u64");
        self.map(op, move |[address]: [u64; 1]| address.wrapping_add(shift))
    }

    fn address(&mut self, space: Space, operand: &Operand<'a>) -> Result<Place> {
        let (base, offset) = match *operand {
            Operand::Name(base) => (base, 0),
            Operand::Address { base, offset } => (base, offset),
            Operand::Literal(offset) => return Ok(Place { space, register: None, offset }),
            _ => return Err(format!("{operand:?} is not an address")),
        };
        Ok(match self.symbol(base)? {
            // The variable's own space wins, because the `.param` variables of a call live in local memory.
            Symbol::Variable(space, address) => {
                Place { space, register: None, offset: address.wrapping_add(offset) }
            }
            _ => Place { space, register: Some(self.named(base)?), offset },
        })
    }

    fn access(&mut self, place: Place, ty: Type, values: Vec<Slot>, kind: AccessKind) {
        let base = place.register.unwrap_or_else(|| self.literal(0));
        let access = Access { space: place.space, base, offset: place.offset, ty, values, kind };
        if matches!(access.space, Space::Shared | Space::Generic) {
            self.note_shared_access(access.size());
        }
        self.emit(Action::Access(access));
    }

    pub(super) fn base_and_offset(&mut self, space: Space, operand: &Operand<'a>) -> Result<(Slot, u64)> {
        let place = self.address(space, operand)?;
        Ok((place.register.unwrap_or_else(|| self.literal(0)), place.offset))
    }

    pub(super) fn note_shared_access(&mut self, size: usize) {
        let narrowest = self.kernel.narrowest_shared_access.get_or_insert(size);
        *narrowest = size.min(*narrowest);
    }
}
