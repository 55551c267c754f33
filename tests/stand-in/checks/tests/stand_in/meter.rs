//! The meter.

use stand_in_control::Costs;

use crate::fixture::{Buffer, Gpu, Launch, Module};

fn module() -> Module {
    Module::new(include_str!("kernels/meter.cu"))
}

/// The costs of work that launches one kernel.
fn costs(gpu: &Gpu, work: impl FnOnce()) -> Costs {
    let kernels = gpu.stand_in.meter(work).1;
    assert_eq!(kernels.len(), 1, "{kernels:?}");
    kernels.into_values().next().unwrap()
}

#[test]
fn a_stride_touches_more_sectors_than_it_needs() {
    let gpu = gpu!();
    let (gather, input, output) =
        (module().kernel("gather"), Buffer::of(&[1f32; 1024]), Buffer::<f32>::unset(32));
    // The store adds four to each.
    for (offset, stride, touched, needed) in
        [(0, 1, 4, 4), (4, 1, 5, 4), (0, 2, 8, 4), (0, 32, 32, 4), (0, 0, 1, 1)]
    {
        let costs = costs(&gpu, || gather.over(1, 32).queue(arguments![input.0 + offset, output, stride]));
        assert_eq!((costs.sectors, costs.needed_sectors), (touched + 4, needed + 4), "{offset}, {stride}");
        assert_eq!((costs.launches, costs.operand_bytes), (1, 4096 + 128));
    }
}

#[test]
fn wide_accesses_conflict_only_within_their_part_of_the_warp() {
    let gpu = gpu!();
    let module = module();
    for (name, stride, conflicts) in [
        ("store_4", 1, 0),
        ("store_4", 2, 1),
        ("store_4", 32, 31),
        ("store_4", 33, 0),
        ("store_8", 1, 0),
        ("store_8", 2, 2),
        ("store_8", 16, 30),
        ("store_16", 1, 0),
        ("store_16", 8, 28),
        ("store_16", 9, 0),
    ] {
        let launch = Launch { shared: 8192, ..module.kernel(name).over(1, 32) };
        assert_eq!(
            costs(&gpu, || launch.queue(arguments![stride])).bank_conflicts,
            conflicts,
            "{name}, {stride}"
        );
    }
    let broadcast = || module.kernel("broadcast").over(1, 32).queue(arguments![Buffer::<i32>::unset(32)]);
    assert_eq!(costs(&gpu, broadcast).bank_conflicts, 0);
}

#[test]
fn async_copies_and_tiles_are_counted() {
    let gpu = gpu!();
    let launch = Launch { shared: 8192, ..module().kernel("load_tiles").over(1, 32) };
    let input = Buffer::of(&[0u8; 8192]);
    for (pitch, expected) in [(1, [16, 16, 0]), (8, [32, 16, 2 * 28]), (9, [32, 16, 0])] {
        let costs = costs(&gpu, || launch.queue(arguments![input, pitch]));
        assert_eq!([costs.sectors, costs.needed_sectors, costs.bank_conflicts], expected, "{pitch}");
    }
}

#[test]
fn each_warp_counts_each_instruction_and_only_inside_the_meter() {
    let gpu = gpu!();
    // `wait_all` is two steps of the executor, and one instruction.
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.entry two() { cp.async.wait_all; ret; }\0";
    let launch = Module::load(ptx.as_bytes()).unwrap().kernel("two").over(3, 33);
    launch.queue(&mut []);
    let ((), kernels) = gpu.stand_in.meter(|| (0..2).for_each(|_| launch.queue(&mut [])));
    assert_eq!(kernels["two"], Costs { launches: 2, instructions: 2 * 3 * 2 * 2, ..Costs::default() });
}

#[test]
fn a_dry_run_is_sampled_and_leaves_memory_alone() {
    let gpu = gpu!("STAND_IN_DRY_RUN" = "true");
    let module = module();
    let (unset, output) = (Buffer::<f32>::unset(32), Buffer::of(&[5f32; 32]));
    for blocks in [1, 1 << 20] {
        let costs =
            costs(&gpu, || module.kernel("gather").over(blocks, 32).queue(arguments![unset, output, 2]));
        assert_eq!([costs.sectors, costs.needed_sectors], [12, 8].map(|sectors| sectors * blocks as u64));
    }
    assert_eq!(output.read(32), [5.0; 32]);
    gpu.assert_no_fault();

    let triangle = Launch { grid: [16, 96, 1], ..module.kernel("triangle").over(1, 32) };
    let (sampled, exact) =
        (costs(&gpu, || triangle.queue(arguments![unset])).sectors, 4 * (16 * 17 / 2) * 96);
    assert!(sampled.abs_diff(exact) < exact / 10, "{sampled} for {exact}");
}
