//! Which copy of each library to use: the first that suits the driver and every GPU.

use std::path::PathBuf;

use crate::backend::libraries::locate::{Candidate, Environment, Part};
use crate::backend::libraries::{Binding, Missing, Opened};

/// A major and a minor number, of CUDA or of a compute capability.
pub(super) type Version = (u32, u32);

pub(super) const OLDEST_CUDA: u32 = 12;
pub(super) const NEWEST_CUDA: u32 = 13;

/// The first GPUs that multiply `bf16` and TF32.
pub(super) const AMPERE: Version = (8, 0);

/// The oldest GPUs that the libraries of this major version of CUDA run on.
pub(super) fn oldest_capability(major: u32) -> Version {
    if major >= 13 { (7, 5) } else { (5, 0) }
}

/// Why a library does not suit a machine.
pub(super) enum Misfit {
    /// It needs a driver for this version of CUDA.
    Driver(Version),
    /// It has no code for the GPU.
    Gpu,
}

/// A library that comes apart from the driver, as what is known of one copy.
pub(super) trait Library: Sized {
    const NAME: &str;
    const PART: Part;
    /// Its package on PyPI, before the suffix that names a major version of CUDA.
    const WHEEL: &str;
    /// Whether the package for the newest CUDA has that suffix too.
    const ALWAYS_HAS_SUFFIX: bool = false;

    fn binding() -> &'static Binding;
    /// Asks a file that `binding` has opened about itself. That needs no driver.
    fn inspect(opened: &Opened) -> Result<Self, Missing>;
    fn version(&self) -> Version;
    /// That of the CUDA which it was built for.
    fn major(&self) -> u32 {
        self.version().0
    }
    /// What stands between it and a GPU, under a driver whose major version is no older than its own.
    fn misfit_with_gpu(&self, driver: Version, capability: Version) -> Option<Misfit>;

    fn misfit(&self, driver: Version, capability: Version) -> Option<Misfit> {
        let major = self.major();
        if major > driver.0 {
            Some(Misfit::Driver((major, 0)))
        } else {
            self.misfit_with_gpu(driver, capability)
        }
    }
}

/// The copy that is in use.
pub(super) struct Chosen<L> {
    pub library: L,
    pub path: Option<PathBuf>,
}

/// What the libraries have to suit.
pub(super) struct Machine {
    pub driver: Version,
    /// Those of the GPUs that any version runs on.
    pub capabilities: Vec<Version>,
}

impl Machine {
    /// The newest CUDA that the driver and all GPUs run.
    pub(super) fn major(&self) -> u32 {
        let has_old_gpu = self.capabilities.iter().any(|&own| own < oldest_capability(NEWEST_CUDA));
        if has_old_gpu || self.driver.0 < NEWEST_CUDA { OLDEST_CUDA } else { NEWEST_CUDA }
    }

    /// Loads a library for good. If the user's folders have one, no other takes its place.
    pub(super) fn choose<L: Library>(&self) -> Result<Chosen<L>, Missing> {
        let mut majors = [NEWEST_CUDA, OLDEST_CUDA];
        majors.sort_by_key(|&major| major != self.major());
        let environment = Environment::current();
        let named = environment.named(L::PART, &majors);
        let candidates = if named.is_empty() { environment.unnamed(L::PART, &majors) } else { named };
        let (opened, library) = self.best::<L>(&candidates)?;
        let path = opened.path.clone();
        L::binding().keep(opened);
        Ok(Chosen { library, path })
    }

    /// The first of those that fail the fewest GPUs. Only one is open at a time, since a file would be bound to
    /// the companions of an earlier one.
    fn best<L: Library>(&self, candidates: &[Candidate]) -> Result<(Opened, L), Missing> {
        let open = |candidate: &Candidate| {
            let opened = L::binding().open(candidate)?;
            L::inspect(&opened).map(|library| (opened, library))
        };
        let (mut unsuitable, mut defect) = (Vec::new(), None);
        for candidate in candidates {
            match open(candidate) {
                Ok(found) => match self.gpus_failed_by(&found.1) {
                    0 => return Ok(found),
                    count => unsuitable.push((count, candidate)),
                },
                Err(Missing::Library) => {}
                Err(other) => defect = defect.or(Some(other)),
            }
        }
        match unsuitable.into_iter().min_by_key(|&(count, _)| count) {
            Some((_, candidate)) => open(candidate),
            None => Err(defect.unwrap_or(Missing::Library)),
        }
    }

    fn gpus_failed_by(&self, library: &impl Library) -> usize {
        self.capabilities.iter().filter(|&&own| library.misfit(self.driver, own).is_some()).count()
    }
}
