//! The steps of MCP itself: transport, authentication, the handshake and the list of tools.

use super::report::{Finding, Report, Status};
use crate::cli::setup::remember::impatient;
use crate::jsonrpc::json;
use crate::link::{Client, List};
use crate::settings::Settings;
use crate::transport::{Class, Failure};

const SEE_ITS_LOG: &str = "restart the server, and look at its log";
const SIGN_IN: &str = concat!("run ", env!("CARGO_PKG_NAME"), " login URL, or give a valid token with --header");

pub async fn check(settings: &Settings, report: &mut Report) -> Option<()> {
    let mut settings = impatient(settings);
    settings.wait = false;
    let mut client = match Client::connect_unattended(&settings).await {
        Ok(client) => client,
        Err(error) => return explain(&error, &settings, report),
    };
    let (transport, version) = client.route().await;
    report.add("transport", Finding::ok(transport));
    report.add("authentication", Finding::ok("the server lets us in"));
    let about = |key| json::text(client.greeting(), &["serverInfo", key]).unwrap_or_default();
    report.add("handshake", Finding::ok(format!("{} {}, protocol {version}", about("name"), about("version"))));
    let tools = match client.list(List::Tools).await {
        Ok(tools) if tools.is_empty() => Finding::new(Status::Note, "the server has none"),
        Ok(tools) => Finding::ok(format!("{} listed", tools.len())),
        // Some servers leave only their handshake open.
        Err(error) => {
            Finding::fail(format!("{error:#}"), format!("if it wants a sign-in, {SIGN_IN}; else {SEE_ITS_LOG}"))
        }
    };
    client.close().await;
    report.add("tools", tools)
}

/// Puts a failure to connect at the step that it belongs to.
fn explain(error: &anyhow::Error, settings: &Settings, report: &mut Report) -> Option<()> {
    let cause = format!("{error:#}");
    let Some(failure) = error.downcast_ref::<Failure>() else { return refused_handshake(cause, report) };
    if settings.program.is_some() && failure.reply.is_none() {
        report.add("transport", Finding::fail(cause, "check its command and arguments by running it in a terminal"))
    } else if failure.class == Class::Unauthorized || matches!(failure.status, Some(401 | 403)) {
        report.add("transport", Finding::new(Status::Skip, "not known before authentication"));
        report.add("authentication", Finding::fail(cause, SIGN_IN))
    } else if let Some(reply) = &failure.reply {
        refused_handshake(reply.error_message().map_or(cause, Into::into), report)
    } else if matches!(failure.status, Some(429 | 500..)) {
        report.add("transport", Finding::fail(cause, "the server is busy or down; try again later"))
    } else {
        let port = settings.url.port_or_known_default().unwrap_or_default();
        let fix = "check the URL's path and port; another program may have taken that port";
        report.add("transport", Finding::fail(format!("port {port} answers, but not with MCP: {cause}"), fix))
    }
}

fn refused_handshake(cause: String, report: &mut Report) -> Option<()> {
    report.add("transport", Finding::ok("the server answers with JSON-RPC"));
    report.add("authentication", Finding::ok("nothing was asked for"));
    report.add("handshake", Finding::fail(cause, SEE_ITS_LOG))
}
