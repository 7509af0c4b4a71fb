//! The HTTP client: trust, proxies and time limits, and what its errors mean.

use std::error::Error;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{ClientBuilder, redirect, retry};
use tokio::net::TcpStream;
use url::{Host, Url};

use super::trust;
use crate::settings::{Settings, is_loopback, redacted};
use crate::transport::{Class, Failure};

const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// Windows takes two seconds to refuse a loopback connection, so there this much silence counts as a refusal.
const WINDOWS_LOOPBACK_LIMIT: Duration = Duration::from_millis(500);
/// Node and uvicorn close an idle connection after five seconds. A request that raced that close may have run.
const IDLE_LIMIT: Duration = Duration::from_secs(4);

/// A client for the origin of `url`. It follows no redirect, repeats no request, and adds none of the user's headers.
pub fn builder(settings: &Settings, url: &Url) -> Result<ClientBuilder> {
    trust::provider().install_default().ok();
    let mut builder = ClientBuilder::new()
        .user_agent(USER_AGENT)
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .connect_timeout(connect_limit(url))
        .pool_idle_timeout(IDLE_LIMIT)
        .tcp_keepalive(Duration::from_secs(30))
        .tcp_keepalive_interval(Duration::from_secs(10))
        .http2_adaptive_window(true)
        .tls_danger_accept_invalid_certs(settings.insecure);
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    if let Some(name) = url.domain().filter(|_| is_loopback(url)) {
        builder = builder.resolve_to_addrs(name, &localhost(0));
    }
    if let Some(path) = settings.ca_cert.as_ref().filter(|_| !settings.insecure) {
        let config = trust::with_certificates(path).with_context(|| format!("--ca-cert {}", path.display()))?;
        return Ok(builder.tls_backend_preconfigured(config));
    }
    // Loading the system's roots takes longer than the rest of our start.
    let needs_roots = url.scheme() == "https" || proxy(url).is_some_and(|proxy| proxy.scheme() == "https");
    Ok(if needs_roots { builder } else { builder.tls_certs_only([]) })
}

/// The proxy that requests to `url` go through.
pub fn proxy(url: &Url) -> Option<Url> {
    if is_loopback(url) {
        return None;
    }
    Matcher::from_system().intercept(&url.as_str().parse().ok()?)?.uri().to_string().parse().ok()
}

/// Makes a bare connection to the server, or to its proxy, and closes it.
pub async fn knock(settings: &Settings) -> Result<(), Failure> {
    let proxy = proxy(&settings.url);
    let target = proxy.as_ref().unwrap_or(&settings.url);
    let port = target.port_or_known_default().unwrap_or_default();
    let connect = async {
        let addresses = match target.host() {
            Some(Host::Ipv4(address)) => vec![(address, port).into()],
            Some(Host::Ipv6(address)) => vec![(address, port).into()],
            _ if is_loopback(target) => localhost(port).into(),
            _ => {
                tokio::net::lookup_host((target.domain().unwrap_or_default(), port)).await.map_err(dns_error)?.collect()
            }
        };
        connect_any(addresses).await
    };
    let outcome = tokio::time::timeout(connect_limit(target), connect).await;
    outcome.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())).map_err(|error| not_connected(settings, &error))
}

/// Tries the addresses a little apart, so that one that is silent does not hide the rest.
async fn connect_any(addresses: Vec<SocketAddr>) -> io::Result<()> {
    let mut attempts = tokio::task::JoinSet::new();
    let mut addresses = addresses.into_iter();
    let mut first_error = None;
    loop {
        if let Some(address) = addresses.next() {
            attempts.spawn(TcpStream::connect(address));
        }
        tokio::select! {
            attempt = attempts.join_next() => match attempt {
                Some(Ok(Ok(_))) => return Ok(()),
                Some(Ok(Err(error))) => first_error = first_error.or(Some(error)),
                _ => return Err(first_error.unwrap_or(io::ErrorKind::AddrNotAvailable.into())),
            },
            () = tokio::time::sleep(Duration::from_millis(200)), if addresses.len() > 0 => {}
        }
    }
}

fn dns_error(error: io::Error) -> io::Error {
    io::Error::other(format!("DNS lookup failed: {error}"))
}

fn localhost(port: u16) -> [SocketAddr; 2] {
    [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
}

fn connect_limit(url: &Url) -> Duration {
    if cfg!(windows) && is_loopback(url) { WINDOWS_LOOPBACK_LIMIT } else { CONNECT_LIMIT }
}

/// What an error of a request to the server means.
pub fn failure(settings: &Settings, error: reqwest::Error) -> Failure {
    if error.is_connect() || was_turned_away(&error) {
        return not_connected(settings, &error.without_url());
    }
    let cause = format!("the connection to {} broke ({})", redacted(&settings.url), describe(error));
    Failure::new(Class::Unknown, cause)
}

/// The cause of an error, without the URL, whose query may be a secret.
pub fn describe(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}

/// HTTP/2 tells us which requests it did not begin.
fn was_turned_away(error: &reqwest::Error) -> bool {
    let unprocessed = |error: &h2::Error| error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM);
    error.is_request()
        && chain(error).filter_map(|e| e.downcast_ref::<h2::Error>()).any(|e| e.is_remote() && unprocessed(e))
}

fn not_connected(settings: &Settings, error: &(dyn Error + 'static)) -> Failure {
    let url = redacted(&settings.url);
    if let Some(tls) = chain(error).find_map(|error| error.downcast_ref::<rustls::Error>()) {
        return Failure::new(Class::Unusable, format!("Cannot connect to {url}: TLS failed: {tls}"));
    }
    let is_refusal = |error: &io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    let refused = cfg!(windows) || chain(error).filter_map(|error| error.downcast_ref()).any(is_refusal);
    let cause = if refused && is_loopback(&settings.url) {
        let name = settings.app_name();
        format!("{name} is not running. Please open {name} and try again. ({url})")
    } else {
        let through = proxy(&settings.url).map(|proxy| format!(" through the proxy {}", redacted(&proxy)));
        format!("Cannot connect to {url}{}: {}", through.unwrap_or_default(), root_cause(error))
    };
    Failure::new(Class::Unreachable, cause)
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    chain(error).last().map(ToString::to_string).unwrap_or_default()
}

/// An error and its causes. `io::Error::source` skips the error that it wraps.
fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn Error),
        None => error.source(),
    })
}
