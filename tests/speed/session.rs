//! The programs under measurement, and timed exchanges with them.

use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use memchr::memmem;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::answers::{MODERN, Order};
use crate::host::{self, Host};
use crate::server::Server;

/// A path inside the project.
pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// What every section needs.
pub struct Rig {
    pub binary: PathBuf,
    pub server: Server,
}

impl Rig {
    pub fn ours(&self, args: &[&str]) -> Result<Subject> {
        Subject::new(&self.binary, args)
    }

    pub fn bridge(&self, style: &str) -> Result<Subject> {
        self.ours(&["--url", &self.server.url(style, 7)])
    }

    /// `serve` with `count` servers, s0 and so on, that all have this entry.
    pub fn hub(&self, count: usize, entry: &Value) -> Result<Subject> {
        let dialect = if entry["endpointMode"].is_null() { Dialect::Hub } else { Dialect::Folded };
        let hub = Subject { dialect, ..self.ours(&["serve", "--config", "servers.json"])? };
        let servers: Value = (0..count).map(|number| (format!("s{number}"), entry.clone())).collect();
        hub.with_file("servers.json", json!({"mcpServers": servers}).to_string())
    }
}

/// How the host words a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Legacy,
    Modern,
    Hub,
    Folded,
    MindMap,
}

/// A way to start a bridge, with a home of its own that lasts from one start to the next.
pub struct Subject {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub dialect: Dialect,
    /// Unix sockets for stdio, as Node's hosts give, in place of pipes.
    #[cfg_attr(windows, expect(dead_code))]
    pub sockets: bool,
    pub home: TempDir,
}

impl Subject {
    pub fn new(program: impl Into<PathBuf>, args: &[&str]) -> Result<Self> {
        let args = args.iter().map(|arg| arg.to_string()).collect();
        Ok(Self { program: program.into(), args, dialect: Dialect::Legacy, sockets: false, home: TempDir::new()? })
    }

    pub fn with_file(self, name: &str, content: impl AsRef<[u8]>) -> Result<Self> {
        fs::write(self.home.path().join(name), content)?;
        Ok(self)
    }

    pub fn command(&self) -> Command {
        let (mut command, home) = (Command::new(&self.program), self.home.path());
        command.args(&self.args).current_dir(home).stderr(Stdio::null()).env_clear();
        command.envs(env::vars_os().filter(|(name, _)| name == "PATH" || name == "SystemRoot"));
        command.env("HOME", home).env("USERPROFILE", home).env("APPDATA", home).env("NODE_PATH", home);
        command.env("MIND_ELIXIR_MCP_HOME", home.join("state")).env("BROWSER", "true");
        command
    }

    fn spawn(&self) -> Result<Host> {
        let mut command = self.command();
        #[cfg(unix)]
        if self.sockets {
            use std::os::{fd::OwnedFd, unix::net::UnixStream};
            let ((input, stdin), (output, stdout)) = (UnixStream::pair()?, UnixStream::pair()?);
            let child = command.stdin(OwnedFd::from(stdin)).stdout(OwnedFd::from(stdout)).spawn()?;
            return Ok(Host::over(child, input, output));
        }
        Host::start(&mut command)
    }

    /// Starts it, greets it and lists its tools.
    pub fn start(&self) -> Result<Session> {
        let begun = Instant::now();
        let mut host = self.spawn()?;
        match self.dialect {
            Dialect::Modern => host.ask("server/discover", self.dialect.params(json!({})))?,
            _ => host.handshake()?,
        };
        let mut session = Session { host, dialect: self.dialect, line: Vec::new(), start: Duration::ZERO };
        let list = session.requests("tools/list", json!({}), 1);
        session.exchange(&list, 1)?;
        session.start = begun.elapsed();
        ensure!(session.tools() > 0, "{} {:?} listed no tools", self.program.display(), self.args);
        Ok(session)
    }

    /// Runs it once to a clean end, so that it has stored whatever it remembers.
    pub fn primed(self) -> Result<Self> {
        self.start()?.host.finish()?;
        Ok(self)
    }
}

impl Dialect {
    fn params(self, mut params: Value) -> Value {
        if self == Self::Modern {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = MODERN.into();
            params["_meta"]["io.modelcontextprotocol/clientInfo"] = json!({"name": "host", "version": "1"});
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        }
        params
    }

    fn call(self, job: Job) -> Value {
        let mut arguments = json!(job.order);
        if job.upload > 0 {
            arguments["upload"] = "x".repeat(job.upload).into();
        }
        let mut params = match self {
            Self::Legacy | Self::Modern => json!({"name": "get", "arguments": arguments}),
            Self::Hub => json!({"name": "s0_get", "arguments": arguments}),
            Self::Folded => json!({"name": "s0_read", "arguments": {"operation": "get", "params": arguments}}),
            Self::MindMap => json!({"name": "edit_topic", "arguments": {"node_id": "1", "topic": "A plan"}}),
        };
        if job.order.progress > 0 {
            params["_meta"]["progressToken"] = 1.into();
        }
        params
    }
}

/// One timed piece of work. The default is a small call.
#[derive(Clone, Copy, Default)]
pub struct Job {
    pub order: Order,
    /// Bytes of text in the request.
    pub upload: usize,
    /// How many such calls are written at once, if more than one.
    pub at_once: usize,
}

pub struct Session {
    pub host: Host,
    /// From the spawn to the first tool list.
    pub start: Duration,
    dialect: Dialect,
    /// The last line read.
    line: Vec<u8>,
}

impl Session {
    pub fn pid(&self) -> u32 {
        self.host.process.0.id()
    }

    /// How many tools the last reply lists.
    pub fn tools(&self) -> usize {
        memmem::find_iter(&self.line, b"\"inputSchema\"").count()
    }

    /// Times a job. Building its requests and checking its last reply are off the clock.
    pub fn run(&mut self, job: Job) -> Result<Duration> {
        let count = job.at_once.max(1);
        let requests = self.requests("tools/call", self.dialect.call(job), count);
        let begun = Instant::now();
        let notifications = self.exchange(&requests, count)?;
        let time = begun.elapsed();
        let has = |text: &str| memmem::find(&self.line, text.as_bytes()).is_some();
        let whole = self.line.len() >= job.order.size && notifications >= job.order.progress;
        ensure!(whole && has("OK") && !has("\"isError\":true"), "a wrong reply: {}", excerpt(&self.line));
        Ok(time)
    }

    fn requests(&mut self, method: &str, params: Value, count: usize) -> String {
        let (params, first) = (self.dialect.params(params), self.host.last_id + 1);
        self.host.last_id += count as u64;
        (first..=self.host.last_id).map(|id| format!("{}\n", host::request(id, method, params.clone()))).collect()
    }

    /// Writes requests and reads their results, with no parsing. Returns how many notifications came between them.
    fn exchange(&mut self, requests: &str, count: usize) -> Result<usize> {
        let Self { host: Host { input, output, .. }, line, .. } = self;
        let mut read = || {
            let (mut results, mut notifications) = (0, 0);
            while results < count {
                line.clear();
                output.read_until(b'\n', line)?;
                let begins = |key: &str| memmem::find(&line[..line.len().min(64)], key.as_bytes()).is_some();
                match (begins("\"result\""), begins("\"method\"")) {
                    (true, _) => results += 1,
                    (_, true) => notifications += 1,
                    _ => bail!("no result: {}", excerpt(line)),
                }
            }
            Ok(notifications)
        };
        if count == 1 || requests.len() < 1 << 14 {
            input.write_all(requests.as_bytes())?;
            return read();
        }
        // More than a pipe holds: the replies must be read meanwhile.
        thread::scope(|scope| {
            scope.spawn(|| input.write_all(requests.as_bytes()));
            read().context("with many calls at once")
        })
    }
}

fn excerpt(line: &[u8]) -> String {
    format!("{:.300}", String::from_utf8_lossy(line))
}
