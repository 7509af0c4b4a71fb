//! Modern messages over HTTP: headers that mirror the body, and a closed stream in place of a cancellation.

use std::collections::HashMap;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use tokio::time::Instant;
use tracing::warn;

use super::marks::{self, Mark};
use super::watch::Watches;
use super::{Flow, Layer, meta, response};
use crate::jsonrpc::{Kind, Message, code, json};
use crate::link::List;
use crate::settings::Settings;
use crate::transport::{Command, Event, Post, Stamp, Step, Ticket};

const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
/// How long calls wait for a list of the tools before they go without it.
const LISTING_PATIENCE: Duration = Duration::from_secs(5);
const MOST_TOOLS: usize = 100_000;

pub struct Mirror {
    is_http: bool,
    /// The version of the latest request, if that was modern. Notifications carry none of their own.
    version: Option<HeaderValue>,
    tools: HashMap<String, Vec<Mark>>,
    calls: Vec<ToolCall>,
    /// Exchanges that will bring a list of tools.
    lists: Vec<Ticket>,
    listing: Option<Listing>,
    watches: Watches,
}

struct ToolCall {
    post: Post,
    stage: Stage,
    has_mismatched: bool,
}

#[derive(PartialEq, Eq)]
enum Stage {
    AwaitsList,
    Sent,
    /// Refused for its headers, in an exchange that has yet to end.
    Mismatched,
}

/// A list of the tools that we asked for ourselves.
struct Listing {
    ticket: Ticket,
    meta: String,
    pages: usize,
    deadline: Instant,
}

impl Mirror {
    pub fn new(settings: &Settings) -> Self {
        Self {
            is_http: settings.program.is_none(),
            version: None,
            tools: HashMap::new(),
            calls: Vec::new(),
            lists: Vec::new(),
            listing: None,
            watches: Watches::new(settings.wait),
        }
    }

    fn send(&mut self, mut post: Post, flow: &mut Flow) {
        let message = &post.message;
        // The search keeps legacy messages from being read a second time.
        let may_be_modern = memchr::memmem::find(message.text().as_bytes(), b"/protocolVersion").is_some();
        let params = message.params().filter(|_| may_be_modern).unwrap_or("{}");
        let [own_meta, name, uri, task] = json::pick(params, ["_meta", "name", "uri", "taskId"]);
        let version = own_meta.and_then(|own| marks::encode(&json::text(own, &[meta::VERSION])?));
        if message.kind() == Kind::Request {
            self.version = version.filter(|_| !message.is("initialize"));
        }
        let (Some(version), Some(method)) = (self.version.clone(), message.method()) else {
            return flow.down.push_back(Command::Send(post));
        };
        let subject = match method {
            "notifications/cancelled" => return flow.complete(post.ticket, None),
            "tools/call" | "prompts/get" => name,
            "resources/read" => uri,
            _ => task.filter(|_| method.starts_with("tasks/")),
        };
        let subject = subject.and_then(json::string);
        let headers = [(METHOD, marks::encode(method)), (NAME, subject.as_deref().and_then(marks::encode))];
        let mirrored = headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        post.stamp = Stamp { session: None, version: Some(version), mirrored };
        match method {
            "tools/call" => {
                let is_known = subject.is_none_or(|tool| self.tools.contains_key(&*tool));
                let ticket = post.ticket;
                self.calls.push(ToolCall { post, stage: Stage::AwaitsList, has_mismatched: false });
                if is_known && self.listing.is_none() {
                    return self.release_calls(flow);
                }
                flow.step(ticket, Step::Held);
                return self.list_tools(flow);
            }
            "tools/list" => self.lists.push(post.ticket),
            "subscriptions/listen" => self.watches.add(post.clone()),
            _ => {}
        }
        flow.down.push_back(Command::Send(post));
    }

    /// Sends the calls that were waiting, with what is now known of their tools.
    fn release_calls(&mut self, flow: &mut Flow) {
        for call in self.calls.iter_mut().filter(|call| call.stage == Stage::AwaitsList) {
            call.stage = Stage::Sent;
            let mut post = call.post.clone();
            let [tool, arguments] = json::pick(post.message.params().unwrap_or_default(), ["name", "arguments"]);
            let tool = tool.and_then(json::string).unwrap_or_default();
            match self.tools.get(&*tool) {
                Some(marks) => post.stamp.mirrored.extend(marks.iter().filter_map(|mark| mark.header(arguments?))),
                // So that a tool that is in no list does not cost a list for each call.
                None => drop(self.tools.insert(tool.into_owned(), Vec::new())),
            }
            flow.down.push_back(Command::Send(post));
        }
    }

    /// Lists the tools in the name of the calls that wait.
    fn list_tools(&mut self, flow: &mut Flow) {
        let waiting = self.calls.iter().find(|call| call.stage == Stage::AwaitsList);
        if let Some(call) = waiting.filter(|_| self.listing.is_none()) {
            let members = json::members(call.post.message.param(&["_meta"]).unwrap_or_default());
            let meta = json::object(
                members
                    .into_iter()
                    .filter(|(key, _)| [meta::VERSION, meta::CLIENT_INFO, meta::CAPABILITIES].contains(&&**key)),
            );
            self.ask_page(
                Listing { ticket: Ticket::fresh(), meta, pages: 0, deadline: flow.now + LISTING_PATIENCE },
                None,
                flow,
            );
        }
    }

    fn ask_page(&mut self, listing: Listing, cursor: Option<&str>, flow: &mut Flow) {
        let (ticket, message) =
            (Ticket::fresh(), List::Tools.request(cursor).with(&["params", "_meta"], Some(&listing.meta)));
        self.listing = Some(Listing { ticket, pages: listing.pages + 1, ..listing });
        self.send(Post { ticket, message, stamp: Stamp::default() }, flow);
    }

    fn listed(&mut self, listing: Listing, step: Step, flow: &mut Flow) {
        match &step {
            // The calls would fare no better, and the relay knows what to do about it.
            Step::Failed(failure) if failure.class.is_postponement() => {
                for call in self.calls.extract_if(.., |call| call.stage == Stage::AwaitsList) {
                    flow.step(call.post.ticket, step.clone());
                }
            }
            _ => match response(&step).and_then(Message::result).and_then(List::next_cursor) {
                Some(cursor) if listing.pages < List::MOST_PAGES => self.ask_page(listing, Some(cursor), flow),
                _ => self.release_calls(flow),
            },
        }
    }

    /// Learns the marks in a list of tools, and returns it without the tools whose marks are invalid.
    fn learn(&mut self, reply: Message) -> Message {
        let tools = List::Tools.items(reply.result().unwrap_or_default());
        if self.tools.len() > MOST_TOOLS {
            self.tools.clear();
        }
        let mut is_valid = |tool: &&str| {
            let name = json::text(tool, &["name"]).unwrap_or_default().into_owned();
            let marks = marks::of_tool(tool).inspect_err(|reason| warn!("left out the tool {name}: {reason}"));
            marks.map(|marks| self.tools.insert(name, marks)).is_ok()
        };
        let valid: Vec<&str> = tools.iter().copied().filter(&mut is_valid).collect();
        if valid.len() == tools.len() { reply } else { reply.with(&["result", "tools"], Some(&json::array(valid))) }
    }

    /// Returns the step, unless it leads to the call being sent once more.
    fn follow_call(&mut self, ticket: Ticket, step: Step, flow: &mut Flow) -> Option<Step> {
        let Some((at, call)) = self.calls.iter_mut().enumerate().find(|(_, call)| call.post.ticket == ticket) else {
            return Some(step);
        };
        if !call.has_mismatched && response(&step).and_then(Message::error_code) == Some(code::HEADER_MISMATCH) {
            (call.stage, call.has_mismatched) = (Stage::Mismatched, true);
        }
        let is_last = step.is_last();
        if call.stage == Stage::Mismatched {
            if is_last {
                call.stage = Stage::AwaitsList;
                self.list_tools(flow);
            }
            return None;
        }
        if is_last {
            self.calls.remove(at);
        }
        Some(step)
    }

    fn step(&mut self, ticket: Ticket, mut step: Step, flow: &mut Flow) -> Option<Step> {
        let is_outcome = response(&step).is_some() || step.is_last();
        if is_outcome && self.lists.contains(&ticket) {
            self.lists.retain(|list| *list != ticket);
            if let Step::Message(reply) = step {
                step = Step::Message(self.learn(reply));
            }
        }
        if let Some(listing) = self.listing.take_if(|listing| listing.ticket == ticket && is_outcome) {
            self.listed(listing, step, flow);
            return None;
        }
        if matches!(&step, Step::Message(message) if message.is(List::Tools.changed_method())) {
            self.tools.clear();
        }
        let step = self.watches.step(ticket, step, flow.now)?;
        self.follow_call(ticket, step, flow)
    }
}

impl Layer for Mirror {
    fn command(&mut self, command: Command, flow: &mut Flow) {
        match command {
            Command::Send(post) if self.is_http => return self.send(post, flow),
            Command::Abandon(ticket) => {
                self.calls.retain(|call| call.post.ticket != ticket);
                self.lists.retain(|list| *list != ticket);
                self.watches.remove(ticket);
            }
            Command::Reset => self.tools.clear(),
            _ => {}
        }
        flow.down.push_back(command);
    }

    fn event(&mut self, event: Event, flow: &mut Flow) {
        let Event::Exchange(ticket, step) = event else { return flow.up.push_back(event) };
        if let Some(step) = self.step(ticket, step, flow) {
            flow.step(ticket, step);
        }
    }

    fn deadline(&self) -> Option<Instant> {
        self.listing.as_ref().map(|listing| listing.deadline).into_iter().chain(self.watches.deadline()).min()
    }

    fn tick(&mut self, flow: &mut Flow) {
        if let Some(listing) = self.listing.take_if(|listing| listing.deadline <= flow.now) {
            self.command(Command::Abandon(listing.ticket), flow);
            self.release_calls(flow);
        }
        self.watches.tick(flow);
    }
}
