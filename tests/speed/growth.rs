//! Each job at its usual size and at ten times that. Time and memory should grow no faster than the job.

use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::answers::{Filling, Order};
use crate::measure::{MS, Samples, head, medians, row, start_times};
use crate::paths::CLIENT;
use crate::server::Server;
use crate::session::{Dialect, Job, Rig, Subject};
use crate::usage;

const SCALES: [usize; 2] = [1, 10];
const MIB: usize = 1 << 20;

fn start_table(title: &str) {
    head(&[title, "ms", "at 10x, ms", "growth", "peak, MiB", "at 10x, MiB"]);
}

fn report(name: &str, times: &[f64], peaks: [f64; 2]) {
    row(name, &[times[0] * MS, times[1] * MS, times[1] / times[0], peaks[0], peaks[1]]);
}

pub fn messages(rig: &Rig) -> Result<()> {
    let none = Job::default();
    let reply = |filling| Job { order: Order { filling, size: MIB, progress: 0 }, ..none };
    let (text, upload) = (reply(Filling::Ascii), Job { upload: MIB, ..none });
    let flood = Job { order: Order { progress: 1000, ..none.order }, ..none };
    let url = rig.server.url("events", 7);
    let https = rig.ours(&["--url", &url.replace("http:", "https:"), "--ca-cert", "ca.pem"])?;
    let folded = || rig.hub(1, &json!({"url": url, "endpointMode": "multi"}));
    let rows = [
        ("1 MiB reply, JSON", rig.bridge("json")?, text),
        ("1 MiB reply, event stream", rig.bridge("events")?, text),
        ("1 MiB reply, HTTP+SSE", rig.bridge("sse")?, text),
        ("1 MiB reply, HTTPS", https.with_file("ca.pem", &rig.server.certificate)?, text),
        ("1 MiB reply, --wait", rig.ours(&["--url", &url, "--wait"])?, text),
        ("1 MiB reply, translated", rig.bridge("modern")?, text),
        ("1 MiB reply, serve", rig.hub(1, &json!({"url": url}))?, text),
        ("1 MiB reply, folded", folded()?, text),
        ("1 MiB of escapes and CJK", rig.bridge("events")?, reply(Filling::EscapesAndCjk)),
        ("1 MiB of escapes and CJK, folded", folded()?, reply(Filling::EscapesAndCjk)),
        ("1 MiB of small nodes", rig.bridge("json")?, reply(Filling::SmallNodes)),
        ("1 MiB request", rig.bridge("json")?, upload),
        ("1 MiB request, modern host", Subject { dialect: Dialect::Modern, ..rig.bridge("modern")? }, upload),
        ("1 MiB request, translated", rig.bridge("modern")?, upload),
        ("1 MiB request, folded", folded()?, upload),
        ("1,000 progress events", rig.bridge("events")?, flood),
        ("1,000 progress events, serve", rig.hub(1, &json!({"url": url}))?, flood),
        ("64 calls at once", rig.bridge("json")?, Job { at_once: 64, ..none }),
        ("64 calls at once, serve", rig.hub(1, &json!({"url": url}))?, Job { at_once: 64, ..none }),
    ];
    start_table("Job");
    for (name, subject, job) in rows {
        let mut runs = [(subject.start()?, job), (subject.start()?, scaled(job, SCALES[1]))];
        let times = medians(&mut runs, |(session, job)| session.run(*job)).context(name)?;
        report(name, &times, runs.map(|(session, _)| usage::peak_mib(session.pid())));
    }
    Ok(())
}

fn scaled(Job { order, upload, at_once }: Job, by: usize) -> Job {
    let order = Order { size: order.size * by, progress: order.progress * by, ..order };
    Job { order, upload: upload * by, at_once: at_once * by }
}

/// From the spawn to the first tool list. Each row has the number of tools that the list must hold.
pub fn lists(rig: &Rig) -> Result<()> {
    let url = |tools| rig.server.url("json", tools);
    let app_closed = |scale| {
        let app = Server::start()?;
        let subject = rig.ours(&["--url", &app.url("json", 100 * scale), "--wait"])?.primed()?;
        app.stop()?;
        Ok((subject, 100 * scale))
    };
    type Make<'a> = &'a dyn Fn(usize) -> Result<(Subject, usize)>;
    let rows: [(&str, Make); 6] = [
        ("100 tools", &|scale| Ok((rig.ours(&["--url", &url(100 * scale)])?, 100 * scale))),
        ("100 tools, translated", &|scale| {
            Ok((rig.ours(&["--url", &rig.server.url("modern", 100 * scale)])?, 100 * scale))
        }),
        ("100 tools, --wait with the app closed", &app_closed),
        ("100 tools, folded", &|scale| {
            Ok((rig.hub(1, &json!({"url": url(100 * scale), "endpointMode": "multi"}))?, 5))
        }),
        ("5 servers of 100 tools", &|scale| Ok((rig.hub(5 * scale, &json!({"url": url(100)}))?, 500 * scale))),
        ("50 lazy servers of 100 tools", &|scale| {
            Ok((rig.hub(50 * scale, &json!({"url": url(100), "lazy": true}))?, 5000 * scale))
        }),
    ];
    start_table("First list");
    for (name, make) in rows {
        let (mut subjects, mut peaks) = (Vec::new(), [0.0; 2]);
        for (scale, peak) in SCALES.into_iter().zip(&mut peaks) {
            let (subject, tools) = make(scale)?;
            let subject = subject.primed().context(name)?;
            let session = subject.start()?;
            ensure!(session.tools() == tools, "{name}: {} tools in place of {tools}", session.tools());
            *peak = usage::peak_mib(session.pid());
            subjects.push(subject);
        }
        report(name, &start_times(&subjects)?, peaks);
    }
    Ok(())
}

/// In this order they leave the home as they found it. `URL`, `OAUTH_URL` and `CLIENT` stand for arguments.
const COMMANDS: &[&str] = &[
    "--version",
    "--help",
    "list",
    "scopes",
    "status",
    "tools",
    "resources",
    "prompts",
    "call s0 get {}",
    "add extra URL",
    "disconnect extra",
    "connect extra",
    "move extra --project",
    "approve",
    "remove extra",
    "refresh",
    "export",
    "import servers.json",
    "logs",
    "install cursor --url URL",
    "doctor --url URL",
    "uninstall cursor",
    "login OAUTH_URL CLIENT",
    "logout OAUTH_URL",
];

/// From the spawn to the exit, with 10 servers configured and with 100.
pub fn commands(rig: &Rig) -> Result<()> {
    let (url, oauth_url) = (rig.server.url("json", 7), rig.server.url("oauth", 7));
    let run = |user: &Subject, line: &str| {
        let line = line.replace("OAUTH_URL", &oauth_url).replace("URL", &url).replace("CLIENT", &CLIENT.join(" "));
        let begun = Instant::now();
        let output = user.command().args(line.split(' ')).stderr(Stdio::piped()).output()?;
        ensure!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(begun.elapsed())
    };
    let mut users = Vec::new();
    for scale in SCALES {
        let user = Subject { args: Vec::new(), ..rig.hub(10 * scale, &json!({"url": url}))? };
        run(&user, "import servers.json")?;
        users.push((user, vec![Samples::default(); COMMANDS.len()]));
    }
    for _ in 0..7 {
        for (user, samples) in &mut users {
            COMMANDS
                .iter()
                .zip(samples)
                .try_for_each(|(line, samples)| run(user, line).map(|time| samples.push(time)))?;
        }
    }
    head(&["Command", "10 servers, ms", "100 servers, ms", "growth"]);
    for (index, line) in COMMANDS.iter().enumerate() {
        let [few, many] = [0, 1].map(|user| users[user].1[index].clone().median() * MS);
        row(&format!("`{}`", line.split(' ').next().unwrap_or(line)), &[few, many, many / few]);
    }
    Ok(())
}
