//! Which content of which project's file the user has approved.

use std::path::Path;

use anyhow::Result;

use super::Lock;
use super::document::Document;
use super::ledger::Ledger;
use crate::state;

pub const APPROVALS: Ledger = Ledger("approvals.json");

/// An empty or missing file has nothing to approve.
pub fn covers(document: &Document) -> Result<bool> {
    let content = document.original();
    Ok(content.trim().is_empty() || APPROVALS.read()?.get(&key(document.path())) == Some(&state::digest([content])))
}

pub fn record(document: &Document, lock: &Lock) -> Result<()> {
    APPROVALS.set(&key(document.path()), state::digest([document.text()]), lock)
}

/// The folder counts, and not the file's target if it is a link: the same entries run other code in another folder.
fn key(file: &Path) -> String {
    let folder = file.parent().unwrap_or(file);
    folder.canonicalize().as_deref().unwrap_or(folder).display().to_string()
}
