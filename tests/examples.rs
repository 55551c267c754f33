//! The examples, run as a user runs them.

mod support;

use std::path::Path;
use std::process::Command;

use situ::prelude::*;

/// `cargo test` builds the examples next to the tests. When only this test was asked for, it has not.
fn example(name: &str) -> Command {
    let profile = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    let program = profile.join("examples").join(format!("{name}{}", std::env::consts::EXE_SUFFIX));
    assert!(program.exists(), "{} is missing: run `cargo build --examples` first", program.display());
    Command::new(program)
}

/// What a command prints. It must succeed.
fn printed_by(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// What `train` prints, and the chart that it writes.
fn train(arguments: &[&str]) -> Result<(String, String)> {
    let folder = tempfile::tempdir()?;
    let printed = printed_by(example("train").args(arguments).current_dir(&folder))?;
    Ok((printed, std::fs::read_to_string(folder.path().join("loss.svg"))?))
}

fn number_after(prefix: &str, printed: &str) -> f64 {
    printed.lines().find_map(|line| line.strip_prefix(prefix)).expect(printed).parse().unwrap()
}

#[test]
fn train_reaches_96_percent_with_its_defaults() -> Result<()> {
    let (printed, chart) = train(&["--device", "cpu"])?;
    assert!(number_after("test accuracy: ", printed.lines().last().unwrap()) >= 0.96, "{printed}");
    assert!(chart.contains("<polyline"));
    Ok(())
}

/// With `--device option`, an epoch runs on `D` and gives the loss of the CPU.
fn train_follows_the_cpu<D: Device>(option: &str) -> Result<()> {
    if support::is_present::<D>() {
        let epoch = |device| train(&["--device", device, "--epochs", "1"]).map(|(printed, _)| printed);
        let (gpu, cpu) = (epoch(option)?, epoch("cpu")?);
        assert!(gpu.starts_with(&format!("training on {} ", D::open()?)), "{gpu}");
        assert!((number_after("epoch 1: loss ", &gpu) - number_after("epoch 1: loss ", &cpu)).abs() < 1e-3);
    }
    Ok(())
}

#[test]
fn train_on_the_first_gpu_follows_the_cpu() -> Result<()> {
    train_follows_the_cpu::<Cuda<0>>("cuda")
}

#[test]
fn train_on_the_second_gpu_follows_the_cpu() -> Result<()> {
    train_follows_the_cpu::<Cuda<1>>("cuda:1")
}

#[test]
fn train_on_a_missing_gpu_ends_with_a_sentence() -> Result<()> {
    let output = example("train").args(["--device", "cuda:99"]).output()?;
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("Error: cuda:99 is unavailable: "));
    Ok(())
}

/// Writes made-up images and labels under the names of Fashion-MNIST.
fn write_clothes(folder: &Path, part: &str, count: u8) -> Result<()> {
    let header = |shape: &[u8]| {
        let sizes = shape.iter().flat_map(|&size| u32::from(size).to_be_bytes());
        [0, 0, 8, shape.len() as u8].into_iter().chain(sizes).collect::<Vec<_>>()
    };
    let pixels = (0..usize::from(count) * 28 * 28).map(|i| (i % 251) as u8).collect();
    let labels = (0..count).map(|i| i % 10).collect();
    std::fs::write(
        folder.join(format!("{part}-images-idx3-ubyte")),
        [header(&[count, 28, 28]), pixels].concat(),
    )?;
    Ok(std::fs::write(folder.join(format!("{part}-labels-idx1-ubyte")), [header(&[count]), labels].concat())?)
}

#[test]
fn fashion_mnist_resumes_to_the_files_of_an_unbroken_run() -> Result<()> {
    let folder = tempfile::tempdir()?;
    write_clothes(folder.path(), "train", 70)?;
    write_clothes(folder.path(), "t10k", 4)?;
    let run = |arguments: &str| {
        let arguments = ["--device", "cpu", "--data", "."].into_iter().chain(arguments.split(' '));
        printed_by(example("fashion_mnist").args(arguments).current_dir(&folder))
    };
    run("--checkpoints whole --epochs 2 --seed 7")?;
    run("--checkpoints broken --epochs 1 --seed 7")?;
    let printed = run("--checkpoints broken --epochs 2 --resume")?;
    assert!(!printed.contains("epoch 1: ") && printed.contains("epoch 2: "), "{printed}");
    for name in ["model-2", "optimizer-2", "progress"] {
        let read = |run| std::fs::read(folder.path().join(format!("{run}/{name}.safetensors")));
        assert!(read("whole")? == read("broken")?, "{name} differs");
    }
    Ok(())
}

#[test]
fn fashion_mnist_without_its_data_says_where_to_get_it() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let output = example("fashion_mnist").arg("--data").arg(folder.path()).output()?;
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("dataset-fashion-mnist"));
    Ok(())
}

#[test]
fn model_parallel_on_two_gpus_follows_the_cpu() -> Result<()> {
    if support::is_present::<Cuda<1>>() {
        let run = |split| printed_by(example("model_parallel").args(["--split", split, "--steps", "10"]));
        let (two, one) = (run("two-gpus")?, run("cpu")?);
        assert!((number_after("step 10: loss ", &two) - number_after("step 10: loss ", &one)).abs() < 1e-3);
        assert!(two.contains("cuda:0 -> cuda:1") && two.contains("cuda:1 -> cuda:0"), "{two}");
    }
    Ok(())
}

#[test]
fn out_of_memory_halves_its_batch_and_goes_on() -> Result<()> {
    let printed =
        printed_by(example("out_of_memory").args(["--limit", "4", "--batch", "1024", "--steps", "2"]))?;
    assert!(
        printed.contains("a batch of 1024 does not fit") && printed.contains("step 2: loss"),
        "{printed}"
    );
    Ok(())
}

#[test]
fn compare_devices_has_both_rows_for_each_device() -> Result<()> {
    let printed =
        printed_by(example("compare_devices").args(["--size", "8", "--examples", "4", "--repeats", "1"]))?;
    let devices = 1 + situ::cuda::device_count().min(4);
    assert_eq!([" matmul ", " epoch "].map(|task| printed.matches(task).count()), [devices; 2], "{printed}");
    Ok(())
}

#[test]
fn custom_kernel_shows_three_kernels_that_agree_with_their_unfused_forms() -> Result<()> {
    let printed = printed_by(example("custom_kernel").args(["--rows", "2"]))?;
    for name in ["mish", "huber", "rms_norm"] {
        assert!(printed.contains(&format!("KERNEL situ_{name}(")), "{printed}");
        let report = format!("{name}: the gradient check passed, and the unfused form is within ");
        assert!(number_after(&report, &printed) < 1e-5, "{printed}");
    }
    Ok(())
}

#[test]
fn data_parallel_resumes_and_follows_one_process() -> Result<()> {
    let Some(mpi) = support::mpi_prefix("SITU_TEST_MPICH") else { return Ok(()) };
    let folder = tempfile::tempdir()?;
    // Three ranks share the examples and each batch evenly.
    let in_three = |epochs, checkpoints| {
        let mut command = Command::new(mpi.join("bin/mpiexec"));
        command.args(["-n", "3"]).arg(example("data_parallel").get_program()).current_dir(&folder);
        printed_by(command.args(["--device", "cpu", "--epochs", epochs, "--checkpoints", checkpoints]))
    };
    let alone = printed_by(example("data_parallel").args(["--device", "cpu", "--epochs", "4"]))?;
    let (unbroken, _, resumed) =
        (in_three("4", "unbroken")?, in_three("2", "broken")?, in_three("4", "broken")?);
    assert!(resumed.starts_with("training on cpu after epoch 2, in a world of 3\n"), "{resumed}");
    for line in ["epoch 4: loss ", "test accuracy: "] {
        assert!(
            (number_after(line, &unbroken) - number_after(line, &alone)).abs() < 1e-5,
            "{unbroken}{alone}"
        );
    }
    assert!(number_after("test accuracy: ", &resumed) > 0.9, "{resumed}");
    let weights = |run: &str| std::fs::read(folder.path().join(run).join("model-4.safetensors"));
    assert!(weights("broken")? == weights("unbroken")?);
    Ok(())
}

#[test]
fn transfers_finds_the_copy_in_each_step_and_then_does_not() -> Result<()> {
    let printed = printed_by(&mut example("transfers"))?;
    let counts: Vec<_> = printed.lines().filter_map(|line| Some(line.split_once(" × ")?.0.trim())).collect();
    assert_eq!(counts, ["50", "1", "1", "1"], "{printed}");
    Ok(())
}

#[test]
fn mismatch_shows_an_error_and_a_fix_for_each_mistake() -> Result<()> {
    let printed = printed_by(&mut example("mismatch"))?;
    assert_eq!(["\n    error", "The fix:"].map(|part| printed.matches(part).count()), [9, 9], "{printed}");
    Ok(())
}

#[test]
fn pinn_comes_close_to_the_exact_solution() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let options = ["--device", "cpu", "--steps", "400", "--viscosity", "0.1"];
    let printed = printed_by(example("pinn").args(options).current_dir(&folder))?;
    assert!(number_after("relative error: ", &printed) < 0.05, "{printed}");
    let chart = std::fs::read_to_string(folder.path().join("pinn.svg"))?;
    assert!(["exact", "learned", "<polyline"].iter().all(|part| chart.contains(part)));
    Ok(())
}

#[test]
fn wave_finds_the_obstacle() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let printed = printed_by(
        example("wave").args(["--device", "cpu", "--size", "40", "--steps", "30"]).current_dir(&folder),
    )?;
    assert!(number_after("relative error: ", &printed) < 0.7, "{printed}");
    let picture = std::fs::read_to_string(folder.path().join("wave.svg"))?;
    assert!(
        picture.contains("true medium")
            && picture.contains("recovered")
            && picture.matches("<rect").count() > 3200
    );
    Ok(())
}
