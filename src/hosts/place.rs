//! Where a host keeps its file on this machine.

use std::path::{Path, PathBuf};
use std::{env, fs};

use etcetera::BaseStrategy;
use etcetera::base_strategy::choose_native_strategy;

#[derive(Clone, Copy)]
pub enum Base {
    Home,
    /// `~/Library/Application Support`, `%APPDATA%` or `$XDG_CONFIG_HOME`.
    AppData,
    /// The same, but `~/.config` on macOS.
    Config,
    /// The private `%APPDATA%` of the Microsoft Store package whose name starts so.
    Store(&'static str),
    /// The folder in this variable. When it is set, the host looks nowhere else.
    Variable(&'static str),
}

pub struct Place {
    base: Base,
    /// Below the base: a folder that shows the host to be installed. Empty if only the file shows that.
    folder: &'static str,
    /// Below that folder.
    file: &'static str,
}

pub const fn at(base: Base, folder: &'static str, file: &'static str) -> Place {
    Place { base, folder, file }
}

pub struct Location {
    pub path: PathBuf,
    /// Whether the host has left traces there.
    pub found: bool,
}

/// The place that the host uses: the one that a variable names, else the first with the file, else the first with
/// the folder, else the first.
pub fn locate(places: &[Place]) -> Option<Location> {
    let candidates = places.iter().filter_map(|place| {
        let folder = join(&place.base.path()?, place.folder);
        let path = join(&folder, place.file);
        let named = matches!(place.base, Base::Variable(_));
        let signs = [named, path.exists(), !place.folder.is_empty() && folder.is_dir()];
        Some((signs.iter().position(|sign| *sign), path))
    });
    let (sign, path) = candidates.min_by_key(|(sign, _)| sign.unwrap_or(usize::MAX))?;
    Some(Location { path, found: sign.is_some() })
}

/// Joins a relative path that is written with slashes, using the platform's separator.
pub fn join(base: &Path, relative: &str) -> PathBuf {
    base.components().chain(Path::new(relative).components()).collect()
}

impl Base {
    fn path(self) -> Option<PathBuf> {
        let platform = choose_native_strategy().ok()?;
        match self {
            Self::Home => Some(platform.home_dir().to_owned()),
            Self::AppData if cfg!(target_os = "macos") => Some(platform.data_dir()),
            Self::Config if cfg!(target_os = "macos") => Some(platform.home_dir().join(".config")),
            Self::AppData | Self::Config => Some(platform.config_dir()),
            Self::Store(prefix) => {
                let packages = fs::read_dir(Self::Variable("LOCALAPPDATA").path()?.join("Packages")).ok()?.flatten();
                let named = packages.filter(|package| package.file_name().to_string_lossy().starts_with(prefix));
                named.map(|package| join(&package.path(), "LocalCache/Roaming")).find(|folder| folder.is_dir())
            }
            Self::Variable(name) => std::path::absolute(env::var_os(name)?).ok(),
        }
    }
}
