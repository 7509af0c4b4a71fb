//! Where the browser comes back: a listener on loopback, and the page that it shows.

use std::collections::HashMap;
use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use oauth2::CsrfToken;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tracing::warn;
use url::form_urlencoded;

use super::discovery::Provider;
use super::web::{Refusal, excerpt};

const PATH: &str = "/callback";
/// Browsers send the cookies of every program that has ever listened on loopback.
const HEAD_LIMIT: usize = 256 << 10;
const VISIT_LIMIT: Duration = Duration::from_secs(10);
const MOST_VISITS: usize = 64;

pub fn redirect_uri(port: u16) -> String {
    format!("http://127.0.0.1:{port}{PATH}")
}

pub struct Callback {
    listener: TcpListener,
    pub port: u16,
}

/// A request to the callback that has not been answered yet.
pub struct Visit {
    socket: TcpStream,
    query: HashMap<String, String>,
}

impl Callback {
    /// With port 0, the system chooses.
    pub async fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        Ok(Self { port: listener.local_addr()?.port(), listener })
    }

    /// Waits for the request that carries `state`, and turns all others away.
    pub async fn visit(&self, state: &CsrfToken) -> Result<Visit> {
        let mut visits = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if visits.len() < MOST_VISITS => match accepted {
                    Ok((socket, _)) => drop(visits.spawn(timeout(VISIT_LIMIT, admit(socket, state.secret().clone())))),
                    Err(error) if matches!(error.kind(), io::ErrorKind::ConnectionAborted | io::ErrorKind::ConnectionReset) => {}
                    Err(error) => return Err(error).context("the callback stopped listening"),
                },
                Some(ended) = visits.join_next() => if let Ok(Ok(Some(visit))) = ended {
                    return Ok(visit);
                },
            }
        }
    }
}

async fn admit(mut socket: TcpStream, state: String) -> Option<Visit> {
    let target = read_target(&mut socket).await?;
    let (path, query) = target.split_once('?').unwrap_or((&target, ""));
    let query: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    if path != PATH {
        show(socket, "404 Not Found", "Not found", "").await;
    } else if query.get("state") != Some(&state) {
        warn!("refused a callback whose state is not that of this sign-in");
        show(socket, "400 Bad Request", "Not signed in", "The state in this address is of another sign-in.").await;
    } else {
        return Some(Visit { socket, query });
    }
    None
}

/// Reads the whole head: closing a socket with unread input would reset it, and lose the page.
async fn read_target(socket: &mut TcpStream) -> Option<String> {
    let mut head = Vec::with_capacity(4096);
    while head.len() < HEAD_LIMIT && socket.read_buf(&mut head).await.ok()? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&head).ok()?.is_complete() {
            return Some(request.path.filter(|_| request.method == Some("GET")).unwrap_or_default().to_owned());
        }
    }
    None
}

impl Visit {
    /// The authorization code. The issuer is checked first (RFC 9207): even an error of another's is not to be shown.
    pub fn code(&self, provider: &Provider) -> Result<String> {
        let issuer = &provider.issuer;
        match self.query.get("iss") {
            Some(iss) => ensure!(iss == issuer, "the callback is from the issuer {}, not {issuer}", excerpt(iss)),
            None => ensure!(
                provider.authorization_response_iss_parameter_supported != Some(true),
                "the callback names no issuer (iss), though {issuer} says that it always does"
            ),
        }
        if let Some(code) = self.query.get("error").cloned() {
            return Err(Refusal { code, description: self.query.get("error_description").cloned() }.into());
        }
        self.query.get("code").cloned().context("the callback holds no code")
    }

    pub async fn answer<T>(self, outcome: &Result<T>) {
        match outcome {
            Ok(_) => show(self.socket, "200 OK", "Signed in", "You can close this tab.").await,
            Err(error) => show(self.socket, "403 Forbidden", "Not signed in", &format!("{error:#}")).await,
        }
    }
}

async fn show(mut socket: TcpStream, status: &str, title: &str, text: &str) {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let page = format!(
        "<!doctype html>\n<html lang=\"en\"><meta name=\"color-scheme\" content=\"light dark\"><title>{title}</title>\n\
         <h1>{title}</h1>\n<p>{text}</p>\n<p><small>{}</small></p></html>\n",
        env!("CARGO_PKG_NAME")
    );
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: {}\r\n\
         Content-Security-Policy: default-src 'none'\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n{page}",
        page.len()
    );
    socket.write_all(response.as_bytes()).await.ok();
}
