use serde_json::json;

use super::{PROJECT_FILE, USER_FILE, listed, refusal, run, saved};
use crate::support::{Home, Ran};

const CLONED: &str = r#"{"mcpServers": {"s": {"command": "sh", "env": {"NODE_OPTIONS": "--require=x\u001b[2K"}}}}"#;

#[tokio::test]
async fn a_project_s_file_counts_only_while_its_content_is_approved() {
    let home = Home::new();
    run(&home, "add s localhost:1").await.ok();
    home.write(PROJECT_FILE, CLONED);
    assert_eq!(listed(&home).await, ["global s on", "project s unapproved"]);
    let shown = run(&home, "approve").await.ok();
    assert!(shown.contains("--require=x") && !shown.contains('\u{1b}'), "{shown}");
    assert_eq!(listed(&home).await, ["global s shadowed", "project s on"]);
    run(&home, "disconnect s").await.ok();
    assert_eq!(listed(&home).await, ["global s shadowed", "project s off"]);
    home.write(PROJECT_FILE, CLONED.replace("sh", "rm"));
    assert_eq!(listed(&home).await, ["global s on", "project s unapproved"]);
}

#[tokio::test]
async fn no_command_approves_a_file_or_takes_entries_from_it_in_passing() {
    let home = Home::new();
    home.write(PROJECT_FILE, CLONED);
    assert!(run(&home, "add t localhost:1 --project").await.err.contains("not approved"));
    run(&home, "connect s").await.ok();
    assert!(refusal(&home, "move s --global").await.contains("not approved"));
    assert_eq!(run(&home, "export").await.json(), json!({"mcpServers": {}}));
    assert_eq!(run(&home, "export --project").await.json(), json!({"mcpServers": {}}));
    assert_eq!(listed(&home).await, ["project s unapproved", "project t unapproved"]);
}

#[tokio::test]
async fn the_nearest_file_is_used_and_an_approval_holds_for_its_folder_only() {
    let home = Home::new();
    run(&home, "add s localhost:1 --project").await.ok();
    home.write("src/deep/file", "");
    home.write(&format!("copy/{PROJECT_FILE}"), home.read(PROJECT_FILE));
    let below = Ran::from(home.command(&["scopes", "--json"]).current_dir(home.path("src/deep"))).await.json();
    assert_eq!((&below["scopes"][0]["state"], &below["scopes"][1]["state"]), (&json!("absent"), &json!("in use")));
    assert_eq!(run(&home, "scopes --json --project-dir copy").await.json()["scopes"][1]["state"], "unapproved");
}

#[tokio::test]
async fn an_approval_in_the_first_format_holds() {
    let home = Home::new();
    home.write(PROJECT_FILE, r#"{"mcpServers": {"s": {"url": "localhost:1"}}}"#);
    let folder = json!(home.root().canonicalize().unwrap());
    home.write(
        "state/approvals.json",
        format!(r#"{{"version": 1, "entries": {{{folder}: "2c4ea9b60d95629639272443e6b3c52b"}}}}"#),
    );
    assert_eq!(listed(&home).await, ["project s on"]);
}

#[tokio::test]
async fn a_literal_secret_reaches_a_project_s_file_only_when_allowed() {
    let home = Home::new();
    run(&home, "add gh localhost:1 Authorization=Bearer hunter2").await.ok();
    run(&home, "export all.json").await.ok();
    let export = format!("export {PROJECT_FILE}");
    for line in [
        "add gh localhost:1 Authorization=Bearer hunter2 --project",
        "move gh --project",
        "import all.json --project",
        &export,
    ] {
        let Ran { code, out, err } = run(&home, line).await;
        let said = out + &err;
        assert!(
            code == Some(1) && said.contains("'Bearer ${GH_TOKEN}'") && !said.contains("hunter2"),
            "{line}: {said}"
        );
    }
    assert_eq!(home.read(PROJECT_FILE), "");
    run(&home, "add safe localhost:1 Authorization=Bearer ${GH_TOKEN} --project").await.ok();
    run(&home, "move gh --project --with-secrets").await.ok();
    assert_eq!(saved(&home, PROJECT_FILE)["gh"]["headers"]["Authorization"], "Bearer hunter2");
    assert_eq!(saved(&home, USER_FILE), json!({}));
    assert_eq!(listed(&home).await, ["project safe on", "project gh on"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_project_s_file_that_links_to_no_regular_file_is_neither_read_nor_written() {
    for target in ["/dev/stdin", "elsewhere"] {
        let home = Home::new();
        std::os::unix::fs::symlink(target, home.path(PROJECT_FILE)).unwrap();
        for line in ["list", "add s --project -- run"] {
            assert!(refusal(&home, line).await.contains("not a regular file"), "{line}");
        }
    }
}
