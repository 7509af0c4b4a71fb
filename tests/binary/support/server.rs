use std::collections::HashSet;
use std::convert::Infallible;
use std::fmt::Display;
use std::net::{Shutdown, SocketAddr};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use serde_json::{Value, json};
use tokio::sync::mpsc;

pub fn success(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub fn failure(id: &Value, code: i64, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// A tool's result.
pub fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

pub fn event(message: impl Display) -> String {
    format!("event: message\ndata: {message}\n\n")
}

pub fn reply(status: u16, body: impl Display) -> Response {
    (StatusCode::from_u16(status).unwrap(), [("content-type", "application/json")], body.to_string()).into_response()
}

/// An event stream that carries what is sent to it, and ends when the sender is dropped.
pub fn stream() -> (mpsc::UnboundedSender<String>, Response) {
    let (sender, mut chunks) = mpsc::unbounded_channel();
    let chunks =
        futures_util::stream::poll_fn(move |cx| chunks.poll_recv(cx).map(|next| next.map(Ok::<_, Infallible>)));
    (sender, ([("content-type", "text/event-stream")], Body::from_stream(chunks)).into_response())
}

/// A port below the ephemeral range, so that no other socket takes it while a server is down.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    // Test processes that run side by side start far apart.
    let start = u16::try_from(u64::from(std::process::id()) * 4637 % 12000).unwrap();
    let mut ports = std::iter::repeat_with(|| 20000 + (start + TAKEN.fetch_add(1, Ordering::Relaxed)) % 12000);
    ports.find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// One HTTP request that a server got.
#[derive(Clone)]
pub struct Exchange {
    pub verb: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
    /// The body as JSON, or null.
    pub message: Value,
    pub peer: SocketAddr,
}

impl Exchange {
    pub fn id(&self) -> &Value {
        &self.message["id"]
    }

    pub fn method(&self) -> &str {
        self.message["method"].as_str().unwrap_or_default()
    }

    /// The tool that it calls, or "".
    pub fn tool(&self) -> &str {
        self.message["params"]["name"].as_str().filter(|_| self.method() == "tools/call").unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn session(&self) -> Option<&str> {
        self.header("mcp-session-id").or_else(|| self.uri.query()?.strip_prefix("session="))
    }
}

type Script = dyn Fn(&Exchange, &Server) -> Option<Response> + Send + Sync;

/// A small MCP server with the tool `echo`, which returns its argument `say` or "OK". It speaks Streamable HTTP at
/// `/mcp` and HTTP+SSE at `/sse`. Its script sees each request first, and may answer in its place.
#[derive(Clone)]
pub struct Server {
    pub port: u16,
    script: Arc<Script>,
    state: Arc<Mutex<Running>>,
}

#[derive(Default)]
struct Running {
    log: Vec<Exchange>,
    sessions: HashSet<String>,
    streams: Vec<(String, mpsc::UnboundedSender<String>)>,
    sockets: Vec<std::net::TcpStream>,
    task: Option<tokio::task::JoinHandle<()>>,
}

impl Server {
    pub async fn plain() -> Self {
        Self::scripted(|_, _| None).await
    }

    pub async fn scripted(script: impl Fn(&Exchange, &Self) -> Option<Response> + Send + Sync + 'static) -> Self {
        let server = Self::down(script);
        server.start().await;
        server
    }

    /// A server that has its port, and is not started.
    pub fn down(script: impl Fn(&Exchange, &Self) -> Option<Response> + Send + Sync + 'static) -> Self {
        Self { port: free_port(), script: Arc::new(script), state: Arc::default() }
    }

    pub async fn start(&self) {
        let state = self.state.clone();
        let listener = tokio::net::TcpListener::bind(("127.0.0.1", self.port)).await.unwrap().tap_io(move |socket| {
            socket.set_nodelay(true).unwrap();
            #[cfg(unix)]
            let handle = std::os::fd::AsFd::as_fd(socket).try_clone_to_owned();
            #[cfg(windows)]
            let handle = std::os::windows::io::AsSocket::as_socket(socket).try_clone_to_owned();
            state.lock().unwrap().sockets.push(handle.unwrap().into());
        });
        let serving = axum::serve(listener, self.router().into_make_service_with_connect_info::<SocketAddr>());
        self.state.lock().unwrap().task = Some(tokio::spawn(async { serving.await.unwrap() }));
    }

    pub fn router(&self) -> axum::Router {
        axum::Router::new().fallback(serve).with_state(self.clone())
    }

    /// Dies as a crashed process does: connections cut, sessions forgotten.
    pub async fn stop(&self) {
        let task = self.state.lock().unwrap().task.take().unwrap();
        task.abort();
        task.await.ok();
        self.cut_connections();
        self.forget_sessions();
    }

    pub fn cut_connections(&self) {
        let mut state = self.state.lock().unwrap();
        state.sockets.drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        state.streams.clear();
    }

    pub fn forget_sessions(&self) {
        self.state.lock().unwrap().sessions.clear();
    }

    pub fn url(&self) -> String {
        self.at("/mcp")
    }

    pub fn at(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn log(&self) -> Vec<Exchange> {
        self.state.lock().unwrap().log.clone()
    }

    pub fn seen(&self, method: &str) -> Vec<Exchange> {
        self.log().into_iter().filter(|exchange| exchange.method() == method).collect()
    }

    pub fn calls(&self, tool: &str) -> Vec<Exchange> {
        self.log().into_iter().filter(|exchange| exchange.tool() == tool).collect()
    }

    /// Writes to the newest GET stream, once there is one.
    pub async fn push(&self, message: impl Display) {
        let newest = || self.state.lock().unwrap().streams.last().filter(|(_, open)| !open.is_closed()).cloned();
        super::until("GET stream", newest).await.1.send(event(message)).unwrap();
    }

    /// What it answers to a request, unscripted.
    pub fn answer(exchange: &Exchange) -> Value {
        let params = &exchange.message["params"];
        let result = match exchange.method() {
            "initialize" => json!({
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}, "resources": {"subscribe": true}, "logging": {}},
                "serverInfo": {"name": "test-server", "version": "1"},
            }),
            "tools/list" => json!({"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}),
            "tools/call" => text(params["arguments"]["say"].as_str().unwrap_or("OK")),
            "resources/list" => json!({"resources": []}),
            "resources/templates/list" => json!({"resourceTemplates": []}),
            "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe" => json!({}),
            _ => return failure(exchange.id(), -32601, "Method not found"),
        };
        success(exchange.id(), result)
    }

    /// What it does with an HTTP request, unscripted.
    pub fn respond(&self, exchange: &Exchange) -> Response {
        let mut state = self.state.lock().unwrap();
        let is_request = !exchange.method().is_empty() && !exchange.id().is_null();
        let fresh = format!("session-{}", state.log.len());
        let session = exchange.session().unwrap_or_default().to_owned();
        match (exchange.verb.as_str(), exchange.uri.path()) {
            ("GET", "/sse") => state.hold(&fresh, &format!("event: endpoint\ndata: /messages?session={fresh}\n\n")),
            (_, "/sse") => reply(405, ""),
            ("POST", "/mcp") if exchange.method() == "initialize" => {
                state.sessions.insert(fresh.clone());
                ([("mcp-session-id", fresh)], reply(200, Self::answer(exchange))).into_response()
            }
            (_, "/mcp") if session.is_empty() => reply(400, failure(&Value::Null, -32000, "Server not initialized")),
            _ if !state.sessions.contains(&session) => reply(404, "Not found"),
            ("POST", "/messages") => {
                let open = state.streams.iter().find(|(id, _)| *id == session).filter(|_| is_request);
                open.map(|(_, open)| open.send(event(Self::answer(exchange))));
                reply(202, "Accepted")
            }
            ("GET", _) => state.hold(&session, ": open\n\n"),
            ("POST", _) if is_request => reply(200, Self::answer(exchange)),
            _ => reply(202, ""),
        }
    }
}

impl Running {
    fn hold(&mut self, session: &str, first: &str) -> Response {
        let (sender, response) = stream();
        sender.send(first.to_owned()).unwrap();
        self.sessions.insert(session.to_owned());
        self.streams.push((session.to_owned(), sender));
        response
    }
}

async fn serve(State(server): State<Server>, ConnectInfo(peer): ConnectInfo<SocketAddr>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = String::from_utf8(axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default().into()).unwrap();
    let message = serde_json::from_str(&body).unwrap_or_default();
    let exchange = Exchange { verb: head.method, uri: head.uri, headers: head.headers, body, message, peer };
    server.state.lock().unwrap().log.push(exchange.clone());
    (server.script)(&exchange, &server).unwrap_or_else(|| server.respond(&exchange))
}
