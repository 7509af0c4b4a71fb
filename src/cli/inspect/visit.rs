//! Choosing servers, and connecting to them side by side for one piece of work.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use crate::cli::manage::lookup;
use crate::cli::{Args, PROGRAM, block_on, print, start_logging, usage};
use crate::config::{Problem, Server};
use crate::jsonrpc::json;
use crate::link::{Client, List};
use crate::settings::variables::Variables;
use crate::settings::{Given, Program, Role};
use crate::stdio;

/// How long programs get to end after an interruption.
const CLOSING_LIMIT: Duration = Duration::from_secs(3);
/// For a launcher, which downloads its server on the first run.
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(60);

/// The servers that a command is about.
pub struct Chosen {
    /// By name; `None` for one that is switched off.
    pub servers: Vec<(String, Option<Result<Server>>)>,
    /// False if a file is broken, so that servers may be missing.
    pub is_complete: bool,
}

/// The server that `word` or `--url` names, or else all of them.
pub fn choose(word: Option<&str>, args: &Args) -> Result<Chosen> {
    let config = lookup::source(args)?.read();
    let entries = match word.or(args.given.get("url")) {
        Some(word) if lookup::is_url(word) && lookup::entry(&config, word).is_err() => {
            let server = lookup::at_url(word, &args.given)?;
            return Ok(Chosen { servers: vec![(server.name.clone(), Some(Ok(server)))], is_complete: true });
        }
        Some(name) => vec![lookup::entry(&config, name)?],
        None if args.given.0.iter().any(|(spec, _)| spec.role == Role::Secret) => {
            return Err(usage("name the server that this header or secret is for"));
        }
        None => config.entries(),
    };
    config.problems.iter().for_each(|problem| print::note(problem.to_string()));
    let servers = entries.into_iter().map(|entry| {
        let is_on = !entry.is_disabled().unwrap_or(false);
        (entry.name.clone(), is_on.then(|| Ok(config.resolve(entry, &args.given)?)))
    });
    let is_broken = config.problems.iter().any(|problem| matches!(problem, Problem::BrokenFile { .. }));
    Ok(Chosen { servers: servers.collect(), is_complete: word.is_some() || !is_broken })
}

impl Chosen {
    /// Refuses a server that was named and is switched off.
    pub fn ensure_on(&self) -> Result<()> {
        for (name, server) in &self.servers {
            ensure!(server.is_some(), "'{name}' is switched off; see `{PROGRAM} connect`");
        }
        Ok(())
    }

    /// Does `work` on each server that is on. `patience` is the timeout for those that have none.
    pub fn visit<T, F>(
        self,
        args: &Args,
        patience: Option<Duration>,
        work: impl Fn(Server, Client) -> F + Clone + Send + 'static,
    ) -> Result<Vec<(String, Option<Result<T>>)>>
    where
        T: Send + 'static,
        F: Future<Output = (Client, Result<T>)> + Send,
    {
        let _logging = start_logging(&log_options(args).resolve(&Variables::default()).map_err(usage)?, Vec::new())?;
        let may_retry = args.given.get("retries").is_some();
        let visit = move |mut server: Server| {
            server.settings.timeout = server.settings.timeout.or(patience.map(|usual| patience_with(&server, usual)));
            server.settings.retries = if may_retry { server.settings.retries } else { 0 };
            let (work, span) = (work.clone(), tracing::error_span!("", server = server.name));
            async move {
                let client = Client::connect_unattended(&server.settings).await;
                let client = client.map_err(|error| with_hint(error, server.settings.program.as_ref()))?;
                let (client, outcome) = work(server, client).await;
                client.close().await;
                outcome
            }
            .instrument(span)
        };
        block_on(unless_interrupted(async move {
            let mut visits = JoinSet::new();
            for (at, (name, server)) in self.servers.into_iter().enumerate() {
                let started = server.map(|server| server.map(&visit));
                visits.spawn(async move {
                    match started {
                        Some(Ok(visit)) => (at, (name, Some(visit.await))),
                        Some(Err(bad)) => (at, (name, Some(Err(bad)))),
                        None => (at, (name, None)),
                    }
                });
            }
            let mut outcomes = visits.join_all().await;
            outcomes.sort_by_key(|(at, _)| *at);
            outcomes.into_iter().map(|(_, outcome)| outcome).collect()
        }))
    }
}

/// The definitions of the tools that the entry lets through.
pub async fn allowed_tools(server: &Server, client: &mut Client) -> Result<Vec<String>> {
    let mut tools = client.list(List::Tools).await?;
    tools.retain(|tool| json::text(tool, &["name"]).is_some_and(|name| server.tools.allows(&name)));
    Ok(tools)
}

/// A command prints its own failures, so by default it logs nothing.
fn log_options(args: &Args) -> Given {
    let mut options = Given::default();
    options.push("log-level", "off");
    options.0.extend(args.given.0.iter().filter(|(spec, _)| spec.role == Role::Process).cloned());
    options
}

/// Ctrl-C does not reach programs, which have process groups of their own. Their links end them once dropped.
async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Result<T> {
    let interrupted = stdio::signal();
    tokio::select! {
        outcome = work => return Ok(outcome),
        () = interrupted => {}
    }
    let closed = async {
        while Handle::current().metrics().num_alive_tasks() > 1 {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(CLOSING_LIMIT, closed).await.ok();
    bail!("interrupted")
}

fn patience_with(server: &Server, usual: Duration) -> Duration {
    let downloads = server.settings.program.as_ref().is_some_and(|it| is_one_of(it, &["npx", "bunx", "uvx"]));
    if downloads { DOWNLOAD_PATIENCE } else { usual }
}

fn is_one_of(program: &Program, names: &[&str]) -> bool {
    Path::new(&program.command).file_stem().is_some_and(|stem| names.iter().any(|name| stem == *name))
}

fn with_hint(error: anyhow::Error, program: Option<&Program>) -> anyhow::Error {
    let Some(Program { args, .. }) = program.filter(|it| is_one_of(it, &["docker", "podman"])) else { return error };
    let keeps_stdin = |word: &String| {
        let letters = word.strip_prefix('-').filter(|letters| letters.chars().all(|letter| "itdP".contains(letter)));
        word.starts_with("--interactive") || letters.is_some_and(|letters| letters.contains('i'))
    };
    let runs =
        args.iter().any(|word| word == "run") && args.first().is_none_or(|first| first != "mcp" && first != "compose");
    if runs && !args.iter().any(keeps_stdin) {
        return anyhow!("{error:#}; `docker run` needs -i, or it closes the server's stdin");
    }
    error
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{Settings, parse_url};

    #[test]
    fn a_launcher_gets_time_to_download() {
        for (command, seconds) in [("npx", 60), ("tools/uvx.exe", 60), ("node", 10)] {
            let mut server = Server::plain("s".to_owned(), Settings::new(parse_url("localhost").unwrap()));
            server.settings.program = Some(Program { command: command.to_owned(), ..Program::default() });
            assert_eq!(patience_with(&server, Duration::from_secs(10)).as_secs(), seconds, "{command}");
        }
    }
}
