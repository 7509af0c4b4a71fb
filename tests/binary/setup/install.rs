//! What `install` and `uninstall` write, and where.

use serde_json::{Value, json};
use tokio::process::Command;

use super::{CURSOR, Desk, refused};
use crate::support::{BINARY, Host, Ran, Server, said};

/// Starts an entry as a GUI would: with nothing in its environment but what the entry gives.
fn start(entry: &Value) -> Host {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut command = Command::new(text(&entry["command"]));
    command.args(entry["args"].as_array().unwrap().iter().map(text)).env_clear().kill_on_drop(true);
    command.envs(std::env::vars().filter(|(name, _)| name == "SystemRoot"));
    Host::start(command.envs(entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, text(value)))))
}

#[tokio::test]
async fn each_host_gets_its_own_file_and_shape() {
    let (apps, config) = match std::env::consts::OS {
        "macos" => ("Library/Application Support", ".config"),
        "windows" => ("AppData", "AppData"),
        _ => (".config", ".config"),
    };
    let roo = "Code/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json";
    let hosts = [
        ("claude-desktop", format!("{apps}/Claude/claude_desktop_config.json"), "mcpServers", None),
        ("Claude Code", ".claude.json".into(), "mcpServers", Some(".mcp.json")),
        ("cursor", CURSOR.into(), "mcpServers", Some(CURSOR)),
        ("VS-Code", format!("{apps}/Code/User/mcp.json"), "servers", Some(".vscode/mcp.json")),
        ("windsurf", ".codeium/windsurf/mcp_config.json".into(), "mcpServers", None),
        ("cline", ".cline/data/settings/cline_mcp_settings.json".into(), "mcpServers", None),
        ("roo", format!("{apps}/{roo}"), "mcpServers", Some(".roo/mcp.json")),
        ("gemini", ".gemini/settings.json".into(), "mcpServers", Some(".gemini/settings.json")),
        ("zed", format!("{config}/zed/settings.json"), "context_servers", Some(".zed/settings.json")),
    ];
    for (host, file, key, project_file) in hosts {
        let desk = Desk::new();
        desk.install(&[host]).await.ok();
        let entry = &desk.json(&file)[key]["mind-elixir"];
        assert_eq!((&entry["command"], &entry["args"]), (&json!(BINARY), &json!(["--wait", "--port", desk.port])));
        assert_eq!(entry["type"] == "stdio", ["Claude Code", "VS-Code"].contains(&host));

        desk.write("project/README", "");
        let mut command = desk.command(&["install", host, "--project", "--port", &desk.port]);
        let ran = Ran::from(command.current_dir(desk.path("project"))).await;
        match project_file {
            Some(file) => assert_eq!(&desk.json(&format!("project/{file}"))[key]["mind-elixir"], entry),
            None => refused(&ran, 1, &["no project file"]),
        }
    }
}

#[tokio::test]
async fn the_store_package_and_a_variable_move_the_file() {
    let desk = Desk::new();
    let store = "Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/claude_desktop_config.json";
    desk.write(store, "{}");
    desk.write(".codex/config.toml", "");
    let mut command = desk.command(&["install", "claude-desktop", "codex", "--port", &desk.port]);
    Ran::from(command.env("LOCALAPPDATA", desk.path("Local")).env("CODEX_HOME", desk.path("elsewhere"))).await.ok();
    assert!(desk.read(store).contains("--wait") && desk.read("elsewhere/config.toml").contains("--wait"));
    assert_eq!(desk.read(".codex/config.toml"), "");
}

#[tokio::test]
async fn the_entry_lists_the_tools_seen_at_install_and_works_once_the_app_is_back() {
    let (desk, server) = (Desk::new(), Server::plain().await);
    assert!(desk.run(&["install", "cursor", "--url", &server.url()]).await.ok().contains("1 tool"));
    assert!(server.seen("tools/call").is_empty());
    server.stop().await;
    let host = start(&desk.entry());
    host.handshake(json!({})).await;
    assert_eq!(host.tool_names().await, ["echo"]);
    server.start().await;
    assert_eq!(said(&host.call("echo", json!({"say": "hi"})).await), "hi");
}

#[tokio::test]
async fn with_the_app_closed_it_says_to_open_it_first() {
    assert!(Desk::new().install(&["cursor"]).await.ok().contains("Open Mind Elixir Desktop before"));
}

#[tokio::test]
async fn with_no_host_and_no_terminal_it_lists_those_found_and_says_what_to_type() {
    let desk = Desk::new();
    refused(&desk.install(&[]).await, 1, &["found no host", "claude-desktop"]);
    desk.write(".gemini/history", "");
    let ran = desk.install(&[]).await;
    refused(&ran, 2, &["install gemini-cli"]);
    assert!(ran.out.contains("Gemini CLI") && !ran.out.contains("Cursor"), "{ran:?}");
    assert!(!desk.path(".gemini/settings.json").exists());
}

#[tokio::test]
async fn print_and_mistakes_write_nothing() {
    let desk = Desk::new();
    let printed = desk.install(&["vscode", "--print", "--as", "maps", "--ca-cert", "ca.pem"]).await.json();
    let ca = printed["servers"]["maps"]["args"][4].as_str().unwrap();
    assert!(std::path::Path::new(ca).is_absolute() && ca.ends_with("ca.pem"), "{printed}");
    assert!(desk.install(&["codex", "--print"]).await.ok().starts_with("[mcp_servers.mind-elixir]\n"));
    assert!(desk.install(&["--print"]).await.json()["mcpServers"]["mind-elixir"].is_object());
    refused(&desk.install(&["cursor", "claude"]).await, 2, &["'claude'", "claude-code"]);
    refused(&desk.install(&["cursor", "--retries", "many"]).await, 2, &["--retries"]);
    refused(&desk.install(&["cursor", "--as", "my maps"]).await, 2, &["--as"]);
    assert_eq!(std::fs::read_dir(desk.root()).unwrap().count(), 0);
}

#[tokio::test]
async fn the_original_package_is_replaced_keeping_its_address_and_the_users_choices() {
    let port = crate::support::free_port().to_string();
    let url = format!("http://localhost:{port}/sse");
    let cases = [
        (json!({"command": "npx", "args": ["-y", "@mind-elixir/mcp@latest", "--port", port]}), ["--port", &port]),
        (json!({"command": "cmd", "args": ["/c", "npx", "@mind-elixir/mcp", "--odd", "-u", url]}), ["--url", &url]),
        (json!({"command": format!("npx -y @mind-elixir/mcp --port={port}")}), ["--port", &port]),
        (json!({"command": "npx", "args": ["-p", "@mind-elixir/mcp", "mcp", "-p", port]}), ["--port", &port]),
        (json!({"command": "bash", "args": ["-lc", format!("npx @mind-elixir/mcp -p {port}")]}), ["--port", &port]),
        (json!({"command": {"path": "npx", "args": ["@mind-elixir/mcp", "-p", port], "env": null}}), ["--port", &port]),
    ];
    for ((mut old, [flag, value]), name) in cases.into_iter().zip(["mind-elixir", "maps"].into_iter().cycle()) {
        let desk = Desk::new();
        old["autoApprove"] = json!(["get_all_nodes"]);
        desk.give_cursor(json!({name: old}));
        assert!(desk.run(&["install", "cursor"]).await.ok().contains("replaced"));
        assert!(desk.run(&["install", "cursor"]).await.ok().contains("already"));
        assert_eq!(desk.entry()["args"], json!(["--wait", flag, value]));
        assert_eq!(desk.entry()["autoApprove"], json!(["get_all_nodes"]));
        assert_eq!(desk.json(CURSOR)["mcpServers"].as_object().unwrap().len(), 1);
    }
}

#[tokio::test]
async fn the_urls_variable_is_kept_from_an_entry_and_recorded_from_the_shell() {
    let (desk, server) = (Desk::new(), Server::plain().await);
    let env = json!({"MIND_ELIXIR_MCP_URL": server.url()});
    desk.give_cursor(json!({"mind-elixir": {"command": "npx", "args": ["@mind-elixir/mcp"], "env": env}}));
    assert!(desk.run(&["install", "cursor"]).await.ok().contains("1 tool"));
    assert_eq!(desk.entry()["env"]["MIND_ELIXIR_MCP_URL"], server.url());
    Ran::from(desk.command(&["install", "cursor"]).env("MIND_ELIXIR_MCP_URL", server.at("/sse"))).await.ok();
    assert_eq!(desk.entry()["args"], json!(["--wait", "--url", server.at("/sse")]));
}

#[tokio::test]
async fn earlier_options_stay_but_never_follow_to_another_server() {
    let desk = Desk::new();
    desk.install(&["cursor", "-H", "X-Key: sesame", "--timeout", "1"]).await.ok();
    desk.run(&["install", "cursor", "--timeout", "2"]).await.ok();
    assert_eq!(
        desk.entry()["args"],
        json!(["--wait", "--port", desk.port, "--header", "X-Key: sesame", "--timeout", "2"])
    );
    let url = format!("localhost:{}/other", desk.port);
    desk.run(&["install", "cursor", "--url", &url]).await.ok();
    assert_eq!(desk.entry()["args"], json!(["--wait", "--url", url]));
}

#[tokio::test]
async fn another_entry_of_that_name_needs_force() {
    let others = [
        json!({"url": "http://127.0.0.1:6595/mcp"}),
        json!({"command": "npx", "args": ["@mind-elixir/mcp-extras", "/code/mind-elixir-mcp"], "env": {"KEY": "k"}}),
        json!({"command": BINARY, "args": ["serve"]}),
    ];
    for other in others {
        let desk = Desk::new();
        desk.give_cursor(json!({"mind-elixir": other}));
        refused(&desk.install(&["cursor"]).await, 1, &["--force", "--as"]);
        if other["command"] != BINARY {
            refused(&desk.run(&["uninstall", "cursor"]).await, 1, &["--force"]);
        }
        desk.install(&["cursor", "--as", "second"]).await.ok();
        assert_eq!(desk.entry(), other);
        desk.install(&["cursor", "--force"]).await.ok();
        assert_eq!(desk.entry(), desk.json(CURSOR)["mcpServers"]["second"]);
    }
}

#[tokio::test]
async fn serve_records_the_path_and_names_the_variables_that_the_host_lacks() {
    let desk = Desk::new();
    let env = json!({"A": "${TOKEN_A}", "B": "${OPTIONAL:-b}", "C": "${userHome}"});
    let servers = json!({"a": {"command": "a", "env": env}, "z": {"command": "${NOT_PICKED}"}});
    desk.write("servers.json", json!({"mcpServers": servers}).to_string());
    let path = std::env::join_paths([desk.path("_npx/1/node_modules/.bin"), desk.path("tools")]).unwrap();
    let mut command = desk.command(&["install", "cursor", "serve", "a", "--config", "servers.json"]);
    let ran = Ran::from(command.env("PATH", path).env("TOKEN_A", "sesame")).await;
    refused(&ran, 0, &["${TOKEN_A}"]);
    assert_eq!(ran.err.lines().count(), 1, "{ran:?}");
    let config = desk.path("servers.json").canonicalize().unwrap();
    assert_eq!(desk.entry()["args"].as_array().unwrap()[..3], [json!("serve"), json!("a"), json!("--config")]);
    assert_eq!(std::fs::canonicalize(desk.entry()["args"][3].as_str().unwrap()).unwrap(), config);
    assert_eq!(desk.entry()["env"]["PATH"], json!(desk.path("tools")));
    assert!(!desk.read(CURSOR).contains("sesame"));
    assert_eq!(start(&desk.entry()).handshake(json!({})).await["serverInfo"]["name"], "mind-elixir-mcp");
    assert!(desk.run(&["install", "serve", "cursor", "--config", "lost.json"]).await.ok().contains("no such file"));
}

#[tokio::test]
async fn a_projects_file_gets_no_secret_and_no_backup_beside_it() {
    let desk = Desk::new();
    desk.write(".mcp.json", "{}");
    let with = |header| ["claude-code", "--project", "-H", header];
    refused(&desk.install(&with("Authorization: Bearer sesame")).await, 1, &["${", "--with-secrets"]);
    assert_eq!(desk.read(".mcp.json"), "{}");
    let ran = desk.install(&with("Authorization: Bearer ${UNSET}")).await;
    refused(&ran, 0, &["${UNSET}"]);
    assert!(desk.read(".mcp.json").contains("Bearer ${UNSET}") && !desk.path(".mcp.json.bak").exists());
    let backup = ran.out.lines().find_map(|line| line.strip_prefix("  backup: ")).unwrap();
    assert_eq!(std::fs::read_to_string(backup).unwrap(), "{}");
}

#[tokio::test]
async fn run_from_npxs_cache_it_installs_a_copy() {
    let desk = Desk::new();
    // A link, since a file that this process has just written may still be open in another test's child.
    let cache = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let cached = cache.path().join("_npx").join(std::path::Path::new(BINARY).file_name().unwrap());
    std::fs::create_dir(cached.parent().unwrap()).unwrap();
    std::fs::hard_link(BINARY, &cached).unwrap();
    let usual = desk.command(&[]);
    let mut command = Command::new(&cached);
    command.env_clear().envs(usual.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
    Ran::from(command.args(["install", "cursor", "--port", &desk.port])).await.ok();
    drop(cache);
    assert!(desk.entry()["command"].as_str().unwrap().starts_with(desk.path("state").to_str().unwrap()));
    start(&desk.entry()).handshake(json!({})).await;
}
