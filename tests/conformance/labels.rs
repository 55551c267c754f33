//! Labels and indices: a bad one is an error before anything runs, and the next call works.

use situ::ErrorKind::{IndexOutOfRange, Shape};
use situ::options::CrossEntropyOptions;
use situ::{Device, Result, Tensor, record_transfers};

use crate::harness::{Random, assert_close, assert_fails, vector};
use crate::support::on_every_device;

on_every_device!(
    labels_that_count_from_one_get_a_hint,
    a_negative_label_is_named_and_not_wrapped,
    labels_need_the_shape_of_the_examples,
    every_integer_type_gives_one_loss,
    ids_are_checked_at_their_full_width,
    gather_and_scatter_name_the_bad_id,
    ignored_labels_add_nothing,
    no_way_of_making_ids_escapes_the_check,
    ids_with_known_bounds_are_not_read_back,
    bounds_survive_arithmetic,
    arithmetic_never_hides_a_bad_id,
    a_check_that_must_read_takes_a_few_bytes,
    classes_on_another_axis_get_the_permutation,
);

fn labels_that_count_from_one_get_a_hint<D: Device>() -> Result<()> {
    let (logits, labels) = (Tensor::<D>::zeros([3, 3])?, vector::<D, i64>(&[1, 2, 3])?);
    let words = ["label 3", "position 2", "0..=2", "count from 1"];
    assert_fails(logits.cross_entropy(&labels), IndexOutOfRange, &words);
    assert_close(&logits.cross_entropy(labels - 1)?, &[3_f64.ln()]);
    Ok(())
}

fn a_negative_label_is_named_and_not_wrapped<D: Device>() -> Result<()> {
    let (logits, labels) = (Tensor::<D>::zeros([3, 3])?, vector::<D, i32>(&[0, -1, 2])?);
    assert_fails(logits.cross_entropy(&labels), IndexOutOfRange, &["label -1", "ignore_index"]);
    let options = CrossEntropyOptions::new().ignore_index(-100);
    assert_fails(logits.cross_entropy_with(&labels, options), IndexOutOfRange, &["label -1"]);
    Ok(())
}

fn labels_need_the_shape_of_the_examples<D: Device>() -> Result<()> {
    let (logits, labels) = (Tensor::<D>::zeros([4, 3])?, Tensor::<D, i64>::zeros([4, 1])?);
    assert_fails(logits.cross_entropy(labels), Shape, &["[4, 1]", "[4]"]);
    Ok(())
}

fn every_integer_type_gives_one_loss<D: Device>() -> Result<()> {
    let (logits, labels) =
        (vector::<D, f32>(&[0., 1., 0., 3.])?.reshape([2, 2])?, vector::<D, i64>(&[1, 0])?);
    let expected = [((-1_f64).exp().ln_1p() + 3_f64.exp().ln_1p()) / 2.];
    assert_close(&logits.cross_entropy(&labels)?, &expected);
    assert_close(&logits.cross_entropy(labels.cast::<i32>())?, &expected);
    assert_close(&logits.cross_entropy(labels.cast::<u32>())?, &expected);
    assert_close(&logits.cross_entropy(labels.cast::<u8>())?, &expected);
    Ok(())
}

fn ids_are_checked_at_their_full_width<D: Device>() -> Result<()> {
    let table = Tensor::<D>::arange(10)?;
    for id in [10, 4_294_967_297, -1, i64::MIN, i64::MAX] {
        let ids = vector::<D, i64>(&[0, 1, id])?;
        assert_fails(table.index_select(0, ids), IndexOutOfRange, &[&format!("index {id} at position 2")]);
    }
    assert_eq!(table.index_select(0, vector::<D, i64>(&[9]))?.item()?, 9.);
    Ok(())
}

fn gather_and_scatter_name_the_bad_id<D: Device>() -> Result<()> {
    let (x, ids) = (vector::<D, f32>(&[10., 20., 30.])?, vector::<D, u32>(&[0, 3])?);
    let words = ["index 3", "position 1", "axis 0"];
    assert_fails(x.gather(0, &ids), IndexOutOfRange, &words);
    assert_fails(x.scatter_add(0, &ids, 1.), IndexOutOfRange, &words);
    assert_fails(x.narrow(0, 0, 0)?.gather(0, &ids), IndexOutOfRange, &["index 0", "size 0"]);
    assert_eq!(x.to_vec()?, [10., 20., 30.]);
    Ok(())
}

fn ignored_labels_add_nothing<D: Device>() -> Result<()> {
    let logits = Tensor::<D>::zeros([2, 2])?.requires_grad();
    for (first, expected, gradient) in [(0, 2_f64.ln(), [-0.5, 0.5, 0., 0.]), (-100, 0., [0.; 4])] {
        let options = CrossEntropyOptions::new().ignore_index(-100);
        let loss = logits.cross_entropy_with(vector::<D, i64>(&[first, -100]), options)?;
        assert_close(&loss, &[expected]);
        assert_close(&loss.backward()?.get(&logits)?, &gradient);
    }
    Ok(())
}

fn no_way_of_making_ids_escapes_the_check<D: Device>() -> Result<()> {
    let (table, good) = (Tensor::<D>::zeros([3])?, vector::<D, i64>(&[0, 2])?);
    let (bad, mut overwritten) = (vector::<D, i64>(&[1, 3])?, good.clone());
    overwritten.assign(0, 1, bad.narrow(0, 1, 1))?;
    let made = [
        &good + 1,
        good.neg(),
        good.sum(0)? * 2,
        good.add(&good)?.cumsum(0),
        Tensor::concat(&[&good, &bad], 0),
        bad.index_select(0, vector::<D, u8>(&[1])),
        good.scatter_add(0, vector::<D, u8>(&[1]), 1),
        good.eq(0)?.select(&good, &bad),
        vector::<D, i64>(&[-1])?.cast::<u8>()?.cast(),
        vector::<D, f32>(&[f32::NAN])?.cast(),
        Tensor::<D>::arange(4)?.argmax(0),
        Tensor::arange(4),
        Tensor::randint(3..5, [1]),
        Tensor::full([1], 3),
        Ok(overwritten),
    ];
    for ids in made {
        assert_fails(table.index_select(0, ids?), IndexOutOfRange, &[]);
    }
    // Bounds that are wider than a view's values must not refuse it.
    assert_eq!(table.index_select(0, bad.narrow(0, 0, 1))?.item()?, 0.);
    Ok(())
}

fn ids_with_known_bounds_are_not_read_back<D: Device>() -> Result<()> {
    let (logits, labels) = (Tensor::<D>::zeros([2, 3])?, vector::<D, i64>(&[2, 0])?);
    let padded = vector::<D, i64>(&[-100, 2])?;
    let (result, transfers) = record_transfers(|| {
        let made = [
            logits.argmax(1),
            Tensor::arange(2),
            Tensor::randint(0..3, [2]),
            labels.cast::<u8>()?.cast(),
            Tensor::stack(&[&labels, &labels], 1)?.narrow(1, 1, 1)?.reshape([2]),
            labels.index_select(0, Tensor::<D, i32>::arange(2)),
        ];
        made.into_iter().try_for_each(|labels| logits.cross_entropy(labels).map(drop))?;
        logits.cross_entropy_with(&padded, CrossEntropyOptions::new().ignore_index(-100))
    });
    assert_eq!(transfers, []);
    assert_close(&result?, &[3_f64.ln()]);
    Ok(())
}

fn bounds_survive_arithmetic<D: Device>() -> Result<()> {
    let (table, ids) = (Tensor::<D>::arange(1001)?, Tensor::<D, i64>::arange(1000)?);
    let padded = vector::<D, i64>(&[-99, 1, 3])?;
    let (result, transfers) = record_transfers(|| {
        let made = [
            &ids + 1,
            999 - &ids,
            ids.div(2)? * 2,
            ids.div(2)? + ids.div(3)?,
            ids.sub(500)?.abs(),
            ids.neg()?.relu(),
            ids.mul(7)?.clamp(0, 1000),
            ids.gt(5)?.select(&ids, 1000),
        ];
        made.into_iter().try_for_each(|ids| table.index_select(0, ids).map(drop))?;
        Tensor::<D>::zeros([3, 3])?
            .cross_entropy_with(padded - 1, CrossEntropyOptions::new().ignore_index(-100))
    });
    assert_eq!(transfers, []);
    assert_close(&result?, &[3_f64.ln()]);
    Ok(())
}

fn arithmetic_never_hides_a_bad_id<D: Device>() -> Result<()> {
    const NUMBERS: [i32; 9] = [0, 1, 2, 3, 5, -1, -2, i32::MAX, i32::MIN];
    let (table, mut random) = (Tensor::<D>::zeros([6])?, Random(1));
    for _ in 0..if D::open()? == situ::DeviceId::Cpu { 3000 } else { 100 } {
        let mut draw = || vector::<D, i32>(&[(); 3].map(|()| NUMBERS[random.below(9).min(random.below(9))]));
        let (mut ids, other) = (draw()?, draw()?);
        for _ in 0..=random.below(2) {
            let number = NUMBERS[random.below(9)];
            ids = match random.below(13) {
                0 => &ids + number,
                1 => i64::from(number) - &ids,
                2 => &ids * number,
                3 => &ids / number,
                4 => &ids + &other,
                5 => &ids * &other,
                6 => &ids / &other,
                7 => ids.clamp(&other, number),
                8 => ids.abs(),
                9 => ids.neg(),
                10 => ids.sign(),
                11 => ids.maximum(&other)?.relu(),
                _ => other.gt(1)?.select(&ids, number),
            }?;
        }
        let values = ids.to_vec()?;
        assert_eq!(
            table.index_select(0, &ids).is_ok(),
            values.iter().all(|id| (0..6).contains(id)),
            "{values:?}"
        );
    }
    Ok(())
}

fn a_check_that_must_read_takes_a_few_bytes<D: Device>() -> Result<()> {
    let ids = Tensor::<D>::arange(1000)?.cast::<i64>()?.to::<situ::Auto>()?.reshape([10, 100])?;
    let bytes_read = |len| {
        let (result, transfers) =
            record_transfers(|| Tensor::<situ::Auto>::zeros([len])?.index_select(0, &ids));
        (
            result.err().map(|error| error.to_string()),
            transfers.iter().map(|transfer| transfer.bytes).sum::<usize>(),
        )
    };
    assert_eq!(bytes_read(1000), (None, 16));
    let (error, bytes) = bytes_read(998);
    assert!(bytes == 32 && error.is_some_and(|text| text.contains("index 998 at position 998 ([9, 98])")));

    let (logits, labels) = (Tensor::<D>::zeros([3, 2])?, vector::<D, f32>(&[-100., 1., -1.])?.cast::<i64>()?);
    let options = CrossEntropyOptions::new().ignore_index(-100);
    assert_fails(logits.cross_entropy_with(&labels, options), IndexOutOfRange, &["label -1 at position 2"]);
    Ok(())
}

fn classes_on_another_axis_get_the_permutation<D: Device>() -> Result<()> {
    let (logits, labels) = (Tensor::<D>::zeros([2, 3, 4, 5])?, Tensor::<D, i64>::zeros([2, 4, 5])?);
    assert_fails(logits.cross_entropy(&labels), Shape, &["must be last", "logits.permute([0, 2, 3, 1])?"]);
    assert_close(&logits.permute([0, 2, 3, 1])?.cross_entropy(&labels)?, &[3_f64.ln()]);
    assert_fails(logits.cross_entropy(logits.cast::<i64>()), Shape, &["argmax(-1)"]);
    Ok(())
}
