//! A JSON file with comments, edited so that its comments, key order, BOM and line ends stay.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use crate::state;

const BOM: &str = "\u{feff}";
/// A noncharacter, which stands for the backslash of an escape that the parser would refuse.
const STAND_IN: &str = "\u{fdd0}";
const LARGEST_MIB: u64 = 32;

/// Places in it are lists of steps: the key in an object, or the position in an array. Where a key is repeated the
/// last one counts, as in JavaScript.
pub struct Document {
    path: PathBuf,
    original: String,
    root: CstRootNode,
}

impl Document {
    /// A missing or empty file is a document with no value. An error names the file, and the line and column.
    pub fn open(path: &Path) -> Result<Self> {
        let text = read(path).with_context(|| path.display().to_string())?;
        Self::parse(path, text)
    }

    /// As [`Self::open`], with `text` for the content.
    pub fn parse(path: &Path, text: String) -> Result<Self> {
        let options = ParseOptions {
            allow_comments: true,
            allow_trailing_commas: true,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let root = CstRootNode::parse(&hide_lone_surrogates(text.trim_start_matches(BOM)), &options);
        Ok(Self { root: root.with_context(|| path.display().to_string())?, path: path.to_owned(), original: text })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The content as it was read.
    pub fn original(&self) -> &str {
        &self.original
    }

    /// The content with the edits so far.
    pub fn text(&self) -> String {
        let text = format!("{}{}", if self.original.starts_with(BOM) { BOM } else { "" }, self.root);
        if self.original.contains(STAND_IN) { text } else { text.replace(STAND_IN, "\\") }
    }

    pub fn get(&self, place: &[&str]) -> Option<Value> {
        self.node(place)?.to_serde_value()
    }

    pub fn is_blank(&self) -> bool {
        self.root.value().is_none()
    }

    /// `None` if there is no array at `place`.
    pub fn count_items(&self, place: &[&str]) -> Option<usize> {
        Some(self.node(place)?.as_array()?.elements().len())
    }

    /// Sets a value, making objects on the way. In an array, a position past the end appends.
    ///
    /// An object that replaces an object is written key by key, so that the comments in it stay.
    pub fn set(&self, place: &[&str], value: &Value) -> Result<()> {
        let Some((step, above)) = place.split_last() else {
            self.root.set_value(input(value));
            return Ok(());
        };
        match (self.get(place), value) {
            (Some(old), new) if old == *new => return Ok(()),
            (Some(Value::Object(old)), Value::Object(new)) => {
                old.keys().filter(|key| !new.contains_key(*key)).for_each(|key| self.remove(&[place, &[key]].concat()));
                return new.iter().try_for_each(|(key, value)| self.set(&[place, &[key]].concat(), value));
            }
            _ => {}
        }
        if self.node(above).is_none_or(|node| node.as_null_keyword().is_some()) {
            self.set(above, &Value::Object(Default::default()))?;
        }
        let parent = self.node(above);
        if let Some(object) = parent.as_ref().and_then(CstNode::as_object) {
            match members(&object, step).next_back() {
                Some(member) => member.set_value(input(value)),
                None => drop(object.append(step, input(value))),
            }
        } else if let Some((array, position)) = parent.as_ref().and_then(CstNode::as_array).zip(step.parse().ok()) {
            self.remove(place);
            array.insert(array.elements().len().min(position), input(value));
        } else {
            let what = if above.is_empty() { "the top level".to_owned() } else { format!("\"{}\"", above.join(".")) };
            bail!("{}: {what} is not an object", self.path.display());
        }
        Ok(())
    }

    /// As [`Self::set`], for a key that the object at `above` is known to lack, which spares a search of it.
    pub fn append(&self, above: &[&str], key: &str, value: &Value) -> Result<()> {
        let Some(object) = self.node(above).and_then(|node| node.as_object()) else {
            return self.set(&[above, &[key]].concat(), value);
        };
        object.append(key, input(value));
        Ok(())
    }

    /// The text of the value at `place`, with the comments in it.
    pub fn source(&self, place: &[&str]) -> Option<String> {
        Some(self.node(place)?.to_string())
    }

    /// Writes the value at `place` as `source` does, if that is the same value. It cannot be edited after this.
    pub fn respell(&self, place: &[&str], source: &str) {
        let is_same = Self::parse(&self.path, source.to_owned()).is_ok_and(|other| other.get(&[]) == self.get(place));
        // The tree takes no text but a string's, and prints that as it is given.
        if is_same
            && self.set(place, &"".into()).is_ok()
            && let Some(slot) = self.node(place).and_then(|node| node.as_string_lit())
        {
            let line_end = if self.original.contains("\r\n") { "\r\n" } else { "\n" };
            slot.set_raw_value(source.lines().collect::<Vec<_>>().join(line_end));
        }
    }

    /// Gives the member at `place` another key, where it stands.
    pub fn rename(&self, place: &[&str], new: &str) -> Option<()> {
        let (step, above) = place.split_last()?;
        let member = members(&self.node(above)?.as_object()?, step).next_back()?;
        member.name()?.as_string_lit().map(|key| key.set_raw_value(Value::from(new).to_string()))
    }

    /// Removes what is at `place`, if anything is.
    pub fn remove(&self, place: &[&str]) {
        let Some((step, above)) = place.split_last() else { return };
        match self.node(above).and_then(|parent| parent.as_object()) {
            Some(object) => members(&object, step).for_each(CstObjectProp::remove),
            None => self.node(place).into_iter().for_each(CstNode::remove),
        }
    }

    /// Writes the file in one step, unless nothing has changed.
    pub fn save(&self) -> Result<()> {
        let text = self.text();
        if text == self.original {
            return Ok(());
        }
        state::write(&self.path, text.as_bytes()).with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn node(&self, place: &[&str]) -> Option<CstNode> {
        place.iter().try_fold(self.root.value()?, |node, step| match node.as_object() {
            Some(object) => members(&object, step).next_back()?.value(),
            None => node.as_array()?.elements().into_iter().nth(step.parse().ok()?),
        })
    }
}

/// The text of a file, which is empty if the file is missing.
pub fn read(path: &Path) -> Result<String> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        opened => opened?,
    };
    let text = io::read_to_string(file.take((LARGEST_MIB << 20) + 1)).context("cannot read it as UTF-8 text")?;
    ensure!(text.len() as u64 <= LARGEST_MIB << 20, "it is larger than {LARGEST_MIB} MiB");
    Ok(text)
}

/// JavaScript writes half an emoji where it has cut a text short, as Claude Code does in its own file.
fn hide_lone_surrogates(text: &str) -> String {
    if text.contains(STAND_IN) {
        return text.to_owned();
    }
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut hidden, mut rest) = (String::new(), text);
    while let Some((before, escape)) = rest.find('\\').map(|at| rest.split_at(at)) {
        let (length, replacement) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, None),
            (Some(0xd800..0xe000), _) => (1, Some(STAND_IN)),
            _ => (if escape.starts_with(r"\\") { 2 } else { 1 }, None),
        };
        let taken;
        (taken, rest) = escape.split_at(length);
        hidden.extend([before, replacement.unwrap_or(taken)]);
    }
    hidden + rest
}

fn members(object: &CstObject, key: &str) -> impl DoubleEndedIterator<Item = CstObjectProp> {
    object.properties().into_iter().filter(move |member| member.decoded_name().as_deref() == Some(key))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(switch) => CstInputValue::Bool(*switch),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(map) => CstInputValue::Object(map.iter().map(|(key, item)| (key.clone(), input(item))).collect()),
    }
}
