//! MCP-AQL's replies: `{success, data}` or `{success, error}`, as the first block of a tool's result.

use std::borrow::Cow;
use std::fmt::{self, Display};

use serde::de::IgnoredAny;
use serde_json::json;

use super::canonical;
use crate::config::Kind;
use crate::jsonrpc::{Message, json};

/// The codes after which a model can go on by itself. The specification gives them `isError: false`.
const RECOVERABLE: [&str; 6] = [
    "NOT_FOUND_OPERATION",
    "VALIDATION_MISSING_PARAM",
    "VALIDATION_INVALID_TYPE",
    "VALIDATION_INVALID_VALUE",
    "PERMISSION_DENIED",
    "CONFIRMATION_REQUIRED",
];
/// MCP's error that asks the host to open a URL, which the host must see as it is.
const URL_ELICITATION_REQUIRED: i64 = -32042;

/// Why a call was not run.
#[derive(Debug)]
pub struct Refusal {
    pub code: &'static str,
    message: String,
    /// JSON source.
    details: String,
}

impl Refusal {
    pub fn new(code: &'static str, message: impl Into<String>, details: impl ToString) -> Self {
        Self { code, message: message.into(), details: details.to_string() }
    }

    pub fn missing_operation() -> Self {
        let details = json!({"param_name": "operation"});
        Self::new("VALIDATION_MISSING_PARAM", "Missing required parameter 'operation'", details)
    }

    pub fn invalid_type(parameter: &str, expected: &str, value: &str) -> Self {
        let actual = match value.as_bytes().first() {
            Some(b'{') => "object",
            Some(b'[') => "array",
            Some(b'"') => "string",
            Some(b't' | b'f') => "boolean",
            Some(b'n') => "null",
            _ => "number",
        };
        let details = json!({"param_name": parameter, "expected_type": expected, "actual_type": actual});
        let message = format!("Parameter '{parameter}' expected '{expected}', got '{actual}'");
        Self::new("VALIDATION_INVALID_TYPE", message, details)
    }

    pub fn unknown_operation(operation: &str) -> Self {
        let message = format!("Unknown operation: '{operation}'. The operation 'introspect' lists them.");
        Self::new("NOT_FOUND_OPERATION", message, json!({"operation": operation}))
    }

    pub fn wrong_endpoint(operation: &str, expected: Kind, actual: Kind) -> Self {
        let [expected, actual] = [expected, actual].map(|kind| kind.name().to_uppercase());
        let details = json!({"operation": operation, "expected_endpoint": expected, "actual_endpoint": actual});
        let message = format!("Operation '{operation}' must use {expected} endpoint, not {actual}");
        Self::new("VALIDATION_ENDPOINT_MISMATCH", message, details)
    }

    pub fn denied(reason: &str) -> Self {
        Self::new("PERMISSION_DENIED", format!("Permission denied: {reason}"), json!({"reason": reason}))
    }

    /// The result of an endpoint.
    pub fn result(&self) -> String {
        result(self.envelope(), &[], !RECOVERABLE.contains(&self.code), None)
    }

    /// The result of a tool that is not folded. Without `isError`, a host would hold it to the tool's output schema.
    pub fn failed_result(&self) -> String {
        result(self.envelope(), &[], true, None)
    }

    fn envelope(&self) -> String {
        let (code, message, details) = (self.code, json::quote(&self.message), &self.details);
        format!(r#"{{"success":false,"error":{{"code":"{code}","message":{message},"details":{details}}}}}"#)
    }
}

/// The result of an operation that we answer ourselves.
pub fn success(data: &str) -> String {
    result(Success(data), &[], false, None)
}

/// A server's reply to a call of its tool, as the reply of an endpoint.
pub fn wrap(operation: &str, reply: Message) -> Message {
    let result = match reply.result() {
        Some(outcome) => wrap_result(operation, outcome),
        None if reply.error_code() == Some(URL_ELICITATION_REQUIRED) => return reply,
        None => failure(operation, reply.error_message().unwrap_or_default(), reply.error()).failed_result(),
    };
    let id = reply.id().unwrap_or("null").to_owned();
    // It may be large, and the next step makes another copy.
    drop(reply);
    Message::success(&id, &result)
}

fn wrap_result(operation: &str, outcome: &str) -> String {
    let [content, structured, is_error, meta] =
        json::pick(outcome, ["content", "structuredContent", "isError", "_meta"]);
    let structured = structured.filter(|structured| *structured != "null");
    let is_error = is_error == Some("true");
    let (mut texts, mut following) = (Vec::new(), Vec::new());
    for block in json::items(content.unwrap_or("[]")) {
        match (text_of(block), structured.filter(|_| !is_error)) {
            (Some(text), None) => texts.push(text),
            (Some(text), Some(structured)) if repeats(text, structured) => {}
            _ => following.push(block),
        }
    }
    if is_error {
        let said: Vec<_> = texts.into_iter().filter_map(json::string).collect();
        return result(failure(operation, said.join("\n").into(), structured).envelope(), &following, true, meta);
    }
    let data = match (structured, texts.as_slice()) {
        (Some(structured), _) => structured.into(),
        (None, []) => content.map_or(outcome, |_| "null").into(),
        (None, [text]) => as_data(text),
        (None, texts) => json::array(texts.iter().map(|text| as_data(text))).into(),
    };
    result(Success(&data), &following, false, meta)
}

/// The texts in a reply, one of which is a native server's envelope.
pub fn texts(reply: &Message) -> Vec<Cow<'_, str>> {
    let [content, structured] = json::pick(reply.result().unwrap_or("{}"), ["content", "structuredContent"]);
    let texts = json::items(content.unwrap_or("[]")).into_iter().filter_map(text_of).filter_map(json::string);
    texts.chain(structured.map(Cow::from)).collect()
}

fn failure(operation: &str, said: Cow<str>, cause: Option<&str>) -> Refusal {
    let message = if said.is_empty() { format!("Operation '{operation}' failed") } else { said.into_owned() };
    let name = json::quote(operation);
    let details = json::object([("operation", name.as_str())].into_iter().chain(cause.map(|cause| ("cause", cause))));
    Refusal::new("INTERNAL_ERROR", message, details)
}

/// The JSON string in a text block.
fn text_of(block: &str) -> Option<&str> {
    let [kind, text] = json::pick(block, ["type", "text"]);
    text.filter(|text| kind == Some(r#""text""#) && text.starts_with('"'))
}

/// A JSON string as it is, or the object or array that it holds, which spares the model a layer of escapes.
fn as_data(text: &str) -> Cow<'_, str> {
    let inner = (text.starts_with("\"{") || text.starts_with("\"[")).then(|| json::string(text)).flatten();
    inner.filter(|inner| serde_json::from_str::<IgnoredAny>(inner).is_ok()).unwrap_or(text.into())
}

/// Servers repeat structured content as text, for hosts that cannot read it.
fn repeats(text: &str, structured: &str) -> bool {
    structured.contains(text)
        || json::string(text).is_some_and(|text| text == structured || canonical(&text) == canonical(structured))
}

/// The envelope of this data.
struct Success<'a>(&'a str);

impl Display for Success<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, r#"{{"success":true,"data":{}}}"#, self.0)
    }
}

/// The envelope is escaped as it is written, and the rest is put around it in place, so that large data is copied once.
fn result(envelope: impl Display, following: &[&str], is_error: bool, meta: Option<&str>) -> String {
    let mut result = serde_json::to_string(&format_args!("{envelope}")).unwrap_or_default();
    result.insert_str(0, r#"{"content":[{"type":"text","text":"#);
    result.push('}');
    result.extend(following.iter().flat_map(|block| [",", block]));
    result.push_str(if is_error { r#"],"isError":true"# } else { r#"],"isError":false"# });
    result.extend(meta.into_iter().flat_map(|meta| [r#","_meta":"#, meta]));
    result + "}"
}
