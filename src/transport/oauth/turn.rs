//! One process at a time asks the person to sign in. It leaves a note, from which the others learn how that goes.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::store::Store;
use crate::state;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Asking(Request),
    Failed(String),
    Unanswered,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// What the person must do.
    pub prompt: String,
    /// Where their browser will return to.
    pub port: Option<u16>,
    /// The page that a bridge has tried to open, which the person may never have seen.
    pub unseen: Option<String>,
}

/// Each flow has its own turn, so that `login --device-code` need not wait for a browser that cannot open.
pub struct Turn<'a> {
    store: &'a Store,
    flow: &'static str,
}

impl<'a> Turn<'a> {
    pub fn in_browser(store: &'a Store) -> Self {
        Self { store, flow: "browser" }
    }

    pub fn on_device(store: &'a Store) -> Self {
        Self { store, flow: "device" }
    }

    /// The turn is ours until the file is closed, or we die.
    pub fn take(&self) -> Result<Option<File>> {
        self.store.try_lock(self.flow)
    }

    pub fn note(&self) -> Option<Note> {
        serde_json::from_slice(&fs::read(self.path()).ok()?).ok()
    }

    pub fn leave(&self, note: &Note) -> Result<()> {
        Ok(state::write(&self.path(), &serde_json::to_vec(note)?)?)
    }

    pub fn clear(&self) {
        fs::remove_file(self.path()).ok();
    }

    fn path(&self) -> PathBuf {
        self.store.path(&format!("{}.note", self.flow))
    }
}
