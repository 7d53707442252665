//! Writes the running settings to the switch's file, all at once or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use weir_config::Failure;
use weir_config::switch::{Difference, Document};
use weir_config::yaml::{Node, read_text, to_yaml};

use super::Daemon;

#[derive(Debug, Deserialize, Serialize)]
pub struct Saved {
    pub file: PathBuf,
    /// False if the file had the running settings already, and was left alone.
    pub written: bool,
    pub changes: Vec<Difference>,
    /// Where the old text now is, if it had comments or a layout of its own.
    pub backup: Option<PathBuf>,
}

impl Daemon {
    /// Names the file that the settings came from.
    pub fn set_file(&mut self, file: Option<PathBuf>) {
        self.file = file;
    }

    pub fn save(&self) -> Result<Saved, Failure> {
        let none = "this switch was started without a file; `weir show config` prints one";
        let named = self.file.as_ref().ok_or_else(|| Failure::Input(none.into()))?;
        let saved = save(&self.document, named)?;
        if saved.written {
            log::info!("saved the settings to {}", saved.file.display());
        }
        Ok(saved)
    }
}

fn save(running: &Document, named: &Path) -> Result<Saved, Failure> {
    let fail = |cause| Failure::Machine(format!("cannot save to {}: {cause}", named.display()));
    // A link stays a link.
    let file = fs::canonicalize(named).map_err(fail)?;
    if !file.is_file() {
        return Err(fail(io::Error::other("it is not a regular file")));
    }
    let text = read_text(&file).ok();
    let tree = text.clone().and_then(|text| Node::from_text_of(named, text).ok());
    let stored = tree.and_then(|tree| Document::new(vec![tree]).ok());
    let changes = stored.as_ref().map(|stored| stored.differences(running));
    let written = changes.as_ref().is_none_or(|changes| !changes.is_empty());
    let is_as_weir_wrote = stored.is_some_and(|stored| text == Some(to_yaml(&stored.own())));
    let backup = (written && !is_as_weir_wrote).then(|| file.with_added_extension("bak"));
    if let Some(backup) = &backup {
        fs::read(&file).and_then(|old| replace(backup, &old, &file)).map_err(fail)?;
    }
    if written {
        replace(&file, to_yaml(&running.own()).as_bytes(), &file).map_err(fail)?;
    }
    Ok(Saved { file, written, changes: changes.unwrap_or_default(), backup })
}

/// The new file has the owner and the mode of `model`.
fn replace(path: &Path, bytes: &[u8], model: &Path) -> io::Result<()> {
    let (directory, model) = (path.parent().unwrap_or(path), fs::metadata(model)?);
    let mut new = NamedTempFile::new_in(directory)?;
    new.write_all(bytes)?;
    new.as_file().set_permissions(model.permissions())?;
    // Only a privileged switch can give a file away.
    let _ = fchown(&new, Some(model.uid()), Some(model.gid()));
    new.as_file().sync_all()?;
    new.persist(path)?;
    File::open(directory)?.sync_all()
}
