//! Small tables that commands keep for running hubs, and the lock that every change is made under.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::document::Document;
use crate::state;

/// The format of the files that we create.
pub const VERSION: u64 = 1;
const LOCK_FILE: &str = "config.lock";

/// Held from reading a file to writing it, so that two commands at once lose nothing.
pub struct Lock {
    _file: Option<File>,
}

impl Lock {
    pub fn take() -> Result<Self> {
        let path = state::home()?.join(LOCK_FILE);
        let file = state::open(&path).and_then(|file| file.lock().map(|()| file));
        Ok(Self { _file: Some(file.with_context(|| format!("cannot lock {}", path.display()))?) })
    }

    /// Keeps changes out during a read; `None` while one is under way.
    pub(super) fn for_reading() -> Option<Self> {
        let file = state::home().and_then(|home| File::open(home.join(LOCK_FILE))).ok();
        let is_busy = matches!(file.as_ref().map(File::try_lock_shared), Some(Err(TryLockError::WouldBlock)));
        (!is_busy).then_some(Self { _file: file })
    }
}

/// A table of texts, in the file of this name in our folder.
pub struct Ledger(pub &'static str);

impl Ledger {
    pub fn path(&self) -> Result<PathBuf> {
        Ok(state::home()?.join(self.0))
    }

    pub fn read(&self) -> Result<BTreeMap<String, String>> {
        let path = self.path()?;
        let Some(top) = Document::open(&path)?.get(&[]) else { return Ok(BTreeMap::new()) };
        let entries = check_version(&top).and_then(|()| Ok(serde_json::from_value(top["entries"].clone())?));
        entries.with_context(|| path.display().to_string())
    }

    pub fn set(&self, key: &str, value: String, _: &Lock) -> Result<()> {
        let (path, mut entries) = (self.path()?, self.read()?);
        entries.insert(key.to_owned(), value);
        let content = format!("{:#}\n", json!({"version": VERSION, "entries": entries}));
        state::write(&path, content.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
    }
}

pub fn check_version(top: &Value) -> Result<()> {
    let version = top["version"].as_u64().unwrap_or(VERSION);
    ensure!(version <= VERSION, "its format (version {version}) needs a newer {}", env!("CARGO_PKG_NAME"));
    Ok(())
}
