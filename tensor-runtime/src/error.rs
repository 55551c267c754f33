//! The one error type.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

/// The result of anything in situ that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, with the values at fault and the line of your program that asked for it.
///
/// Only [`ErrorKind::Driver`] and [`ErrorKind::Distributed`] may be permanent. After any other error the next call works.
///
/// ```
/// use situ::{Cpu, ErrorKind, Tensor};
///
/// let error = Tensor::<Cpu>::zeros([2, 3])?.reshape([4]).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Shape);
/// assert_eq!(error.location().line(), line!() - 2);
/// # Ok::<(), situ::Error>(())
/// ```
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    location: &'static Location<'static>,
    /// Whether `location` is the user's. The untyped core does not track its callers; the public method
    /// that an error leaves through fills this in.
    is_located: bool,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes or axes that do not fit the operation.
    Shape,
    /// A label or an index outside its range.
    IndexOutOfRange,
    /// Any other argument that the operation cannot take.
    InvalidArgument,
    /// The device has no room, or its limit is reached.
    OutOfMemory,
    /// The device does not exist, or its software is missing or too old.
    DeviceUnavailable,
    /// Data was about to cross devices inside a `#[device_fn(resident)]`.
    Transfer,
    /// A gradient that was never recorded, is already used up, or cannot be had.
    Autograd,
    /// A file could not be read or written.
    Io,
    /// A file's contents are not what was asked for.
    Format,
    /// The GPU's driver reported a fault.
    Driver,
    /// An operation made a NaN inside [`detect_nan`](crate::detect_nan).
    NotANumber,
    /// Another rank of a [`World`](crate::distributed::World) has failed, left or stopped answering.
    Distributed,
}

impl Error {
    /// An error of your own, located at this call.
    #[track_caller]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::unlocated(kind, message.into()).located(Location::caller())
    }

    #[cold]
    #[track_caller]
    pub(crate) fn unlocated(kind: ErrorKind, message: String) -> Self {
        let location = Location::caller();
        Self(Arc::new(Details { kind, message, hint: None, source: None, location, is_located: false }))
    }

    /// An error of the system that is yet to be located.
    #[track_caller]
    pub(crate) fn of_io(source: std::io::Error) -> Self {
        let mut error = Self::unlocated(ErrorKind::Io, source.to_string());
        Arc::make_mut(&mut error.0).source = Some(Arc::new(source));
        error
    }

    /// What sort of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The call in your program that failed.
    pub fn location(&self) -> &'static Location<'static> {
        self.0.location
    }

    /// The message alone, without location and hint.
    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn with_hint(mut self, hint: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).hint = Some(hint.into());
        self
    }

    /// Puts `context` before the message.
    pub(crate) fn within(mut self, context: impl fmt::Display) -> Self {
        Arc::make_mut(&mut self.0).message = format!("{context}: {}", self.0.message);
        self
    }

    #[cold]
    fn located(self, location: &'static Location<'static>) -> Self {
        if self.0.is_located { self } else { self.relocated(location) }
    }

    /// Gives it this location, even if it has one.
    pub(crate) fn relocated(mut self, location: &'static Location<'static>) -> Self {
        let details = Arc::make_mut(&mut self.0);
        (details.location, details.is_located) = (location, true);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, at {}", self.0.message, self.0.location)?;
        self.0.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

// `main` prints its error with `Debug`, and that should be a sentence.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<std::io::Error> for Error {
    #[track_caller]
    fn from(source: std::io::Error) -> Self {
        Self::of_io(source).located(Location::caller())
    }
}

/// A few of `names`, for a message.
pub(crate) fn listed(names: &[impl fmt::Display]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    shown.join(", ")
        + &if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() }
}

/// Gives an error from the core the location of the user's call.
pub(crate) trait AtCaller: Sized {
    fn at(self, location: &'static Location<'static>) -> Self;

    #[inline]
    #[track_caller]
    fn at_caller(self) -> Self {
        self.at(Location::caller())
    }
}

impl<T> AtCaller for Result<T> {
    #[inline]
    fn at(self, location: &'static Location<'static>) -> Self {
        self.map_err(|error| error.located(location))
    }
}

/// An [`Error`] of some kind, with a formatted message, that is yet to be located.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::unlocated($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}
pub(crate) use error;

/// Returns an [`error!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::error::error!($($error)+)),
        }
    };
}
pub(crate) use ensure;
