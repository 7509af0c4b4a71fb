//! Which files count, and what they say together.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Entry, PROJECT_FILE, Scope, Server, ServerFile};
use crate::settings::Given;
use crate::settings::variables::Variables;
use crate::state;

const USER_FILE: &str = "servers.json";

/// Where servers come from.
#[derive(Clone)]
pub struct Source {
    /// The user's file, or the one that is read alone.
    first: (Scope, PathBuf),
    /// Where the search for a project's file starts.
    folder: PathBuf,
    /// Picks some servers; all if empty.
    pub names: Vec<String>,
}

/// The files of a source at one moment.
pub struct Config {
    /// Those that could be read. A later one wins by name.
    pub files: Vec<ServerFile>,
    /// About whole files.
    pub problems: Vec<Problem>,
    pub variables: Variables,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// Nothing in it can be read. The cause names the file.
    BrokenFile {
        scope: Scope,
        cause: String,
    },
    Unapproved {
        file: PathBuf,
    },
    /// The others in its file are not affected.
    BadEntry {
        file: PathBuf,
        name: String,
        cause: String,
    },
    /// It was picked, and has no entry.
    UnknownName(String),
}

impl Source {
    /// The user's file and the nearest project's, or else `file` alone.
    pub fn new(file: Option<&Path>, project_dir: Option<&Path>) -> Result<Self> {
        let first = match file {
            Some(file) => (Scope::File, std::path::absolute(file)?),
            None => (Scope::Global, state::home()?.join(USER_FILE)),
        };
        // An editor keeps its file in a folder of its own, inside the workspace.
        let editor = first.1.parent().filter(|folder| folder.ends_with(".vscode") || folder.ends_with(".cursor"));
        let folder = project_dir.or(editor.and_then(Path::parent)).unwrap_or(Path::new("."));
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
        // On Windows `absolute` resolves `..` too, and `canonicalize` gives a form that many programs refuse.
        let folder = if cfg!(windows) { std::path::absolute(folder) } else { folder.canonicalize() };
        Ok(Self { first, folder: folder.context("no working directory")?, names: Vec::new() })
    }

    /// The files, the weaker first. They need not exist.
    pub fn paths(&self) -> Vec<(Scope, PathBuf)> {
        let project = (self.first.0 != Scope::File).then(|| (Scope::Project, self.workspace().join(PROJECT_FILE)));
        [self.first.clone()].into_iter().chain(project).collect()
    }

    pub fn variables(&self) -> Variables {
        Variables { workspace: Some(self.workspace().to_owned()) }
    }

    pub fn read(&self) -> Config {
        let mut config = Config { files: Vec::new(), problems: Vec::new(), variables: self.variables() };
        for (scope, path) in self.paths() {
            let opened = ServerFile::open(&path, scope).and_then(|file| {
                ensure!(scope != Scope::File || path.exists(), "{}: there is no such file", path.display());
                Ok(file)
            });
            match opened {
                Ok(file) => {
                    config.problems.extend((!file.approved).then_some(Problem::Unapproved { file: path }));
                    config.files.push(file);
                }
                Err(error) => config.problems.push(Problem::BrokenFile { scope, cause: format!("{error:#}") }),
            }
        }
        config
    }

    fn workspace(&self) -> &Path {
        self.folder.ancestors().find(|folder| folder.join(PROJECT_FILE).is_file()).unwrap_or(&self.folder)
    }
}

impl Config {
    /// The entries in force, switched off or not.
    pub fn entries(&self) -> Vec<&Entry> {
        unshadowed(self.files.iter().filter(|file| file.approved).flat_map(|file| &file.entries))
    }

    pub fn resolve(&self, entry: &Entry, overrides: &Given) -> Result<Server, Problem> {
        entry.resolve(&self.variables, overrides).map_err(|error| entry.problem(&error))
    }
}

/// The last entry of each name, in order.
pub(super) fn unshadowed<'a>(entries: impl DoubleEndedIterator<Item = &'a Entry>) -> Vec<&'a Entry> {
    let mut names = HashSet::new();
    let mut entries: Vec<_> = entries.rev().filter(|entry| names.insert(&entry.name)).collect();
    entries.reverse();
    entries
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let program = env!("CARGO_PKG_NAME");
        match self {
            Self::BrokenFile { cause, .. } => out.write_str(cause),
            Self::Unapproved { file } => {
                write!(out, "{} is not approved, so it is not used; run `{program} approve` there", file.display())
            }
            Self::BadEntry { file, name, cause } => write!(out, "{}: server '{name}': {cause}", file.display()),
            Self::UnknownName(name) => write!(out, "there is no server named '{name}'"),
        }
    }
}

impl std::error::Error for Problem {}
