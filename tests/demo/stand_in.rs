//! A stand-in for Mind Elixir Desktop: its seven tools and `/ping`, on rmcp and axum with their defaults.
//! Nagle's algorithm stays on, as it does there unless a server opts out.

use std::fmt;
use std::sync::{Arc, Mutex};

use rmcp::handler::server::wrapper::Parameters;
use rmcp::schemars::{self, JsonSchema};
use rmcp::transport::streamable_http_server::StreamableHttpService;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::{ServerHandler, tool, tool_handler, tool_router};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

/// Serves MCP at `/mcp` for ever. `on_edit` sees the map after each change, before the reply goes out.
pub async fn serve(listener: TcpListener, on_edit: impl Fn(&Map) + Send + Sync + 'static) -> std::io::Result<()> {
    let app = App { map: Arc::new(Mutex::new(Map::blank())), on_edit: Arc::new(on_edit) };
    let sessions = Arc::new(LocalSessionManager::default());
    let mcp = StreamableHttpService::new(move || Ok(app.clone()), sessions, Default::default());
    let router = axum::Router::new().route("/ping", axum::routing::get("pong")).nest_service("/mcp", mcp);
    axum::serve(listener, router).await
}

#[derive(Deserialize)]
pub struct Map {
    #[serde(rename = "nodeData")]
    pub root: Node,
    #[serde(skip)]
    notes: Vec<Note>,
}

#[derive(Deserialize, Serialize)]
pub struct Node {
    pub topic: String,
    id: String,
    #[serde(default)]
    pub children: Vec<Node>,
}

enum Note {
    Summary(Summary),
    Arrow(Arrow),
}

#[derive(Deserialize, JsonSchema)]
struct Generate {
    /// JSON text of the form {"nodeData": {"topic", "id", "children"}}
    mindmap_data: String,
}

#[derive(Deserialize, JsonSchema)]
struct Rename {
    node_id: String,
    topic: String,
}

#[derive(Deserialize, JsonSchema)]
struct Child {
    parent_id: String,
    topic: String,
}

#[derive(Deserialize, JsonSchema)]
struct Summary {
    text: String,
    /// The id of the node whose children are summed up
    parent: String,
    /// The first child, counted from 0
    start: usize,
    /// The last child, included
    end: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Arrow {
    label: String,
    from: String,
    to: String,
    bidirectional: bool,
}

impl Map {
    fn blank() -> Self {
        Self { root: Node { topic: "New map".into(), id: "1".into(), children: Vec::new() }, notes: Vec::new() }
    }
}

impl Node {
    fn find(&mut self, id: &str) -> Option<&mut Self> {
        if self.id == id { Some(self) } else { self.children.iter_mut().find_map(|child| child.find(id)) }
    }

    fn draw(&self, indent: &str, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{} [{}]", self.topic, self.id)?;
        for (index, child) in self.children.iter().enumerate() {
            let (branch, below) =
                if index + 1 == self.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            write!(out, "{indent}{branch}")?;
            child.draw(&format!("{indent}{below}"), out)?;
        }
        Ok(())
    }
}

impl fmt::Display for Map {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.root.draw("", out)?;
        self.notes.iter().try_for_each(|note| match note {
            Note::Summary(Summary { text, parent, start, end }) => {
                writeln!(out, "summary of children {start} to {end} of [{parent}]: {text}")
            }
            Note::Arrow(Arrow { label, from, to, bidirectional }) => {
                writeln!(out, "arrow [{from}] {} [{to}]: {label}", if *bidirectional { "↔" } else { "→" })
            }
        })
    }
}

#[derive(Clone)]
struct App {
    map: Arc<Mutex<Map>>,
    on_edit: Arc<dyn Fn(&Map) + Send + Sync>,
}

impl App {
    /// Like the app, it reports a failure as ordinary text that begins with "Error:".
    fn edit(&self, change: impl FnOnce(&mut Map) -> Result<String, String>) -> String {
        let mut map = self.map.lock().unwrap();
        change(&mut map).inspect(|_| (self.on_edit)(&map)).unwrap_or_else(|cause| format!("Error: {cause}"))
    }
}

#[tool_router]
impl App {
    #[tool(description = "Start an empty mind map")]
    fn new_mindmap(&self) -> String {
        self.edit(|map| {
            *map = Map::blank();
            Ok("OK".into())
        })
    }

    #[tool(description = "Read the map as a tree of topics and ids")]
    fn get_all_nodes(&self) -> String {
        serde_json::to_string(&self.map.lock().unwrap().root).unwrap()
    }

    #[tool(description = "Replace the whole map")]
    fn generate_mindmap(&self, Parameters(generate): Parameters<Generate>) -> String {
        self.edit(|map| {
            *map = serde_json::from_str(&generate.mindmap_data).map_err(|error| error.to_string())?;
            Ok("OK".into())
        })
    }

    #[tool(description = "Change the text of a node")]
    fn edit_topic(&self, Parameters(rename): Parameters<Rename>) -> String {
        self.edit(|map| {
            map.root.find(&rename.node_id).ok_or("Node not found")?.topic = rename.topic;
            Ok("OK".into())
        })
    }

    #[tool(description = "Add a node under another, and get its id")]
    fn add_child(&self, Parameters(child): Parameters<Child>) -> String {
        self.edit(|map| {
            let parent = map.root.find(&child.parent_id).ok_or("Parent node not found")?;
            let id = format!("{:012x}", fastrand::u64(..1 << 48));
            parent.children.push(Node { topic: child.topic, id: id.clone(), children: Vec::new() });
            Ok(format!("Done. New Node's ID is {id}."))
        })
    }

    #[tool(description = "Sum up a run of sibling nodes")]
    fn add_node_summary(&self, Parameters(summary): Parameters<Summary>) -> String {
        self.edit(|map| {
            let parent = map.root.find(&summary.parent).ok_or("Parent node not found")?;
            let run = parent.children.get(summary.start..=summary.end);
            run.filter(|run| !run.is_empty()).ok_or("No such children")?;
            map.notes.push(Note::Summary(summary));
            Ok("OK".into())
        })
    }

    #[tool(description = "Join two nodes with a labelled arrow")]
    fn add_arrow(&self, Parameters(arrow): Parameters<Arrow>) -> String {
        self.edit(|map| {
            for end in [&arrow.from, &arrow.to] {
                map.root.find(end).ok_or("Node not found")?;
            }
            map.notes.push(Note::Arrow(arrow));
            Ok("OK".into())
        })
    }
}

#[tool_handler(name = "mind-map-stand-in")]
impl ServerHandler for App {}
