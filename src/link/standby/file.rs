//! The catalogue on disk.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tracing::warn;

use super::catalogue::{Catalogue, Memory};
use crate::settings::Settings;
use crate::state;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<C> {
    format: u32,
    catalogue: C,
}

/// One file for each server and set of credentials.
pub struct CatalogueFile(Settings);

impl CatalogueFile {
    pub fn of(settings: &Settings) -> Self {
        Self(settings.clone())
    }

    /// How the names of a server's files start, whatever the credentials.
    fn prefix(&self) -> String {
        state::digest([self.0.name.as_deref().unwrap_or_default(), self.0.url.as_str()])
    }

    fn path(&self) -> io::Result<PathBuf> {
        let Settings { program, headers, oauth, .. } = &self.0;
        let mut identity: Vec<Vec<u8>> = Vec::new();
        identity.extend([&oauth.client_id, &oauth.scope].map(|part| part.clone().unwrap_or_default().into()));
        match program {
            Some(program) => {
                let cwd = program.cwd.as_deref().unwrap_or("".as_ref());
                identity.extend([program.command.clone().into(), cwd.as_os_str().as_encoded_bytes().into()]);
                identity.extend(program.args.iter().map(|arg| arg.clone().into()));
                let written = program.env.iter().filter(|(name, _)| name != state::PARENTS_VARIABLE);
                identity.extend(written.map(|(name, value)| format!("{name}={value}").into()));
            }
            None => {
                identity.extend(
                    headers.iter().map(|(name, value)| [name.as_ref(), b": ".as_slice(), value.as_bytes()].concat()),
                );
            }
        }
        Ok(folder()?.join(format!("{}-{}.json", self.prefix(), state::digest(identity))))
    }
}

impl Memory for CatalogueFile {
    /// A file that is missing, damaged or of another format is an empty catalogue.
    fn load(&self) -> Catalogue {
        let stored = self.path().and_then(std::fs::read).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        stored
            .filter(|stored: &Stored<_>| stored.format == FORMAT)
            .map(|stored| stored.catalogue)
            .filter(Catalogue::is_sound)
            .unwrap_or_default()
    }

    fn save(&self, catalogue: &Catalogue) {
        if let Err(error) = self
            .path()
            .and_then(|path| state::write(&path, &serde_json::to_vec(&Stored { format: FORMAT, catalogue })?))
        {
            warn!("cannot remember the server's lists: {error}");
        }
    }
}

/// The result of `initialize` that a server last gave, as JSON source.
pub fn remembered_greeting(settings: &Settings) -> Option<String> {
    CatalogueFile::of(settings).load().last_greeting().map(str::to_owned)
}

/// Removes what is remembered of a server.
pub fn forget(settings: &Settings) {
    let prefix = CatalogueFile::of(settings).prefix();
    for file in folder().and_then(std::fs::read_dir).into_iter().flatten().flatten() {
        if file.file_name().to_string_lossy().starts_with(&prefix) {
            std::fs::remove_file(file.path()).ok();
        }
    }
}

fn folder() -> io::Result<PathBuf> {
    Ok(state::home()?.join("catalogues"))
}
