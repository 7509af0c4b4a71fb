//! A host's file, as people really save and type it, is neither refused nor damaged.

use serde_json::json;

use super::{CODEX, CURSOR, Desk, refused};

/// Installs twice and uninstalls. Returns the file with the entry, and without it again.
async fn there_and_back(host: &str, file: &str, text: &str) -> (String, String) {
    let desk = Desk::new();
    desk.write(file, text);
    desk.install(&[host]).await.ok();
    let with = desk.read(file);
    assert!(with.contains("mind-elixir") && with.contains("--wait"), "{with}");
    assert!(desk.install(&[host]).await.ok().contains("already"), "{with}");
    assert_eq!(desk.read(file), with);
    assert_eq!(desk.read(&format!("{file}.bak")), if text.trim().is_empty() { "" } else { text });
    desk.run(&["uninstall", host]).await.ok();
    (with, desk.read(file))
}

fn as_windows_saves(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

#[tokio::test]
async fn json_keeps_every_byte_that_is_not_ours() {
    let typed = "// mine\n{\n\t\"z\": 12345678901234567890123, /* é */\n\t\"mcpServers\": {\n\t\t// off\n\t\t\"b\": { \"url\": \"http://x/\\u00e9\" }, // why\n\t},\n\t\"a\": 1.50,\n}";
    let strict = "{\n    \"mcpServers\": {\n        \"b\": {\"command\": \"C:\\\\x\"}\n    }\n}\n";
    for text in [typed.to_owned(), strict.to_owned(), as_windows_saves(typed), as_windows_saves(strict)] {
        let (with, without) = there_and_back("cursor", CURSOR, &text).await;
        assert_eq!(without, text);
        assert_eq!(with.contains('\r'), with.matches('\n').count() == with.matches("\r\n").count(), "{with:?}");
    }
    let (with, _) = there_and_back("cursor", CURSOR, strict).await;
    serde_json::from_str::<serde_json::Value>(&with).expect("a strict file stays strict");
}

#[tokio::test]
async fn half_an_emoji_in_claude_codes_history_stays_as_it_is() {
    let history = r#"["cut \ud83d", "\uDE00\ud83d\ud83d\ude00", "C:\\ud83d\\\ud83d"]"#;
    let text = format!("{{\n  \"history\": {history},\n  \"mcpServers\": {{\n    \"b\": {{}}\n  }}\n}}\n");
    assert_eq!(there_and_back("claude-code", ".claude.json", &text).await.1, text);
}

#[tokio::test]
async fn the_original_under_another_name_keeps_its_place_and_its_comments() {
    let json = "{\"mcpServers\": {\n  \"maps\": {\n    // one\n    \"command\": \"npx\",\n    \"args\": [\"@mind-elixir/mcp\"]\n  }, // two\n  \"last\": {}\n}}\n";
    let toml = "[mcp_servers.maps]\n# one\ncommand = 'npx'\nargs = ['@mind-elixir/mcp'] # two\n\n[mcp_servers.last]\n";
    for (host, file, text) in [("cursor", CURSOR, json), ("codex", CODEX, toml)] {
        let desk = Desk::new();
        desk.write(file, text);
        desk.install(&[host]).await.ok();
        let text = desk.read(file);
        let places = ["mind-elixir", " one\n", "--wait", " two\n", "last"].map(|part| text.find(part).expect(part));
        assert!(places.is_sorted() && !text.contains("maps"), "{text}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn under_sudo_the_file_keeps_its_owner() {
    use std::os::unix::fs::{MetadataExt, chown};
    let desk = Desk::new();
    desk.write(CURSOR, "{}");
    // Only root may give a file away.
    chown(desk.path(CURSOR), Some(1234), Some(1234)).ok();
    let owner = || desk.path(CURSOR).metadata().map(|file| (file.uid(), file.gid())).unwrap();
    let before = owner();
    desk.install(&["cursor"]).await.ok();
    assert_eq!(owner(), before);
}

#[tokio::test]
async fn toml_keeps_every_byte_that_is_not_ours() {
    let tables = "# mine\nmodel   = 'é' # why\n\n[mcp_servers.b]\ncommand = \"b\"\n\n[profiles.x]\nn = 0x10\n# n = 2\n";
    for text in [tables, &as_windows_saves(tables), "# only this\n", "model = \"m\"\n"] {
        let (with, without) = there_and_back("codex", CODEX, text).await;
        assert!(with.starts_with(text) && with.contains("[mcp_servers.mind-elixir]"), "{with}");
        assert_eq!(without, text);
    }
}

#[tokio::test]
async fn toml_servers_may_be_inline_or_dotted() {
    for text in ["mcp_servers = { b = { command = \"b\" } }\n", "mcp_servers.b.command = \"b\"\n[x]\ny = 1\n"] {
        let (with, without) = there_and_back("codex", CODEX, text).await;
        let parsed: toml_edit::DocumentMut = with.parse().unwrap();
        assert_eq!(parsed["mcp_servers"]["b"]["command"].as_str(), Some("b"));
        assert_eq!(parsed["mcp_servers"]["mind-elixir"]["args"][0].as_str(), Some("--wait"));
        assert_eq!(without.replace(' ', ""), text.replace(' ', ""));
    }
}

#[tokio::test]
async fn a_toml_entry_is_changed_in_place_and_leaves_the_comments_above_it() {
    let desk = Desk::new();
    let ours =
        "[mcp_servers.mind-elixir]\ncommand = 'npx' # slow\nargs = ['@mind-elixir/mcp']\ntool_timeout_sec = 1_0\n";
    desk.write(CODEX, format!("a = 1\n# b = 2\n\n{ours}\n[last]\n"));
    desk.install(&["codex"]).await.ok();
    let text = desk.read(CODEX);
    assert!(text.contains(" # slow\n") && text.contains("= 1_0\n") && !text.contains("npx"), "{text}");
    desk.run(&["uninstall", "codex"]).await.ok();
    assert_eq!(desk.read(CODEX), "a = 1\n# b = 2\n\n[last]\n");
}

#[tokio::test]
async fn a_file_with_nothing_in_it_has_no_entries() {
    for text in ["", " \r\n", "\u{feff}", "// later\n", "// later", "{}", "{\"mcpServers\": null}"] {
        let (with, without) = there_and_back("cursor", CURSOR, text).await;
        assert_eq!(with.contains("// later"), text.contains("// later"));
        assert!(!without.contains("mind-elixir"), "{without}");
    }
}

#[tokio::test]
async fn a_broken_file_is_left_alone_and_holds_up_no_other_host() {
    let cases: [(_, _, &[u8], _); 6] = [
        ("cursor", CURSOR, b"{\n  \"a\": \"sesame\"\n  \"b\": 2\n}", "line 2"),
        ("cursor", CURSOR, b"{\"mcpServers\": []}", "not an object"),
        ("cursor", CURSOR, b"[1]", "not an object"),
        ("cursor", CURSOR, b"\xff\xfe{\0}\0", "UTF-8"),
        ("codex", CODEX, b"a = 1\nb = \"sesame\n", "line 2"),
        ("codex", CODEX, b"[[mcp_servers]]\nname = 'b'\n", "not an object"),
    ];
    for (host, file, bytes, cause) in cases {
        let desk = Desk::new();
        desk.write(file, bytes);
        let ran = desk.install(&[host, "gemini", "--force"]).await;
        refused(&ran, 1, &[cause, file.rsplit('/').next().unwrap()]);
        assert!(!ran.err.contains("sesame"), "{ran:?}");
        assert_eq!(std::fs::read(desk.path(file)).unwrap(), bytes);
        assert!(desk.read(".gemini/settings.json").contains("mind-elixir"));
    }
}

#[tokio::test]
async fn no_backup_is_overwritten() {
    let desk = Desk::new();
    desk.give_cursor(json!({"mind-elixir": {"command": "precious"}}));
    desk.write(".cursor/mcp.json.bak", "by hand");
    desk.install(&["cursor", "--force"]).await.ok();
    desk.run(&["uninstall", "cursor"]).await.ok();
    assert_eq!(desk.read(".cursor/mcp.json.bak"), "by hand");
    assert!(desk.read(".cursor/mcp.json.2.bak").contains("precious"));
    assert!(desk.read(".cursor/mcp.json.3.bak").contains("--wait"));
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_stays_a_link_and_permissions_stay() {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let desk = Desk::new();
    desk.write("dotfiles/cursor.json", "{}");
    fs::set_permissions(desk.path("dotfiles/cursor.json"), fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(desk.path(".cursor")).unwrap();
    symlink("../dotfiles/cursor.json", desk.path(CURSOR)).unwrap();
    desk.install(&["cursor"]).await.ok();
    let mode = |file| fs::metadata(desk.path(file)).unwrap().permissions().mode() & 0o777;
    assert!(desk.path(CURSOR).is_symlink() && desk.read("dotfiles/cursor.json").contains("--wait"));
    assert_eq!((mode(CURSOR), mode(".cursor/mcp.json.bak")), (0o640, 0o600));
}
