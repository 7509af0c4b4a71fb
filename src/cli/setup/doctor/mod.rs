//! `doctor`: walks the way that a message takes, and says where it ends. It calls no tool.

mod entries;
mod network;
mod report;
mod session;

use std::env;
use std::process::ExitCode;

use anyhow::Result;
use url::Url;

use self::report::{Finding, Report, Status};
use super::choose::{AS, Target};
use super::launch::Launch;
use crate::cli::manage::lookup::{self, CONFIG, PROJECT_DIR};
use crate::cli::{Args, Command, Flag, Options, PROGRAM, block_on};
use crate::hosts::{Entry, HOSTS, Host, Runs};
use crate::settings::{Given, Role, Settings, URL_VARIABLE, redacted, url_from_environment};

pub const COMMAND: Command = Command {
    name: "doctor",
    usage: "[NAME|URL] [OPTIONS]",
    about: "Check each step from a host to the server, and say how to fix what fails",
    flags: &[Flag { name: "json", value: None, help: "Print JSON" }, AS, CONFIG, PROJECT_DIR],
    options: Options::All,
    run,
};

/// Between the settings and the hosts, in order.
const STEPS: &[&str] = &["dns", "connection", "tls", "ping", "transport", "authentication", "handshake", "tools"];

fn run(args: Args) -> Result<ExitCode> {
    args.at_most(1)?;
    let target = Target::new(&args)?;
    let mut report = Report::new(args.has("json"));
    let platform = format!("{PROGRAM} {} on {} {}", env!("CARGO_PKG_VERSION"), env::consts::OS, env::consts::ARCH);
    report.add("version", Finding::ok(platform));
    match settings(&args, &target, &mut report) {
        Ok(settings) => {
            report = block_on(async move {
                walk(&settings, &mut report).await;
                Ok(report)
            })?;
        }
        Err(error) => _ = report.add("settings", Finding::fail(format!("{error:#}"), "correct it; see --help")),
    }
    for step in STEPS {
        if !report.has(step) {
            report.add(step, Finding::new(Status::Skip, "not checked"));
        }
    }
    entries::check(&mut report);
    Ok(if report.finish() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn walk(settings: &Settings, report: &mut Report) -> Option<()> {
    if settings.program.is_none() {
        network::check(settings, report).await?;
    }
    session::check(settings, report).await
}

/// Finds the server to check, and reports each setting with its origin.
fn settings(args: &Args, target: &Target, report: &mut Report) -> Result<Settings> {
    let has_variable = url_from_environment().is_some();
    let is_aimed = has_variable || args.given.get("url").or(args.given.get("port")).is_some();
    let (settings, given, origin) = if let Some(word) = args.words.first() {
        let origin = if lookup::is_url(word) { "the command line".to_owned() } else { format!("the server '{word}'") };
        (lookup::server(word, args)?.settings, args.given.clone(), origin)
    } else if let Some((host, entry, saved)) = installed(target).filter(|_| !is_aimed) {
        let launch = Launch { hub: None, given: args.given.clone() }.keeping(&saved);
        (launch.settings(&entry)?, launch.given, format!("the entry in {}", host.title))
    } else {
        let origin = match args.given.get("url") {
            Some(_) => "the command line",
            None if has_variable => URL_VARIABLE,
            None => "the default",
        };
        (args.settings()?, args.given.clone(), origin.to_owned())
    };
    report.conceal(&settings);
    let server = settings.program.as_ref().map_or(redacted(&settings.url), |program| program.command.clone());
    report.add("settings", Finding::ok(format!("{server}, from {origin}")));
    for (flag, shown) in options(&given) {
        let origin = if args.given.get(flag).is_some() { "the command line" } else { &origin };
        report.add("settings", Finding::ok(format!("{shown}, from {origin}")));
    }
    Ok(settings)
}

/// The bridge that a host would start. A project's files are left out: they may come from a stranger's repository.
fn installed(target: &Target) -> Option<(&'static Host, Entry, Launch)> {
    HOSTS.iter().find_map(|host| {
        let entry = target.open(host).ok()?.get(&target.name)?.clone();
        let (Runs::Us(words) | Runs::Original(words)) = entry.runs() else { return None };
        Some((host, entry, Launch::saved(&words))).filter(|(_, _, launch)| launch.hub.is_none())
    })
}

/// Each option but the URL: its flag, and the way it may be shown.
fn options(given: &Given) -> impl Iterator<Item = (&'static str, String)> {
    given.0.iter().filter(|(spec, _)| spec.flag != "url").map(|(spec, value)| {
        let value = match (spec.value, value.split_once(':')) {
            (None, _) => String::new(),
            (_, Some((name, _))) if spec.flag == "header" => format!(" {name}: ***"),
            _ if spec.role == Role::Secret => " ***".to_owned(),
            _ => {
                format!(" {}", Url::parse(value).ok().filter(Url::has_host).map_or(value.clone(), |url| redacted(&url)))
            }
        };
        (spec.flag, format!("--{}{value}", spec.flag))
    })
}
