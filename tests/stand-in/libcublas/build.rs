//! Gives the library NVIDIA's soname. Like NVIDIA's, it leaves the process when it is closed.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcublas.so.13");
}
