//! When memory runs out or the driver fails, nothing is lost and the program goes on.

use situ::ErrorKind;
use situ::prelude::*;
use stand_in_control::StandIn;

use crate::fixtures::{Gpu, Training, alone, assert_mentions, require};

const MIB: usize = 1 << 20;

/// Fails each allocation of step number `steps_before + 1` in turn.
fn sweep(steps_before: usize) -> Result<()> {
    let stand_in = StandIn::find().unwrap();
    let prepared = || {
        let mut training = Training::<Gpu>::new()?;
        (0..steps_before).try_for_each(|_| training.step().map(drop)).map(|()| training)
    };
    let mut unbroken = prepared()?;
    _ = unbroken.step()?;
    for nth in 1.. {
        let mut training = prepared()?;
        // A second owner of the weights makes the update allocate too.
        let (weights, _shared) = (training.weights()?, training.layers.state_dict());
        Gpu::empty_cache()?;
        let (allocated, live) = (Gpu::memory()?.allocated, stand_in.device(0).live_bytes);
        stand_in.fail_allocations_from(nth);
        let result = training.step().map(drop);
        if stand_in.clear_failures() == 0 {
            assert!(result.is_ok() && nth > 10, "{result:?} at allocation {nth}");
            break;
        }
        assert_eq!(result.unwrap_err().kind(), ErrorKind::OutOfMemory);
        assert_eq!(training.weights()?, weights, "allocation {nth}");
        _ = training.step()?;
        assert_eq!(training.weights()?, unbroken.weights()?, "allocation {nth}");

        drop((training, _shared));
        let _same_as_before = prepared()?;
        Gpu::empty_cache()?;
        assert_eq!(
            (Gpu::memory()?.allocated, stand_in.device(0).live_bytes),
            (allocated, live),
            "allocation {nth}"
        );
    }
    assert_eq!(stand_in.faults(), Vec::<String>::new());
    Ok(())
}

#[test]
fn failing_each_allocation_of_a_step_leaks_nothing_and_changes_no_weight() -> Result<()> {
    alone(&[], || sweep(0).and_then(|()| sweep(2)))
}

#[test]
fn a_full_gpu_empties_the_cache_and_tries_once_more() -> Result<()> {
    alone(&[("STAND_IN_MEMORY", &(16 * MIB).to_string())], || {
        drop(Tensor::<Gpu, u8>::zeros([10 * MIB])?);
        assert_eq!((Gpu::memory()?.allocated, Gpu::memory()?.reserved), (0, 10 * MIB));
        let held = Tensor::<Gpu, u8>::ones([8 * MIB])?;
        assert_eq!(Gpu::memory()?.reserved, 8 * MIB);

        let error = Tensor::<Gpu, u8>::zeros([9 * MIB]).unwrap_err();
        assert_eq!((error.kind(), error.location().file()), (ErrorKind::OutOfMemory, file!()));
        assert_mentions(
            error,
            &[
                "cuda:0",
                "asked for 9437184 bytes",
                "8388608 bytes (8.0 MiB) held",
                "8388608 bytes (8.0 MiB) free",
            ],
        );
        assert_eq!(held.narrow(0, 0, 3)?.to_vec()?, [1; 3]);
        drop(held);
        Gpu::empty_cache()?;
        assert_eq!(StandIn::find().unwrap().device(0).live_bytes, 0);
        Ok(())
    })
}

#[test]
fn a_limit_holds_under_every_name_of_its_gpu_and_for_no_other() -> Result<()> {
    alone(&[], || {
        Auto::set_memory_limit(Some(MIB))?;
        assert_eq!(Tensor::<Gpu>::zeros([MIB]).unwrap_err().kind(), ErrorKind::OutOfMemory);
        assert_eq!(Tensor::<Cuda<1>>::zeros([MIB])?.len(), MIB);
        Ok(())
    })
}

#[test]
fn a_failed_call_of_the_driver_is_an_error_and_the_next_call_works() -> Result<()> {
    alone(&[], || {
        const INVALID_VALUE: u32 = 1;
        let (stand_in, host) = (StandIn::find().unwrap(), Tensor::<Cpu>::ones([2, 2])?);
        let work = || {
            let x = host.to_async::<Gpu>()?.wait()?;
            let y = x.matmul(host.cuda::<0>())?.sqrt()?.pow(2.0)?.round()?.cuda::<1>()?;
            Ok::<_, situ::Error>((y.to_async::<Cpu>()?.wait()?.to_vec()?, y.to_vec()?))
        };
        let calls = "cuModuleGetFunction cublasCreate_v2 cublasGemmStridedBatchedEx cuLaunchKernel cuMemcpyHtoDAsync_v2 \
                     cuMemcpyDtoHAsync_v2 cuMemcpyPeerAsync cuEventCreate cuEventRecord cuStreamWaitEvent cuEventSynchronize";
        for call in calls.split_whitespace() {
            for nth in 1.. {
                stand_in.fail_call(call, nth, INVALID_VALUE);
                let result = work();
                if stand_in.clear_failures() == 0 {
                    assert!(nth > 1 || call.starts_with("cublasCreate"), "{call} is never called");
                    break;
                }
                // Some failures have a second way round them.
                match result {
                    Ok(values) => assert_eq!(values, (vec![2.0; 4], vec![2.0; 4]), "{call} {nth}"),
                    Err(error) => {
                        assert_eq!((error.kind(), error.location().file()), (ErrorKind::Driver, file!()))
                    }
                }
                assert_eq!(work()?, (vec![2.0; 4], vec![2.0; 4]), "after {call} {nth}");
            }
        }
        assert_eq!(stand_in.faults(), Vec::<String>::new());
        Ok(())
    })
}

#[test]
fn a_status_that_is_newer_than_the_bindings_is_reported_by_its_number() -> Result<()> {
    alone(&[], || {
        let (stand_in, x) = (StandIn::find().unwrap(), Tensor::<Gpu>::ones([2, 2])?);
        for call in ["cuLaunchKernel", "cublasGemmStridedBatchedEx"] {
            stand_in.fail_call(call, 1, 70_001);
            let error = x.matmul(&x + 1.0).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Driver);
            assert_mentions(error, &[call, "70001"]);
        }
        assert_eq!(x.matmul(&x)?.to_vec()?, [2.0; 4]);
        Ok(())
    })
}

/// This one runs on a real GPU too.
#[test]
fn a_good_step_follows_running_out_of_memory_and_a_bad_label() -> Result<()> {
    require!(Gpu);
    let mut training = Training::<Gpu>::new()?;
    let first = training.step()?.item()?;
    let too_much = situ::cuda::properties(0)?.total_memory + 1;
    assert_eq!(Tensor::<Gpu, u8>::zeros([too_much]).unwrap_err().kind(), ErrorKind::OutOfMemory);
    let bad_labels = Tensor::<Gpu, i64>::from_slice(&[1, 2, 3], [3])?;
    assert_eq!(
        Tensor::<Gpu>::zeros([3, 3])?.cross_entropy(&bad_labels).unwrap_err().kind(),
        ErrorKind::IndexOutOfRange
    );
    assert!(training.step()?.item()? < first);
    Ok(())
}
