//! An entry on its way to another file: from the command line, or by `move`, `import` and `export`.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::entry::member;
use super::{Entry, Scope, ServerFile, adapter};
use crate::settings::variables::{Variables, references};
use crate::settings::{Given, OPTIONS, Role};

impl Entry {
    /// An entry that is not in a file yet. Its relative paths start at `folder`.
    pub fn typed(name: &str, keys: Value, folder: &Path) -> Self {
        Self { name: name.trim().to_owned(), keys, file: folder.join("-"), scope: Scope::File, place: Vec::new() }
    }

    /// The entry with the same meaning in `file`: if that is in another folder, relative paths become absolute.
    pub fn bound_for(&self, file: &ServerFile) -> Self {
        let mut entry = if self.file.parent() == file.path().parent() { self.clone() } else { self.anchored() };
        (entry.file, entry.scope) = (file.path().to_owned(), file.scope);
        entry
    }

    /// The entry with the same meaning anywhere on this machine.
    pub fn anchored(&self) -> Self {
        let mut entry = self.clone();
        let paths = OPTIONS.iter().filter(|spec| spec.role == Role::Path).filter_map(|spec| spec.key());
        for key in paths.chain(["cwd", "adapter"].map(str::to_owned)) {
            if let Some((written, Value::String(path))) = member(&self.keys, &key)
                && is_relative(path)
                && (key != "adapter" || adapter::is_local(path))
            {
                entry.keys[written] = self.locate(path.trim()).to_string_lossy().into();
            }
        }
        if self.text("cwd").is_ok_and(|cwd| cwd.is_none()) && self.runs_a_file_beside_it() {
            entry.keys["cwd"] = self.locate(".").to_string_lossy().into();
        }
        entry
    }

    /// Checks all that can be checked before it is used, and returns the variables that it needs and that are not set.
    pub fn check(&self, variables: &Variables) -> Result<Vec<String>> {
        let (mut trial, mut unset) = (self.clone(), Vec::new());
        for (key, value) in trial.keys.as_object_mut().into_iter().flatten() {
            let needed = unset.len();
            stand_in(value, variables, &mut unset);
            let is_needed = ["url", "command", "adapter"].iter().any(|ours| key.to_lowercase().ends_with(ours));
            if unset.len() > needed && value.is_string() && !is_needed {
                *value = Value::Null;
            }
        }
        trial.resolve(variables, &Given::default())?;
        unset.sort();
        unset.dedup();
        Ok(unset)
    }

    fn runs_a_file_beside_it(&self) -> bool {
        let Ok(Some(command)) = self.text("command") else { return false };
        let command = Some(command).filter(|command| command.contains(['/', '\\']));
        let mut words = self.list("args").ok().flatten().unwrap_or_default().into_iter().chain(command);
        self.scope != Scope::Global && words.any(|word| is_relative(&word) && self.locate(&word).exists())
    }
}

fn is_relative(path: &str) -> bool {
    let path = path.trim();
    !path.is_empty() && !path.starts_with(['~', '$']) && Path::new(path).is_relative()
}

/// Replaces each text that needs a variable which is not set.
fn stand_in(value: &mut Value, variables: &Variables, unset: &mut Vec<String>) {
    match value {
        Value::String(text) if references(text).all(|reference| !reference.name.contains(':')) => {
            let needed = references(text).filter(|reference| reference.default.is_none());
            let missing: Vec<_> =
                needed.map(|it| it.name.to_owned()).filter(|name| variables.get(name).is_none()).collect();
            if !missing.is_empty() {
                *text = "unset".to_owned();
            }
            unset.extend(missing);
        }
        Value::Array(items) => items.iter_mut().for_each(|item| stand_in(item, variables, unset)),
        Value::Object(members) => members.values_mut().for_each(|member| stand_in(member, variables, unset)),
        _ => {}
    }
}
