//! What the benchmark's server says. Large results are built once, so that answering stays nearly free.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Arc, LazyLock, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

pub const MODERN: &str = "2026-07-28";

/// What a reply is made of.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Filling {
    #[default]
    Ascii,
    EscapesAndCjk,
    SmallNodes,
    Tools,
}

/// The arguments of the tool `get`: the reply that they order.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Order {
    pub filling: Filling,
    pub size: usize,
    pub progress: usize,
}

#[derive(Deserialize)]
pub struct Request<'a> {
    #[serde(borrow)]
    pub id: Option<&'a RawValue>,
    #[serde(default)]
    pub method: &'a str,
    #[serde(default, borrow)]
    params: Params<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params<'a> {
    protocol_version: &'a str,
    arguments: Order,
    #[serde(rename = "_meta", borrow)]
    meta: Meta<'a>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta<'a> {
    #[serde(borrow)]
    progress_token: Option<&'a RawValue>,
}

/// A message in two parts, so that a large result is never copied. The end is shared.
pub struct Reply(pub String, pub Arc<str>);

impl Request<'_> {
    pub fn reply(&self, modern: bool, tools: usize) -> Option<Reply> {
        let id = self.id?;
        let info = || json!({"name": "speed", "version": "1"});
        let result = |members: Arc<str>| {
            let kind = if modern { r#""resultType":"complete","ttlMs":0,"cacheScope":"private","# } else { "" };
            Reply(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{{kind}"#), members)
        };
        Some(match (self.method, modern) {
            ("tools/call", _) => result(cached(self.params.arguments.filling, self.params.arguments.size)),
            ("tools/list", _) => result(cached(Filling::Tools, tools)),
            ("ping", false) => result("}}".into()),
            ("initialize", false) => {
                let version = self.params.protocol_version;
                result(members(
                    json!({"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info()}),
                ))
            }
            ("server/discover", true) => {
                let meta = json!({"io.modelcontextprotocol/serverInfo": info()});
                result(members(json!({"supportedVersions": [MODERN], "capabilities": {"tools": {}}, "_meta": meta})))
            }
            _ => Reply(format!(r#"{{"jsonrpc":"2.0","id":{id},"error":"#), r#"{"code":-32601,"message":"No"}}"#.into()),
        })
    }

    /// The notifications that come before the reply.
    pub fn progress(&self) -> impl Iterator<Item = String> {
        let token = self.params.meta.progress_token.map_or("0", RawValue::get);
        (0..self.params.arguments.progress).map(move |step| {
            let params = format!(r#"{{"progressToken":{token},"progress":{step}}}"#);
            format!(r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{params}}}"#)
        })
    }
}

/// The members of a result, and the braces that close it and its message.
fn members(result: serde_json::Value) -> Arc<str> {
    format!("{}}}", &result.to_string()[1..]).into()
}

fn cached(filling: Filling, size: usize) -> Arc<str> {
    type Built = HashMap<(Filling, usize), Arc<str>>;
    static BUILT: LazyLock<Mutex<Built>> = LazyLock::new(Mutex::default);
    BUILT.lock().unwrap().entry((filling, size)).or_insert_with(|| build(filling, size)).clone()
}

/// A result of about `size` bytes that says "OK", or a list of `size` tools.
fn build(filling: Filling, size: usize) -> Arc<str> {
    let text = |piece: &str| {
        let pieces = size / (json!(piece).to_string().len() - 2);
        json!([{"type": "text", "text": format!("OK{}", piece.repeat(pieces))}])
    };
    members(match filling {
        Filling::Ascii => json!({"content": text("a thought ")}),
        Filling::EscapesAndCjk => json!({"content": text("\"思维\"\n导图\\\t🗺\u{1}")}),
        Filling::SmallNodes => {
            let node = json!({"id": 1234, "topic": "An idea", "children": [{"id": 5.5e3, "expanded": true}]});
            let nodes = vec![&node; size / node.to_string().len()];
            json!({"content": [{"type": "text", "text": "OK"}], "structuredContent": {"nodes": nodes}})
        }
        Filling::Tools => json!({"tools": (0..size).map(tool).collect::<Vec<_>>()}),
    })
}

fn tool(number: usize) -> serde_json::Value {
    let field = |kind: &str| json!({"type": kind, "description": "Shapes the reply that comes back."});
    json!({
        "name": if number == 0 { "get".into() } else { format!("get_thing_{number}") },
        "description": "Returns a reply of the filling and size that the caller orders, after any progress.",
        "inputSchema": {"type": "object", "properties": {"filling": field("string"), "size": field("integer")}},
        "annotations": {"readOnlyHint": true},
    })
}

/// The same server as a child process.
pub fn serve_stdio(tools: usize) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    for line in io::stdin().lines() {
        if let Some(Reply(start, end)) = serde_json::from_str::<Request>(&line?)?.reply(false, tools) {
            out.write_all(format!("{start}{end}\n").as_bytes())?;
        }
    }
    Ok(())
}
