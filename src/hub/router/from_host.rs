//! What the host sends.

use tracing::warn;

use super::Router;
use super::questions::has_id;
use crate::hub::member::{Member, Pending, Presence, SHORT_PATIENCE};
use crate::hub::resources::Search;
use crate::hub::tools::Plan;
use crate::jsonrpc::{Id, Kind, Message, code, json};
use crate::link::List;

const RESOURCE_NOT_FOUND: i64 = -32002;
/// In the result of `tools/list`: the names of the tools that are MCP-AQL endpoints.
const ENDPOINTS_KEY: &str = concat!(env!("CARGO_PKG_NAME"), "/endpoints");
const LOG_LEVELS: [&str; 8] = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

impl Router {
    pub fn on_host(&mut self, message: Message) {
        match message.kind() {
            Kind::Batch => {
                self.out.expect_batch(&message);
                message.parts().iter().for_each(|part| self.on_host(part.clone()));
            }
            Kind::Request => self.on_request(message),
            Kind::Response => self.take_answer(&message),
            Kind::Notification => match (message.method().unwrap_or_default(), message.cancels()) {
                (_, Some(id)) => self.cancel(id, &message),
                ("notifications/initialized" | "notifications/cancelled", _) => {}
                ("notifications/progress", _) => self.relay_progress(&message),
                (method, _) if method.starts_with("notifications/") => {
                    self.members.iter().filter(|it| it.is_ready).for_each(|it| self.out.server(it.key, message.clone()))
                }
                // A server may run a `tools/call` that has no id, which no filter or trust level has seen.
                (method, _) => warn!("{method} has no id, and is dropped"),
            },
        }
    }

    fn on_request(&mut self, request: Message) {
        match request.method().unwrap_or_default() {
            "initialize" => self.initialize(request),
            "ping" => self.out.answer(&request, "{}"),
            "logging/setLevel" => self.set_log_level(&request),
            "server/discover" => self.out.fail(&request, code::METHOD_NOT_FOUND, "Method not found: server/discover"),
            method => {
                // A host that skips the handshake is served all the same.
                self.begin("{}");
                if method == List::Resources.method() {
                    self.refresh_resources();
                }
                self.serve(request);
            }
        }
    }

    /// Answers a request, passes it on, or has it wait.
    pub(super) fn serve(&mut self, request: Message) {
        let method = request.method().unwrap_or_default();
        match method {
            "tools/call" => self.call(request),
            "prompts/get" => self.prompt(request, &["name"], Pending::Prompt),
            "resources/read" | "resources/subscribe" | "resources/unsubscribe" => self.resource(request, &["uri"]),
            "completion/complete" if request.param(&["ref", "uri"]).is_some() => {
                self.resource(request, &["ref", "uri"])
            }
            "completion/complete" => self.prompt(request, &["ref", "name"], Pending::Completion),
            _ => match List::asked_by(&request) {
                Some(list) => self.list(list, request),
                None => self.out.fail(&request, code::METHOD_NOT_FOUND, &format!("Method not found: {method}")),
            },
        }
    }

    fn list(&mut self, list: List, request: Message) {
        if self.awaits(list, |_| true) || self.handshake.deadline().is_some() {
            return self.waiting.push_back(request);
        }
        let shown = || self.members.iter().filter(|member| member.is_shown());
        let entries = match list {
            List::Tools => json::array(shown().flat_map(|member| &member.tools.definitions)),
            List::Prompts => json::array(shown().flat_map(|member| {
                member.items(list).iter().zip(&member.prompts).map(|(prompt, name)| prompt.renamed(name))
            })),
            List::Resources | List::Templates => json::array(self.resources.list(list, &self.members)),
        };
        let endpoints: Vec<_> = shown().flat_map(|it| &it.tools.endpoints).filter(|_| list == List::Tools).collect();
        let meta =
            (!endpoints.is_empty()).then(|| ("_meta", serde_json::json!({ENDPOINTS_KEY: endpoints}).to_string()));
        self.out.answer(&request, &json::object([(list.key(), entries)].into_iter().chain(meta)));
        self.watched.insert(list.changed_method());
        if list != List::Templates {
            self.changed.retain(|method| *method != list.changed_method());
        }
    }

    /// Resources come and go, and most servers do not say so.
    fn refresh_resources(&mut self) {
        for member in self
            .members
            .iter_mut()
            .filter(|it| it.is_ready && it.presence == Presence::Up && it.due(List::Resources).is_none())
        {
            member.fetch(List::Resources, self.now + SHORT_PATIENCE, self.now, &mut self.out);
        }
    }

    fn call(&mut self, request: Message) {
        let name = request.param_text(&["name"]).unwrap_or_default();
        let Some(at) = self.members.iter().position(|member| member.tools.has(&name)) else {
            return self.unknown(List::Tools, &name, &request);
        };
        let member = &mut self.members[at];
        if member.lookup_due.is_some() {
            return self.waiting.push_back(request);
        }
        if let Some(plan) = member.tools.plan(&name, &request, self.handshake.can_ask) {
            self.follow(at, request, plan);
        }
    }

    /// Carries out the plan for the host's call to the member at this place.
    pub(super) fn follow(&mut self, at: usize, request: Message, plan: Plan) {
        let member = &mut self.members[at];
        match plan {
            Plan::Send(call) => member.relay(call.request, Pending::Call(call.sequel), &mut self.out),
            Plan::Answer(result) => self.out.answer(&request, &result),
            Plan::Ask(question, call) => self.confirm(self.members[at].key, &question, request, call),
            Plan::LookUp(params) => {
                member.ask("tools/call", &params, Some(Pending::Lookup), &mut self.out);
                member.lookup_due = Some(self.now + 10 * SHORT_PATIENCE);
                self.waiting.push_back(request);
            }
        }
    }

    /// For a request with a prompt's name at this path in its parameters.
    fn prompt(&mut self, request: Message, path: &[&str], purpose: Pending) {
        let name = request.param_text(path).unwrap_or_default();
        let found = self.members.iter_mut().find_map(|member| {
            let at = member.prompts.iter().position(|known| *known == name)?;
            Some((json::quote(&member.items(List::Prompts).get(at)?.key), member))
        });
        match found {
            Some((own, it)) => {
                it.relay(request.with(&[&["params"], path].concat(), Some(&own)), purpose, &mut self.out)
            }
            None => self.unknown(List::Prompts, &name, &request),
        }
    }

    fn unknown(&mut self, list: List, name: &str, request: &Message) {
        if self.awaits(list, |member| member.namer.may_own(name)) {
            return self.waiting.push_back(request.clone());
        }
        let what = if list == List::Tools { "tool" } else { "prompt" };
        self.out.fail(request, code::INVALID_PARAMS, &format!("Unknown {what}: {name}"));
    }

    fn resource(&mut self, request: Message, path: &[&str]) {
        let Some(search) = self.resources.search(&request, path, &self.members) else {
            return self.out.fail(&request, code::INVALID_PARAMS, "Invalid params: the uri is missing");
        };
        if !search.is_certain && [List::Resources, List::Templates].into_iter().any(|list| self.awaits(list, |_| true))
        {
            return self.waiting.push_back(request);
        }
        self.search_on(search);
    }

    /// Asks the next server that may have the resource.
    pub(super) fn search_on(&mut self, mut search: Search) {
        let next = std::iter::from_fn(|| search.candidates.pop()).find_map(|key| self.place(key));
        match (next, search.first_error.take_if(|_| next.is_none())) {
            (Some(at), _) => self.members[at].relay(search.request.clone(), Pending::Resource(search), &mut self.out),
            (None, Some(error)) => self.out.host(error),
            (None, None) => self.out.fail(&search.request, RESOURCE_NOT_FOUND, "Resource not found"),
        }
    }

    /// Whether one of the members that `matters` picks is about to deliver this list.
    fn awaits(&self, list: List, matters: impl Fn(&Member) -> bool) -> bool {
        self.members.iter().any(|member| member.due(list).is_some_and(|due| self.now < due) && matters(member))
    }

    fn set_log_level(&mut self, request: &Message) {
        if !request.param_text(&["level"]).is_some_and(|level| LOG_LEVELS.contains(&&*level)) {
            return self.out.fail(request, code::INVALID_PARAMS, "Invalid params: the level is unknown");
        }
        let params = self.log_level.insert(request.params().unwrap_or("{}").to_owned());
        for member in self.members.iter_mut().filter(|member| member.has_capability("logging")) {
            member.ask("logging/setLevel", params, None, &mut self.out);
        }
        self.out.answer(request, "{}");
    }

    fn cancel(&mut self, id: &str, notice: &Message) {
        self.waiting.retain(|request| !has_id(request, id));
        self.cancel_confirmation(id);
        self.out.settle(id, None);
        for member in &mut self.members {
            if member.pending.remove(&Id::new(id)).is_some() {
                self.out.server(member.key, notice.clone());
            }
        }
    }
}
