//! A blocking host, for the programs that drive the real binary outside `cargo test`: the demo, soak and benchmark.

use std::env;
use std::fmt::Display;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// `$MIND_ELIXIR_MCP_BINARY`, or else the binary built now in this program's profile: cargo builds none for an
/// example, and for a benchmark it builds one with the features of the test dependencies.
pub fn binary(cargo_args: &[&str]) -> Result<PathBuf> {
    if let Some(path) = env::var_os("MIND_ELIXIR_MCP_BINARY") {
        return Ok(std::path::absolute(path)?);
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR")).stderr(Stdio::inherit());
    cargo.args(["build", "--bins", "--message-format=json-render-diagnostics"]).args(cargo_args);
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    // Build scripts watch the variables that the outer cargo set for us, and would run again.
    for (name, _) in env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG") || name.starts_with("CARGO_MANIFEST"))
    {
        cargo.env_remove(name);
    }
    let output = cargo.output()?.stdout;
    let mut events = serde_json::Deserializer::from_slice(&output).into_iter::<Value>().map_while(Result::ok);
    let built = events.find(|event| event["target"]["kind"][0] == "bin").context("cargo built no binary")?;
    Ok(built["executable"].as_str().context("cargo named no executable")?.into())
}

pub fn request(id: u64, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

/// Kills its process when dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

pub struct Host {
    pub input: Box<dyn Write + Send>,
    pub output: BufReader<Box<dyn Read + Send>>,
    pub process: Process,
    pub last_id: u64,
}

impl Host {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        Ok(Self::over(child, input, output))
    }

    pub fn over(child: Child, input: impl Write + Send + 'static, output: impl Read + Send + 'static) -> Self {
        let output = BufReader::with_capacity(1 << 16, Box::new(output) as Box<dyn Read + Send>);
        Self { input: Box::new(input), output, process: Process(child), last_id: 0 }
    }

    pub fn send(&mut self, message: impl Display) -> Result<()> {
        Ok(self.input.write_all(format!("{message}\n").as_bytes())?)
    }

    /// The next reply. Notifications are passed over.
    pub fn reply(&mut self) -> Result<Value> {
        loop {
            let mut line = String::new();
            ensure!(self.output.read_line(&mut line)? > 0, "the bridge ended");
            let message: Value = serde_json::from_str(&line)?;
            if message["method"].is_null() {
                return Ok(message);
            }
        }
    }

    /// The result of a request, which must succeed.
    pub fn ask(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        self.send(request(self.last_id, method, params))?;
        let mut reply = self.reply()?;
        ensure!(reply["id"] == self.last_id && reply["result"].is_object(), "{method} got {reply}");
        Ok(reply["result"].take())
    }

    pub fn handshake(&mut self) -> Result<Value> {
        let info = json!({"name": "host", "version": "1"});
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info});
        let result = self.ask("initialize", hello)?;
        self.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(result)
    }

    /// Ends the input, and returns what the process still writes before it exits, which it must do cleanly.
    pub fn finish(mut self) -> Result<String> {
        drop(self.input);
        let rest = std::io::read_to_string(&mut self.output)?;
        let status = self.process.0.wait()?;
        ensure!(status.success(), "the bridge ended with {status}");
        Ok(rest)
    }
}
