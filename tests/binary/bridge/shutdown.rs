use super::*;

#[tokio::test]
async fn the_end_of_input_waits_for_replies_and_ends_the_session() {
    let (home, server) = (Home::new(), odd_server(|_| held(": busy\n\n".to_owned())).await);
    let mut host = connected(&home, &server.url(), &[]).await;
    host.send(call(1, "odd", json!({})));
    host.end_input();
    until("call", || server.calls("odd").pop()).await;
    server.push(success(&json!(1), text("late"))).await;
    assert_eq!((host.exit().await, said(&host.replies(1)[0])), (Some(0), "late".to_owned()));
    assert!(server.log().iter().any(|exchange| exchange.verb == "DELETE" && exchange.session().is_some()));
}

#[cfg(unix)]
#[tokio::test]
async fn a_signal_ends_it_beside_a_stuck_call() {
    let (home, server) = (Home::new(), odd_server(|_| held(": busy\n\n".to_owned())).await);
    let mut host = connected(&home, &server.url(), &[]).await;
    host.send(call(1, "odd", json!({})));
    until("call", || server.calls("odd").pop()).await;
    host.terminate();
    assert_eq!(host.exit().await, Some(0));
    assert_our_error(&host.replies(1)[0], "may have run");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_closed_stdout_ends_it_with_nothing_to_write() {
    use std::process::Stdio;

    let (home, server) = (Home::new(), Server::plain().await);
    let (socket, ours) = std::os::unix::net::UnixStream::pair().unwrap();
    drop(ours);
    for stdout in [Stdio::piped(), std::os::fd::OwnedFd::from(socket).into()] {
        let mut child = home.command(&["--url", &server.url()]).stdin(Stdio::piped()).stdout(stdout).spawn().unwrap();
        let _open_stdin = (child.stdin.take(), drop(child.stdout.take()));
        assert!(tokio::time::timeout(PATIENCE, child.wait()).await.unwrap().unwrap().success());
    }
}
