//! `ncclDataType_t` and `ncclRedOp_t`.

const INT64: i32 = 4;
const FLOAT32: i32 = 7;
const FLOAT64: i32 = 8;
const SUM: i32 = 0;
const AVG: i32 = 4;

/// Writes the reduction of all ranks' inputs.
pub type Reduction = fn(&[Vec<u8>], &mut [u8]);

/// The bytes of an element, by the number of its type.
pub fn size_of(datatype: i32) -> Option<usize> {
    [1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1].get(usize::try_from(datatype).ok()?).copied()
}

macro_rules! reduction {
    ($type:ty, $add:expr, $term:expr) => {
        |inputs, output| {
            const SIZE: usize = std::mem::size_of::<$type>();
            for (position, element) in output.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
                let values = inputs.iter().map(|input| <$type>::from_ne_bytes(input.as_chunks().0[position]));
                let terms = values.map(|value| $term(value, inputs.len() as $type));
                *element = terms.reduce($add).unwrap_or_default().to_ne_bytes();
            }
        }
    };
}

/// `None` for what the stand-in lacks. As in NCCL, a mean of floats scales each term first.
pub fn reduction(datatype: i32, operation: i32) -> Option<Reduction> {
    Some(match (datatype, operation) {
        (INT64, SUM) => reduction!(i64, i64::wrapping_add, |x, _| x),
        (FLOAT32, SUM) => reduction!(f32, |a, b| a + b, |x, _| x),
        (FLOAT64, SUM) => reduction!(f64, |a, b| a + b, |x, _| x),
        (FLOAT32, AVG) => reduction!(f32, |a, b| a + b, |x, n: f32| x * n.recip()),
        (FLOAT64, AVG) => reduction!(f64, |a, b| a + b, |x, n: f64| x * n.recip()),
        _ => return None,
    })
}
