//! Names, kinds, and all that depends on time. The rest is tested through the binary.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::aql::trust::{Act, Gate, Shown};
use super::aql::{Definition, kind};
use super::names::Namer;
use super::outbox::Action;
use super::router::Router;
use crate::config::{Kind, Server, Trust};
use crate::jsonrpc::{Message, json};
use crate::settings::{Settings, parse_url};

fn names(servers: &[&str], tools: &[&str]) -> Vec<String> {
    Namer::for_all(servers).iter().flat_map(|namer| namer.name_all(tools)).collect()
}

#[test]
fn a_name_is_marked_only_where_it_must_be() {
    assert_eq!(names(&["my.server"], &["repo/list", "get-sum"]), ["my_server_repo_list", "my_server_get-sum"]);
    let marked = names(&["a", "a_b"], &["b_c", "c"]);
    assert_eq!(marked[1..], ["a_c", "a_b_b_c", "a_b_c"]);
    // Hosts store permissions under these names, so a release must not change them.
    assert_eq!(marked[0], "a_b_c_1bcd913c");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn names_are_valid_distinct_and_independent_of_order(
        servers in prop::collection::btree_set("(x{45})?[a_. é]{1,3}", 1..5),
        tools in prop::collection::btree_set("(y{45})?[a_./図]{0,3}", 1..6),
    ) {
        let [mut servers, mut tools] = [&servers, &tools].map(|set| set.iter().map(String::as_str).collect::<Vec<_>>());
        let all = names(&servers, &tools);
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        prop_assert!(all.iter().all(|name| name.len() <= 50 && name.chars().all(is_allowed)), "{all:?}");
        prop_assert_eq!(all.iter().collect::<HashSet<_>>().len(), all.len(), "{:?}", all);
        servers.reverse();
        tools.reverse();
        prop_assert!(names(&servers, &tools).iter().rev().eq(&all));
    }
}

#[test]
fn verbs_give_the_kind_in_any_naming_style() {
    let cases = [
        (Kind::Read, "get_all_nodes listIssues repos.list GetHTTPStatus slack-list-channels get_merge_request"),
        (Kind::Read, "get_dropdown list_deleted_items get_presets get_workflow_run files_list get_node_count list_all"),
        (Kind::Create, "add_child createIssue get_or_create_user list_append fork_repository"),
        (Kind::Update, "edit_topic create_or_update_file search_and_replace mark_as_read merge_pull_request"),
        (Kind::Delete, "delete_node getAndClear cache/RESET list_then_drop removeItem2 flushall DROPDB deletefiles"),
        (
            Kind::Execute,
            "beautify_map query execute_query run_search get_and_frobnicate push_files rotate_list zoom_view 図",
        ),
    ];
    for (expected, names) in cases {
        names
            .split(' ')
            .for_each(|name| assert_eq!(kind::of_tool(name, &Definition::read("{}")).0, expected, "{name}"));
    }
}

#[test]
fn annotations_come_before_verbs_but_hide_no_change() {
    let reads = json!({"annotations": {"readOnlyHint": true}});
    let destroys = json!({"annotations": {"destructiveHint": true}});
    let with = |key: &str, value: Value| json!({"annotations": {"readOnlyHint": true}, key: value});
    let saves = json!({"properties": {"filename": {"description": "Save the result to this file"}}});
    let cases = [
        ("directory_tree", reads.clone(), Kind::Read),
        ("run_query", reads.clone(), Kind::Read),
        ("get_start_time", reads.clone(), Kind::Read),
        ("clear_cache", reads.clone(), Kind::Delete),
        ("start_video", reads, Kind::Execute),
        ("storage_state", with("description", "Save the state".into()), Kind::Execute),
        ("snapshot", with("inputSchema", saves), Kind::Execute),
        ("get_next", json!({"annotations": {"readOnlyHint": false}}), Kind::Execute),
        ("get_next", destroys.clone(), Kind::Execute),
        ("add_over", destroys, Kind::Update),
    ];
    for (name, definition, expected) in cases {
        assert_eq!(kind::of_tool(name, &Definition::read(&definition.to_string())).0, expected, "{name} {definition}");
    }
}

#[test]
fn a_token_expires_after_five_minutes() {
    let acts = [Act { operation: "drop", kind: Kind::Delete, destructive: true, params: "{}" }];
    let mut gate = Gate::new("s", Trust::User);
    let mut check = |tokens: &[String], seconds| {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let refusal = gate.check(&acts, &Shown { tokens, may_be_foreign: false }, false, now).err()?;
        let result: Value = serde_json::from_str(&refusal.result()).unwrap();
        Some(serde_json::from_str::<Value>(result["content"][0]["text"].as_str().unwrap()).unwrap()["error"].take())
    };
    let details = check(&[], 0).unwrap()["details"].take();
    assert_eq!(details["expires_at"], "1970-01-01T00:05:00Z");
    let token = [details["confirmation_token"].as_str().unwrap().to_owned()];
    assert_eq!(check(&token, 301).unwrap()["code"], "TOKEN_EXPIRED");
    assert_eq!(check(&token, 299), None);
}

/// A router whose servers each have the tool `t`, and answer at once unless they are silent.
struct Trial {
    router: Router,
    start: Instant,
    silent: Vec<u64>,
    unanswered: Vec<(u64, Message)>,
}

impl Trial {
    fn new(servers: &[(&str, bool)], silent: &[u64]) -> Self {
        let server = |(name, wait): &(&str, bool)| {
            let mut settings = Settings::new(parse_url("localhost").unwrap());
            settings.wait = *wait;
            Server::plain((*name).to_owned(), settings)
        };
        let start = Instant::now();
        let mut router = Router::new(start);
        router.configure(servers.iter().map(server).collect());
        router.on_host(Message::request("0", "initialize", "{}"));
        router.on_host(Message::request("1", "tools/list", "{}"));
        Self { router, start, silent: silent.into(), unanswered: Vec::new() }
    }

    /// What the host gets until this many milliseconds after the start, in brief.
    fn until(&mut self, millis: u64) -> Vec<String> {
        let (end, mut told) = (self.start + Duration::from_millis(millis), Vec::new());
        loop {
            let mut actions: Vec<_> = self.unanswered.drain(..).map(|(key, it)| Action::ToServer(key, it)).collect();
            let (waited, mut fresh) = (actions.len(), Vec::new());
            self.router.swap_actions(&mut fresh);
            actions.extend(fresh);
            let count = actions.len();
            told.extend(actions.into_iter().filter_map(|action| self.perform(action)));
            if count == waited && self.unanswered.len() == waited {
                let Some(due) = self.router.deadline().filter(|due| *due <= end) else { break };
                self.router.at(due).resume();
            }
        }
        self.router.at(end);
        told
    }

    fn perform(&mut self, action: Action) -> Option<String> {
        match action {
            Action::ToHost(message) => {
                let tools = message.result().and_then(|result| json::get(result, &["tools"]));
                return Some(message.method().or(tools).unwrap_or("greeting").to_owned());
            }
            Action::ToServer(key, request) if self.silent.contains(&key) => self.unanswered.push((key, request)),
            Action::ToServer(key, request) => {
                self.router.on_server(key, Message::success(request.id()?, r#"{"tools":[{"name":"t"}]}"#));
            }
            Action::Start(_) | Action::Stop(_) => {}
        }
        None
    }
}

const CHANGED: &str = "notifications/tools/list_changed";
const NOTHING: [&str; 0] = [];

#[test]
fn a_slow_server_holds_up_the_first_list_for_five_seconds_and_then_arrives_as_a_change() {
    let mut trial = Trial::new(&[("quick", false), ("slow", false)], &[2]);
    assert_eq!(trial.until(300), ["greeting"]);
    assert_eq!(trial.until(4900), NOTHING);
    assert_eq!(trial.until(5100), [r#"[{"name":"quick_t"}]"#]);
    assert_eq!(trial.router.deadline(), None);
    trial.silent.clear();
    assert_eq!(trial.until(9000), [CHANGED]);
}

#[test]
fn a_server_loses_its_tools_only_if_it_stays_down_and_does_not_wait() {
    let mut trial = Trial::new(&[("plain", false), ("waits", true)], &[]);
    trial.until(0);
    trial.router.on_down(1);
    assert_eq!(trial.until(2000), NOTHING);
    trial.router.on_ready(1, "{}");
    assert_eq!(trial.until(10_000), NOTHING);

    [1, 2].into_iter().for_each(|key| trial.router.on_down(key));
    assert_eq!(trial.until(13_000), [CHANGED]);
    trial.router.on_host(Message::request("2", "tools/list", "{}"));
    assert_eq!(trial.until(13_000), [r#"[{"name":"waits_t"}]"#]);
    trial.router.on_ready(1, "{}");
    assert_eq!(trial.until(13_000), [CHANGED]);
}

#[test]
fn a_chatty_server_ends_the_wait_for_instructions_and_loses_no_message() {
    let mut trial = Trial::new(&[("chatty", false)], &[1]);
    (0..1000).for_each(|_| trial.router.on_server(1, Message::notification("chat", None)));
    assert_eq!(trial.until(0), [vec!["greeting"], vec!["chat"; 1000]].concat());
}
