//! `cargo run --release --example soak [-- CALLS KILLS]` sends edits through one bridge while its server, a real
//! process, is killed again and again. The server's journal then shows which edits ran, and how often.

#[path = "../demo/host.rs"]
mod host;
#[path = "../demo/stand_in.rs"]
mod stand_in;
#[path = "../speed/usage.rs"]
mod usage;

use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use host::{Host, Process};

const IN_FLIGHT: usize = 8;
const FIRST_ID: usize = 100;
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// How much the last tenth of the run may exceed the second, by which time the bridge has met every state.
const SLACK: Use = Use { mib: 1.0, descriptors: IN_FLIGHT as f64 };

#[derive(Clone, Copy, PartialEq, Debug)]
enum Answer {
    Done,
    MayHaveRun,
    NotRun,
}

#[derive(Clone, Copy, Default)]
struct Use {
    mib: f64,
    descriptors: f64,
}

fn main() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => soak(100_000, 200),
        ["--server", port] => serve(port.parse()?),
        [calls, kills] => soak(calls.parse()?, kills.parse()?),
        _ => bail!("usage: cargo run --release --example soak [-- CALLS KILLS]"),
    }
}

/// The stand-in. It writes each new topic to stdout before it replies, and ends with its stdin.
#[tokio::main]
async fn serve(port: u16) -> Result<()> {
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    tokio::spawn(stand_in::serve(listener, |map| {
        let entry = format!("{}\n", map.root.children.last().unwrap().topic);
        std::io::stdout().write_all(entry.as_bytes()).unwrap();
    }));
    std::io::read_to_string(std::io::stdin())?;
    Ok(())
}

fn start_server(port: &str, journal: &Path) -> Result<Process> {
    let journal = File::options().create(true).append(true).open(journal)?;
    let mut command = Command::new(env::current_exe()?);
    Ok(Process(command.args(["--server", port]).stdin(Stdio::piped()).stdout(journal).spawn()?))
}

/// Ends the run unless it is fed regularly, since a request with no answer would block it for ever.
fn watchdog() -> mpsc::Sender<usize> {
    let (feed, fed) = mpsc::channel();
    thread::spawn(move || {
        let mut answered = 0;
        loop {
            match fed.recv_timeout(LONGEST_SILENCE) {
                Ok(count) => answered = count,
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        eprintln!("Error: a request went unanswered, after {answered} answers");
        process::exit(1);
    });
    feed
}

fn soak(calls: usize, kills: usize) -> Result<()> {
    ensure!(kills >= 10 && calls >= 4 * IN_FLIGHT * kills, "it takes 10 kills or more, and 32 calls or more for each");
    let binary = host::binary(&[])?;
    let folder = tempfile::tempdir()?;
    let journal = folder.path().join("journal");
    // Below the ephemeral range, so that no other socket takes the port while the server is down.
    let port = (9000..10000).find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok());
    let port = port.context("no free port")?.to_string();
    let mut server = start_server(&port, &journal)?;
    let options = ["--port", &port, "--retries", "500", "--retry-delay", "10", "--log-level", "error"];
    let mut host = Host::start(Command::new(binary).args(options).env_remove("MIND_ELIXIR_MCP_URL"))?;
    let (pid, started, watchdog) = (host.process.0.id(), Instant::now(), watchdog());
    host.handshake()?;

    let mut answers = vec![None; calls];
    let mut tenths = [Use::default(); 10];
    let (mut unsent, mut random, stretch) = (0..calls, fastrand::Rng::with_seed(1), calls / kills);
    let mut moments = (0..kills).map(|kill| kill * stretch + random.usize(..stretch)).peekable();
    unsent.by_ref().take(IN_FLIGHT).try_for_each(|call| host.send(edit(call)))?;
    for answered in 0..calls {
        record(&host.reply()?, &mut answers)?;
        watchdog.send(answered + 1)?;
        unsent.next().map(|call| host.send(edit(call))).transpose()?;
        if moments.next_if_eq(&answered).is_some() {
            let tenth = &mut tenths[answered * 10 / calls];
            tenth.mib = usage::peak_mib(pid);
            tenth.descriptors = usage::sum(pid, "fd", |_| 1.0).max(tenth.descriptors);
            drop(server);
            server = start_server(&port, &journal)?;
        }
    }
    let rest = host.finish()?;
    ensure!(rest.is_empty(), "output after the last answer: {rest}");
    println!("{calls} calls and {kills} kills in {:.0?}, {IN_FLIGHT} calls in flight\n", started.elapsed());
    check_journal(&answers, &fs::read_to_string(journal)?, kills)?;
    check_flat(tenths[1], tenths[9])
}

fn edit(call: usize) -> Value {
    let params = json!({"name": "add_child", "arguments": {"parent_id": "1", "topic": call.to_string()}});
    host::request((FIRST_ID + call) as u64, "tools/call", params)
}

fn record(reply: &Value, answers: &mut [Option<Answer>]) -> Result<()> {
    let answer = match (reply["result"]["content"][0]["text"].as_str(), reply["error"]["message"].as_str()) {
        (Some(text), _) if text.starts_with("Done.") => Answer::Done,
        (_, Some(message)) if message.contains("may have run") => Answer::MayHaveRun,
        (_, Some(_)) => Answer::NotRun,
        _ => bail!("a strange reply: {reply}"),
    };
    let slot = reply["id"].as_u64().and_then(|id| answers.get_mut((id as usize).checked_sub(FIRST_ID)?));
    let earlier = slot.with_context(|| format!("a reply to no request: {reply}"))?.replace(answer);
    ensure!(earlier.is_none(), "a second answer: {reply}");
    Ok(())
}

fn check_journal(answers: &[Option<Answer>], journal: &str, kills: usize) -> Result<()> {
    let mut runs = vec![0; answers.len()];
    for topic in journal.lines() {
        runs[topic.parse::<usize>()?] += 1;
    }
    let count = |answer, times: std::ops::Range<usize>| {
        answers.iter().zip(&runs).filter(|(given, ran)| **given == Some(answer) && times.contains(ran)).count()
    };
    println!("| The host was told | never ran | ran once | ran twice or more |\n| --- | ---: | ---: | ---: |");
    let mut faults = 0;
    for (answer, label) in [(Answer::Done, "done"), (Answer::MayHaveRun, "may have run"), (Answer::NotRun, "failed")] {
        let [never, once, more] = [0..1, 1..2, 2..usize::MAX].map(|times| count(answer, times));
        println!("| {label} | {never} | {once} | {more} |");
        faults += more
            + match answer {
                Answer::Done => never,
                Answer::MayHaveRun => 0,
                Answer::NotRun => once,
            };
    }
    ensure!(faults == 0, "{faults} calls ran twice, or not as the host was told");
    let failed = answers.len() - count(Answer::Done, 1..2);
    ensure!(failed <= kills * IN_FLIGHT, "{failed} calls failed, more than were in flight at the kills");
    Ok(())
}

fn check_flat(early: Use, late: Use) -> Result<()> {
    println!("\n| The bridge | second tenth of the run | last tenth |\n| --- | ---: | ---: |");
    println!("| peak memory, MiB | {:.1} | {:.1} |", early.mib, late.mib);
    println!("| most open descriptors | {} | {} |", early.descriptors, late.descriptors);
    let grew = late.mib > early.mib + SLACK.mib || late.descriptors > early.descriptors + SLACK.descriptors;
    ensure!(!grew, "memory or descriptors grew");
    Ok(())
}
