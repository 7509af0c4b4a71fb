//! A path to this program that will still be there tomorrow.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use crate::cli::PROGRAM;
use crate::state;

pub struct Binary {
    running: PathBuf,
    /// What an entry names: the running file, or the place for its copy.
    pub lasting: PathBuf,
}

impl Binary {
    pub fn find() -> Result<Self> {
        let running = env::current_exe().context("cannot find this program's own file")?;
        let copy = || state::home().map(|home| home.join("bin").join([PROGRAM, env::consts::EXE_SUFFIX].concat()));
        Ok(Self { lasting: if is_fleeting(&running) { copy()? } else { running.clone() }, running })
    }

    pub fn command(&self) -> Result<&str> {
        self.lasting.to_str().with_context(|| format!("{} is not a Unicode path", self.lasting.display()))
    }

    pub fn needs_copy(&self) -> bool {
        self.running != self.lasting && fs::read(&self.running).ok() != fs::read(&self.lasting).ok()
    }

    pub fn copy(&self) -> Result<()> {
        let copy = || {
            // Windows can rename a program that a host is running, but not replace it.
            if cfg!(windows) {
                fs::rename(&self.lasting, self.lasting.with_extension("old")).ok();
            }
            state::write(&self.lasting, &fs::read(&self.running)?)?;
            fs::set_permissions(&self.lasting, fs::metadata(&self.running)?.permissions())
        };
        copy().with_context(|| format!("cannot copy this program to {}", self.lasting.display()))
    }
}

/// Whether the path is in the cache of npx, pnpm, `yarn dlx` or bunx, which is cleared or named after one version.
fn is_fleeting(path: &Path) -> bool {
    let names = || path.iter().filter_map(|name| name.to_str());
    names().any(|name| matches!(name, "_npx" | ".pnpm" | "unplugged") || name.starts_with("bunx-"))
}
