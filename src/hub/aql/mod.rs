//! MCP-AQL: a server's tools as operations behind a few endpoints, and the trust that guards them.

pub mod batch;
pub mod endpoints;
pub mod envelope;
pub mod fold;
mod introspect;
pub mod kind;
pub mod native;
pub mod trust;

use crate::config::{Kind, Server};
use crate::hub::item::Item;
use crate::jsonrpc::json;

/// The one operation that every MCP-AQL server has.
const INTROSPECT: &str = "introspect";

/// A tool of an ordinary server, with what we make of it.
pub struct Operation {
    pub tool: Item,
    pub kind: Kind,
    /// A delete, or a tool that says that it is destructive.
    pub destructive: bool,
    /// It has a parameter of its own with the name of our token.
    pub takes_token: bool,
    required: Vec<String>,
}

/// The parts of a tool's definition that we go by, as JSON source.
pub struct Definition<'a> {
    annotations: &'a str,
    description: &'a str,
    properties: &'a str,
    required: &'a str,
}

impl<'a> Definition<'a> {
    pub fn read(tool: &'a str) -> Self {
        let [annotations, description, schema] =
            json::pick(tool, ["annotations", "description", "inputSchema"]).map(|part| part.unwrap_or("{}"));
        let [properties, required] = json::pick(schema, ["properties", "required"]);
        Self { annotations, description, properties: properties.unwrap_or("{}"), required: required.unwrap_or("[]") }
    }
}

impl Operation {
    pub fn new(tool: Item, server: &Server) -> Self {
        let definition = Definition::read(&tool.json);
        let (kind, says_destructive) = kind::of_tool(&tool.key, &definition);
        let kind = server.operations.get(&tool.key).copied().unwrap_or(kind);
        let Definition { properties, required, .. } = definition;
        Self {
            kind,
            destructive: says_destructive || kind == Kind::Delete,
            takes_token: properties.contains(trust::TOKEN) && json::get(properties, &[trust::TOKEN]).is_some(),
            required: json::items(required).into_iter().filter_map(json::string).map(String::from).collect(),
            tool,
        }
    }

    fn schema(&self) -> &str {
        json::get(&self.tool.json, &["inputSchema"]).unwrap_or("{}")
    }
}

/// One spelling for JSON that differs only in spaces, escapes or the order of keys. Numbers keep every digit.
fn canonical(source: &str) -> String {
    fn down_to(source: &str, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else { return source.to_owned() };
        let (mut members, items) = (json::members(source), json::items(source));
        members.sort_by(|a, b| a.0.cmp(&b.0));
        if !members.is_empty() {
            json::object(members.into_iter().map(|(key, value)| (key, down_to(value, depth))))
        } else if !items.is_empty() {
            json::array(items.into_iter().map(|item| down_to(item, depth)))
        } else if let Some(text) = json::string(source) {
            json::quote(&text)
        } else if source.starts_with(['{', '[']) {
            source.split_whitespace().collect()
        } else {
            source.to_owned()
        }
    }
    // Each level reads all that is below it again, so what lies deeper stays as it is written.
    down_to(source.trim(), 16)
}
