//! Tensors, parameters, buffers, and Rust's containers of modules, as modules.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use super::{Leaf, Module, MoveTo, Mover, ToDevice, Visitor};
use crate::tensor::State;
use crate::{Buffer, Device, Element, Float, Param, Result, Tensor};

impl<D: Device, E: Element> Module<D> for Tensor<D, E> {
    fn visit(&self, visitor: &mut Visitor<'_>) {
        visitor.leaf(Leaf::Tensor(&self.raw()));
    }

    fn visit_mut(&mut self, visitor: &mut Visitor<'_>) {
        if let State::Value(raw) = &mut self.state {
            visitor.leaf(Leaf::TensorMut(raw));
        }
    }
}

impl<D: Device, E: Element> ToDevice for Tensor<D, E> {}

impl<D: Device, E: Element, T: Device> MoveTo<T> for Tensor<D, E> {
    type Moved = Tensor<T, E>;

    fn move_with(&self, mover: &mut Mover) -> Result<Self::Moved> {
        mover.tensor::<T>(&self.raw()).map(Tensor::new)
    }
}

macro_rules! leaves {
    ($($type:ident<$bound:ident>: $leaf:ident),*) => {$(
        impl<D: Device, E: $bound> Module<D> for $type<D, E> {
            fn visit(&self, visitor: &mut Visitor<'_>) {
                visitor.leaf(Leaf::$leaf(&self.slot));
            }

            fn visit_mut(&mut self, visitor: &mut Visitor<'_>) {
                self.visit(visitor);
            }
        }

        impl<D: Device, E: $bound> ToDevice for $type<D, E> {}

        impl<D: Device, E: $bound, T: Device> MoveTo<T> for $type<D, E> {
            type Moved = $type<T, E>;

            fn move_with(&self, mover: &mut Mover) -> Result<Self::Moved> {
                mover.slot::<T>(&self.slot).map($type::of)
            }
        }
    )*};
}
leaves!(Param<Float>: Parameter, Buffer<Element>: Buffer);

/// `Module` for containers with `iter` and `iter_mut`. `$name` gives a member's name from its number.
macro_rules! collections {
    ($([$($generics:tt)*] $type:ty: $name:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<D: Device, M: Module<D>, $($generics)*> Module<D> for $type {
            fn visit(&self, visitor: &mut Visitor<'_>) {
                for (i, member) in self.iter().enumerate() {
                    visitor.field(&$name(&i), true, |visitor| member.visit(visitor));
                }
            }

            fn visit_mut(&mut self, visitor: &mut Visitor<'_>) {
                for (i, member) in self.iter_mut().enumerate() {
                    visitor.field(&$name(&i), true, |visitor| member.visit_mut(visitor));
                }
            }
        }
    )*};
}

collections! {
    [] Vec<M>: usize::to_string;
    [const N: usize] [M; N]: usize::to_string;
    [] Option<M>: |_| String::new();
}

#[diagnostic::do_not_recommend]
impl<D: Device, M: Module<D>> Module<D> for BTreeMap<String, M> {
    fn visit(&self, visitor: &mut Visitor<'_>) {
        for (key, member) in self {
            visitor.field(key, true, |visitor| member.visit(visitor));
        }
    }

    fn visit_mut(&mut self, visitor: &mut Visitor<'_>) {
        for (key, member) in self {
            visitor.field(key, true, |visitor| member.visit_mut(visitor));
        }
    }
}

macro_rules! pointers {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<D: Device, M: Module<D> + ?Sized> Module<D> for $type {
            fn visit(&self, visitor: &mut Visitor<'_>) {
                (**self).visit(visitor);
            }

            fn visit_mut(&mut self, visitor: &mut Visitor<'_>) {
                (**self).visit_mut(visitor);
            }
        }
    )*};
}
pointers!(Box<M>, &mut M);

impl<D: Device> Module<D> for PhantomData<D> {
    fn visit(&self, _: &mut Visitor<'_>) {}
    fn visit_mut(&mut self, _: &mut Visitor<'_>) {}
}

impl<D: Device> ToDevice for PhantomData<D> {}

impl<D: Device, T: Device> MoveTo<T> for PhantomData<D> {
    type Moved = PhantomData<T>;

    fn move_with(&self, _: &mut Mover) -> Result<Self::Moved> {
        Ok(PhantomData)
    }
}

impl ToDevice for () {}

impl<T: Device> MoveTo<T> for () {
    type Moved = ();

    fn move_with(&self, _: &mut Mover) -> Result<()> {
        Ok(())
    }
}

macro_rules! movable {
    ($([$($generics:tt)*] $type:ty => $moved:ty: |$this:ident, $mover:ident| $body:expr;)*) => {$(
        impl<M: ToDevice $($generics)*> ToDevice for $type {}

        impl<T: Device, M: MoveTo<T> $($generics)*> MoveTo<T> for $type {
            type Moved = $moved;

            fn move_with(&self, $mover: &mut Mover) -> Result<Self::Moved> {
                let $this = self;
                $body
            }
        }
    )*};
}

movable! {
    [] [M] => Vec<M::Moved>: |items, mover| items.iter().map(|item| item.move_with(mover)).collect();
    [] Vec<M> => Vec<M::Moved>: |items, mover| items[..].move_with(mover);
    [, const N: usize] [M; N] => [M::Moved; N]: |items, mover| {
        Ok(items[..].move_with(mover)?.try_into().unwrap_or_else(|_| unreachable!("each item has moved")))
    };
    [] Option<M> => Option<M::Moved>: |item, mover| item.as_ref().map(|item| item.move_with(mover)).transpose();
    [] BTreeMap<String, M> => BTreeMap<String, M::Moved>: |items, mover| {
        items.iter().map(|(key, item)| Ok((key.clone(), item.move_with(mover)?))).collect()
    };
    [] Box<M> => Box<M::Moved>: |item, mover| (**item).move_with(mover).map(Box::new);
    [+ ?Sized] &M => M::Moved: |item, mover| (**item).move_with(mover);
}

macro_rules! tuples {
    ($(($($member:ident $index:tt),+))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<Dev: Device, $($member: Module<Dev>),+> Module<Dev> for ($($member,)+) {
            fn visit(&self, visitor: &mut Visitor<'_>) {
                $(visitor.field(stringify!($index), true, |visitor| self.$index.visit(visitor));)+
            }

            fn visit_mut(&mut self, visitor: &mut Visitor<'_>) {
                $(visitor.field(stringify!($index), true, |visitor| self.$index.visit_mut(visitor));)+
            }
        }

        impl<$($member: ToDevice),+> ToDevice for ($($member,)+) {}

        impl<T: Device, $($member: MoveTo<T>),+> MoveTo<T> for ($($member,)+) {
            type Moved = ($($member::Moved,)+);

            fn move_with(&self, mover: &mut Mover) -> Result<Self::Moved> {
                Ok(($(self.$index.move_with(mover)?,)+))
            }
        }
    )*};
}
tuples! {
    (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10, L 11)
}
