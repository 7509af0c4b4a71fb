//! Our private files: where they live, and how they are written and locked.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use ring::digest::{Context, SHA256};

pub const HOME_VARIABLE: &str = "MIND_ELIXIR_MCP_HOME";

/// Tells a `serve` which others it runs inside, however they started it.
pub const PARENTS_VARIABLE: &str = "MIND_ELIXIR_MCP_PARENTS";

/// The one folder that holds all that we store. It may not exist yet.
pub fn home() -> io::Result<PathBuf> {
    if let Some(folder) = std::env::var_os(HOME_VARIABLE).filter(|folder| !folder.is_empty()) {
        return std::path::absolute(folder);
    }
    let platform = etcetera::base_strategy::choose_native_strategy().map_err(io::Error::other)?;
    // On macOS the configuration folder is for property lists.
    let base = if cfg!(target_os = "macos") { platform.data_dir() } else { platform.config_dir() };
    Ok(base.join(env!("CARGO_PKG_NAME")))
}

/// A name for a file that stands for `parts` and reveals none of them.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hash = Context::new(&SHA256);
    for part in parts {
        hash.update(&(part.as_ref().len() as u64).to_le_bytes());
        hash.update(part.as_ref());
    }
    hash.finish().as_ref().iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

/// Replaces a file in one step, so that a reader, or a crash, finds the old content or the new.
///
/// A new file is private to the user. An existing one keeps its owner and permissions, and a link stays a link.
pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let target = follow_links(path);
    let mut file = tempfile::NamedTempFile::new_in(make_parent(&target)?)?;
    file.write_all(content)?;
    if let Ok(old) = fs::metadata(&target) {
        // Under sudo, the file would become root's.
        #[cfg(unix)]
        fchown(file.as_file(), Some(old.uid()), Some(old.gid())).ok();
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_data()?;
    file.persist(&target)?;
    Ok(())
}

/// Opens a private file for appending, or to hold a [`File::lock`], which the system frees when its holder dies.
pub fn open(path: &Path) -> io::Result<File> {
    make_parent(path)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.read(true).append(true).create(true).open(path)
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> PathBuf {
    let next = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(40).last().unwrap_or_default()
}

fn make_parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(parent)?;
    Ok(parent)
}
