//! A call beside the least that any bridge must spend: the same POST on a kept socket, and a trip over stdio and back.
//!
//! The floor is a process of its own, so that it meets the same wake-ups across cores as a bridge does.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use anyhow::Result;
use memchr::{memchr, memrchr};

use crate::measure::{US, head, job_times, row, sessions};
use crate::session::{Job, Rig, Subject};

pub fn calls(rig: &Rig) -> Result<()> {
    head(&["Reply, stdio", "floor, µs", "call, µs", "call / floor"]);
    for (style, reply) in [("json", "JSON"), ("events", "event stream")] {
        for (sockets, stdio) in [(false, "pipes"), (true, "Unix sockets")] {
            let floor = Subject::new(std::env::current_exe()?, &["--floor", &rig.server.address.to_string(), style])?;
            let pair = [floor, rig.bridge(style)?].map(|subject| Subject { sockets, ..subject });
            let times = job_times(&mut sessions(&pair)?, Job::default())?;
            row(&format!("{reply}, {stdio}"), &[times[0] * US, times[1] * US, times[1] / times[0]]);
        }
    }
    Ok(())
}

/// Four blocking system calls for each message, and no parsing. It counts on a small reply arriving in one piece.
pub fn relay(address: &str, style: &str) -> Result<()> {
    let head = format!(
        "POST /{style}/7/mcp HTTP/1.1\r\nhost: {address}\r\nuser-agent: floor\r\ncontent-type: application/json\r\n\
         accept: application/json, text/event-stream\r\nmcp-session-id: speed\r\nmcp-protocol-version: 2025-11-25"
    );
    let mut socket = TcpStream::connect(address)?;
    socket.set_nodelay(true)?;
    let mut buffer = vec![0; 1 << 16];
    for line in io::stdin().lines() {
        let line = line?;
        socket.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{line}", line.len()).as_bytes())?;
        let length = socket.read(&mut buffer)?;
        let reply = &buffer[..length];
        if let Some((first, last)) = memchr(b'{', reply).zip(memrchr(b'}', reply)) {
            io::stdout().write_all(&[&reply[first..=last], b"\n"].concat())?;
        }
    }
    Ok(())
}
