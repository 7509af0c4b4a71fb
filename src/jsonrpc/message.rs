//! One line of JSON-RPC.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::{fmt, slice};

use serde::de::IgnoredAny;

use super::{Id, code, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Request,
    Notification,
    Response,
    Batch,
}

/// Valid JSON on one line, with the places of its envelope's fields. Clones share the text.
#[derive(Clone)]
pub struct Message(Arc<Parsed>);

#[derive(Default)]
struct Parsed {
    text: String,
    id: Option<Range<usize>>,
    method: Option<Box<str>>,
    params: Option<Range<usize>>,
    result: Option<Range<usize>>,
    error: Option<Range<usize>>,
    batch: Vec<Message>,
}

/// Why some text is not a message.
#[derive(Debug, PartialEq, Eq)]
pub enum Invalid {
    NotJson(String),
    /// With the id, if it has a usable one.
    NotMessage(Option<Id>),
    /// It has both messages and other things. With the ids that are owed an error, `null` among them.
    MixedBatch(Vec<Id>),
}

impl Invalid {
    /// The error that the sender is owed.
    pub fn reply(&self) -> Message {
        let refuse = |id| Message::failure(id, code::INVALID_REQUEST, &format!("Invalid request: {self}"));
        match self {
            Self::NotJson(_) => Message::failure("null", code::PARSE_ERROR, &format!("Parse error: {self}")),
            Self::NotMessage(id) => refuse(id.as_ref().map_or("null", Id::as_str)),
            Self::MixedBatch(ids) => {
                Message::built(json::array(ids.iter().map(|id| refuse(id.as_str()).text().to_owned())))
            }
        }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotJson(cause) => write!(out, "not JSON ({cause})"),
            Self::NotMessage(_) => out.write_str("not a JSON-RPC request, notification or response"),
            Self::MixedBatch(_) => out.write_str("a batch with a member that is no message"),
        }
    }
}

impl Message {
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, Invalid> {
        Self::parse(String::from_utf8(bytes).map_err(|error| Invalid::NotJson(error.to_string()))?)
    }

    /// Checks `text`, and drops a BOM and the line breaks between its tokens.
    pub fn parse(mut text: String) -> Result<Self, Invalid> {
        text.truncate(text.trim_end_matches(['\r', '\n']).len());
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        if memchr::memchr2(b'\r', b'\n', text.as_bytes()).is_some() {
            // Checked first: without its line breaks, broken JSON could become valid.
            check_syntax(&text)?;
            text.retain(|character| !matches!(character, '\r' | '\n'));
        }
        let parsed = if text.trim_start().starts_with('[') { peek_batch(&text) } else { peek(&text) }?;
        Ok(Self(Arc::new(Parsed { text, ..parsed })))
    }

    /// A message that we put together from valid parts. Should a part not be valid, the result says so.
    fn built(text: String) -> Self {
        Self::parse(text).unwrap_or_else(|invalid| invalid.reply())
    }

    /// `id` and `params` are JSON source, here and below.
    pub fn request(id: &str, method: &str, params: &str) -> Self {
        let method = json::quote(method);
        Self::built([r#"{"jsonrpc":"2.0","id":"#, id, r#","method":"#, &method, r#","params":"#, params, "}"].concat())
    }

    pub fn notification(method: &str, params: Option<&str>) -> Self {
        let params = params.map(|params| format!(r#","params":{params}"#)).unwrap_or_default();
        Self::built(format!(r#"{{"jsonrpc":"2.0","method":{}{params}}}"#, json::quote(method)))
    }

    pub fn success(id: &str, result: &str) -> Self {
        Self::built([r#"{"jsonrpc":"2.0","id":"#, id, r#","result":"#, result, "}"].concat())
    }

    pub fn failure(id: &str, code: i64, message: &str) -> Self {
        let message = json::quote(message);
        Self::built(format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":{code},"message":{message}}}}}"#))
    }

    pub fn cancellation(id: &str, reason: &str) -> Self {
        let params = json::object([("requestId", id), ("reason", &json::quote(reason))]);
        Self::notification("notifications/cancelled", Some(&params))
    }

    /// This message with one field set or removed; see [`json::splice`].
    pub fn with(&self, path: &[&str], value: Option<&str>) -> Self {
        Self::built(json::splice(self.text(), path, value))
    }

    pub fn with_id(&self, id: &str) -> Self {
        if self.id() == Some(id) { self.clone() } else { self.with(&["id"], Some(id)) }
    }

    /// Replaces or drops each part. A batch stays a batch, and keeps its bytes if no part changes.
    pub fn filter_map(&self, mut edit: impl FnMut(&Self) -> Option<Self>) -> Option<Self> {
        if self.kind() != Kind::Batch {
            return edit(self);
        }
        let parts: Vec<Self> = self.parts().iter().filter_map(edit).collect();
        if parts == self.parts() { Some(self.clone()) } else { self.regroup(parts) }
    }

    /// `parts` in the form of this message: as a batch if it is one, else the single part.
    pub fn regroup(&self, mut parts: Vec<Self>) -> Option<Self> {
        if self.kind() == Kind::Batch && !parts.is_empty() {
            return Some(Self::built(json::array(parts.iter().map(Self::text))));
        }
        parts.pop()
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    pub fn kind(&self) -> Kind {
        match (&self.0.method, &self.0.id) {
            _ if !self.0.batch.is_empty() => Kind::Batch,
            (Some(_), Some(_)) => Kind::Request,
            (Some(_), None) => Kind::Notification,
            (None, _) => Kind::Response,
        }
    }

    /// The members of a batch, or the message itself.
    pub fn parts(&self) -> &[Self] {
        if self.0.batch.is_empty() { slice::from_ref(self) } else { &self.0.batch }
    }

    pub fn id(&self) -> Option<&str> {
        self.field(&self.0.id)
    }

    /// The id, if this is a request.
    pub fn request_id(&self) -> Option<&str> {
        self.id().filter(|_| self.0.method.is_some())
    }

    /// The ids of the requests among its parts.
    pub fn request_ids(&self) -> impl Iterator<Item = Id> {
        self.parts().iter().filter_map(Self::request_id).map(Id::new)
    }

    pub fn method(&self) -> Option<&str> {
        self.0.method.as_deref()
    }

    pub fn is(&self, method: &str) -> bool {
        self.method() == Some(method)
    }

    pub fn params(&self) -> Option<&str> {
        self.field(&self.0.params)
    }

    pub fn param(&self, path: &[&str]) -> Option<&str> {
        json::get(self.params()?, path)
    }

    pub fn param_text(&self, path: &[&str]) -> Option<Cow<'_, str>> {
        json::string(self.param(path)?)
    }

    pub fn result(&self) -> Option<&str> {
        self.field(&self.0.result).filter(|_| self.0.error.is_none())
    }

    pub fn error(&self) -> Option<&str> {
        self.field(&self.0.error)
    }

    pub fn error_code(&self) -> Option<i64> {
        json::get(self.error()?, &["code"])?.parse().ok()
    }

    pub fn error_message(&self) -> Option<Cow<'_, str>> {
        json::text(self.error()?, &["message"])
    }

    /// The id of the request that this cancels, if it is a cancellation.
    pub fn cancels(&self) -> Option<&str> {
        self.is("notifications/cancelled").then(|| self.param(&["requestId"]))?
    }

    /// Whether this, coming back for the request `id`, is its response: it has that id, perhaps in quotes, or none.
    pub fn answers(&self, id: &Id) -> bool {
        let names_it = |own: &str| id.matches(own) || own.trim_matches('"') == id.as_str();
        self.kind() == Kind::Response && (self.is_anonymous() || self.id().is_some_and(names_it))
    }

    /// Whether it has no id, or a null one.
    pub fn is_anonymous(&self) -> bool {
        self.id().is_none_or(|id| id == "null")
    }

    fn field(&self, span: &Option<Range<usize>>) -> Option<&str> {
        self.0.text.get(span.clone()?)
    }
}

fn check_syntax(text: &str) -> Result<(), Invalid> {
    serde_json::from_str::<IgnoredAny>(text).map(drop).map_err(|error| Invalid::NotJson(error.to_string()))
}

fn peek(text: &str) -> Result<Parsed, Invalid> {
    let [version, id, method, params, result, error] =
        json::pick(text, ["jsonrpc", "id", "method", "params", "result", "error"]);
    // Some servers write `"error": null` beside a result.
    let error = error.filter(|error| error.starts_with('{'));
    let usable_id = id.filter(|id| !id.starts_with(['{', '[', 't', 'f']));
    let name = method.and_then(json::string);
    let well_formed = match method {
        Some(_) => name.is_some() && id == usable_id,
        // An error with neither a version nor an id is some other API's.
        None => (error.is_some() && version.or(id).is_some()) || (result.is_some() && usable_id.is_some()),
    };
    if !well_formed {
        check_syntax(text)?;
        return Err(Invalid::NotMessage(usable_id.map(Id::new)));
    }
    let [id, params, result, error] = [id, params, result, error].map(|field| Some(json::span(text, field?)));
    Ok(Parsed { id, method: name.map(Into::into), params, result, error, ..Parsed::default() })
}

fn peek_batch(text: &str) -> Result<Parsed, Invalid> {
    let member = |item: &str| Some(Message(Arc::new(Parsed { text: item.to_owned(), ..peek(item).ok()? })));
    let items = json::items(text);
    let batch: Vec<Message> = items.iter().copied().filter_map(member).collect();
    if batch.is_empty() {
        return check_syntax(text).and(Err(Invalid::NotMessage(None)));
    }
    if batch.len() < items.len() {
        return Err(Invalid::MixedBatch(
            batch.iter().filter_map(Message::request_id).chain(["null"]).map(Id::new).collect(),
        ));
    }
    Ok(Parsed { batch, ..Parsed::default() })
}

impl PartialEq for Message {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.text() == other.text()
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.text())
    }
}
