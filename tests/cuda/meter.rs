//! No kernel does more than its job, as the stand-in meters a sample of its blocks.

use situ::options::Pool2dOptions;
use situ::prelude::*;
use situ::{Float, bf16};
use stand_in_control::{Costs, StandIn};

use crate::fixtures::{Gpu, alone};

type Work<E> = (&'static str, fn(&Tensor<Gpu, E>) -> Result<Tensor<Gpu, E>>);

macro_rules! works {
    ($(|$x:ident| $work:expr),* $(,)?) => { &[$((stringify!($work), |$x| $work)),*] };
}

const DRY_RUN: &[(&str, &str)] = &[("STAND_IN_DRY_RUN", "true")];
const SECTOR_BYTES: usize = 32;

fn total(work: impl Fn() -> Result<()>) -> Result<Costs> {
    work()?;
    let (outcome, kernels) = StandIn::find().unwrap().meter(work);
    let add = |sum: Costs, costs: Costs| Costs {
        instructions: sum.instructions + costs.instructions,
        sectors: sum.sectors + costs.sectors,
        needed_sectors: sum.needed_sectors + costs.needed_sectors,
        bank_conflicts: sum.bank_conflicts + costs.bank_conflicts,
        ..sum
    };
    outcome.map(|()| kernels.into_values().fold(Costs::default(), add))
}

/// `passes` is how often its input must be read or its size be written.
fn wasted_sectors<E: Float>(shape: [usize; 2], passes: usize, works: &[Work<E>]) -> Result<Vec<String>> {
    let (x, mut faults) = (Tensor::<Gpu, E>::zeros(shape)?, Vec::new());
    for (name, work) in works {
        let costs = total(|| work(&x).map(drop))?;
        let needed = costs.needed_sectors.min((passes * x.len() * size_of::<E>() / SECTOR_BYTES) as u64);
        if costs.sectors == 0 || 4 * costs.sectors > 5 * needed {
            faults.push(format!(
                "{name} of {} {shape:?} needs {needed}: {costs:?}",
                std::any::type_name::<E>()
            ));
        }
    }
    Ok(faults)
}

fn all_wasted_sectors<E: Float>(shape: [usize; 2]) -> Result<Vec<String>> {
    let reductions: &[Work<E>] =
        works![|x| x.sum(0), |x| x.sum(1), |x| x.max(0), |x| x.transpose(0, 1)?.max(0), |x| x.sum_all()];
    let maps: &[Work<E>] =
        works![|x| x.gelu(), |x| x.transpose(0, 1)?.contiguous(), |x| x.transpose(0, 1)?.relu()];
    let in_two_passes: &[Work<E>] = works![|x| x.cumsum(0), |x| x.cumsum(1), |x| x * x.narrow(0, 0, 1)];
    let rows: &[Work<E>] =
        works![|x| x.softmax(1), |x| x.layer_norm(1.0, 0.0, 1e-5), |x| Tensor::concat(&[x, x], 1)];
    let groups = [(1, reductions), (2, maps), (3, in_two_passes), (4, rows)];
    let faults = groups.map(|(passes, works)| wasted_sectors(shape, passes, works));
    Ok(faults.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

#[test]
fn kernels_touch_at_most_a_quarter_more_sectors_than_they_need() -> Result<()> {
    alone(DRY_RUN, || {
        let mut faults = Vec::new();
        for shape in [[8192, 768], [64, 65_536], [131_072, 64]] {
            faults.extend([all_wasted_sectors::<f32>(shape)?, all_wasted_sectors::<bf16>(shape)?].concat());
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        Ok(())
    })
}

#[test]
fn a_transpose_has_no_bank_conflicts() -> Result<()> {
    alone(DRY_RUN, || {
        let x = Tensor::<Gpu>::zeros([1024, 768])?;
        assert_eq!(total(|| x.transpose(0, 1)?.contiguous().map(drop))?.bank_conflicts, 0);
        Ok(())
    })
}

/// These branch on their data, so they really run.
#[test]
fn instructions_grow_no_faster_than_n_log_n() -> Result<()> {
    // From here on, a scan takes two passes.
    const SIZE: usize = 4096;
    fn ids(x: &Tensor<Gpu>, end: usize) -> Result<Tensor<Gpu, i64>> {
        Tensor::randint(0..end as i64, [x.len()])
    }
    fn images(x: &Tensor<Gpu>) -> Result<Tensor<Gpu>> {
        x.reshape([2, 4, x.len() / 128, 16])
    }
    alone(&[], || {
        let works: &[Work<f32>] = works![
            |x| Ok(x.sort(0)?.0),
            |x| Ok(x.topk(10, 0)?.0),
            |x| Ok(x.topk(x.len() / 2, 0)?.0),
            |x| x.scatter_add(0, ids(x, x.len())?, x),
            |x| x.scatter_add(0, ids(x, 1)?, x),
            |x| x.index_select(0, ids(x, x.len())?)?.sum_all()?.grad(x),
            |x| x.cumsum(0),
            |x| x.softmax(0)?.max_all()?.grad(x),
            |x| nn::BatchNorm2d::new(4)?.forward(images(x)?)?.sum_all()?.grad(x),
            |x| images(x)?.max_pool2d_with(3, Pool2dOptions::new().stride(2))?.sum_all()?.grad(x),
        ];
        let allowed = 10.0 * (10.0 * SIZE as f64).ln() / (SIZE as f64).ln();
        for (name, work) in works {
            let [small, large] = [SIZE, 10 * SIZE].map(|len| {
                let x = Tensor::<Gpu>::randn([len])?.requires_grad();
                total(|| work(&x).map(drop)).map(|costs| costs.instructions as f64)
            });
            let growth = large? / small?;
            assert!(
                growth <= allowed,
                "ten times the elements take {growth} times the instructions in {name}"
            );
        }
        Ok(())
    })
}
