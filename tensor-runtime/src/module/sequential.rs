//! Tuples, arrays and `Vec`s of layers, which run one after the other.

use super::Forward;
use crate::{Device, Result, Tensor};

// These loop rather than fold, since a closure would lose the caller's line.
macro_rules! lists {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<D: Device, E, M: Forward<D, E, E>, $($generics)*> Forward<D, E, E> for $type {
            #[track_caller]
            fn forward(&self, x: &Tensor<D, E>) -> Result<Tensor<D, E>> {
                let mut x = x.clone();
                for layer in self {
                    x = layer.forward(&x)?;
                }
                Ok(x)
            }
        }
    )*};
}

lists! {
    [] Vec<M>;
    [const N: usize] [M; N];
}

macro_rules! tuples {
    ($(($($member:ident $index:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<Dev: Device, In, Out, A: Forward<Dev, In, Out>, $($member: Forward<Dev, Out, Out>),*>
            Forward<Dev, In, Out> for (A, $($member),*)
        {
            #[track_caller]
            #[allow(unused_mut, reason = "a tuple of one has no second layer")]
            fn forward(&self, x: &Tensor<Dev, In>) -> Result<Tensor<Dev, Out>> {
                // Shadowing would keep every layer's result until the end.
                let mut x = self.0.forward(x)?;
                $(x = self.$index.forward(&x)?;)*
                Ok(x)
            }
        }
    )*};
}
tuples! {
    () (B 1) (B 1, C 2) (B 1, C 2, D 3) (B 1, C 2, D 3, E 4) (B 1, C 2, D 3, E 4, F 5)
    (B 1, C 2, D 3, E 4, F 5, G 6) (B 1, C 2, D 3, E 4, F 5, G 6, H 7) (B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8)
    (B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9) (B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10)
    (B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10, L 11)
}
