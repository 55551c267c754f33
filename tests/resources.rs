//! Kernels take little memory beside their results, and do without what the system refuses them.

mod support;

use situ::prelude::*;
use support::on_every_device;
use support::process::alone;

on_every_device!(picking_from_a_view_copies_only_what_is_picked, a_stencil_keeps_no_temporary_for_a_tap);

#[device_fn(edge = reflect)]
fn spread(u: situ::Near<2>) -> f32 {
    let mut sum = 0.0;
    for y in -1..=1 {
        for x in -1..=1 {
            sum += u[[y, x]] * u[[y, x]];
        }
    }
    sum
}

fn a_stencil_keeps_no_temporary_for_a_tap<D: Device>() -> Result<()> {
    alone(&[], || {
        let (u, upstream) = (Tensor::<D>::ones([32, 32])?.requires_grad(), Tensor::ones([32, 32])?);
        D::reset_peak_memory()?;
        let (before, bytes) = (D::memory()?.allocated, u.len() * size_of::<f32>());
        let result = spread::map(&u)?;
        assert_eq!(D::memory()?.peak - before, bytes);
        let gradient = result.backward_with(&upstream)?.get(&u)?;
        assert_eq!(D::memory()?.peak - before, 2 * bytes);
        assert_eq!(gradient.sum_all()?.item()?, 2.0 * 9.0 * 32.0 * 32.0);
        Ok(())
    })
}

fn picking_from_a_view_copies_only_what_is_picked<D: Device>() -> Result<()> {
    const ROWS: usize = 500;
    const WIDTH: usize = 24;
    const PICKED: [usize; 3] = [ROWS - 1, 0, 7];
    alone(&[], || {
        let numbers = |shape: [usize; 2]| Tensor::<D>::arange(shape[0] * shape[1])?.reshape(shape);
        let blocks = numbers([2 * ROWS, WIDTH / 2])?.reshape([2, ROWS, WIDTH / 2])?;
        type Element = fn(usize, usize) -> usize;
        let tables: [(Tensor<D>, Element); 4] = [
            (numbers([ROWS, 2 * WIDTH])?.narrow(1, 5, WIDTH)?, |row, column| row * 2 * WIDTH + 5 + column),
            (numbers([WIDTH, ROWS])?.transpose(0, 1)?, |row, column| column * ROWS + row),
            (numbers([ROWS, 1])?.broadcast_to([ROWS, WIDTH])?, |row, _| row),
            (blocks.transpose(0, 1)?, |row, column| (column / 12 * ROWS + row) * 12 + column % 12),
        ];
        let ids = Tensor::<D, i64>::from_slice(&PICKED.map(|row| row as i64), [PICKED.len()])?;
        for (table, element) in tables {
            let expected: Vec<_> = PICKED
                .iter()
                .flat_map(|&row| (0..WIDTH).map(move |column| element(row, column) as f32))
                .collect();
            let check = |pick: &dyn Fn() -> Result<Tensor<D>>| {
                D::reset_peak_memory()?;
                let (before, picked) = (D::memory()?.allocated, pick()?);
                assert_eq!(D::memory()?.peak - before, size_of_val(&expected[..]), "{:?}", table.shape());
                assert_eq!(picked.to_vec()?, expected);
                Result::<()>::Ok(())
            };
            let slice = &table.shape()[1..];
            let each = ids
                .reshape([3, 1])?
                .broadcast_to([3, WIDTH])?
                .contiguous()?
                .reshape([&[3], slice].concat())?;
            check(&|| table.index_select(0, &ids))?;
            check(&|| table.gather(0, &each))?;
            if table.rank() == 2 {
                let mut embedding = nn::Embedding::<D>::new(1, 1)?;
                embedding.weight = Param::new(table.clone());
                check(&|| embedding.forward(&ids))?;
                D::reset_peak_memory()?;
                let (before, _largest) = (D::memory()?.allocated, table.topk(1, 0)?);
                assert!(D::memory()?.peak - before < table.len());
            }
        }
        Ok(())
    })
}

/// Other systems do not enforce a limit on the address space.
#[cfg(target_os = "linux")]
mod under_a_limit {
    use std::process::Command;

    use situ::ErrorKind;

    use super::*;

    /// Runs `test` in a new process that has this many KiB of address space, and asks for this many threads.
    fn limited(kibibytes: usize, threads: usize, test: impl FnOnce() -> Result<()>) -> Result<()> {
        const IS_LIMITED: &str = "SITU_TEST_LIMITED";
        if std::env::var_os(IS_LIMITED).is_some() {
            return test();
        }
        let output = Command::new("sh")
            .args([
                "-c",
                &format!(r#"ulimit -c 0; ulimit -v {kibibytes} && exec "$0" --exact "$1" --nocapture"#),
            ])
            .arg(std::env::current_exe()?)
            .arg(std::thread::current().name().unwrap())
            .envs([(IS_LIMITED, "1"), ("RAYON_NUM_THREADS", &threads.to_string()), ("RUST_BACKTRACE", "0")])
            .output()?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        assert!(
            output.status.success() && stdout.contains("1 passed") && stderr.is_empty(),
            "{stdout}\n{stderr}"
        );
        Ok(())
    }

    #[test]
    fn without_room_for_threads_the_caller_works_alone() -> Result<()> {
        limited(200_000, 128, || {
            let x = Tensor::<Cpu>::ones([512, 512])?;
            assert_eq!((x.matmul(&x)? + 1.0)?.mean_all()?.item()?, 513.0);
            Ok(())
        })
    }

    /// Checks that `work` is refused while tensors fill the memory, and gives only `expected` once the cache does.
    fn needs_memory_of_its_own(expected: f32, work: impl Fn() -> Result<Vec<f32>>) -> Result<()> {
        let mut tensors = Vec::with_capacity(4096);
        for bytes in [1 << 22, 1 << 19, 1 << 16] {
            tensors.extend(std::iter::from_fn(|| Tensor::<Cpu, u8>::zeros([bytes]).ok()));
        }
        // Small results and messages need a little.
        tensors.pop();
        Cpu::empty_cache()?;
        assert_eq!(work().err().map(|error| error.kind()), Some(ErrorKind::OutOfMemory));
        tensors.clear();
        let values = work()?;
        assert!(!values.is_empty() && values.iter().all(|&value| value == expected), "{values:?}");
        Ok(())
    }

    /// For each `name: |input: shape, ..| work => value;`, a test of `work` on tensors of ones.
    macro_rules! short_of_memory {
        ($($name:ident: |$($input:ident: $shape:tt),+| $work:expr => $expected:expr;)*) => {$(
            #[test]
            fn $name() -> Result<()> {
                limited(300_000, 2, || {
                    $(let $input = Tensor::<Cpu>::ones($shape)?;)+
                    needs_memory_of_its_own($expected, || $work.to_vec())
                })
            }
        )*};
    }

    short_of_memory! {
        attention_makes_the_cache_give_way: |q: [8, 64], k: [4096, 64]| q.attention(&k, &k)? => 1.0;
        matmul_makes_the_cache_give_way: |a: [16, 512], b: [512, 256]| a.matmul(&b)? => 512.0;
        convolution_makes_the_cache_give_way: |x: [1, 2048, 9, 9], w: [1, 2048, 3, 3]| x.conv2d(&w)? => 18_432.0;
        a_row_function_makes_the_cache_give_way: |x: [2, 8]| x.layer_norm(1.0, 3.0, 1e-5)? => 3.0;
        reading_back_makes_the_cache_give_way: |x: [1 << 18]| x => 1.0;
    }
}
