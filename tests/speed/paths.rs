//! Every way that a small call can take through the product, and what each costs at rest.

use std::env::{self, consts};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::measure::{MS, US, head, job_times, row, sessions, start_times};
use crate::session::{Dialect, Job, Rig, Subject, in_project};
use crate::usage;

/// Longer than pooled connections are kept, so that their expiry is not counted.
const SETTLING: Duration = Duration::from_secs(10);
const WATCHING: Duration = Duration::from_secs(5);

pub const CLIENT: [&str; 5] = ["--client-credentials", "--client-id", "speed", "--client-secret", "secret"];

/// The paths, by name. The first is the plain bridge.
fn all(rig: &Rig) -> Result<(Vec<&'static str>, Vec<Subject>)> {
    let url = rig.server.url("json", 7);
    let https = rig.ours(&["--url", &url.replace("http:", "https:"), "--ca-cert", "ca.pem"])?;
    let paths = [
        ("plain", rig.bridge("json")?),
        ("HTTP+SSE", rig.bridge("sse")?),
        ("HTTPS", https.with_file("ca.pem", &rig.server.certificate)?),
        ("--wait", rig.ours(&["--url", &url, "--wait"])?),
        ("a stored token", rig.ours(&[&["--url", &rig.server.url("oauth", 7)], &CLIENT[..]].concat())?),
        ("modern host and server", Subject { dialect: Dialect::Modern, ..rig.bridge("modern")? }),
        ("legacy host, modern server", rig.bridge("modern")?),
        ("serve", rig.hub(1, &json!({"url": url}))?),
        ("serve, a child process", rig.hub(1, &json!({"command": env::current_exe()?, "args": ["--stdio-server"]}))?),
        ("serve, folded", rig.hub(1, &json!({"url": url, "endpointMode": "multi"}))?),
    ];
    let launcher = which::which("node").is_ok().then(|| launcher(rig, &url)).transpose()?;
    let paths = paths.into_iter().chain(launcher.map(|launcher| ("npm launcher", launcher)));
    paths.map(|(name, subject)| Ok((name, subject.primed()?))).collect()
}

/// The npm package's launcher, with the binary where npm would have put this platform's package.
fn launcher(rig: &Rig, url: &str) -> Result<Subject> {
    let subject = Subject::new("node", &[&in_project("packaging/npm/launch.js").to_string_lossy(), "--url", url])?;
    let platform = consts::OS.replace("macos", "darwin").replace("windows", "win32");
    let processor = consts::ARCH.replace("x86_64", "x64").replace("aarch64", "arm64");
    let package = subject.home.path().join(format!("mind-elixir-mcp-{platform}-{processor}"));
    fs::create_dir(&package)?;
    fs::copy(&rig.binary, package.join(format!("mind-elixir-mcp{}", consts::EXE_SUFFIX)))?;
    Ok(subject)
}

pub fn compare(rig: &Rig) -> Result<()> {
    let (names, subjects) = all(rig)?;
    let tokens = rig.server.tokens_issued();
    let start = start_times(&subjects)?;
    let mut open = sessions(&subjects)?;
    let call = job_times(&mut open, Job::default())?;
    ensure!(rig.server.tokens_issued() == tokens, "the stored token was not used");
    let hub = names.iter().position(|name| *name == "serve").unwrap();
    head(&["Path", "start, ms", "call, µs", "call / plain", "call / serve", "memory, MiB"]);
    for (index, name) in names.iter().enumerate() {
        let over_hub = if name.starts_with("serve") { call[index] / call[hub] } else { f64::NAN };
        let memory = usage::peak_mib(open[index].pid());
        row(name, &[start[index] * MS, call[index] * US, call[index] / call[0], over_hub, memory]);
    }
    Ok(())
}

pub fn idle(rig: &Rig) -> Result<()> {
    let (names, subjects) = all(rig)?;
    let mut open = sessions(&subjects)?;
    open.iter_mut().try_for_each(|session| session.run(Job::default()).map(drop))?;
    let wake_ups = |wait| {
        thread::sleep(wait);
        let of = |pid| usage::sum(pid, "task", |thread| usage::status(thread, "voluntary_ctxt_switches"));
        open.iter().map(|session| of(session.pid())).collect::<Vec<_>>()
    };
    let (before, after) = (wake_ups(SETTLING), wake_ups(WATCHING));
    head(&["Path", &format!("wake-ups in {WATCHING:?} at rest")]);
    for (index, name) in names.iter().enumerate() {
        println!("| {name} | {} |", after[index] - before[index]);
    }
    println!("\nThe binary takes {:.2} MiB.", fs::metadata(&rig.binary)?.len() as f64 / f64::from(1 << 20));
    Ok(())
}
