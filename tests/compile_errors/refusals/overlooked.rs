//! A field that may hold parameters, and that the derive would pass over, is a warning.
#![deny(warnings)]
#![allow(dead_code)]

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use situ::prelude::*;

#[derive(Module)]
struct Residual<D: Device, M> {
    inner: M, // refused
    more: Vec<Option<Box<M>>>, // refused
    gain: Param<D>,
}

type Head = nn::Linear<Cpu>;
type Shared = Arc<Mutex<Head>>;

struct Opaque(Head);

trait Layer {}

#[derive(Module)]
#[module(no_move)]
struct Hidden<D: Device> {
    aliased: Head, // refused
    shared: Shared, // refused
    opaque: Opaque, // refused
    erased: Box<dyn Layer>, // refused
    gain: Param<D>,
}

#[derive(Clone)]
struct Config<E>(E);

#[derive(Module)]
#[module(no_move)]
struct Harmless<'a, D: Device, E: situ::Float, F: Fn(f32) -> f32, M: Module<D>, S> {
    inner: M,
    #[module(skip)]
    skipped: S,
    marker: PhantomData<S>,
    config: Config<E>,
    activation: F,
    hook: Box<dyn Fn(f32)>,
    name: &'a str,
    sizes: HashMap<String, [usize; 2]>,
    calls: Arc<AtomicUsize>,
    log: Mutex<Vec<f32>>,
    gain: Param<D, E>,
}

fn main() {}
