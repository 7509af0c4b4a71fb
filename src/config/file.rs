//! A file of servers, in our own shape or in that of another tool.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::document::Document;
use super::entry::member;
use super::ledger::{VERSION, check_version};
use super::{Entry, Lock, approvals};

pub const PROJECT_FILE: &str = ".mind-elixir-mcp.json";
const OUR_LIST: &str = "mcpServers";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Global,
    Project,
    /// A file named on the command line.
    File,
}

impl Scope {
    pub fn name(self) -> &'static str {
        match self {
            Self::Global => "global",
            Self::Project => "project",
            Self::File => "file",
        }
    }
}

pub struct ServerFile {
    pub scope: Scope,
    /// As they were read.
    pub entries: Vec<Entry>,
    /// False only for a project's file whose content the user has not seen.
    pub approved: bool,
    document: Document,
    /// Where in the document new entries go.
    list: Vec<String>,
}

impl ServerFile {
    pub fn open(path: &Path, scope: Scope) -> Result<Self> {
        // A cloned repository may bring a link to our stdin, or to a file that an edit would create.
        let is_odd = scope == Scope::Project && path.symlink_metadata().is_ok() && !path.is_file();
        ensure!(!is_odd, "{}: it is not a regular file", path.display());
        let document = Document::open(path)?;
        let approved = scope != Scope::Project || approvals::covers(&document)?;
        let mut file = Self { scope, entries: Vec::new(), approved, document, list: vec![OUR_LIST.to_owned()] };
        file.read_entries().with_context(|| path.display().to_string())?;
        Ok(file)
    }

    pub fn path(&self) -> &Path {
        self.document.path()
    }

    /// The content as it was read.
    pub fn text(&self) -> &str {
        self.document.original()
    }

    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name.trim())
    }

    /// Adds an entry, or replaces the one of that name.
    pub fn put(&self, name: &str, keys: &Value) -> Result<()> {
        if self.document.is_blank() {
            self.document.set(&["version"], &VERSION.into())?;
        }
        let place = self.entry(name).map(|old| old.place.clone());
        let list = place.as_ref().and_then(|place| place.split_last()).map_or(&self.list[..], |(_, list)| list);
        let (step, keys) = match self.document.count_items(&steps(list)) {
            Some(count) => {
                let named = json!({"name": name});
                let keys = [&named, keys].into_iter().filter_map(Value::as_object).flat_map(Clone::clone).collect();
                (count.to_string(), Value::Object(keys))
            }
            None => (name.to_owned(), keys.clone()),
        };
        match &place {
            Some(place) => self.document.set(&steps(place), &keys),
            None => self.document.append(&steps(list), &step, &keys),
        }
    }

    pub fn remove(&self, entry: &Entry) {
        self.document.remove(&steps(&entry.place));
    }

    pub fn set_disabled(&self, entry: &Entry, disabled: bool) -> Result<()> {
        let key = member(&entry.keys, "disabled").map_or("disabled", |(written, _)| written);
        if entry.is_disabled().is_ok_and(|already| already == disabled) {
            return Ok(());
        }
        self.document.set(&[&steps(&entry.place)[..], &[key]].concat(), &disabled.into())
    }

    /// The text of an entry, with the comments in it.
    pub fn source(&self, entry: &Entry) -> String {
        self.document.source(&steps(&entry.place)).unwrap_or_default()
    }

    /// Spells an entry that was just added as `source` does, if the two mean the same.
    pub fn respell(&self, name: &str, source: &str) {
        self.document.respell(&[&steps(&self.list)[..], &[name]].concat(), source);
    }

    /// Writes the edits. A project's file stays approved if it was.
    pub fn save(&self, lock: &Lock) -> Result<()> {
        self.document.save()?;
        if self.scope == Scope::Project && self.approved { self.approve(lock) } else { Ok(()) }
    }

    /// Records this content, whatever the file holds by now.
    pub fn approve(&self, lock: &Lock) -> Result<()> {
        approvals::record(&self.document, lock)
    }

    fn read_entries(&mut self) -> Result<()> {
        let Some(top) = self.document.get(&[]) else { return Ok(()) };
        if top.is_array() {
            self.read_list(&top, Vec::new(), &top)?;
        } else {
            ensure!(top.is_object(), "it must be an object, as in {{\"{OUR_LIST}\": {{}}}}");
            if self.scope != Scope::File {
                check_version(&top)?;
            }
            // VS Code's `settings.json`.
            if let Some(list) = top.pointer("/mcp/servers").filter(|list| list.is_object()) {
                self.read_list(&top, vec!["mcp".to_owned(), "servers".to_owned()], list)?;
            }
            for (key, list) in ["servers", OUR_LIST].into_iter().filter_map(|key| member(&top, key)) {
                self.read_list(&top, vec![key.clone()], list)?;
            }
        }
        let mut names = HashSet::new();
        match self.entries.iter().find(|entry| !entry.name.is_empty() && !names.insert(&entry.name)) {
            Some(repeated) => bail!("two servers are named '{}'", repeated.name),
            None => Ok(()),
        }
    }

    fn read_list(&mut self, top: &Value, place: Vec<String>, list: &Value) -> Result<()> {
        let (file, scope) = (self.path().to_owned(), self.scope);
        let entry = |step: String, (name, keys): (String, Value)| {
            let place = [&place[..], &[step]].concat();
            Entry { name: name.trim().to_owned(), keys, file: file.clone(), scope, place }
        };
        match list {
            Value::Null => {}
            Value::Object(named) => {
                self.entries.extend(named.iter().map(|(name, keys)| entry(name.clone(), (name.clone(), keys.clone()))));
            }
            Value::Array(items) => {
                let items = items.iter().enumerate();
                self.entries.extend(items.map(|(at, item)| entry(at.to_string(), from_array(top, item.clone()))));
            }
            _ => bail!("\"{}\" must be an object with an entry for each server", place.join(".")),
        }
        self.list = place;
        Ok(())
    }
}

/// The name and keys of an entry from pi-mcp or from `mcpaql.config.json`, which both keep them in an array.
fn from_array(top: &Value, mut keys: Value) -> (String, Value) {
    let is_export = top.get("exportedAt").is_some() || (top["version"].is_string() && keys.get("url").is_some());
    let is_folded = member(top, "servers").is_some() && !is_export && member(&keys, "endpointMode").is_none();
    let name_key = member(&keys, "name").map(|(written, _)| written.clone()).unwrap_or_default();
    let Some(map) = keys.as_object_mut() else { return (String::new(), keys) };
    if is_folded {
        map.insert("endpointMode".to_owned(), "multi".into());
    }
    // In pi-mcp these say whether it was connected and which file it was in, where our `scope` is OAuth's.
    map.retain(|key, value| !(key == "enabled" || (key == "scope" && (value == "global" || value == "project"))));
    (map.shift_remove(&name_key).as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(), keys)
}

fn steps(place: &[String]) -> Vec<&str> {
    place.iter().map(String::as_str).collect()
}
