//! A panic inside a scope leaves its thread as it was before the scope, and a `Scope` takes them all to another.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use situ::data::{Dataset, Loader};
use situ::options::AdamWOptions;
use situ::prelude::*;
use situ::{ErrorKind, NoGrad, Scope, bf16, f16};

/// The scopes of this thread, as operations show them.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Scopes {
    records_gradients: bool,
    /// A product that `bf16` rounds to 1, and `f16` to 1 + 2⁻⁹.
    product: f32,
    is_resident: bool,
    draws: bool,
}

const EXACT: f32 = 1.0 + 1.0 / 512.0 + 1.0 / 65_536.0;
const NONE: Scopes = Scopes { records_gradients: true, product: EXACT, is_resident: false, draws: true };

/// Leaves the generator where it was.
fn draws() -> Result<bool> {
    let generator = situ::random_state();
    let drawn = Tensor::<Cpu>::rand([4])?.sum_all()?.item()?;
    situ::set_random_state(generator);
    Ok(drawn > 0.0)
}

fn scopes() -> Result<Scopes> {
    let x = Tensor::<Cpu>::full([1, 1], EXACT)?.requires_grad();
    let product = x.matmul(Tensor::<Cpu>::ones([1, 1])?)?;
    Ok(Scopes {
        records_gradients: product.backward().is_ok(),
        product: product.item()?,
        is_resident: x.to::<Auto>().is_err_and(|error| error.kind() == ErrorKind::Transfer),
        draws: draws()?,
    })
}

#[device_fn(resident)]
fn resident<D: Device>(_: &Tensor<D>, work: &dyn Fn()) {
    work();
}

type Enter = fn(&dyn Fn());
type Change = fn(&mut Scopes);

/// Each way into a scope, and what it changes.
const SCOPES: [(Enter, Change); 7] = [
    (|work| situ::no_grad(work), |scopes| scopes.records_gradients = false),
    (
        |work| {
            let _guard = NoGrad::enter();
            work();
        },
        |scopes| scopes.records_gradients = false,
    ),
    (|work| situ::autocast::<bf16, _>(work), |scopes| scopes.product = 1.0),
    (|work| situ::autocast::<f16, _>(work), |scopes| scopes.product = 1.0 + 1.0 / 512.0),
    (|work| resident(&Tensor::<Cpu>::ones([]).unwrap(), work), |scopes| scopes.is_resident = true),
    (|work| situ::without_init(work), |scopes| scopes.draws = false),
    (|work| _ = situ::record_transfers(work), |_| {}),
];

/// A panic that prints nothing, and that no failed assertion is taken for.
struct Planned;

fn give_up() -> ! {
    resume_unwind(Box::new(Planned))
}

fn survive(work: impl FnOnce()) {
    let panic = catch_unwind(AssertUnwindSafe(work)).expect_err("it should have panicked");
    if !panic.is::<Planned>() {
        resume_unwind(panic);
    }
}

fn assert_scopes(changes: &[Change]) {
    let mut expected = NONE;
    changes.iter().for_each(|change| change(&mut expected));
    assert_eq!(scopes().unwrap(), expected);
}

#[test]
fn a_panic_ends_the_scopes_that_it_passes_and_no_others() {
    for (enter_outer, outer) in SCOPES {
        for (enter_inner, inner) in SCOPES {
            survive(|| {
                enter_outer(&|| {
                    survive(|| {
                        enter_inner(&|| {
                            assert_scopes(&[outer, inner]);
                            give_up()
                        });
                    });
                    assert_scopes(&[outer]);
                    give_up()
                });
            });
            assert_scopes(&[]);
        }
    }
}

#[test]
fn a_scope_replaces_all_of_another_threads_own() {
    for (enter_here, here) in SCOPES {
        for (enter_there, there) in SCOPES {
            enter_here(&|| {
                let scope = Scope::current();
                let task = move || {
                    // As a worker is when it steals a task.
                    enter_there(&|| {
                        scope.enter(|| assert_scopes(&[here]));
                        survive(|| scope.enter(give_up));
                        assert_scopes(&[there]);
                    });
                };
                std::thread::spawn(task).join().unwrap();
            });
        }
    }
}

#[test]
fn a_scope_takes_the_recorder_along() {
    let upload = || drop(Tensor::<Auto, u8>::from_slice(&[0; 3], [3]).unwrap());
    let ((), transfers) = situ::record_transfers(|| {
        let scope = Scope::current();
        std::thread::spawn(move || (upload(), scope.enter(upload))).join().unwrap();
    });
    assert_eq!(Vec::from_iter(transfers.iter().map(|transfer| transfer.bytes)), [3]);
}

#[test]
fn a_recorder_outlives_the_panic_of_one_inside_it() {
    let upload = |len| drop(Tensor::<Auto, u8>::from_vec(vec![0; len], [len]).unwrap());
    let ((), transfers) = situ::record_transfers(|| {
        survive(|| {
            situ::record_transfers(|| {
                upload(1);
                give_up()
            });
        });
        upload(2);
    });
    assert_eq!(Vec::from_iter(transfers.iter().map(|transfer| transfer.bytes)), [1, 2]);
}

/// A loader gives each batch a generator and scopes of its own.
#[test]
fn a_dataset_that_panics_leaves_the_generator_and_the_scopes_of_the_loop() -> Result<()> {
    struct Broken;

    impl Dataset for Broken {
        type Batch = Tensor<Cpu>;

        fn len(&self) -> usize {
            1
        }

        fn batch(&self, _: &[usize]) -> Result<Tensor<Cpu>> {
            let _noise = Tensor::<Cpu>::rand([1])?;
            give_up()
        }
    }

    let draw = || Tensor::<Cpu>::rand([4])?.to_vec();
    situ::manual_seed(1);
    let undisturbed = draw()?;
    for (enter, change) in SCOPES {
        situ::manual_seed(1);
        enter(&|| {
            let error = Loader::new(Broken, 1).epoch::<Cpu>(0).next().unwrap().unwrap_err();
            assert!(error.to_string().contains("panicked"), "{error}");
            assert_scopes(&[change]);
        });
        assert_eq!(draw()?, undisturbed);
    }
    Ok(())
}

#[test]
fn a_panic_in_the_middle_of_a_step_changes_no_parameter() -> Result<()> {
    let mut layer = nn::Linear::<Cpu>::new(1, 1)?;
    let gradients = layer.forward(Tensor::<Cpu>::ones([1, 1])?)?.backward()?;
    let before = layer.weight.item()?;
    let options = AdamWOptions::new().decay_if(|name, _| name == "weight" || give_up());
    survive(|| _ = optim::AdamW::with(0.1, options).step(&mut layer, &gradients));
    assert_eq!((layer.weight.item()?, scopes()?), (before, NONE));

    optim::Sgd::new(1.0).step(&mut layer, &gradients)?;
    assert_eq!(layer.weight.item()?, before - 1.0);
    Ok(())
}
