use std::io::Write;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

use super::*;

/// Puts TLS in front of `server`, speaking `protocol` only, and writes its certificate to `ca.pem`. Returns its port.
async fn with_tls(home: &Home, server: &Server, protocol: &str, adjust: fn(&mut CertificateParams)) -> u16 {
    let mut params = CertificateParams::new(["localhost".to_owned(), "mcp.test".to_owned()]).unwrap();
    adjust(&mut params);
    let key = KeyPair::generate().unwrap();
    let certificate = params.self_signed(&key).unwrap();
    home.write("ca.pem", certificate.pem());
    let key = key.serialize_der().try_into().unwrap();
    #[expect(deprecated, reason = "it takes the one provider that is compiled in")]
    let mut config =
        ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate.der().clone()], key).unwrap();
    config.alpn_protocols = vec![protocol.into()];
    let (acceptor, port) = (TlsAcceptor::from(Arc::new(config)), server.port);
    listen(move |client| {
        let accepting = acceptor.accept(client);
        async move { copy_bidirectional(&mut accepting.await?, &mut TcpStream::connect(("127.0.0.1", port)).await?).await }
    })
    .await
    .port()
}

async fn listen<F: Future<Output: Send> + Send + 'static>(
    serve: impl Fn(TcpStream) -> F + Send + 'static,
) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(serve(client));
        }
    });
    address
}

#[tokio::test]
async fn a_certificate_must_be_trusted_over_http_1_and_2() {
    for protocol in ["http/1.1", "h2"] {
        let (home, server) = (Home::new(), Server::plain().await);
        let url = format!("https://localhost:{}/mcp", with_tls(&home, &server, protocol, |_| ()).await);
        let mut wary = home.host(&["--url", &url]);
        wary.send(hello(json!({})));
        assert_eq!(wary.exit().await, Some(1));
        assert_our_error(&wary.replies(0)[0], "certificate");

        assert_echoes(&connected(&home, &url, &["--ca-cert", "ca.pem"]).await).await;
        assert_echoes(&connected(&home, &url, &["--insecure"]).await).await;
        assert_eq!(server.calls("echo")[0].uri.scheme().is_some(), protocol == "h2");
    }
}

#[tokio::test]
async fn a_self_signed_authority_serves_under_its_own_name_until_it_expires() {
    fn authority(params: &mut CertificateParams) {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    }
    fn expired(params: &mut CertificateParams) {
        authority(params);
        params.not_after = rcgen::date_time_ymd(2020, 1, 1);
    }
    for (adjust, name, is_trusted) in
        [(authority as fn(&mut _), "localhost", true), (authority, "127.0.0.1", false), (expired, "localhost", false)]
    {
        let (home, server) = (Home::new(), Server::plain().await);
        let url = format!("https://{name}:{}/mcp", with_tls(&home, &server, "h2", adjust).await);
        let host = home.host(&["--url", &url, "--ca-cert", "ca.pem"]);
        host.send(hello(json!({})));
        assert_eq!(host.reply(0).await["result"].is_object(), is_trusted, "{}", host.stderr());
    }
}

#[tokio::test]
async fn a_remote_server_is_reached_through_the_proxy_and_loopback_is_not() {
    let (home, server, tunnels) = (Home::new(), Server::plain().await, Arc::new(Mutex::new(Vec::new())));
    let (port, log) = (with_tls(&home, &server, "h2", |_| ()).await, tunnels.clone());
    let proxy = listen(move |client| {
        let (mut client, log) = (BufReader::new(client), log.clone());
        async move {
            let mut head = String::new();
            while client.read_line(&mut head).await? > 2 {}
            log.lock().unwrap().extend(head.lines().next().map(str::to_owned));
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            copy_bidirectional(&mut client, &mut TcpStream::connect(("127.0.0.1", port)).await?).await
        }
    });
    let proxy = format!("http://{}", proxy.await);
    for (url, tunnel) in [(&*server.url(), None), ("https://mcp.test/mcp", Some("CONNECT mcp.test:443 HTTP/1.1"))] {
        let host = Host::start(
            home.command(&["--url", url, "--ca-cert", "ca.pem"]).env("HTTPS_PROXY", &proxy).env("HTTP_PROXY", &proxy),
        );
        host.handshake(json!({})).await;
        assert_echoes(&host).await;
        assert_eq!(tunnels.lock().unwrap().first().map(String::as_str), tunnel);
    }
}

#[tokio::test]
async fn credentials_and_cookies_reach_the_server_and_no_log() {
    let server = Server::scripted(|exchange, server| {
        let echoed = format!("{:?} {}", exchange.headers, exchange.uri);
        let response = if exchange.tool() == "odd" { reply(500, echoed) } else { server.respond(exchange) };
        Some(with_header("set-cookie", "node=secret-cookie", response))
    });
    let (home, server) = (Home::new(), server.await);
    let url = format!("http://me:secret-word@127.0.0.1:{}/mcp?key=secret-query", server.port);
    let mut host = Host::start(
        home.command(&["-u", &url, "-H", "X-Key: ${KEY}", "-H", "Cookie: own=secret", "--log-level", "trace"])
            .env("KEY", "secret-key"),
    );
    host.handshake(json!({})).await;
    let error = host.call("odd", json!({})).await;
    host.end_input();
    host.exit().await;

    let call = &server.calls("odd")[0];
    let sent = ["x-key", "cookie", "authorization"].map(|name| call.header(name).unwrap());
    assert_eq!(
        (sent, call.uri.query()),
        (["secret-key", "own=secret; node=secret-cookie", "Basic bWU6c2VjcmV0LXdvcmQ="], Some("key=secret-query"))
    );
    let shown = format!("{error} {}", host.stderr());
    assert!(
        shown.contains("HTTP 500") && !shown.contains("secret") && !shown.contains(call.session().unwrap()),
        "{shown}"
    );
}

pub fn gzipped(body: &Value) -> Response {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(body.to_string().as_bytes()).unwrap();
    ([("content-encoding", "gzip"), ("content-type", "application/json")], encoder.finish().unwrap()).into_response()
}

#[tokio::test]
async fn a_compressed_reply_is_unpacked() {
    assert_eq!(said(&odd_reply(&[], |exchange| gzipped(&Server::answer(exchange))).await), "OK");
}
