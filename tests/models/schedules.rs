//! Learning-rate schedules.

use situ::optim::Schedule;

use crate::checks::{assert_close, values};
use crate::ports::Port;
use crate::reference::{case, numbers};

fn rates(schedule: Schedule, steps: usize) -> Vec<f64> {
    (0..steps).map(|step| schedule.rate(step)).collect()
}

#[test]
fn cosine_matches_pytorch_with_and_without_warmup() {
    let warmed = Schedule::cosine(0.1, 12).warmup(4).min_rate(0.01);
    for (name, schedule) in [("cosine", Schedule::cosine(0.1, 8)), ("cosine_with_warmup", warmed)] {
        let expected = numbers(case(name));
        assert_close(name, &rates(schedule, expected.len()), &expected, 1e-12);
    }
}

#[test]
fn lines_and_steps_match_pytorch() -> situ::Result<()> {
    let line = Schedule::linear(0.1, 7).min_rate(0.02);
    for (name, schedule) in [("linear", line), ("step", Schedule::step(0.1, 3, 0.5))] {
        let expected = values(&Port("schedule").get::<situ::Cpu>(name)?)?;
        assert_close(name, &rates(schedule, expected.len()), &expected, 1e-8);
    }
    assert_eq!(rates(Schedule::linear(8.0, 5).warmup(1), 7), [4.0, 8.0, 6.0, 4.0, 2.0, 0.0, 0.0]);
    assert_eq!(rates(Schedule::step(8.0, 2, 0.25).warmup(1).min_rate(1.0), 5), [4.0, 8.0, 2.0, 2.0, 1.0]);
    assert_eq!(Schedule::step(8.0, 0, 0.5).rate(usize::MAX), 8.0);
    Ok(())
}

#[test]
fn a_schedule_keeps_its_last_rate() {
    assert_eq!(rates(Schedule::constant(8.0).warmup(3), 5), [2.0, 4.0, 6.0, 8.0, 8.0]);
    assert_eq!(Schedule::cosine(8.0, 10).min_rate(1.0).rate(usize::MAX), 1.0);
}

#[test]
fn a_cosine_with_no_steps_of_its_own_never_divides_by_zero() {
    assert_eq!(rates(Schedule::cosine(8.0, 0), 2), [0.0, 0.0]);
    assert_eq!(rates(Schedule::cosine(8.0, 2).warmup(3), 4), [2.0, 4.0, 6.0, 0.0]);
}
