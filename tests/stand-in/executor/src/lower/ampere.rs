//! What a tensor-core kernel needs of sm_80: `mma`, `ldmatrix` and `cp.async`.

use super::access::is_hint;
use super::{Lowering, Opcode, Result};
use crate::kernel::{Action, AsyncCopy, Matrix, Product, Space, Transfer};
use crate::lanes::Slot;
use crate::ptx::{Operand, Type};

impl<'a> Lowering<'a> {
    pub(super) fn ampere(&mut self, op: &mut Opcode<'a>) -> Result {
        if self.file.target < 80 {
            return Err(format!("`{}` needs sm_80, but the target is sm_{}", op.name, self.file.target));
        }
        match op.name {
            "mma" => self.multiply_tiles(op),
            "ldmatrix" => self.load_tiles(op),
            _ => self.async_copy(op),
        }
    }

    fn multiply_tiles(&mut self, op: &mut Opcode<'a>) -> Result {
        op.require(&["sync", "aligned", "m16n8k16"])?;
        let layouts = [(); 2].map(|()| op.one_of(&["row", "col"]));
        let types = [op.ty()?, op.ty()?, op.ty()?, op.ty()?];
        let ([Some("row"), Some("col")], [Type::F32, ty @ (Type::F16 | Type::Bf16), b_type, Type::F32]) =
            (layouts, types)
        else {
            return Err(op.unsupported());
        };
        if b_type != ty {
            return Err(op.unsupported());
        }
        let d = self.results(op.operand(0)?)?.try_into().map_err(|_| op.unsupported())?;
        let (a, b, c) = (self.fragment(op, 1)?, self.fragment(op, 2)?, self.fragment(op, 3)?);
        self.emit(Action::Matrix(Box::new(Matrix::Multiply(Product { ty, a, b, c, d }))));
        Ok(())
    }

    fn fragment<const N: usize>(&mut self, op: &Opcode<'a>, index: usize) -> Result<[Slot; N]> {
        let slots = op.operand(index)?.elements().iter().map(|element| self.source(element));
        slots.collect::<Result<Vec<_>>>()?.try_into().map_err(|_| op.unsupported())
    }

    fn results(&mut self, list: &Operand<'a>) -> Result<Vec<Slot>> {
        list.elements().iter().map(|element| self.result(element)).collect()
    }

    fn load_tiles(&mut self, op: &mut Opcode<'a>) -> Result {
        op.require(&["sync", "aligned", "m8n8", "b16"])?;
        let results = self.results(op.operand(0)?)?;
        if op.space() != Space::Shared || !op.flag(&format!("x{}", results.len())) || results.len() > 4 {
            return Err(op.unsupported());
        }
        let (base, offset) = self.base_and_offset(Space::Shared, op.operand(1)?)?;
        self.note_shared_access(16);
        let load = Matrix::Load { base, offset, transposes: op.flag("trans"), results };
        self.emit(Action::Matrix(Box::new(load)));
        Ok(())
    }

    fn async_copy(&mut self, op: &mut Opcode<'a>) -> Result {
        op.require(&["async"])?;
        let form = op.one_of(&["commit_group", "wait_group", "wait_all", "ca", "cg"]);
        let operations = match (form, op.operands) {
            (Some("commit_group"), []) => vec![AsyncCopy::Commit],
            (Some("wait_group"), &[Operand::Literal(groups)]) => {
                vec![AsyncCopy::Wait { pending_groups: groups as u32 }]
            }
            (Some("wait_all"), []) => vec![AsyncCopy::Commit, AsyncCopy::Wait { pending_groups: 0 }],
            (Some("ca"), &[_, _, Operand::Literal(size @ (4 | 8 | 16)), ..])
            | (Some("cg"), &[_, _, Operand::Literal(size @ 16), ..]) => {
                vec![AsyncCopy::Begin(self.transfer(op, size as usize)?)]
            }
            _ => return Err(op.unsupported()),
        };
        operations.into_iter().for_each(|operation| self.emit(Action::AsyncCopy(operation)));
        Ok(())
    }

    fn transfer(&mut self, op: &mut Opcode<'a>, size: usize) -> Result<Transfer> {
        op.ignore(is_hint);
        if [op.space(), op.space()] != [Space::Shared, Space::Global] {
            return Err(op.unsupported());
        }
        let source_size = match op.operands[3..] {
            [] => self.literal(size as u64),
            [Operand::Literal(size)] => self.literal(size),
            // A predicate here would mean `ignore-src`. Registers keep no types, so the name has to tell.
            [Operand::Name(name)] if name.starts_with("%r") => self.named(name)?,
            _ => return Err(format!("{}: only a source size may follow the size", op.unsupported())),
        };
        self.note_shared_access(size);
        let to = self.base_and_offset(Space::Shared, op.operand(0)?)?;
        Ok(Transfer { to, from: self.base_and_offset(Space::Global, op.operand(1)?)?, size, source_size })
    }
}
