//! One server's entry as it is written, read the way that people type it.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{Problem, Scope};
use crate::settings::choice;

/// Other tools' names for our keys.
const ALIASES: &[(&str, &str)] = &[("url", "serverUrl"), ("url", "httpUrl"), ("type", "transport")];

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    /// As they would stand under `mcpServers`, with variables not filled.
    pub keys: Value,
    pub file: PathBuf,
    pub scope: Scope,
    /// Where it stands in its file's document.
    pub(super) place: Vec<String>,
}

impl Entry {
    pub fn is_disabled(&self) -> Result<bool> {
        Ok(self.switch("disabled")?.unwrap_or(self.switch("enabled")? == Some(false)))
    }

    pub fn problem(&self, cause: &anyhow::Error) -> Problem {
        Problem::BadEntry { file: self.file.clone(), name: self.name.clone(), cause: format!("{cause:#}") }
    }

    /// Its command line, adapter or URL, as written.
    pub fn target(&self) -> String {
        let text = |key| self.text(key).ok().flatten();
        let Some(program) = text("command").or_else(|| text("adapter")) else { return text("url").unwrap_or_default() };
        let quoted = |word: String| if word.is_empty() || word.contains(' ') { format!("\"{word}\"") } else { word };
        let words = [program].into_iter().chain(self.list("args").ok().flatten().unwrap_or_default());
        words.map(quoted).collect::<Vec<_>>().join(" ")
    }

    /// The value of a key, unless it is null. Claude keeps OAuth's keys in an object of their own.
    pub(super) fn get(&self, key: &str) -> Option<&Value> {
        let find = |object, key| member(object, key).map(|(_, value)| value).filter(|value| !value.is_null());
        let mut aliases = ALIASES.iter().filter(|(ours, _)| *ours == key);
        find(&self.keys, key)
            .or_else(|| aliases.find_map(|(_, theirs)| find(&self.keys, theirs)))
            .or_else(|| find(find(&self.keys, "oauth")?, key))
    }

    /// Trimmed; `None` if that leaves nothing.
    pub(super) fn text(&self, key: &str) -> Result<Option<String>> {
        // Scripts write a whole number as `2.0`.
        let plain = |value: &Value| {
            value.as_f64().filter(|_| value.is_f64()).map_or_else(|| scalar(value), |number| Ok(number.to_string()))
        };
        let text = self.get(key).map(plain).transpose().with_context(|| key.to_owned())?;
        Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    pub(super) fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.text(key)?.map(|text| choice(&text, choices)).transpose().with_context(|| key.to_owned())
    }

    pub(super) fn switch(&self, key: &str) -> Result<Option<bool>> {
        self.choice(key, &[("true", true), ("false", false)])
    }

    pub(super) fn list(&self, key: &str) -> Result<Option<Vec<String>>> {
        match self.get(key) {
            None => Ok(None),
            Some(Value::Array(items)) => {
                items.iter().map(scalar).collect::<Result<_>>().map(Some).context(key.to_owned())
            }
            // With a space or a comma, it could be one item or several.
            Some(Value::String(one)) if !one.trim().contains([' ', ',']) => {
                Ok(Some(vec![one.trim().to_owned()]).filter(|_| !one.trim().is_empty()))
            }
            Some(_) => bail!("{key}: it must be a list, as in [\"one\", \"two\"]"),
        }
    }

    pub(super) fn pairs(&self, key: &str) -> Result<Vec<(String, String)>> {
        let pair = |(name, value): (&String, &Value)| {
            Ok((name.trim().to_owned(), scalar(value).with_context(|| format!("{key}: {name}"))?))
        };
        match self.get(key) {
            None => Ok(Vec::new()),
            Some(Value::Object(pairs)) => pairs.iter().filter(|(_, value)| !value.is_null()).map(pair).collect(),
            Some(_) => bail!("{key}: it must be an object, as in {{\"name\": \"value\"}}"),
        }
    }

    /// A path in the entry, which starts at the home folder (`~`) or else at the folder of the entry's file.
    pub(super) fn locate(&self, path: &str) -> PathBuf {
        let path = match (Path::new(path).strip_prefix("~"), env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.file.parent().unwrap_or(&self.file).join(path),
        };
        path.components().collect()
    }

    pub(super) fn project_folder(&self) -> Option<PathBuf> {
        self.file.parent().filter(|_| self.scope == Scope::Project).map(Path::to_owned)
    }
}

/// The member of an object whose key is `key`, in any letter case or naming style.
pub(super) fn member<'a>(object: &'a Value, key: &str) -> Option<(&'a String, &'a Value)> {
    fn letters(key: &str) -> impl Iterator<Item = char> {
        key.chars().filter(|c| !matches!(c, ' ' | '_' | '-')).map(|c| c.to_ascii_lowercase())
    }
    let object = object.as_object()?;
    object.get_key_value(key).or_else(|| object.iter().rfind(|(written, _)| letters(written).eq(letters(key))))
}

fn scalar(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => bail!("it must be a text, a number, true or false"),
    }
}
