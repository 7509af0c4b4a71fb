//! `cargo run --example demo` builds a mind map on a stand-in for the app, through the real bridge, and draws it.
//! `cargo run --example demo -- --serve [PORT]` keeps the stand-in up for a host of your own.

mod host;
mod stand_in;

use std::net::Ipv4Addr;
use std::process::Command;
use std::sync::mpsc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use host::Host;

const APP_PORT: &str = "6595";

#[tokio::main]
async fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => demonstrate().await,
        ["--serve"] => serve(APP_PORT).await,
        ["--serve", port] => serve(port).await,
        _ => bail!("usage: cargo run --example demo [-- --serve [PORT]]"),
    }
}

async fn serve(port: &str) -> Result<()> {
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}; name another after --serve"))?;
    println!("The stand-in is at http://{}/mcp and draws the map after each edit.", listener.local_addr()?);
    println!("Give your host the command `mind-elixir-mcp --port {port}`. Ctrl+C stops the stand-in.");
    Ok(stand_in::serve(listener, |map| print!("\n{map}")).await?)
}

async fn demonstrate() -> Result<()> {
    let binary = host::binary(&["--example", "demo"])?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    let (drawn, drawings) = mpsc::channel();
    tokio::spawn(stand_in::serve(listener, move |map| drop(drawn.send(map.to_string()))));

    println!("this host  <- stdio ->  mind-elixir-mcp  <- HTTP ->  a stand-in for the app at {url}\n");
    let mut host = Host::start(Command::new(binary).args(["--url", &url]))?;
    println!("{:<17} protocol {}", "initialize", host.handshake()?["protocolVersion"].as_str().unwrap_or_default());
    let tools = host.ask("tools/list", json!({}))?;
    println!("{:<17} {} tools", "tools/list", tools["tools"].as_array().context("no tools")?.len());
    plan_a_trip(&mut host)?;
    host.finish()?;
    print!("\n{}", drawings.try_iter().last().context("the map was never edited")?);
    Ok(())
}

fn plan_a_trip(host: &mut Host) -> Result<()> {
    let mut call = |tool: &str, arguments: Value| {
        let result = host.ask("tools/call", json!({"name": tool, "arguments": arguments}))?;
        let text = result["content"][0]["text"].as_str().context("no text")?.to_owned();
        ensure!(result["isError"] != true && !text.starts_with("Error:"), "{tool} said {text}");
        println!("{tool:<17} {text:.60}");
        Ok(text)
    };
    let leaf = |id: &str, topic: &str| json!({"id": id, "topic": topic});
    let map = json!({"nodeData": {"id": "1", "topic": "A trip", "children": [
        {"id": "1-1", "topic": "Book", "children": [leaf("1-1-1", "Train"), leaf("1-1-2", "Inn")]},
        {"id": "1-2", "topic": "See", "children": [leaf("1-2-1", "Nishiki market")]},
    ]}});
    call("new_mindmap", json!({}))?;
    call("generate_mindmap", json!({"mindmap_data": map.to_string()}))?;
    call("edit_topic", json!({"node_id": "1", "topic": "A weekend in Kyoto"}))?;
    let added = call("add_child", json!({"parent_id": "1-2", "topic": "Fushimi Inari 伏見稲荷"}))?;
    let shrine = added.trim_end_matches('.').rsplit(' ').next();
    call("add_node_summary", json!({"text": "Before Friday", "parent": "1-1", "start": 0, "end": 1}))?;
    call("add_arrow", json!({"label": "a short walk", "from": "1-1-2", "to": shrine, "bidirectional": true}))?;
    call("get_all_nodes", json!({}))?;
    Ok(())
}
