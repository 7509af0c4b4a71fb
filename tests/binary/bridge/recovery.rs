use super::*;

#[tokio::test]
async fn a_restart_is_invisible_on_either_transport() {
    for path in ["/mcp", "/sse"] {
        let (home, server) = (Home::new(), Server::plain().await);
        let host = connected(&home, &server.at(path), &["--retry-delay", "50", "--retries", "500"]).await;
        host.tool_names().await;
        server.push(notification("notifications/message", json!({}))).await;
        host.heard("notifications/message").await;
        server.stop().await;
        server.start().await;
        host.heard("notifications/tools/list_changed").await;
        assert_echoes(&host).await;
        assert_eq!((host.replies(0).len(), server.seen("initialize").len()), (1, 2));
    }
}

#[tokio::test]
async fn each_way_of_saying_that_the_session_is_gone_is_understood() {
    for status in [404, 400, 422, 401, 503, 200] {
        let server = Server::scripted(move |exchange, server| {
            let is_lost =
                server.seen("initialize").len() == 1 && (exchange.tool() == "echo" || exchange.method() == "ping");
            is_lost.then(|| reply(status, failure(exchange.id(), -32000, "No such session")))
        });
        let (home, server) = (Home::new(), server.await);
        let host = connected(&home, &server.url(), &[]).await;
        futures_util::future::join_all((0..5).map(|_| assert_echoes(&host))).await;
        assert_eq!(server.seen("initialize").len(), 2, "after {status}");
    }
}

#[tokio::test]
async fn a_call_whose_connection_is_cut_is_not_sent_again() {
    let server = Server::scripted(|exchange, server| {
        (exchange.tool() == "add_child").then(|| server.cut_connections());
        None
    });
    let (home, server) = (Home::new(), server.await);
    let host = connected(&home, &server.url(), &[]).await;
    assert_our_error(&host.call("add_child", json!({})).await, "may have run");
    assert_echoes(&host).await;
    assert_eq!(server.calls("add_child").len(), 1);
}

#[tokio::test]
async fn a_cut_stream_resumes_after_its_last_event() {
    let server = Server::scripted(|exchange, server| match exchange.header("last-event-id") {
        Some("1") => Some(events(["id: 2\ndata:\n\n".to_owned()])),
        Some(_) => Some(events([event(Server::answer(&server.calls("long")[0]))])),
        None => (exchange.tool() == "long").then(|| events(["id: 1\nretry: 20\ndata:\n\n".to_owned()])),
    });
    let (home, server) = (Home::new(), server.await);
    assert_eq!(said(&connected(&home, &server.url(), &[]).await.call("long", json!({})).await), "OK");
    assert_eq!(server.calls("long").len(), 1);
}

#[tokio::test]
async fn wait_serves_the_lists_last_seen_with_the_same_credentials() {
    let (home, server) = (Home::new(), Server::down(|_, _| None));
    let flags = ["--wait", "--retries", "0", "-H", "X-Key: one"];
    let early = connected(&home, &server.url(), &flags).await;
    assert!(early.tool_names().await.is_empty());
    assert_our_error(&early.call("echo", json!({})).await, "is not running");
    server.start().await;
    early.heard("notifications/tools/list_changed").await;
    assert_echoes(&early).await;
    server.stop().await;

    assert_eq!(connected(&home, &server.url(), &flags).await.tool_names().await, ["echo"]);
    assert!(connected(&home, &server.url(), &["--wait", "-H", "X-Key: two"]).await.tool_names().await.is_empty());

    let file = std::fs::read_dir(home.path("state/catalogues")).unwrap().next().unwrap().unwrap().path();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
    let first_format = r#"{"format":1,"catalogue":{"greeting":["2025-11-25",{"capabilities":{}}],"lists":{"tools/list":[{"tools":[{"name":"kept"}]}]}}}"#;
    for (content, tools) in [(first_format, &["kept"][..]), (&first_format[..40], &[])] {
        std::fs::write(&file, content).unwrap();
        assert_eq!(connected(&home, &server.url(), &flags).await.tool_names().await, tools);
    }
}
