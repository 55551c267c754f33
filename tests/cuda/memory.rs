//! A full GPU: the cache stays on the card, and gives way to what the driver and cuBLAS need for themselves.

use situ::ErrorKind;
use situ::prelude::*;
use stand_in_control::StandIn;

use crate::fixtures::{Gpu, OtherGpu, alone, assert_mentions};

const MIB: usize = 1 << 20;
const CARD: usize = 32 * MIB;

/// Runs `test` on a small card, with these further variables.
fn on_small_card(variables: &[(&str, &str)], test: impl FnOnce() -> Result<()>) -> Result<()> {
    alone(&[&[("STAND_IN_MEMORY", CARD.to_string().as_str())], variables].concat(), test)
}

fn bytes(len: usize) -> Result<Tensor<Gpu, u8>> {
    Tensor::from_vec(vec![0; len], [len])
}

#[test]
fn a_driver_that_grants_more_than_the_card_has_is_not_asked_for_it() -> Result<()> {
    on_small_card(&[("STAND_IN_OVERCOMMIT", "true")], || {
        drop(bytes(20 * MIB)?);
        let _held = bytes(16 * MIB)?;
        assert_eq!(StandIn::find().unwrap().device(0).live_bytes, 16 * MIB);
        assert_eq!(bytes(18 * MIB).unwrap_err().kind(), ErrorKind::OutOfMemory);
        assert_eq!(bytes(16 * MIB)?.len(), 16 * MIB);
        Ok(())
    })
}

#[test]
fn an_integrated_gpu_gets_what_the_system_grants_beyond_its_free_memory() -> Result<()> {
    on_small_card(&[("STAND_IN_OVERCOMMIT", "true"), ("STAND_IN_INTEGRATED", "true")], || {
        assert_eq!(bytes(CARD + MIB)?.len(), CARD + MIB);
        Ok(())
    })
}

/// Takes all of the card but `spare` MiB and a fraction, in which small results fit.
fn fill(spare: usize) -> Result<Vec<Tensor<Gpu, u8>>> {
    let device = StandIn::find().unwrap().device(0);
    ((spare + 1)..=(CARD - device.live_bytes - device.overhead_bytes) / MIB).map(|_| bytes(MIB)).collect()
}

/// `work` makes twos of a matrix of ones, and its call of `function` comes after `spare` others that need memory.
fn gives_way(function: &str, spare: usize, work: fn(&Tensor<Gpu>) -> Result<Tensor<Gpu>>) -> Result<()> {
    on_small_card(&[("STAND_IN_OVERHEAD", &MIB.to_string())], || {
        let x = Tensor::<Gpu>::from_slice(&[1.0; 4], [2, 2])?;
        let tensors = fill(spare)?;
        let error = work(&x).unwrap_err();
        assert_eq!((error.kind(), error.location().file()), (ErrorKind::OutOfMemory, file!()));
        assert_mentions(error, &["out of memory on cuda:0", "MiB held", function]);

        drop(tensors);
        assert!(Gpu::memory()?.reserved > CARD - 3 * MIB, "the cache does not fill the card");
        assert_eq!(work(&x)?.to_vec()?, [2.0; 4]);
        assert_eq!(StandIn::find().unwrap().faults(), Vec::<String>::new());
        Ok(())
    })
}

#[test]
fn the_cache_gives_way_to_a_module() -> Result<()> {
    gives_way("cuModuleLoadData", 0, |x| x + 1.0)
}

#[test]
fn the_cache_gives_way_to_a_launch() -> Result<()> {
    gives_way("cuLaunchKernel", 1, |x| x + 1.0)
}

#[test]
fn the_cache_gives_way_to_cublas() -> Result<()> {
    gives_way("cublasCreate", 0, |x| x.matmul(x))
}

#[test]
fn any_call_that_runs_out_of_memory_once_is_made_again() -> Result<()> {
    const OUT_OF_MEMORY: u32 = 2;
    const ALLOC_FAILED: u32 = 3;
    alone(&[], || {
        let (stand_in, host) = (StandIn::find().unwrap(), Tensor::<Cpu>::ones([2, 2])?);
        let work = || {
            let x = host.to_async::<Gpu>()?.wait()?;
            let y = (x.matmul(host.to::<Gpu>()?)? + 1.0)?.to::<OtherGpu>()?;
            Ok::<_, situ::Error>([y.to_async::<Cpu>()?.wait()?.to_vec()?, y.to_vec()?])
        };
        let calls = "cuModuleGetFunction cuLaunchKernel cublasGemmStridedBatchedEx cuMemcpyHtoDAsync_v2 \
                     cuMemcpyDtoHAsync_v2 cuMemcpyPeerAsync cuEventCreate";
        for call in calls.split_whitespace() {
            for nth in 1.. {
                stand_in.fail_call(
                    call,
                    nth,
                    if call.starts_with("cublas") { ALLOC_FAILED } else { OUT_OF_MEMORY },
                );
                assert_eq!(work()?, [[3.0; 4]; 2], "{call} {nth}");
                if stand_in.clear_failures() == 0 {
                    assert!(nth > 1, "{call} is never called");
                    break;
                }
            }
        }
        assert_eq!(stand_in.faults(), Vec::<String>::new());
        Ok(())
    })
}

#[test]
fn a_cublas_that_does_not_start_on_an_empty_card_is_not_out_of_memory() -> Result<()> {
    const NOT_INITIALIZED: u32 = 1;
    alone(&[], || {
        let x = Tensor::<Gpu>::from_slice(&[1.0; 4], [2, 2])?;
        StandIn::find().unwrap().fail_call("cublasCreate_v2", 1, NOT_INITIALIZED);
        assert_eq!(x.matmul(&x).unwrap_err().kind(), ErrorKind::Driver);
        Ok(())
    })
}
