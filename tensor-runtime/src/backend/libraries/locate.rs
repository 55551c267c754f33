//! Where users really have NVIDIA's libraries and MPI: mostly in pip wheels, which the system's loader does not search.
//!
//! Nothing here loads a file, and the system is a value, so the search of each system is tested on all of them.

use std::collections::HashMap;
use std::env;
use std::path::{self, Path, PathBuf};

/// Folders that the user names, separated as in `PATH`.
pub(in crate::backend) const VARIABLE: &str = "SITU_CUDA_LIBRARIES";

/// The roots of the active environment and toolkit.
const PREFIXES: [&str; 4] = ["VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"];

/// Where Windows has installations side by side: a variable, a folder below it, and how their names start.
const WINDOWS_INSTALLATIONS: [(&str, &str, &str); 3] = [
    ("APPDATA", "Python", "Python3"),
    ("LOCALAPPDATA", "Programs/Python", "Python3"),
    ("ProgramFiles", "NVIDIA GPU Computing Toolkit/CUDA", "v"),
];

/// A library that comes apart from the driver.
#[derive(Clone, Copy)]
pub(in crate::backend) enum Part {
    Nvrtc,
    Cublas,
    /// Its file has the same name for each major version of CUDA, as do those below.
    Cudnn,
    Nccl,
    /// Any MPI with the standard ABI.
    Mpi,
    OpenMpi,
}

/// A file that may be the library.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::backend) struct Candidate {
    /// An absolute path, or a bare name for the system's loader to find.
    pub file: PathBuf,
    /// The files beside it that it asks for by bare name. Unless they are loaded first, it gets any copy or none.
    pub companions: Vec<PathBuf>,
}

impl Candidate {
    pub(in crate::backend) fn alone(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), companions: Vec::new() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::backend) enum System {
    Unix,
    Windows,
}

impl System {
    pub(in crate::backend) const CURRENT: Self = if cfg!(windows) { Self::Windows } else { Self::Unix };

    /// The name without a version comes last, because a toolkit's stub has it too.
    pub(in crate::backend) fn driver_names(self) -> &'static [&'static str] {
        match self {
            Self::Unix => &["libcuda.so.1", "libcuda.so"],
            Self::Windows => &["nvcuda.dll"],
        }
    }

    pub(in crate::backend) fn cublas_lt_name(self, major: u32) -> String {
        match self {
            Self::Unix => format!("libcublasLt.so.{major}"),
            Self::Windows => format!("cublasLt64_{major}.dll"),
        }
    }

    fn name(self, part: Part, major: u32) -> String {
        match (self, part) {
            (Self::Unix, Part::Nvrtc) => format!("libnvrtc.so.{major}"),
            (Self::Unix, Part::Cublas) => format!("libcublas.so.{major}"),
            (Self::Windows, Part::Nvrtc) => format!("nvrtc64_{major}0_0.dll"),
            (Self::Windows, Part::Cublas) => format!("cublas64_{major}.dll"),
            (Self::Unix, Part::Cudnn) => "libcudnn.so.9".into(),
            (Self::Windows, Part::Cudnn) => "cudnn64_9.dll".into(),
            (_, Part::Nccl) => "libnccl.so.2".into(),
            (_, Part::Mpi) => "libmpi_abi.so.1".into(),
            (_, Part::OpenMpi) => "libmpi.so.40".into(),
        }
    }

    /// The link that a toolkit of any version makes.
    fn unversioned_name(self, part: Part) -> Option<&'static str> {
        (self == Self::Unix).then_some(match part {
            Part::Nvrtc => "libnvrtc.so",
            Part::Cublas => "libcublas.so",
            Part::Cudnn | Part::Nccl | Part::Mpi | Part::OpenMpi => return None,
        })
    }

    fn in_folder(self, folder: &Path, part: Part, major: u32) -> Option<Candidate> {
        // This also gives Windows the backslashes that its loader asks for.
        let folder = path::absolute(folder).ok()?;
        let file = Some(folder.join(self.name(part, major))).filter(|file| file.exists())?;
        let companions = match (self, part) {
            (_, Part::Cublas) => vec![folder.join(self.cublas_lt_name(major))],
            (Self::Unix, Part::Nvrtc) => children(&folder, &format!("libnvrtc-builtins.so.{major}.")),
            (Self::Windows, Part::Nvrtc) => children(&folder, &format!("nvrtc-builtins64_{major}")),
            // These name the folders of their parts themselves.
            (Self::Unix, Part::Cudnn) | (_, Part::Nccl | Part::Mpi | Part::OpenMpi) => Vec::new(),
            (Self::Windows, Part::Cudnn) => children(&folder, "cudnn_"),
        };
        Some(Candidate { file, companions })
    }
}

/// All that the search depends on, apart from the files.
pub(in crate::backend) struct Environment {
    system: System,
    home: Option<PathBuf>,
    /// The folders in each variable.
    variables: HashMap<&'static str, Vec<PathBuf>>,
}

impl Environment {
    pub(in crate::backend) fn current() -> Self {
        let list = |name| (name, env::var_os(name).iter().flat_map(env::split_paths).collect());
        let single = |name| (name, env::var_os(name).map(PathBuf::from).into_iter().collect());
        let singles = PREFIXES.into_iter().chain(WINDOWS_INSTALLATIONS.map(|(name, ..)| name)).map(single);
        let variables = singles.chain([VARIABLE, "PATH"].map(list)).collect();
        Self { system: System::CURRENT, home: env::home_dir(), variables }
    }

    /// The copies in the folders of [`VARIABLE`], in the order of `majors`.
    pub(in crate::backend) fn named(&self, part: Part, majors: &[u32]) -> Vec<Candidate> {
        let named = self.folders_of(VARIABLE).filter(|folder| !folder.as_os_str().is_empty());
        let below = |folder: &PathBuf| [vec![folder.clone()], below_prefix(folder), wheels(folder)].concat();
        self.in_folders(&named.flat_map(below).collect::<Vec<_>>(), part, majors)
    }

    /// All other copies: those of the system's loader, and then those in the usual folders.
    pub(in crate::backend) fn unnamed(&self, part: Part, majors: &[u32]) -> Vec<Candidate> {
        let on_loader_path = majors.iter().map(|&major| Candidate::alone(self.system.name(part, major)));
        on_loader_path
            .chain(self.below(&self.usual_prefixes(), part, majors))
            .chain(self.system.unversioned_name(part).map(Candidate::alone))
            .collect()
    }

    /// The copies in the installations at `prefixes`.
    pub(in crate::backend) fn below(
        &self,
        prefixes: &[PathBuf],
        part: Part,
        majors: &[u32],
    ) -> Vec<Candidate> {
        self.in_folders(
            &prefixes.iter().flat_map(|prefix| below_prefix(prefix)).collect::<Vec<_>>(),
            part,
            majors,
        )
    }

    fn folders_of(&self, variable: &'static str) -> impl Iterator<Item = &PathBuf> {
        self.variables.get(variable).into_iter().flatten()
    }

    fn in_folders(&self, folders: &[PathBuf], part: Part, majors: &[u32]) -> Vec<Candidate> {
        let of_major =
            |&major| folders.iter().filter_map(move |folder| self.system.in_folder(folder, part, major));
        majors.iter().flat_map(of_major).collect()
    }

    /// The active environment comes first.
    fn usual_prefixes(&self) -> Vec<PathBuf> {
        let mut prefixes: Vec<_> = PREFIXES.iter().flat_map(|name| self.folders_of(name)).cloned().collect();
        // Any Python on the path may have the wheels.
        for folder in self.folders_of("PATH") {
            let parent = folder.parent().map(Path::to_owned);
            match self.system {
                System::Unix if folder.join("python3").exists() => prefixes.extend(parent),
                // It is at the root of an installation, but in `Scripts` of a virtual environment.
                System::Windows if folder.join("python.exe").exists() => {
                    prefixes.extend(if folder.ends_with("Scripts") { parent } else { Some(folder.clone()) });
                }
                _ => {}
            }
        }
        match self.system {
            System::Unix => {
                if let Some(home) = &self.home {
                    prefixes.push(home.join(".local"));
                    prefixes.extend(children(&home.join(".pyenv/versions"), ""));
                }
                prefixes.extend(["/usr/local/cuda", "/opt/cuda", "/usr/local"].map(PathBuf::from));
                prefixes.extend(children(Path::new("/usr/local"), "cuda-"));
            }
            System::Windows => {
                for (variable, folder, start) in WINDOWS_INSTALLATIONS {
                    prefixes.extend(
                        self.folders_of(variable).flat_map(|root| children(&root.join(folder), start)),
                    );
                }
            }
        }
        // A relative one would load code from the working folder.
        prefixes.retain(|prefix| prefix.is_absolute());
        prefixes
    }
}

/// The library folders of a toolkit, a conda environment or a Python installation.
fn below_prefix(prefix: &Path) -> Vec<PathBuf> {
    let own = ["lib64", "lib", "bin", "bin/x64", "Library/bin", "Library/bin/x64"];
    let mut folders = own.map(|folder| prefix.join(folder)).to_vec();
    folders.extend(children(&prefix.join("targets"), "").iter().map(|target| target.join("lib")));
    // On Windows the packages are below `Lib`, and those of `pip install --user` at the root.
    let pythons =
        children(&prefix.join("lib"), "python3").into_iter().chain([prefix.join("Lib"), prefix.into()]);
    for python in pythons {
        folders.extend(
            ["site-packages", "dist-packages"].iter().flat_map(|packages| wheels(&python.join(packages))),
        );
    }
    folders
}

/// The folders of NVIDIA's wheels, and that of PyTorch, whose wheel for Windows holds its own copies.
fn wheels(packages: &Path) -> Vec<PathBuf> {
    let parts = children(&packages.join("nvidia"), "");
    let of_nvidia =
        parts.iter().flat_map(|part| ["lib", "bin", "bin/x86_64"].map(|folder| part.join(folder)));
    of_nvidia.chain([packages.join("torch/lib")]).collect()
}

/// The entries of `folder` whose names start with `prefix`, from the last in the alphabet to the first.
fn children(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .collect();
    found.sort_by(|a, b| b.cmp(a));
    found
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Each library with its companion, as NVIDIA's wheels for Windows name them.
    const WINDOWS_FILES: [(Part, [&str; 2]); 4] = [
        (Part::Nvrtc, ["nvrtc64_130_0.dll", "nvrtc-builtins64_130.dll"]),
        (Part::Nvrtc, ["nvrtc64_120_0.dll", "nvrtc-builtins64_129.dll"]),
        (Part::Cublas, ["cublas64_13.dll", "cublasLt64_13.dll"]),
        (Part::Cublas, ["cublas64_12.dll", "cublasLt64_12.dll"]),
    ];

    fn create(file: &Path) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }

    fn environment(system: System, variable: &'static str, value: PathBuf) -> Environment {
        Environment { system, home: None, variables: [(variable, vec![value])].into() }
    }

    #[test]
    fn on_windows_each_library_is_found_with_its_own_companion_wherever_it_is_installed() {
        let places = [
            ("VIRTUAL_ENV", "", "Lib/site-packages/nvidia/cuda_nvrtc/bin"),
            ("VIRTUAL_ENV", "", "Lib/site-packages/nvidia/cu13/bin/x86_64"),
            ("VIRTUAL_ENV", "", "Lib/site-packages/torch/lib"),
            ("CONDA_PREFIX", "", "Library/bin"),
            ("CUDA_PATH", "", "bin/x64"),
            ("PATH", "Python312", "Python312/Lib/site-packages/torch/lib"),
            ("PATH", "venv/Scripts", "venv/Lib/site-packages/torch/lib"),
            ("APPDATA", "", "Python/Python312/site-packages/torch/lib"),
            ("LOCALAPPDATA", "", "Programs/Python/Python312/Lib/site-packages/torch/lib"),
            ("ProgramFiles", "", "NVIDIA GPU Computing Toolkit/CUDA/v12.9/bin"),
            (VARIABLE, "", "torch/lib"),
        ];
        for (variable, value, place) in places {
            let root = tempfile::tempdir().unwrap();
            let (value, folder) = (root.path().join(value), root.path().join(place));
            create(&value.join("python.exe"));
            WINDOWS_FILES.iter().flat_map(|(_, names)| names).for_each(|name| create(&folder.join(name)));
            let environment = environment(System::Windows, variable, value);
            for (part, [name, companion]) in WINDOWS_FILES {
                let found =
                    [environment.named(part, &[13, 12]), environment.unnamed(part, &[13, 12])].concat();
                let expected =
                    Candidate { file: folder.join(name), companions: vec![folder.join(companion)] };
                assert!(found.contains(&expected), "{expected:?} is not in {found:?}");
                assert!(found.contains(&Candidate::alone(name)), "the loader is not asked for {name}");
            }
        }
    }

    #[test]
    fn the_loader_comes_before_the_usual_folders_and_a_name_without_a_version_last() {
        let root = tempfile::tempdir().unwrap();
        let [older, newer] = [12, 13].map(|major| root.path().join(format!("lib/libcublas.so.{major}")));
        [&older, &newer].into_iter().for_each(|file| create(file));
        let found =
            environment(System::Unix, "CONDA_PREFIX", root.path().into()).unnamed(Part::Cublas, &[12, 13]);
        let files: Vec<_> = found
            .into_iter()
            .map(|candidate| candidate.file)
            .filter(|file| !file.starts_with("/usr") && !file.starts_with("/opt"))
            .collect();
        assert_eq!(
            files,
            ["libcublas.so.12".into(), "libcublas.so.13".into(), older, newer, "libcublas.so".into()]
        );
    }
}
