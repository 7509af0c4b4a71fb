use super::*;

#[tokio::test]
async fn a_bad_option_gets_one_line_that_names_it_and_exit_2() {
    let cases: [(&[&str], &str); 8] = [
        (&["--prot", "1"], "did you mean '--port'"),
        (&["-x"], "-x"),
        (&["--port", "99999"], "99999"),
        (&["--port"], "--port"),
        (&["--url", "ftp://host"], "ftp://host"),
        (&["-t", "pigeon"], "pigeon"),
        (&["--ca-cert", "missing.pem"], "missing.pem"),
        (&["instal"], "did you mean 'install'"),
    ];
    for (args, named) in cases {
        let ran = Home::new().run(args).await;
        assert!(
            ran.code == Some(2) && ran.out.is_empty() && ran.err.lines().count() == 1 && ran.err.contains(named),
            "{ran:?}"
        );
    }
}

#[tokio::test]
async fn the_flag_beats_the_variable_and_the_port_changes_either() {
    let (home, server) = (Home::new(), Server::plain().await);
    let (port, dead) = (server.port.to_string(), format!("localhost:{}/mcp", free_port()));
    for (variable, flags) in
        [(&*server.url(), &[][..]), (&dead, &["-u", &server.url()]), (&dead, &["-p", &port]), ("", &["-p", &port])]
    {
        Host::start(home.command(flags).env("MIND_ELIXIR_MCP_URL", variable)).handshake(json!({})).await;
    }
    assert_eq!(std::fs::read_dir(home.root()).unwrap().count(), 0, "the plain bridge wrote a file");
}

#[tokio::test]
async fn a_server_that_never_comes_fails_each_request_and_the_process() {
    let (home, url) = (Home::new(), format!("http://127.0.0.1:{}/mcp", free_port()));
    for (flags, name) in [(&[][..], "Mind Elixir Desktop"), (&["--name", "Atlas"], "Atlas")] {
        let mut host = home.host(&[&["--url", &url, "--retries", "1", "--retry-delay", "500"], flags].concat());
        host.send(format!("{}\n{}", hello(json!({})), request("b", "tools/list", json!({}))));
        assert_eq!(host.exit().await, Some(1));
        let text = format!("{name} is not running. Please open {name} and try again. ({url})");
        assert_eq!(host.messages(), [failure(&json!(0), -32000, &text), failure(&json!("b"), -32000, &text)]);
        assert!(host.stderr().contains(&text));
    }
}

#[tokio::test]
async fn the_reference_has_every_option_and_command_of_the_help() {
    let help = Home::new().run(&["--help"]).await.ok();
    let reference = include_str!("../../../docs/cli.md").replace("\\|", "|");
    let rows: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("  ")?.trim_start().split_once("  ")).collect();
    let documented = reference.lines().filter(|line| line.starts_with("| `")).count();
    for (name, about) in &rows {
        let is_its_row = |line: &&str| line.starts_with(&format!("| `{name}` |"));
        let row = reference.lines().find(is_its_row).unwrap_or_else(|| panic!("no row for {name}"));
        assert!(row.replace('`', "").contains(&about.trim().replace('`', "")), "{row}\ndiffers from\n{about}");
    }
    assert_eq!(documented, rows.len());
}
