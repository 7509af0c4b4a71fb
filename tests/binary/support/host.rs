use std::fmt::Display;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc;

use super::{PATIENCE, until};

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub fn call(id: impl Into<Value>, tool: &str, arguments: Value) -> Value {
    request(id, "tools/call", json!({"name": tool, "arguments": arguments}))
}

/// `initialize`, under the id 0.
pub fn hello(capabilities: Value) -> Value {
    let info = json!({"name": "test-host", "version": "1"});
    request(0, "initialize", json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": info}))
}

/// The text of a tool's result, or else the whole reply.
pub fn said(reply: &Value) -> String {
    reply["result"]["content"][0]["text"].as_str().map_or_else(|| reply.to_string(), str::to_owned)
}

type Lines = Arc<Mutex<Vec<String>>>;

/// Drives the binary over stdio, as an MCP host does.
pub struct Host {
    pub child: Child,
    input: Option<mpsc::UnboundedSender<Vec<u8>>>,
    out: Lines,
    err: Lines,
    readers: Vec<tokio::task::JoinHandle<()>>,
    next_id: AtomicU64,
}

impl Host {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (input, mut queued) = mpsc::unbounded_channel::<Vec<u8>>();
        let mut stdin = child.stdin.take().unwrap();
        tokio::spawn(async move {
            while let Some(bytes) = queued.recv().await {
                stdin.write_all(&bytes).await.ok();
            }
        });
        let (out, err) = (Lines::default(), Lines::default());
        let readers = vec![
            tokio::spawn(collect(child.stdout.take().unwrap(), out.clone())),
            tokio::spawn(collect(child.stderr.take().unwrap(), err.clone())),
        ];
        Self { child, input: Some(input), out, err, readers, next_id: AtomicU64::new(1000) }
    }

    pub fn send(&self, message: impl Display) {
        self.write(format!("{message}\n"));
    }

    pub fn write(&self, bytes: impl Into<Vec<u8>>) {
        self.input.as_ref().unwrap().send(bytes.into()).unwrap();
    }

    pub fn end_input(&mut self) {
        self.input = None;
    }

    pub fn lines(&self) -> Vec<String> {
        self.out.lock().unwrap().clone()
    }

    pub fn stderr(&self) -> String {
        self.err.lock().unwrap().join("\n")
    }

    /// Everything on stdout so far, with batches flattened. Every line must be JSON-RPC.
    pub fn messages(&self) -> Vec<Value> {
        let parse = |line: &String| match serde_json::from_str(line) {
            Ok(Value::Array(batch)) => batch,
            Ok(message) if message["jsonrpc"] == "2.0" => vec![message],
            _ => panic!("not JSON-RPC on stdout: {line}"),
        };
        self.lines().iter().flat_map(parse).collect()
    }

    pub fn replies(&self, id: impl Into<Value>) -> Vec<Value> {
        let id = id.into();
        self.messages().into_iter().filter(|message| message["id"] == id && message["method"].is_null()).collect()
    }

    pub async fn reply(&self, id: impl Into<Value>) -> Value {
        let id = id.into();
        until(&format!("reply to {id}"), || self.replies(id.clone()).into_iter().next()).await
    }

    /// The requests or notifications with this method so far.
    pub fn seen(&self, method: &str) -> Vec<Value> {
        self.messages().into_iter().filter(|message| message["method"] == method).collect()
    }

    pub async fn heard(&self, method: &str) -> Value {
        until(method, || self.seen(method).into_iter().next()).await
    }

    pub async fn ask(&self, method: &str, params: Value) -> Value {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        self.send(request(id, method, params));
        self.reply(id).await
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments})).await
    }

    pub async fn tool_names(&self) -> Vec<String> {
        let reply = self.ask("tools/list", json!({})).await;
        let tools = reply["result"]["tools"].as_array().unwrap_or_else(|| panic!("no tools in {reply}"));
        tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Returns the result of `initialize`.
    pub async fn handshake(&self, capabilities: Value) -> Value {
        self.send(hello(capabilities));
        let reply = self.reply(0).await;
        assert!(reply["result"].is_object(), "{reply}\n{}", self.stderr());
        self.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        reply["result"].clone()
    }

    /// Waits for the process to end and for all of its output, and returns its exit code.
    pub async fn exit(&mut self) -> Option<i32> {
        let ended = async {
            futures_util::future::join_all(self.readers.drain(..)).await;
            self.child.wait().await.unwrap().code()
        };
        tokio::time::timeout(PATIENCE, ended).await.expect("no exit")
    }

    #[cfg(unix)]
    pub fn terminate(&self) {
        let pid = rustix::process::Pid::from_raw(self.child.id().unwrap().try_into().unwrap()).unwrap();
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    }
}

async fn collect(output: impl AsyncRead + Unpin, into: Lines) {
    let mut lines = BufReader::new(output).lines();
    while let Some(line) = lines.next_line().await.unwrap() {
        into.lock().unwrap().push(line);
    }
}
