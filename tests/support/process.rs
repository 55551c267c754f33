//! A process of its own for a test. Memory figures, limits, `Auto` and the environment are shared by all threads.

use std::ffi::OsStr;
use std::io::PipeWriter;
use std::path::PathBuf;
use std::process::Command;

const CHILD: &str = "SITU_TEST_CHILD";

/// Whether this process was started by [`Child`].
pub fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// The current test, run again in a process of its own.
pub struct Child(Command);

impl Child {
    pub fn new() -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).env(CHILD, "1");
        command.env_remove("SITU_DEVICE");
        Self(command)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// Hides every copy of the CUDA libraries but those in `folders`.
    pub fn with_libraries(mut self, folders: &[PathBuf]) -> Self {
        for name in ["VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH", "SITU_CUDA_LIBRARIES", "PATH"] {
            self.0.env_remove(name);
        }
        self.env("HOME", "/nonexistent").env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap())
    }

    /// Does not wait for it. All that it prints goes to `output`.
    pub fn start(mut self, output: PipeWriter) -> std::process::Child {
        self.0.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap()
    }

    /// Fails if the test does. Returns what it wrote to standard error.
    pub fn run(mut self) -> String {
        let output = self.0.output().unwrap();
        let (stdout, stderr) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success() && stdout.contains("1 passed"), "{stdout}\n{stderr}");
        stderr.into_owned()
    }
}

/// Runs `test` in a new process with these variables.
pub fn alone(variables: &[(&str, &str)], test: impl FnOnce() -> situ::Result<()>) -> situ::Result<()> {
    if is_child() {
        return test();
    }
    variables.iter().fold(Child::new(), |child, (name, value)| child.env(name, value)).run();
    Ok(())
}
