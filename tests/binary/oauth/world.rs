use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::stream;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::sync::oneshot;
use url::Url;

use crate::support::{Exchange, Home, Host, Server, hello, reply, said, until};

pub type Fields = HashMap<String, String>;

pub fn fields(query: &str) -> Fields {
    url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

/// What the two servers know, and how a test bends them.
#[derive(Default)]
pub struct State {
    /// Laid over the issuer's metadata, the resource's metadata, each registration and each token response.
    pub metadata: Value,
    pub resource: Value,
    pub registration: Value,
    pub token: Value,
    /// The next answers of the token endpoint, last first.
    pub token_errors: Vec<(u16, Value)>,
    /// `expires_in` of the next token alone.
    pub next_lifetime: Option<Value>,
    /// The body of the next token response waits for this.
    pub gate: Option<oneshot::Receiver<()>>,
    pub refuses_all: bool,
    /// With their scopes.
    pub access_tokens: HashMap<String, String>,
    pub refresh_tokens: HashMap<String, String>,
    /// The authorization requests, by their codes.
    codes: HashMap<String, Fields>,
    serial: usize,
}

/// A home, an issuer that rotates refresh tokens, and a server whose calls need the scopes in their argument `scopes`.
pub struct World {
    pub home: Home,
    pub issuer: Server,
    pub server: Server,
    state: Arc<Mutex<State>>,
}

impl World {
    pub async fn new() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let (for_issuer, for_server) = (state.clone(), state.clone());
        let issuer = Server::scripted(move |got, own| Some(for_issuer.lock().unwrap().issue(got, own))).await;
        let issuer_url = issuer.at("");
        let server = Server::scripted(move |got, own| for_server.lock().unwrap().guard(got, own, &issuer_url)).await;
        let home = Home::new();
        home.write("browser", "echo \"$1\" >> tabs; echo this must not reach the host");
        Self { home, issuer, server, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn command(&self, command: &[&str], args: &[&str]) -> Command {
        let mut command = self.home.command(&[command, &[&self.server.url()], args].concat());
        command.env("BROWSER", "sh browser");
        command
    }

    /// A bridge whose host has sent `initialize`.
    pub fn bridge(&self, args: &[&str]) -> Host {
        let host = Host::start(&mut self.command(&["--url"], args));
        host.send(hello(json!({})));
        host
    }

    pub fn login(&self, args: &[&str]) -> Host {
        Host::start(&mut self.command(&["login"], args))
    }

    /// A bridge that has signed in through a new tab.
    pub async fn signed_in(&self, args: &[&str]) -> Host {
        let (tab, host) = (self.tabs().len(), self.bridge(args));
        self.approve(tab).await;
        served(&host).await;
        host
    }

    pub fn tabs(&self) -> Vec<Fields> {
        self.home.read("tabs").lines().map(|url| fields(url.split_once('?').unwrap().1)).collect()
    }

    pub async fn tab(&self, index: usize) -> Fields {
        until("browser tab", || self.tabs().into_iter().nth(index)).await
    }

    /// Where the issuer sends the browser once the person has agreed.
    pub async fn redirect(&self, index: usize) -> String {
        let tab = self.tab(index).await;
        let code = format!("secret-code-{index}");
        self.state().codes.insert(code.clone(), tab.clone());
        format!("{}?code={code}&state={}", tab["redirect_uri"], tab["state"])
    }

    pub async fn approve(&self, index: usize) {
        let page = visit(&self.redirect(index).await).await;
        assert!(page.contains("<h1>Signed in"), "{page}");
    }

    pub fn requests(&self, path: &str) -> Vec<Exchange> {
        self.issuer.log().into_iter().filter(|got| got.uri.path() == path).collect()
    }

    pub fn grants(&self, kind: &str) -> Vec<Fields> {
        self.requests("/token").iter().map(|got| fields(&got.body)).filter(|form| form["grant_type"] == kind).collect()
    }

    /// The file of the one account, inside the home.
    pub fn record(&self) -> String {
        let folders: Vec<_> =
            self.home.path("state/oauth").read_dir().unwrap().map(|f| f.unwrap().file_name()).collect();
        assert_eq!(folders.len(), 1);
        format!("state/oauth/{}/account.json", folders[0].display())
    }
}

/// Waits until a token that was issued for one second is due for renewal. Processes read the real clock.
pub async fn due() {
    tokio::time::sleep(std::time::Duration::from_millis(510)).await;
}

/// Finishes the handshake, and sees a call through.
pub async fn served(host: &Host) {
    let greeting = host.reply(0).await;
    assert!(greeting["result"].is_object(), "{greeting}");
    host.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    assert_eq!(echo(host).await, "OK");
}

pub async fn echo(host: &Host) -> String {
    said(&host.call("echo", json!({})).await)
}

#[track_caller]
pub fn assert_fails(reply: &Value, cause: &str) {
    assert_eq!(reply["error"]["code"], -32000, "{reply}");
    assert!(reply["error"]["message"].as_str().unwrap().contains(cause), "no '{cause}' in {reply}");
}

pub async fn logged(host: &Host, text: &str) {
    until(text, || host.stderr().contains(text).then_some(())).await;
}

/// The whole response to a GET.
pub async fn visit(url: &str) -> String {
    let url = Url::parse(url).unwrap();
    let mut socket = TcpStream::connect(("127.0.0.1", url.port().unwrap())).await.unwrap();
    let request = format!("GET {} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n", &url[url::Position::BeforePath..]);
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut page = String::new();
    socket.read_to_string(&mut page).await.unwrap();
    page
}

fn overlaid(mut base: Value, overlay: &Value) -> Value {
    base.as_object_mut().unwrap().extend(overlay.as_object().cloned().unwrap_or_default());
    base
}

impl State {
    fn guard(&self, got: &Exchange, own: &Server, issuer: &str) -> Option<Response> {
        if got.uri.path() == "/about" {
            let about =
                json!({"resource": own.at(""), "authorization_servers": [issuer], "scopes_supported": ["read"]});
            return Some(reply(200, overlaid(about, &self.resource)));
        }
        let challenge = |status, rest: &str| {
            let header = format!(r#"Bearer resource_metadata="{}"{rest}"#, own.at("/about"));
            Some(([("www-authenticate", header)], reply(status, "")).into_response())
        };
        let token = got.header("authorization").and_then(|header| header.strip_prefix("Bearer "));
        let Some(scopes) = token.and_then(|token| self.access_tokens.get(token)).filter(|_| !self.refuses_all) else {
            return challenge(401, "");
        };
        let needed = got.message["params"]["arguments"]["scopes"].as_str().unwrap_or_default();
        let missing = needed.split_whitespace().find(|scope| !scopes.contains(scope))?;
        challenge(403, &format!(r#", error="insufficient_scope", scope="{missing}""#))
    }

    fn issue(&mut self, got: &Exchange, own: &Server) -> Response {
        self.serial += 1;
        let body = match got.uri.path() {
            "/.well-known/oauth-authorization-server" => {
                let metadata = json!({
                    "issuer": own.at(""), "authorization_endpoint": own.at("/authorize"), "token_endpoint": own.at("/token"),
                    "registration_endpoint": own.at("/register"), "device_authorization_endpoint": own.at("/device"),
                    "code_challenge_methods_supported": ["S256"],
                });
                overlaid(metadata, &self.metadata)
            }
            "/register" => overlaid(json!({"client_id": format!("client-{}", self.serial)}), &self.registration),
            "/device" => json!({
                "device_code": "secret-device", "user_code": "WXYZ-1234", "verification_uri": own.at("/enter"),
                "expires_in": 60, "interval": 0,
            }),
            "/token" => return self.grant(&fields(&got.body)),
            _ => return reply(404, ""),
        };
        reply(200, body)
    }

    fn grant(&mut self, form: &Fields) -> Response {
        if let Some((status, body)) = self.token_errors.pop() {
            return reply(status, body);
        }
        let rotates = self.token.get("refresh_token").is_none();
        let scopes = match form["grant_type"].as_str() {
            "authorization_code" => {
                self.codes.remove(&form["code"]).filter(|asked| proves(form, asked)).map(|asked| asked["scope"].clone())
            }
            "refresh_token" if rotates => self.refresh_tokens.remove(&form["refresh_token"]),
            "refresh_token" => self.refresh_tokens.get(&form["refresh_token"]).cloned(),
            _ => Some(String::new()),
        };
        let Some(scopes) = scopes else {
            return reply(400, json!({"error": "invalid_grant", "error_description": format!("unknown: {form:?}")}));
        };
        let (access, refresh) = (format!("secret-access-{}", self.serial), format!("secret-refresh-{}", self.serial));
        let lifetime = self.next_lifetime.take().unwrap_or(json!(3600));
        self.access_tokens.insert(access.clone(), scopes.clone());
        self.refresh_tokens.insert(refresh.clone(), scopes);
        let tokens =
            json!({"access_token": access, "token_type": "Bearer", "refresh_token": refresh, "expires_in": lifetime});
        let tokens = overlaid(tokens, &self.token);
        let Some(gate) = self.gate.take() else { return reply(200, tokens) };
        Body::from_stream(stream::once(async move { gate.await.map(|()| tokens.to_string()) })).into_response()
    }
}

fn proves(form: &Fields, asked: &Fields) -> bool {
    let digest = ring::digest::digest(&ring::digest::SHA256, form["code_verifier"].as_bytes());
    BASE64_URL_SAFE_NO_PAD.encode(digest) == asked["code_challenge"]
        && ["redirect_uri", "resource"].iter().all(|key| form[*key] == asked[*key])
}
