//! A nearly free HTTP/1.1 server: a blocking thread for each connection, and one write for a small reply.
//!
//! The path `/STYLE/TOOLS/mcp` picks how it speaks (json, events, modern, oauth or sse) and how many tools it lists.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, ensure};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::answers::{Reply, Request};

const EVENTS: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
const TLS_HANDSHAKE: u8 = 22;

pub struct Server {
    pub address: SocketAddr,
    /// In PEM. The one port takes both HTTP and HTTPS.
    pub certificate: String,
    shared: Arc<Shared>,
    accepting: JoinHandle<()>,
}

struct Shared {
    origin: String,
    tls: Arc<ServerConfig>,
    sse_streams: Mutex<Vec<TcpStream>>,
    tokens_issued: AtomicUsize,
    stopped: AtomicBool,
}

impl Server {
    pub fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        let made = rcgen::generate_simple_self_signed([address.ip().to_string()])?;
        let key = made.signing_key.serialize_der().try_into().map_err(anyhow::Error::msg)?;
        #[expect(deprecated, reason = "it is the provider that the product uses")]
        let tls = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let tls = tls
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key)?;
        let shared = Arc::new(Shared {
            origin: format!("http://{address}"),
            tls: tls.into(),
            sse_streams: Mutex::default(),
            tokens_issued: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        });
        let server = shared.clone();
        let accepting = thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !server.stopped.load(Ordering::SeqCst)) {
                let server = server.clone();
                thread::spawn(move || server.connection(&socket));
            }
        });
        Ok(Self { address, certificate: made.cert.pem(), shared, accepting })
    }

    pub fn url(&self, style: &str, tools: usize) -> String {
        format!("{}/{style}/{tools}/{}", self.shared.origin, if style == "sse" { "sse" } else { "mcp" })
    }

    pub fn tokens_issued(&self) -> usize {
        self.shared.tokens_issued.load(Ordering::SeqCst)
    }

    /// Refuses connections from now on.
    pub fn stop(self) -> Result<()> {
        self.shared.stopped.store(true, Ordering::SeqCst);
        TcpStream::connect(self.address)?;
        self.accepting.join().ok().context("the server panicked")
    }
}

struct Exchange<'a> {
    verb: &'a str,
    path: &'a str,
    authorized: bool,
    body: &'a [u8],
}

impl Shared {
    /// Ends with an error when the client goes away.
    fn connection(&self, socket: &TcpStream) -> Result<()> {
        socket.set_nodelay(true)?;
        let mut first = [0];
        socket.peek(&mut first)?;
        match first {
            [TLS_HANDSHAKE] => {
                self.converse(StreamOwned::new(ServerConnection::new(self.tls.clone())?, socket), socket)
            }
            _ => self.converse(socket, socket),
        }
    }

    fn converse(&self, stream: impl Read + Write, socket: &TcpStream) -> Result<()> {
        let mut stream = BufReader::new(stream);
        let (mut head, mut body) = (Vec::new(), Vec::new());
        loop {
            head.clear();
            while !head.ends_with(b"\r\n\r\n") {
                ensure!(stream.read_until(b'\n', &mut head)? > 0, "closed");
            }
            let mut headers = [httparse::EMPTY_HEADER; 32];
            let mut request = httparse::Request::new(&mut headers);
            request.parse(&head)?;
            let header = |name: &str| request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            let length = header("content-length").map_or("0".into(), |header| String::from_utf8_lossy(header.value));
            body.resize(length.parse()?, 0);
            stream.read_exact(&mut body)?;
            let (verb, path) = request.method.zip(request.path).context("no request line")?;
            let exchange = Exchange { verb, path, authorized: header("authorization").is_some(), body: &body };
            let mut out = BufWriter::with_capacity(1 << 16, stream.get_mut());
            self.respond(&exchange, &mut out, socket)?;
            out.flush()?;
        }
    }

    fn respond(&self, exchange: &Exchange, out: &mut impl Write, socket: &TcpStream) -> Result<()> {
        if let Some(document) = self.oauth_document(exchange.path) {
            return whole(out, "200 OK", &[&document.to_string()]);
        }
        let ["", style, tools, last] = exchange.path.split('/').collect::<Vec<_>>()[..] else {
            return whole(out, "404 Not Found", &[]);
        };
        match (exchange.verb, style) {
            (_, ".well-known") => whole(out, "404 Not Found", &[]),
            (_, "oauth") if !exchange.authorized => {
                let challenge = format!("www-authenticate: Bearer resource_metadata=\"{}/resource\"", self.origin);
                whole(out, &format!("401 Unauthorized\r\n{challenge}"), &[])
            }
            ("GET", "sse") => {
                let mut streams = self.sse_streams.lock().unwrap();
                let endpoint = format!("event: endpoint\ndata: /sse/{tools}/{}\n\n", streams.len());
                streams.push(socket.try_clone()?);
                out.write_all(EVENTS.as_bytes())?;
                chunk(out, &[&endpoint])
            }
            ("GET", _) => Ok(out.write_all(EVENTS.as_bytes())?),
            ("POST", _) => self.answer(&serde_json::from_slice(exchange.body)?, [style, tools, last], out),
            _ => whole(out, "200 OK", &[]),
        }
    }

    fn answer(&self, request: &Request, [style, tools, last]: [&str; 3], out: &mut impl Write) -> Result<()> {
        let Some(reply) = request.reply(style == "modern", tools.parse()?) else {
            return whole(out, "202 Accepted", &[]);
        };
        match style {
            "sse" => {
                whole(out, "202 Accepted", &[])?;
                out.flush()?;
                let streams = self.sse_streams.lock().unwrap();
                let mut stream = BufWriter::with_capacity(1 << 16, &streams[last.parse::<usize>()?]);
                events(&mut stream, request, &reply)
            }
            _ if request.method == "initialize" && style != "modern" => {
                whole(out, "200 OK\r\nmcp-session-id: speed", &[&reply.0, &reply.1])
            }
            "events" => {
                out.write_all(EVENTS.as_bytes())?;
                events(out, request, &reply)?;
                chunk(out, &[])
            }
            _ => whole(out, "200 OK", &[&reply.0, &reply.1]),
        }
    }

    /// Enough of an authorization server for the client credentials grant.
    fn oauth_document(&self, path: &str) -> Option<Value> {
        let origin = &self.origin;
        Some(match path {
            "/resource" => json!({"resource": origin, "authorization_servers": [origin]}),
            "/.well-known/oauth-authorization-server" => json!({
                "issuer": origin,
                "token_endpoint": format!("{origin}/token"),
                "grant_types_supported": ["client_credentials"],
            }),
            "/token" => {
                self.tokens_issued.fetch_add(1, Ordering::SeqCst);
                json!({"access_token": "speed", "token_type": "Bearer", "expires_in": 3600})
            }
            _ => return None,
        })
    }
}

fn length(parts: &[&str]) -> usize {
    parts.iter().map(|part| part.len()).sum()
}

fn whole(out: &mut impl Write, status: &str, body: &[&str]) -> Result<()> {
    write!(out, "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n", length(body))?;
    Ok(body.iter().try_for_each(|part| out.write_all(part.as_bytes()))?)
}

fn chunk(out: &mut impl Write, parts: &[&str]) -> Result<()> {
    write!(out, "{:x}\r\n", length(parts))?;
    Ok(parts.iter().chain(&["\r\n"]).try_for_each(|part| out.write_all(part.as_bytes()))?)
}

fn events(out: &mut impl Write, request: &Request, Reply(start, end): &Reply) -> Result<()> {
    request.progress().try_for_each(|note| chunk(out, &["event: message\ndata: ", &note, "\n\n"]))?;
    chunk(out, &["event: message\ndata: ", start, end, "\n\n"])
}
