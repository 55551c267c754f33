//! Compiles and runs the Rust snippets of the manual, as doctests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../README.md",
    device_fn: "device-fn.md",
    distributed: "distributed.md",
    files: "files.md",
    gradients: "gradients.md",
    guide: "guide.md",
    training: "training.md",
    troubleshooting: "troubleshooting.md",
}
