//! The steps below MCP: DNS, the connection, TLS and the app's `/ping`.

use std::time::Duration;

use anyhow::Result;
use tokio::net::lookup_host;
use tokio::time::timeout;
use url::Url;

use super::report::{Finding, Report, Status};
use crate::settings::{Settings, is_loopback};
use crate::transport::http::client;

const PATIENCE: Duration = Duration::from_secs(5);

pub async fn check(settings: &Settings, report: &mut Report) -> Option<()> {
    let url = &settings.url;
    let proxy = client::proxy(url);
    let first_hop = proxy.as_ref().unwrap_or(url);
    if proxy.is_some() {
        report.add("settings", Finding::ok(format!("the proxy {}, from the environment", address(first_hop))));
    }
    report.add("dns", dns(first_hop).await)?;
    let connection = match client::knock(settings).await {
        Ok(()) => Finding::ok(format!("{} accepts connections", address(first_hop))),
        Err(failure) if is_loopback(url) => Finding::fail(failure.cause, "if it is open, give its port with --port"),
        Err(failure) => Finding::fail(failure.cause, "check the port, and any VPN, firewall or HTTPS_PROXY"),
    };
    report.add("connection", connection)?;
    let answer = match client::builder(settings, url).and_then(|builder| Ok(builder.timeout(PATIENCE).build()?)) {
        Ok(client) => ping(&client, url).await,
        Err(error) => return report.add("tls", Finding::fail(format!("{error:#}"), "give a file of PEM certificates")),
    };
    let has_answered = answer.is_ok();
    let absent = |how| Finding::new(Status::Note, format!("{how}; only Mind Elixir Desktop needs to answer it"));
    let ping = match answer {
        Err(error) if error.is_connect() && url.scheme() == "https" => {
            let fix = "for a private CA give --ca-cert FILE; for a server with no TLS write http://";
            return report.add("tls", Finding::fail(client::failure(settings, error).cause, fix));
        }
        Ok(true) => Finding::ok("/ping answers pong"),
        Ok(false) => absent("/ping does not answer pong".to_owned()),
        Err(error) => absent(format!("/ping fails ({})", client::describe(error))),
    };
    let tls = match url.scheme() {
        "https" if settings.insecure => Finding::new(Status::Note, "the certificate is not checked (--insecure)"),
        "https" if has_answered => Finding::ok("the certificate is trusted"),
        "https" => Finding::new(Status::Note, "not known, since no answer came"),
        _ if is_loopback(url) => Finding::ok("not needed on this machine"),
        _ => Finding::new(Status::Note, "none, so messages cross the network unencrypted"),
    };
    report.add("tls", tls);
    report.add("ping", ping)
}

async fn dns(url: &Url) -> Finding {
    let Some(name) = url.domain().filter(|_| !is_loopback(url)) else {
        return Finding::ok(format!("not needed for {}", url.host_str().unwrap_or_default()));
    };
    match timeout(PATIENCE, lookup_host((name, 0))).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        Ok(found) => {
            Finding::ok(format!("{name} is {}", found.map(|at| at.ip().to_string()).collect::<Vec<_>>().join(", ")))
        }
        Err(error) => Finding::fail(format!("{name} is not found ({error})"), "check its spelling, and the network"),
    }
}

async fn ping(client: &reqwest::Client, url: &Url) -> Result<bool, reqwest::Error> {
    let mut response = client.get(format!("{}/ping", url.origin().ascii_serialization())).send().await?;
    Ok(response.chunk().await?.is_some_and(|body| body.trim_ascii() == b"pong"))
}

fn address(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
}
