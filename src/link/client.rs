//! A link used one request at a time, for commands.

use anyhow::{Context, Result, anyhow, bail};
use tokio::sync::mpsc;

use super::identity::{NEWEST_LEGACY_VERSION, own_info};
use super::{Link, List, Output, Role, Status};
use crate::jsonrpc::{Id, Kind, Message, code, json};
use crate::settings::Settings;
use crate::transport::Failure;
use crate::valve::Valve;

pub struct Client {
    link: Link,
    outputs: mpsc::UnboundedReceiver<Output>,
    greeting: String,
    trouble: Option<Failure>,
}

impl Client {
    /// Connects and shakes hands. With `settings.wait`, what it learns is remembered, but it does not wait.
    ///
    /// If the server is at fault, the error is a [`Failure`].
    pub async fn connect(settings: &Settings) -> Result<Self> {
        Self::start(settings, Role::Command { attended: true }).await
    }

    /// The same, but a sign-in that needs a person is a failure.
    pub async fn connect_unattended(settings: &Settings) -> Result<Self> {
        Self::start(settings, Role::Command { attended: false }).await
    }

    async fn start(settings: &Settings, role: Role) -> Result<Self> {
        let (sender, outputs) = mpsc::unbounded_channel();
        let link = Link::start(settings, role, Valve::default(), move |output| drop(sender.send(output)))?;
        let mut client = Self { link, outputs, greeting: String::new(), trouble: None };
        let info = own_info().to_string();
        let params = json::object([
            ("protocolVersion", &*json::quote(NEWEST_LEGACY_VERSION)),
            ("capabilities", "{}"),
            ("clientInfo", &info),
        ]);
        match client.result("initialize", &params).await {
            Ok(greeting) => client.greeting = greeting,
            Err(error) => {
                let error = client.trouble.take().map_or(error, Into::into);
                client.close().await;
                return Err(error);
            }
        }
        client.link.send(Message::notification("notifications/initialized", None));
        Ok(client)
    }

    /// The result of `initialize`, as JSON source.
    pub fn greeting(&self) -> &str {
        &self.greeting
    }

    /// The name of the transport, and the protocol version that the server speaks on it.
    pub async fn route(&self) -> (&'static str, String) {
        self.link.route().await
    }

    /// The reply, which may be an error. `params` is JSON source.
    pub async fn request(&mut self, method: &str, params: &str) -> Result<Message> {
        self.exchange(Message::request(Id::fresh().as_str(), method, params)).await
    }

    /// The reply's result, as JSON source.
    pub async fn result(&mut self, method: &str, params: &str) -> Result<String> {
        Ok(result_of(&self.request(method, params).await?)?.to_owned())
    }

    /// Every item of every page, as JSON source. A list that the server does not offer is empty.
    pub async fn list(&mut self, list: List) -> Result<Vec<String>> {
        let (mut items, mut cursor) = (Vec::new(), None);
        for _ in 0..List::MOST_PAGES {
            let reply = self.exchange(list.request(cursor.as_deref())).await?;
            if reply.error_code() == Some(code::METHOD_NOT_FOUND)
                || (reply.error().is_some() && !list.is_offered_by(&self.greeting))
            {
                break;
            }
            let page = result_of(&reply)?;
            items.extend(list.items(page).into_iter().map(str::to_owned));
            let next = List::next_cursor(page).map(str::to_owned);
            if next.is_none() || next == cursor {
                break;
            }
            cursor = next;
        }
        Ok(items)
    }

    pub async fn close(self) {
        self.link.close().await;
    }

    async fn exchange(&mut self, request: Message) -> Result<Message> {
        if request.kind() != Kind::Request {
            bail!("the parameters are not JSON");
        }
        self.link.send(request.clone());
        loop {
            let message = match self.outputs.recv().await.context("the link has closed")? {
                Output::Message(message) => message,
                Output::Status(Status::Down(failure)) => {
                    self.trouble = Some(failure);
                    continue;
                }
                Output::Status(_) => continue,
            };
            for part in message.parts() {
                match part.request_id() {
                    Some(id) if part.is("ping") => self.link.send(Message::success(id, "{}")),
                    Some(id) => self.link.send(Message::failure(id, code::METHOD_NOT_FOUND, "Method not found")),
                    None if part.id() == request.id() => return Ok(part.clone()),
                    None => {}
                }
            }
        }
    }
}

fn result_of(reply: &Message) -> Result<&str> {
    reply.result().ok_or_else(|| anyhow!("{}", reply.error_message().unwrap_or(reply.text().into())))
}
