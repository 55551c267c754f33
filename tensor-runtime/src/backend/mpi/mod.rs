//! MPI, through a library that is found and loaded at run time. It only carries bytes, and no call waits for another rank
//! but the first and the last.

mod exit;
mod launcher;
mod library;
mod session;
mod sys;

pub(crate) use self::exit::on_exit;
pub(crate) use self::launcher::Launcher;
pub(crate) use self::library::diagnosis;
pub(crate) use self::session::{Messages, Part, Session};

/// What each function returns.
type Status = i32;
