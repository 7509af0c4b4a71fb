//! A TOML file, edited so that its comments, key order, BOM and line ends stay.

use anyhow::{Context, Result, anyhow};
use serde_json::{Map, Value, json};
use toml_edit::visit_mut::{VisitMut, visit_table_mut};
use toml_edit::{DocumentMut, InlineTable, Item, Key, RawString, Table, TableLike, TomlError};

const BOM: &str = "\u{feff}";

pub struct Toml {
    pub original: String,
    root: DocumentMut,
}

impl Toml {
    pub fn parse(original: String) -> Result<Self> {
        // The parser's own report quotes the line, which may hold a secret.
        let root = original.parse().map_err(|error: TomlError| {
            let before = error.span().and_then(|span| original.get(..span.start)).unwrap_or_default();
            let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
            anyhow!("{} on line {} column {column}", error.message(), before.matches('\n').count() + 1)
        })?;
        Ok(Self { original, root })
    }

    pub fn text(&self) -> String {
        let bom = if self.original.starts_with(BOM) { BOM } else { "" };
        let text = format!("{bom}{}", self.root);
        if self.original.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        self.root.get(key)?.clone().into_value().ok().as_ref().map(to_json)
    }

    /// Makes `[key.name]` equal to the object `new`.
    pub fn set(&mut self, key: &str, name: &str, new: &Value) -> Result<()> {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let servers = self.root.entry(key).or_insert(implicit.into());
        if servers.is_table() && !servers.get(name).is_some_and(Item::is_table_like) {
            self.root[key][name] = self.last_table().into();
        }
        let servers = self.root[key].as_table_like_mut().context("its servers are not a table")?;
        update(servers, name, new);
        Ok(())
    }

    pub fn rename(&mut self, key: &str, name: &str, new: &str) -> Option<()> {
        let servers = self.root.get_mut(key)?.as_table_like_mut()?;
        let renamed = Key::new(new).with_leaf_decor(servers.key(name)?.leaf_decor().clone());
        let entry = servers.remove(name)?;
        servers.entry_format(&renamed).or_insert(entry);
        Some(())
    }

    /// Removes `[key.name]`. The comments above it stay, since they may close the table before it.
    pub fn remove(&mut self, key: &str, name: &str) {
        let servers = self.root.get_mut(key).and_then(Item::as_table_like_mut);
        let Some(Item::Table(removed)) = servers.and_then(|servers| servers.remove(name)) else { return };
        let above = raw(removed.decor().prefix()).trim_end();
        if above.is_empty() {
            return;
        }
        let mut positions = Vec::new();
        Headers(|table: &mut Table| positions.extend(table.position())).visit_document_mut(&mut self.root);
        let Some(next) = positions.into_iter().filter(|position| Some(*position) > removed.position()).min() else {
            return self.root.set_trailing(format!("{above}\n{}", raw(Some(self.root.trailing()))));
        };
        let inherit = |table: &mut Table| {
            if table.position() == Some(next) {
                let prefix = format!("{above}\n{}", raw(table.decor().prefix()));
                table.decor_mut().set_prefix(prefix);
            }
        };
        Headers(inherit).visit_document_mut(&mut self.root);
    }

    /// An empty table for the end of the file, below the comments that were there.
    fn last_table(&mut self) -> Table {
        let mut table = Table::new();
        table.set_position(Some(isize::MAX));
        let comments = raw(Some(self.root.trailing())).trim_end().to_owned();
        if !comments.is_empty() {
            table.decor_mut().set_prefix(comments + "\n\n");
        }
        self.root.set_trailing("");
        table
    }
}

/// Visits every table that has a `[header]`.
struct Headers<F>(F);

impl<F: FnMut(&mut Table)> VisitMut for Headers<F> {
    fn visit_table_mut(&mut self, table: &mut Table) {
        if !table.is_implicit() {
            self.0(table);
        }
        visit_table_mut(self, table);
    }
}

fn raw(text: Option<&RawString>) -> &str {
    text.and_then(RawString::as_str).unwrap_or_default()
}

/// Touches only the values that differ, and keeps the comments beside them.
fn update(table: &mut dyn TableLike, key: &str, new: &Value) {
    let Some(old) = table.get_mut(key) else { return drop(table.insert(key, from_json(new).into())) };
    if let Some((old, new)) = old.as_table_like_mut().zip(new.as_object()) {
        let gone: Vec<_> = old.iter().map(|(key, _)| key.to_owned()).filter(|key| !new.contains_key(key)).collect();
        gone.iter().for_each(|key| drop(old.remove(key)));
        new.iter().for_each(|(key, value)| update(old, key, value));
    } else if old.clone().into_value().ok().as_ref().map(to_json).as_ref() != Some(new) {
        let mut value = from_json(new);
        *value.decor_mut() = old.as_value().map(|old| old.decor().clone()).unwrap_or_default();
        *old = value.into();
    }
}

fn to_json(value: &toml_edit::Value) -> Value {
    use toml_edit::Value::{Array, Boolean, Datetime, Float, InlineTable, Integer, String};
    match value {
        String(text) => json!(text.value()),
        Integer(number) => json!(number.value()),
        Float(number) => json!(number.value()),
        Boolean(switch) => json!(switch.value()),
        Datetime(time) => json!(time.value().to_string()),
        Array(items) => items.iter().map(to_json).collect(),
        InlineTable(keys) => {
            keys.iter().map(|(key, item)| (key.to_owned(), to_json(item))).collect::<Map<_, _>>().into()
        }
    }
}

fn from_json(value: &Value) -> toml_edit::Value {
    match value {
        Value::String(text) => text.into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::Bool(switch) => (*switch).into(),
        Value::Array(items) => items.iter().map(from_json).collect(),
        Value::Object(keys) => keys.iter().map(|(key, item)| (key, from_json(item))).collect(),
        Value::Null => InlineTable::new().into(),
    }
}
