//! `profile`: what it counts and where, but never how long anything should take.

use std::time::{Duration, Instant};

use serde_json::Value;
use situ::prelude::*;
use situ::{ErrorKind, Profile, Scope, profile};

use crate::harness::assert_fails;
use crate::support::on_every_device;

on_every_device!(
    rows_are_by_operation_line_and_direction,
    time_inside_another_operation_counts_once,
    profiles_nest_and_follow_a_scope,
    the_trace_has_every_call,
);

/// The name, line, direction and calls of each row, in that order.
fn rows(profile: &Profile) -> Vec<(&'static str, u32, bool, usize)> {
    assert!(profile.operations().iter().all(|row| row.location.file() == file!()), "{profile}");
    let mut rows: Vec<_> = profile
        .operations()
        .iter()
        .map(|row| (row.name, row.location.line(), row.is_backward, row.calls))
        .collect();
    rows.sort_unstable();
    rows
}

#[device_fn]
fn cube(x: f32) -> f32 {
    x * x * x
}

fn rows_are_by_operation_line_and_direction<D: Device>() -> Result<()> {
    let (mut layer, x) = (nn::Linear::<D>::new(4, 4)?, Tensor::<D>::ones([2, 3, 4])?);
    let first = line!() + 2;
    let (result, profile) = profile(|| {
        let y = (0..3).try_fold(x, |x, _| layer.forward(x))?;
        let gradients = cube::map(y)?.sum_all()?.backward()?;
        optim::Sgd::new(0.1).step(&mut layer, &gradients)
    });
    let both = |name, line, calls| [(name, line, false, calls), (name, line, true, calls)];
    let expected = [
        &both("cube", first + 1, 1)[..],
        &both("linear", first, 3),
        &[("step", first + 2, false, 1)],
        &both("sum_all", first + 1, 1),
    ];
    assert_eq!(rows(&profile), expected.concat());
    assert!(profile.operations().is_sorted_by(|a, b| a.time >= b.time));

    let (is_gpu, table) = (D::open()? != DeviceId::Cpu, profile.to_string());
    for row in profile.operations().iter().filter(|row| ["cube", "step"].contains(&row.name)) {
        assert!(row.time > Duration::ZERO && row.launches == usize::from(is_gpu), "{profile}");
    }
    assert_eq!((table.lines().count(), table.contains("launches")), (8, is_gpu), "{table}");
    assert!(
        table
            .lines()
            .any(|line| line.starts_with("cube") && line.contains("backward") && line.contains(file!()))
    );
    result
}

fn time_inside_another_operation_counts_once<D: Device>() -> Result<()> {
    let (x, began) = (Tensor::<D>::randn([64, 64])?.requires_grad(), Instant::now());
    let (result, profile) =
        profile(|| situ::recompute((), &x, |(), x| x.matmul(x)?.exp())?.sum_all()?.backward());
    assert!(profile.operations().iter().map(|row| row.time).sum::<Duration>() <= began.elapsed());
    let calls = |name, is_backward| {
        rows(&profile).iter().find(|row| (row.0, row.2) == (name, is_backward)).map(|row| row.3)
    };
    assert_eq!(
        [calls("matmul", false), calls("matmul", true), calls("recompute", true)],
        [Some(2), Some(1), Some(1)]
    );
    assert!(profile.operations().iter().all(|row| row.name != "recompute" || row.launches == 0));
    result.map(drop)
}

fn profiles_nest_and_follow_a_scope<D: Device>() -> Result<()> {
    let x = Tensor::<D>::ones([2])?;
    let (inner, outer) = profile(|| {
        let scope = Scope::current();
        std::thread::scope(|threads| {
            threads.spawn(|| drop(x.sin()));
            threads.spawn(|| scope.enter(|| drop(x.cos())));
        });
        assert!(x.reshape([3]).is_err());
        profile(|| x.exp()).1
    });
    let names = |profile| rows(profile).iter().map(|row| row.0).collect::<Vec<_>>();
    assert_eq!((names(&inner), names(&outer)), (vec!["exp"], vec!["cos", "exp", "reshape"]));
    assert!(outer.operations().contains(&inner.operations()[0]));
    assert!(profile(|| ()).1.operations().is_empty());
    Ok(())
}

fn the_trace_has_every_call<D: Device>() -> Result<()> {
    let (folder, x) = (tempfile::tempdir()?, Tensor::<D>::ones([2])?.requires_grad());
    let (result, profile) = profile(|| x.exp()?.exp()?.backward_with(&x));
    profile.save_trace(folder.path().join("trace.json"))?;
    let trace: Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("trace.json"))?).expect("it is JSON");
    let events = trace["traceEvents"].as_array().expect("it has events");
    for (process, count) in [(0, 4), (1, if D::open()? == DeviceId::Cpu { 0 } else { 4 })] {
        let track: Vec<_> =
            events.iter().filter(|event| event["ph"] == "X" && event["pid"] == process).collect();
        let passes: Vec<_> = track.iter().map(|event| &event["cat"]).collect();
        assert_eq!(passes, ["forward", "forward", "backward", "backward"][..count]);
        assert!(track.is_sorted_by(|a, b| a["ts"].as_f64() <= b["ts"].as_f64()), "{trace}");
        assert!(track.iter().all(|event| event["name"] == "exp" && event["dur"].as_f64() >= Some(0.0)));
    }
    let nowhere = folder.path().join("trace.json/trace.json");
    assert_fails(profile.save_trace(nowhere), ErrorKind::Io, &["trace.json"]);
    result.map(drop)
}
