//! The hosts that `install` knows, and their files.

mod entry;
mod file;
mod place;
mod table;
mod toml;

use std::path::{Path, PathBuf};

pub use entry::{Entry, ORIGINAL_PACKAGE, Runs};
pub use file::HostFile;
pub use table::HOSTS;

pub struct Host {
    /// Its name on the command line.
    pub id: &'static str,
    pub title: &'static str,
    /// Where the user's file may be, the likeliest first.
    places: &'static [place::Place],
    /// The project's file, below the project's folder.
    project: Option<&'static str>,
    /// The top-level key that holds the servers.
    key: &'static str,
    syntax: Syntax,
    /// Its entries say `"type": "stdio"`.
    typed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Json,
    /// We read it as any other, but the host takes no comment and no trailing comma.
    StrictJson,
    Toml,
}

impl Host {
    /// The host with this id, however it is spaced or capitalised, or the only one whose id starts with this word.
    pub fn named(name: &str) -> Option<&'static Self> {
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let answers = |host: &&Self| {
            [Some(host.id), host.id.split('-').next()].into_iter().flatten().any(|id| letters(id) == letters(name))
        };
        let mut matches = HOSTS.iter().filter(answers);
        matches.next().filter(|_| matches.next().is_none())
    }

    /// Whether the user has run it on this machine.
    pub fn is_found(&self) -> bool {
        place::locate(self.places).is_some_and(|location| location.found)
    }

    /// `None` if the user has no home folder.
    pub fn user_file(&self) -> Option<PathBuf> {
        place::locate(self.places).map(|location| location.path)
    }

    /// `None` if the host reads no file in a project.
    pub fn project_file(&self, project: &Path) -> Option<PathBuf> {
        self.project.map(|file| place::join(project, file))
    }
}
