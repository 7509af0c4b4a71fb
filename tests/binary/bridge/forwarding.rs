use wiremock::matchers::{body_string, header, header_exists, method};
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::*;

#[path = "../../demo/stand_in.rs"]
mod stand_in;

#[tokio::test]
async fn a_session_with_an_rmcp_server_edits_its_map() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (home, url) = (Home::new(), format!("{}/mcp", listener.local_addr().unwrap()));
    tokio::spawn(stand_in::serve(listener, |_| ()));
    let host = connected(&home, &url, &[]).await;
    assert_eq!(host.tool_names().await.len(), 7);
    let map = json!({"nodeData": {"topic": "Root", "id": "1"}}).to_string();
    assert_eq!(said(&host.call("generate_mindmap", json!({"mindmap_data": map})).await), "OK");
    host.call("add_child", json!({"parent_id": "1", "topic": "枝"})).await;
    let tree: Value = serde_json::from_str(&said(&host.call("get_all_nodes", json!({})).await)).unwrap();
    assert_eq!(tree["children"][0]["topic"], "枝");
}

#[tokio::test]
async fn bytes_pass_unchanged_in_both_directions() {
    let exchanges = [
        (
            r#"{"id":7, "params":{"n":12345678901234567890,"f":1.10,"s":"\u00e9"},"method":"new/thing","jsonrpc":"2.0"}"#,
            r#"{"result":{"z":1e2, "a":9007199254740993,"s":"\ud83d"},"id":7,"jsonrpc":"2.0","extra":true}"#,
        ),
        (
            r#"[{"jsonrpc":"2.0","id":1,"method":"a"} , {"jsonrpc":"2.0","id":2,"method":"b"}]"#,
            r#"[{"jsonrpc":"2.0","id":2,"result":{}} , {"jsonrpc":"2.0","id":1,"result":{}}]"#,
        ),
    ];
    let (home, server) = (Home::new(), MockServer::start().await);
    let host = home.host(&["--url", &format!("{}/mcp", server.uri())]);
    for (count, (up, down)) in exchanges.into_iter().enumerate() {
        let headers = Mock::given(method("POST"))
            .and(header_exists("user-agent"))
            .and(header("content-type", "application/json"));
        headers
            .and(body_string(up))
            .respond_with(ResponseTemplate::new(200).set_body_raw(down, "application/json"))
            .mount(&server)
            .await;
        host.send(up);
        assert_eq!(until("reply", || host.lines().get(count).cloned()).await, down);
    }
}

#[tokio::test]
async fn a_reply_carries_the_id_as_the_host_wrote_it() {
    let (home, server) = (Home::new(), Server::plain().await);
    let host = connected(&home, &server.url(), &[]).await;
    host.send(r#"{"jsonrpc":"2.0","id":"\u0061","method":"ping"}"#);
    host.reply("a").await;
    assert!(host.lines()[1].contains(r#""id":"\u0061""#));
}

#[tokio::test]
async fn events_are_read_at_any_chunk_boundary() {
    let reply = odd_reply(&[], |exchange| {
        let pretty = serde_json::to_string_pretty(&success(exchange.id(), text("é🧠"))).unwrap();
        let data: String = pretty.lines().map(|line| format!("data:{line}\r")).collect();
        events(
            format!("\u{feff}: hi\r\n\r\nid: 1\ndata:\n\nevent: other\ndata: x\n\n{data}\r").chars().map(String::from),
        )
    });
    assert_eq!(said(&reply.await), "é🧠");
}

#[tokio::test]
async fn a_failure_becomes_one_error_that_names_it() {
    let page = |_: &Exchange| with_header("content-type", "text/html", reply(502, "<h1>Oops</h1>"));
    assert_our_error(&odd_reply(&[], page).await, "502 Bad Gateway. The call may have run.");
    assert_our_error(&odd_reply(&[], |_| reply(200, "<html>")).await, "not JSON");
    assert_our_error(&odd_reply(&[], |_| reply(403, json!({"error": {"code": 403}}))).await, "403 Forbidden");
    assert_our_error(&odd_reply(&[], |_| events([": bye\n\n".to_owned()])).await, "no reply");
    assert_our_error(&odd_reply(&[], |_| reply(200, success(&json!("other"), json!({})))).await, "no reply");
    assert_our_error(&odd_reply(&[], |_| with_header("retry-after", "120", reply(429, ""))).await, "120 s");
}

#[tokio::test]
async fn an_error_in_an_http_error_keeps_its_content() {
    let error = json!({"code": -32602, "message": "bad topic", "data": {"field": "topic"}});
    let body = json!({"jsonrpc": "2.0", "error": error});
    assert_eq!(odd_reply(&[], move |_| reply(400, &body)).await["error"], error);
}

#[tokio::test]
async fn a_broken_line_gets_its_error_and_the_next_is_served() {
    let (home, server) = (Home::new(), Server::plain().await);
    let mut host = home.host(&["--url", &server.url()]);
    host.write(format!("\u{feff}{}\r\n\r\n{{\"jsonrpc\":\n[1]\n{}", hello(json!({})), call(1, "echo", json!({}))));
    host.end_input();
    assert_eq!(host.exit().await, Some(0));
    let codes: Vec<_> = host.replies(Value::Null).iter().map(|reply| reply["error"]["code"].clone()).collect();
    assert_eq!((codes, said(&host.replies(1)[0])), (vec![json!(-32700), json!(-32600)], "OK".to_owned()));
}

#[tokio::test]
async fn the_server_can_ask_the_host() {
    let (home, server) = (Home::new(), Server::plain().await);
    let host = connected(&home, &server.url(), &[]).await;
    server.push(request("r", "roots/list", json!({}))).await;
    let answer = success(&host.heard("roots/list").await["id"], json!({"roots": []}));
    host.send(&answer);
    until("answer", || server.log().into_iter().find(|exchange| exchange.message == answer)).await;
}

#[tokio::test]
async fn stdin_and_stdout_may_be_files() {
    let (home, server) = (Home::new(), Server::plain().await);
    home.write("in", format!("{}\n{}\n", hello(json!({})), call(1, "echo", json!({"say": "filed"}))));
    let mut command = home.command(&["--url", &server.url()]);
    command
        .stdin(std::fs::File::open(home.path("in")).unwrap())
        .stdout(std::fs::File::create(home.path("out")).unwrap());
    assert!(command.status().await.unwrap().success() && home.read("out").contains("filed"));
}
