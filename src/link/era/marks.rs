//! `x-mcp-header`: arguments that a tool wants copied into HTTP headers.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderName, HeaderValue};

use crate::jsonrpc::json;

const MARK: &str = "x-mcp-header";
const DEEPEST: usize = 32;
/// Keywords whose values are data, and those whose keys are names: neither holds a keyword itself.
const DATA: [&str; 4] = ["default", "const", "enum", "examples"];
const NAMED: [&str; 5] = ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas"];

pub struct Mark {
    path: Vec<String>,
    header: HeaderName,
}

/// The marks of a tool's definition, or why the specification rejects it.
pub fn of_tool(tool: &str) -> Result<Vec<Mark>> {
    let mut marks = Vec::new();
    if tool.contains(MARK) {
        collect(json::get(tool, &["inputSchema"]).unwrap_or_default(), Some(Vec::new()), 0, &mut marks)?;
    }
    Ok(marks)
}

/// `path` is the way here from the root, if that led through `properties` alone.
fn collect(schema: &str, path: Option<Vec<String>>, depth: usize, marks: &mut Vec<Mark>) -> Result<()> {
    if !schema.contains(MARK) {
        return Ok(());
    }
    ensure!(depth < DEEPEST, "{MARK} lies more than {DEEPEST} levels deep");
    for item in json::items(schema) {
        collect(item, None, depth + 1, marks)?;
    }
    for (keyword, value) in json::members(schema) {
        if keyword == MARK {
            let mark = mark(schema, value, path.clone())?;
            ensure!(marks.iter().all(|other| other.header != mark.header), "{MARK} {value} stands twice");
            marks.push(mark);
        } else if NAMED.contains(&&*keyword) {
            for (name, inner) in json::members(value) {
                let path =
                    path.clone().filter(|_| keyword == "properties").map(|path| [path, vec![name.into()]].concat());
                collect(inner, path, depth + 1, marks)?;
            }
        } else if !DATA.contains(&&*keyword) {
            collect(value, None, depth + 1, marks)?;
        }
    }
    Ok(())
}

fn mark(schema: &str, value: &str, path: Option<Vec<String>>) -> Result<Mark> {
    let path =
        path.filter(|path| !path.is_empty()).with_context(|| format!("{MARK} {value} is not on a plain property"))?;
    let name = json::string(value).filter(|name| !name.is_empty());
    let header = name.and_then(|name| format!("mcp-param-{name}").parse().ok());
    let header = header.with_context(|| format!("{MARK} {value} is no header name"))?;
    let declared = json::get(schema, &["type"]).unwrap_or_default();
    let mut types = if declared.starts_with('[') { json::items(declared) } else { vec![declared] };
    types.retain(|kind| *kind != "\"null\"");
    let is_primitive = |kind: &&str| matches!(*kind, "\"string\"" | "\"integer\"" | "\"boolean\"");
    ensure!(
        !types.is_empty() && types.iter().all(is_primitive),
        "{MARK} {value} is not on a string, integer or boolean"
    );
    Ok(Mark { path, header })
}

impl Mark {
    /// The header for a call with these arguments, if they hold a value for it.
    pub fn header(&self, arguments: &str) -> Option<(HeaderName, HeaderValue)> {
        let value = self.path.iter().try_fold(arguments, |json, key| json::get(json, &[key]))?;
        let text = match value.as_bytes().first()? {
            b'"' => json::string(value)?,
            b'n' | b'{' | b'[' => return None,
            // `42.0` and `4.2e1` are the integer 42.
            b'-' | b'0'..=b'9' if value.contains(['.', 'e', 'E']) => value.parse::<f64>().ok()?.to_string().into(),
            _ => value.into(),
        };
        Some((self.header.clone(), encode(&text)?))
    }
}

/// `text` as a header's value: as it is where that is safe, else in the base64 form.
pub fn encode(text: &str) -> Option<HeaderValue> {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text;
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    if is_plain && !looks_encoded {
        return text.try_into().ok();
    }
    format!("=?base64?{}?=", BASE64_STANDARD.encode(text)).try_into().ok()
}
