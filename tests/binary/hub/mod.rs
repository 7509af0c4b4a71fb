//! `serve`.

mod folding;
mod lifetime;
mod native;
mod resources;
mod routing;
mod trust;

use serde_json::{Value, json};

use crate::support::{Exchange, Home, Host, Server, reply, said, success, text};

/// A server with no sessions that offers everything. `answer` gives the results that matter to the test.
async fn server(answer: impl Fn(&Exchange) -> Option<Value> + Send + Sync + 'static) -> Server {
    Server::scripted(move |exchange, _| {
        let capabilities = json!({"tools": {}, "prompts": {}, "resources": {}, "logging": {}});
        let greeting =
            json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "instructions": "Be brief."});
        let result = answer(exchange).or((exchange.method() == "initialize").then_some(greeting));
        Some(match result {
            Some(result) => reply(200, success(exchange.id(), result)),
            None if exchange.verb != "POST" => reply(405, ""),
            None if exchange.id().is_null() => reply(202, ""),
            None => reply(200, Server::answer(exchange)),
        })
    })
    .await
}

/// A server with these tools. `call` gives the result for a tool and its arguments.
async fn with_tools(tools: Value, call: impl Fn(&str, &Value) -> Value + Send + Sync + 'static) -> Server {
    Server::scripted(move |exchange, _| {
        let result = match exchange.method() {
            "tools/list" => json!({"tools": tools}),
            "tools/call" => call(exchange.tool(), &exchange.message["params"]["arguments"]),
            _ => return None,
        };
        Some(reply(200, success(exchange.id(), result)))
    })
    .await
}

/// A server with these tools, each of which says its name.
async fn named(names: &str) -> Server {
    with_tools(definitions(names), |tool, _| text(tool)).await
}

fn definitions(names: &str) -> Value {
    names.split(' ').map(|name| json!({"name": name, "inputSchema": {"type": "object"}})).collect()
}

fn entry(server: &Server, mut keys: Value) -> Value {
    keys["url"] = server.url().into();
    keys
}

fn configure(home: &Home, servers: Value) {
    home.write("state/servers.json", json!({"mcpServers": servers}).to_string());
}

async fn start(home: &Home, capabilities: Value) -> Host {
    let host = home.host(&["serve"]);
    host.handshake(capabilities).await;
    host.tool_names().await;
    host
}

async fn hub(servers: Value) -> (Home, Host) {
    let home = Home::new();
    configure(&home, servers);
    let host = start(&home, json!({})).await;
    (home, host)
}

/// The envelope in the reply of an endpoint.
async fn aql(host: &Host, tool: &str, operation: &str, params: Value) -> Value {
    envelope(&host.call(tool, json!({"operation": operation, "params": params})).await)
}

fn envelope(reply: &Value) -> Value {
    serde_json::from_str(&said(reply)).unwrap()
}

/// The arguments of each call that a server has had.
fn arguments(server: &Server) -> Vec<Value> {
    server.seen("tools/call").iter().map(|call| call.message["params"]["arguments"].clone()).collect()
}
