//! What is kept for one server and entry name, and the locks through which processes share it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, sleep};
use tracing::debug;

use super::scopes::Scopes;
use super::web;
use crate::settings::{Settings, redacted};
use crate::state;

const VERSION: u64 = 1;
const RECORD: &str = "account.json";
const LOCK_POLL: Duration = Duration::from_millis(20);
/// Its holder makes one request at most.
const LOCK_PATIENCE: Duration = web::TIME_LIMIT.saturating_add(Duration::from_secs(5));

/// Milliseconds since 1970. Unlike an `Instant`, this goes on while a laptop sleeps.
pub type Moment = u64;

pub fn now() -> Moment {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis().try_into().unwrap_or(Moment::MAX))
}

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    version: u64,
    /// For people: the folder's name is a digest.
    pub server: String,
    pub grants: Vec<Grant>,
    pub registrations: Vec<Registration>,
    pub bindings: Vec<Binding>,
}

/// One sign-in, with all that a refresh needs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub issuer: String,
    pub token_endpoint: String,
    pub resource: String,
    pub client: Client,
    pub client_credentials: bool,
    /// What was asked for.
    pub scopes: Scopes,
    pub stepped_up: bool,
    pub signed_in_at: Moment,
    pub tokens: Tokens,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    pub renew_at: Option<Moment>,
    pub expires_at: Option<Moment>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    /// Only a secret from dynamic registration. The user's own is never stored.
    pub secret: Option<String>,
    pub method: AuthMethod,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AuthMethod {
    None,
    ClientSecretBasic,
    ClientSecretPost,
    PrivateKeyJwt,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Registration {
    pub issuer: String,
    pub client: Client,
    /// Of its redirect URI; `None` for the device flow.
    pub port: Option<u16>,
    /// All that it may ask for, if the issuer limits that.
    pub scopes: Option<Scopes>,
    pub expires_at: Option<Moment>,
}

/// The issuer that a client of the user's was first used with.
#[derive(Serialize, Deserialize)]
pub struct Binding {
    pub client_digest: String,
    pub issuer: String,
}

impl Tokens {
    pub fn is_live(&self) -> bool {
        self.expires_at.is_none_or(|end| now() < end)
    }

    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| now() >= time)
    }
}

pub struct Store {
    folder: PathBuf,
    server: String,
}

/// The record, which no other process changes until this is dropped.
pub struct Locked<'a> {
    pub record: Record,
    store: &'a Store,
    _lock: File,
}

impl Store {
    pub fn of(settings: &Settings) -> Result<Self> {
        let name = settings.name.as_deref().unwrap_or_default();
        let folder = state::home()?.join("oauth").join(state::digest([settings.url.as_str(), name]));
        Ok(Self { folder, server: format!("{} {name}", redacted(&settings.url)).trim_end().to_owned() })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn read(&self) -> Result<Record> {
        let path = self.path(RECORD);
        read(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    /// The records of every server, this one included.
    pub fn all(&self) -> impl Iterator<Item = Record> {
        let folders = self.folder.parent().and_then(|parent| fs::read_dir(parent).ok()).into_iter().flatten();
        folders.filter_map(|folder| read(&folder.ok()?.path().join(RECORD)).ok())
    }

    /// `None` while another process holds it.
    pub fn try_lock(&self, name: &str) -> Result<Option<File>> {
        let path = self.path(&format!("{name}.lock"));
        let attempt = state::open(&path).and_then(|file| match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        });
        attempt
            .with_context(|| format!("cannot lock {} ({} names another folder)", path.display(), state::HOME_VARIABLE))
    }

    pub async fn lock(&self) -> Result<Locked<'_>> {
        let lock = self.wait_for_lock().await?;
        Ok(Locked { record: self.read()?, store: self, _lock: lock })
    }

    async fn wait_for_lock(&self) -> Result<File> {
        let deadline = Instant::now() + LOCK_PATIENCE;
        while Instant::now() < deadline {
            match self.try_lock("account")? {
                Some(lock) => return Ok(lock),
                None => sleep(LOCK_POLL).await,
            }
        }
        bail!("another process has held the lock in {} for too long", self.folder.display())
    }

    /// Removes everything, what a killed writer left included, and returns whether there was a sign-in.
    pub async fn erase(&self) -> Result<bool> {
        if !self.folder.exists() {
            return Ok(false);
        }
        let _lock = self.wait_for_lock().await?;
        let was_signed_in = self.read().is_ok_and(|record| !record.grants.is_empty());
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            // A lock that is removed under its holder locks nothing.
            if path.extension().is_none_or(|extension| extension != "lock") {
                fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
            }
        }
        Ok(was_signed_in)
    }
}

impl Locked<'_> {
    pub fn save(&mut self) -> Result<()> {
        (self.record.version, self.record.server) = (VERSION, self.store.server.clone());
        let path = self.store.path(RECORD);
        state::write(&path, &serde_json::to_vec_pretty(&self.record)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

/// A damaged record counts as none, so that the next sign-in replaces it.
fn read(path: &Path) -> Result<Record> {
    let json: Value = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Record::default()),
        bytes => {
            serde_json::from_str(String::from_utf8_lossy(&bytes?).trim_start_matches('\u{feff}')).unwrap_or_default()
        }
    };
    ensure!(json["version"].as_u64().is_none_or(|version| version <= VERSION), "a later release wrote it");
    Ok(Record::deserialize(json).inspect_err(|_| debug!("{} is damaged", path.display())).unwrap_or_default())
}
