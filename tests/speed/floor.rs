//! A call beside the least that any bridge must spend: the same POST on a kept socket, and a trip over stdio and back.

use std::io::{BufRead, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::host;
use crate::measure::{US, head, medians, row};
use crate::session::{Dialect, Job, Rig, Subject};

type Task = Box<dyn FnMut() -> Result<Duration>>;

pub fn calls(rig: &Rig) -> Result<()> {
    head(&["Reply, stdio", "POST, µs", "stdio trip, µs", "floor, µs", "call, µs", "call / floor"]);
    let message = host::request(1000, "tools/call", Dialect::Legacy.call(Job::default())).to_string();
    for (style, reply) in [("json", "JSON"), ("events", "event stream")] {
        for (sockets, stdio) in [(false, "pipes"), (true, "Unix sockets")] {
            let mut bridge = Subject { sockets, ..rig.bridge(style)? }.start()?;
            let call = Box::new(move || bridge.run(Job::default()));
            let times = medians(&mut [post(rig, style, &message)?, trip(sockets, &message)?, call], |task| task())?;
            let [post, trip, call] = [0, 1, 2].map(|index| times[index] * US);
            row(&format!("{reply}, {stdio}"), &[post, trip, post + trip, call, call / (post + trip)]);
        }
    }
    Ok(())
}

fn timed(mut work: impl FnMut() -> Result<()> + 'static) -> Task {
    Box::new(move || {
        let begun = Instant::now();
        work()?;
        Ok(begun.elapsed())
    })
}

fn post(rig: &Rig, style: &str, message: &str) -> Result<Task> {
    let (address, length) = (rig.server.address, message.len());
    let request = format!(
        "POST /{style}/7/mcp HTTP/1.1\r\nhost: {address}\r\nuser-agent: floor\r\ncontent-type: application/json\r\n\
         accept: application/json, text/event-stream\r\nmcp-session-id: speed\r\n\
         mcp-protocol-version: 2025-11-25\r\ncontent-length: {length}\r\n\r\n{message}"
    );
    let mut socket = TcpStream::connect(address)?;
    socket.set_nodelay(true)?;
    let mut reply = [0; 1024];
    Ok(timed(move || {
        socket.write_all(request.as_bytes())?;
        let length = socket.read(&mut reply)?;
        ensure!([&b"}}"[..], b"0\r\n\r\n"].iter().any(|end| reply[..length].ends_with(end)), "a partial reply");
        Ok(())
    }))
}

fn trip(sockets: bool, message: &str) -> Result<Task> {
    let mut cat = Subject { sockets, ..Subject::new("cat", &[])? }.spawn()?;
    let line = format!("{message}\n");
    Ok(timed(move || {
        let cat = &mut cat;
        cat.input.write_all(line.as_bytes())?;
        ensure!(cat.output.skip_until(b'\n')? == line.len(), "cat changed the line");
        Ok(())
    }))
}
