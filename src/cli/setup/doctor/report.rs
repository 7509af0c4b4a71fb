//! What `doctor` has found, one line a step, fit to be pasted into a bug report.

use serde::Serialize;

use crate::cli::print;
use crate::config::secrets::{self, MASK};
use crate::settings::Settings;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Note,
    Fail,
    Skip,
}

#[derive(Serialize)]
pub struct Finding {
    status: Status,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<String>,
}

impl Finding {
    pub fn new(status: Status, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), fix: None }
    }

    pub fn ok(detail: impl Into<String>) -> Self {
        Self::new(Status::Ok, detail)
    }

    pub fn fail(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Status::Fail, cause).with_fix(fix)
    }

    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}

#[derive(Serialize)]
struct Line {
    step: &'static str,
    #[serde(flatten)]
    finding: Finding,
}

pub struct Report {
    as_json: bool,
    lines: Vec<Line>,
    secrets: Vec<String>,
}

impl Report {
    pub fn new(as_json: bool) -> Self {
        Self { as_json, lines: Vec::new(), secrets: Vec::new() }
    }

    /// Hides the credentials in `settings` from now on: a server's error may repeat them.
    pub fn conceal(&mut self, settings: &Settings) {
        let headers = settings.headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        let query = settings.url.query_pairs().map(|(_, value)| value.into_owned());
        let values = headers.map(str::to_owned).chain(query).chain(settings.oauth.client_secret.clone());
        self.secrets.extend(values.filter(|value| value.len() >= 6));
    }

    /// Shows the line at once, since the next step may be slow. Returns `None` for a failure, to end the walk with `?`.
    pub fn add(&mut self, step: &'static str, mut finding: Finding) -> Option<()> {
        let detail = self.secrets.iter().fold(finding.detail, |text, secret| text.replace(secret, MASK));
        finding.detail = secrets::replace("", &detail, MASK);
        let status = finding.status;
        if !self.as_json {
            let mark = match status {
                Status::Ok => "ok",
                Status::Note => "note",
                Status::Fail => "FAIL",
                Status::Skip => "-",
            };
            let fix = finding.fix.as_ref().map(|fix| format!(" -> {fix}")).unwrap_or_default();
            print::line(format!("{mark:<6}{step:<16}{}{fix}", finding.detail));
        }
        self.lines.push(Line { step, finding });
        (status != Status::Fail).then_some(())
    }

    pub fn has(&self, step: &str) -> bool {
        self.lines.iter().any(|line| line.step == step)
    }

    /// Returns whether every step passed.
    pub fn finish(self) -> bool {
        let ok = self.lines.iter().all(|line| line.finding.status != Status::Fail);
        if self.as_json {
            print::json(format_args!("{:#}", serde_json::json!({"ok": ok, "steps": self.lines})));
        }
        ok
    }
}
