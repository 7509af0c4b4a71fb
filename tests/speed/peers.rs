//! Us beside whichever other bridges `tests/speed/install-peers` has installed.

use std::net::Ipv4Addr;

use anyhow::Result;
use tokio::net::TcpListener;

use crate::answers::Order;
use crate::measure::{MS, Samples, TURN, US, head, interleave, job_times, row, sessions, start_times};
use crate::session::{Dialect, Job, Rig, Session, Subject, in_project};
use crate::{stand_in, usage};

/// Each peer's command, and the arguments that follow it. The URL takes the place of `URL`.
const PEERS: &[(&str, &[&str])] = &[
    ("hyper-mcp-remote", &["URL", "--no-auth"]),
    ("mcp-remote", &["URL", "--allow-http", "--transport", "http-only", "--silent"]),
    ("supergateway", &["--streamableHttp", "URL", "--logLevel", "none"]),
    ("mcp-proxy", &["--transport", "streamablehttp", "--log-level", "ERROR", "URL"]),
];

const COLUMNS: &[(&str, &str, f64)] = &[
    ("start", "ms", MS),
    ("JSON call", "µs", US),
    ("event call", "µs", US),
    ("rmcp call", "µs", US),
    ("64 calls", "ms", MS),
    ("8 MiB reply", "ms", MS),
    ("memory", "MiB", 1.0),
    ("with that reply", "MiB", 1.0),
];

pub fn compare(rig: &Rig) -> Result<()> {
    let program = |name: &str| in_project("target/peers/bin").join(name);
    let peers: Vec<_> = PEERS.iter().filter(|(name, _)| program(name).exists()).collect();
    let columns = measure(rig, |url, dialect| {
        let theirs = peers.iter().map(|(name, args)| {
            Subject::new(
                program(name),
                &args.iter().map(|arg| if *arg == "URL" { url } else { arg }).collect::<Vec<_>>(),
            )
        });
        [rig.ours(&["--url", url])].into_iter().chain(theirs).map(|one| Ok(Subject { dialect, ..one? })).collect()
    })?;

    let names = || ["mind-elixir-mcp"].into_iter().chain(peers.iter().map(|(name, _)| *name)).enumerate();
    let titles: Vec<_> = COLUMNS.iter().map(|(title, unit, _)| format!("{title}, {unit}")).collect();
    head(&["Bridge"].into_iter().chain(titles.iter().map(String::as_str)).collect::<Vec<_>>());
    for (index, name) in names() {
        row(name, &columns.iter().zip(COLUMNS).map(|(column, (.., scale))| column[index] * scale).collect::<Vec<_>>());
    }
    if peers.is_empty() {
        println!("\nNo peer is installed: run tests/speed/install-peers.");
        return Ok(());
    }
    head(&["Times our figure"].into_iter().chain(COLUMNS.iter().map(|(title, ..)| *title)).collect::<Vec<_>>());
    for (index, name) in names().skip(1) {
        row(name, &columns.iter().map(|column| column[index] / column[0]).collect::<Vec<_>>());
    }
    Ok(())
}

/// The figures of [`COLUMNS`], for each of the bridges that `subjects` points at a URL.
fn measure(rig: &Rig, subjects: impl Fn(&str, Dialect) -> Result<Vec<Subject>>) -> Result<[Vec<f64>; 8]> {
    let peaks = |sessions: &[Session]| sessions.iter().map(|session| usage::peak_mib(session.pid())).collect();
    let json = subjects(&rig.server.url("json", 7), Dialect::Legacy)?;
    let start = start_times(&json)?;
    let event_call =
        job_times(&mut sessions(&subjects(&rig.server.url("events", 7), Dialect::Legacy)?)?, Job::default())?;

    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    let on_rmcp = subjects(&format!("http://{}/mcp", listener.local_addr()?), Dialect::MindMap)?;
    runtime.spawn(stand_in::serve(listener, |_| ()));
    // A mean over long turns, since a median would hide a stall that comes only now and then.
    let rmcp_call = interleave(&mut sessions(&on_rmcp)?, 8 * TURN, Samples::mean, |one| one.run(Job::default()))?;

    let mut open = sessions(&json)?;
    let call = job_times(&mut open, Job::default())?;
    let burst = job_times(&mut open, Job { at_once: 64, ..Job::default() })?;
    let memory = peaks(&open);
    let large = job_times(&mut open, Job { order: Order { size: 8 << 20, ..Order::default() }, ..Job::default() })?;
    Ok([start, call, event_call, rmcp_call, burst, large, memory, peaks(&open)])
}
