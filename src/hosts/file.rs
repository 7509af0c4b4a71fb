//! A host's file: its entries, whatever its syntax, and changing it without loss.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::toml::Toml;
use super::{Entry, Host, Syntax};
use crate::config::document::{self, Document};
use crate::state;

pub struct HostFile {
    pub host: &'static Host,
    pub path: PathBuf,
    /// As they were read.
    pub entries: Vec<(String, Entry)>,
    content: Content,
}

enum Content {
    Json(Document),
    Toml(Toml),
}

impl HostFile {
    /// A missing or empty file has no entries. An error names the file, and where it is broken.
    pub fn open(host: &'static Host, path: &Path) -> Result<Self> {
        let text = document::read(path).with_context(|| path.display().to_string())?;
        Self::parse(host, path, text)
    }

    /// The text of a file that holds only this entry.
    pub fn sample(host: &'static Host, name: &str, entry: &Entry) -> Result<String> {
        let mut file = Self::parse(host, Path::new(""), String::new())?;
        file.set(name, entry)?;
        Ok(file.texts().1)
    }

    fn parse(host: &'static Host, path: &Path, text: String) -> Result<Self> {
        let content = match host.syntax {
            Syntax::Json | Syntax::StrictJson => Content::Json(Document::parse(path, text)?),
            Syntax::Toml => Content::Toml(Toml::parse(text).with_context(|| path.display().to_string())?),
        };
        let servers = match &content {
            Content::Json(json) => json.get(&[host.key]),
            Content::Toml(toml) => toml.get(host.key),
        };
        let entries = match servers {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Object(servers)) => servers.into_iter().map(|(name, keys)| (name, Entry::read(keys))).collect(),
            Some(_) => bail!("{}: \"{}\" is not an object of servers by name", path.display(), host.key),
        };
        Ok(Self { host, path: path.to_owned(), entries, content })
    }

    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|(key, _)| key == name).map(|(_, entry)| entry)
    }

    /// Why the host may refuse a file that we can read.
    pub fn objection(&self) -> Option<String> {
        let text = self.texts().1;
        let is_checked = self.host.syntax == Syntax::StrictJson && !text.trim().is_empty();
        let error = serde_json::from_str::<IgnoredAny>(&text).err().filter(|_| is_checked)?;
        let (path, line, host) = (self.path.display(), error.line(), self.host.title);
        Some(format!("{path} has a comment, a trailing comma or a BOM on line {line}, which {host} may refuse"))
    }

    pub fn set(&mut self, name: &str, entry: &Entry) -> Result<()> {
        match &mut self.content {
            Content::Json(json) => json.set(&[self.host.key, name], &entry.0),
            Content::Toml(toml) => toml.set(self.host.key, name, &entry.0),
        }
    }

    /// The entry keeps its comments.
    pub fn rename(&mut self, name: &str, new: &str) {
        match &mut self.content {
            Content::Json(json) => json.rename(&[self.host.key, name], new),
            Content::Toml(toml) => toml.rename(self.host.key, name, new),
        };
    }

    pub fn remove(&mut self, name: &str) {
        match &mut self.content {
            Content::Json(json) => json.remove(&[self.host.key, name]),
            Content::Toml(toml) => toml.remove(self.host.key, name),
        }
    }

    /// Writes the file in one step, after a backup in `folder`. Returns the backup, if there was anything to keep.
    pub fn save(&self, folder: &Path) -> Result<Option<PathBuf>> {
        let (old, new) = self.texts();
        let backup = (!old.trim().is_empty()).then(|| self.back_up(old, folder)).transpose()?;
        state::write(&self.path, new.as_bytes()).with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok(backup)
    }

    /// Never overwrites a backup: the first one may be the only copy of an entry that was replaced.
    fn back_up(&self, old: &str, folder: &Path) -> Result<PathBuf> {
        let name = self.path.file_name().unwrap_or_default().display();
        let numbered = (2..).map(|number| folder.join(format!("{name}.{number}.bak")));
        let mut paths = [folder.join(format!("{name}.bak"))].into_iter().chain(numbered);
        let is_free = |path: &PathBuf| path.symlink_metadata().is_err();
        let holds_it = |path: &PathBuf| !path.is_symlink() && fs::read(path).is_ok_and(|kept| kept == old.as_bytes());
        let path = paths.find(|path| is_free(path) || holds_it(path)).unwrap_or_default();
        state::write(&path, old.as_bytes()).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// The content as it was read, and with the edits so far.
    fn texts(&self) -> (&str, String) {
        match &self.content {
            Content::Json(json) => (json.original(), json.text()),
            Content::Toml(toml) => (&toml.original, toml.text()),
        }
    }
}
