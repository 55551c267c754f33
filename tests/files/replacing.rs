//! Whatever happens to a save, the old file stays whole.

use std::fs;
use std::io::{BufRead, BufReader};
use std::time::Duration;

use situ::io::Archive;
use situ::prelude::*;
use situ::{ErrorKind, StateDict};

use crate::support::process::Child;
use crate::{Scratch, assert_refused};

const TARGET: &str = "SITU_TEST_SAVE_TO";

fn filled(len: usize, value: f32) -> Result<StateDict<Cpu>> {
    let mut state = StateDict::new();
    state.insert("x", Tensor::full([len], value)?);
    Ok(state)
}

#[test]
fn a_refused_save_leaves_the_old_file_and_nothing_else() -> Result<()> {
    let (scratch, mut state) = (Scratch::new()?, filled(1, 1.0)?);
    let path = scratch.file("model", "old")?;
    state.insert("__metadata__", Tensor::<Cpu>::zeros([1])?);
    assert_refused(state.save(&path), ErrorKind::InvalidArgument, &path, &["__metadata__"]);
    assert_eq!((fs::read_to_string(&path)?.as_str(), fs::read_dir(&scratch.0)?.count()), ("old", 1));
    Ok(())
}

#[test]
fn a_save_needs_a_folder_and_does_not_replace_one() -> Result<()> {
    let (scratch, state) = (Scratch::new()?, filled(1, 1.0)?);
    let path = scratch.path("absent/model");
    assert_refused(state.save(&path), ErrorKind::Io, &path, &["no folder"]);
    assert_refused(state.save(&scratch.0), ErrorKind::Io, scratch.0.path(), &["no regular file"]);
    Ok(())
}

#[test]
fn an_open_archive_keeps_reading_the_file_that_a_save_replaced() -> Result<()> {
    let scratch = Scratch::new()?;
    let path = scratch.path("model");
    filled(1, 1.0)?.save(&path)?;
    let old = Archive::open(&path)?;
    filled(1, 2.0)?.save(&path)?;
    assert_eq!((old.get::<f32>("x")?.item()?, Archive::open(&path)?.get::<f32>("x")?.item()?), (1.0, 2.0));
    Ok(())
}

#[test]
fn a_checkpoint_is_whole_while_two_threads_save_it_and_after_their_process_is_killed() -> Result<()> {
    const LEN: usize = 1 << 18;
    const SAVED: &str = "saved once";
    if let Some(path) = std::env::var_os(TARGET) {
        let save_until_killed = |value| -> Result<()> {
            let state = filled(LEN, value)?;
            loop {
                state.save(&path)?;
                // This also ends the process if the test that started it has died.
                println!("{SAVED}");
            }
        };
        return std::thread::scope(|scope| {
            scope.spawn(|| save_until_killed(1.0));
            save_until_killed(2.0)
        });
    }
    let scratch = Scratch::new()?;
    let path = scratch.path("model");
    let assert_whole = || -> Result<()> {
        let values = StateDict::<Cpu>::load(&path)?.get::<f32>("x")?;
        assert_eq!((values.len(), values.min_all()?.item()?), (LEN, values.max_all()?.item()?));
        Ok(())
    };
    for delay in 0..8 {
        let (reader, writer) = std::io::pipe()?;
        let mut process = Child::new().env(TARGET, &path).start(writer);
        let mut lines = BufReader::new(reader).lines();
        assert!(lines.any(|line| line.is_ok_and(|line| line.ends_with(SAVED))), "nothing was saved");
        let while_saving = assert_whole();
        std::thread::sleep(Duration::from_micros(700 * delay));
        process.kill().and(process.wait())?;
        while_saving.and(assert_whole())?;
    }
    Ok(())
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::os::unix::process::ExitStatusExt;
    use std::path::Path;
    use std::process::{Command, Output};

    use super::*;

    #[test]
    fn a_save_keeps_links_and_permissions() -> Result<()> {
        let scratch = Scratch::new()?;
        let (old, link, new) = (scratch.file("old", "")?, scratch.path("link"), scratch.path("new"));
        let mode = |path: &Path| fs::metadata(path).map(|metadata| metadata.permissions().mode() & 0o777);
        filled(1, 1.0)?.save(&new)?;
        assert_eq!(mode(&new)?, mode(&old)?);

        fs::set_permissions(&old, fs::Permissions::from_mode(0o640))?;
        symlink(&old, &link)?;
        filled(1, 1.0)?.save(&link)?;
        assert_eq!((link.is_symlink(), mode(&old)?, fs::read(&old)?), (true, 0o640, fs::read(&new)?));
        Ok(())
    }

    #[test]
    fn a_link_to_no_file_yet_stays_and_a_loop_is_refused() -> Result<()> {
        let scratch = Scratch::new()?;
        let (link, looped) = (scratch.path("link"), scratch.path("loop"));
        symlink("target", &link)?;
        filled(1, 1.0)?.save(&link)?;
        assert!(link.is_symlink() && scratch.path("target").is_file());

        symlink("loop", &looped)?;
        assert_refused(filled(1, 1.0)?.save(&looped), ErrorKind::Io, &looped, &["symbolic links"]);
        Ok(())
    }

    /// Runs the current test again in a process that may write only small files. `prelude` is for its shell.
    fn rerun_with_little_room(prelude: &str, path: &Path) -> Result<Output> {
        let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
        let script = format!(r#"{prelude} ulimit -c 0; ulimit -f 64; exec "$0" --exact "$1""#);
        let mut shell = Command::new("sh");
        Ok(shell.args(["-c", &script]).arg(std::env::current_exe()?).arg(test).env(TARGET, path).output()?)
    }

    #[test]
    fn a_save_that_is_killed_or_runs_out_of_room_leaves_the_old_file() -> Result<()> {
        if let Some(path) = std::env::var_os(TARGET) {
            crate::heap::start_threads()?;
            assert_refused(filled(1 << 18, 2.0)?.save(&path), ErrorKind::Io, path.as_ref(), &[]);
            let array = Tensor::<Cpu>::zeros([1 << 18])?;
            assert_refused(situ::io::write_npy(&path, &array), ErrorKind::Io, path.as_ref(), &[]);
            return Ok(());
        }
        let scratch = Scratch::new()?;
        let path = scratch.file("model", "old")?;

        // With the signal ignored, the write fails as on a full disk.
        let full = rerun_with_little_room("trap '' XFSZ;", &path)?;
        assert!(full.status.success(), "{full:?}");
        assert_eq!((fs::read_to_string(&path)?.as_str(), fs::read_dir(&scratch.0)?.count()), ("old", 1));

        // Otherwise it ends the process in the middle of the file.
        let killed = rerun_with_little_room("", &path)?;
        assert!(killed.status.signal().is_some(), "{killed:?}");
        assert_eq!(fs::read_to_string(&path)?, "old");
        Ok(())
    }
}
