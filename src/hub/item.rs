//! One entry of a server's list: a tool, a prompt, a resource or a template.

use std::ops::Range;

use crate::jsonrpc::json;

#[derive(Clone, PartialEq)]
pub struct Item {
    /// The name or the URI by which its server knows it.
    pub key: String,
    pub json: Box<str>,
    key_span: Range<usize>,
}

impl Item {
    /// `None` unless `source` is an object with a string in `field`.
    pub fn parse(source: &str, field: &str) -> Option<Self> {
        let key = json::get(source, &[field])?;
        Some(Self { key: json::string(key)?.into_owned(), json: source.into(), key_span: json::span(source, key) })
    }

    /// Its JSON under another key. All else keeps its bytes.
    pub fn renamed(&self, key: &str) -> String {
        [&self.json[..self.key_span.start], &json::quote(key), &self.json[self.key_span.end..]].concat()
    }
}
