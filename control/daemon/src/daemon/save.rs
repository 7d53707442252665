//! Writes the running settings to the switch's file, all at once or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use weir_config::Failure;
use weir_config::switch::{Difference, Document};
use weir_config::yaml::{Node, to_yaml};

use super::Daemon;

#[derive(Debug, Deserialize, Serialize)]
pub struct Saved {
    pub file: PathBuf,
    /// False if the file had the running settings already, and was left alone.
    pub written: bool,
    pub changes: Vec<Difference>,
    /// Where the old text now is, unless this switch had written it.
    pub backup: Option<PathBuf>,
}

impl Daemon {
    /// Names the file that the settings came from.
    pub fn set_file(&mut self, file: Option<PathBuf>) {
        self.file = file;
    }

    /// Whether `save` has made the file the same as the settings that were running then.
    pub fn has_saved(&self) -> bool {
        self.saved_text.is_some()
    }

    pub fn save(&mut self) -> Result<Saved, Failure> {
        let none = "this switch was started without a file; `weir show config` prints one";
        let named = self.file.as_ref().ok_or_else(|| Failure::Input(none.into()))?;
        let own = self.document.own();
        let is_json = named.extension().is_some_and(|extension| extension == "json");
        let text = if is_json { format!("{own:#}\n") } else { to_yaml(&own) };
        let saved =
            save((&self.document, &text), named, self.saved_text.as_deref()).map_err(|cause| {
                let hint = match cause.kind() {
                    io::ErrorKind::ResourceBusy => {
                        "; in a container, mount its folder and not the file"
                    }
                    _ => "",
                };
                Failure::Machine(format!("cannot save to {}: {cause}{hint}", named.display()))
            })?;
        if saved.written {
            log::info!("saved the settings to {}", saved.file.display());
        }
        self.saved_text = Some(text);
        Ok(saved)
    }
}

/// Only the text that this switch `saved_before` is replaced with no copy kept.
fn save(
    (running, text): (&Document, &str),
    named: &Path,
    saved_before: Option<&str>,
) -> io::Result<Saved> {
    if !named.exists() {
        let file = path::absolute(named)?;
        replace(&file, text.as_bytes(), None)?;
        return Ok(Saved { file, written: true, changes: Vec::new(), backup: None });
    }
    // A link stays a link.
    let file = fs::canonicalize(named)?;
    let model = Some(fs::metadata(&file)?).filter(Metadata::is_file);
    let model = model.ok_or_else(|| io::Error::other("it is not a regular file"))?;
    let stored = Node::from_file(named).and_then(|tree| Document::new(vec![tree]));
    let changes = stored.ok().map(|stored| stored.differences(running));
    let (old, written) = (fs::read(&file)?, changes.as_ref().is_none_or(|all| !all.is_empty()));
    let mut names = (1..).map(|number| match number {
        1 => file.with_added_extension("bak"),
        _ => file.with_added_extension(format!("bak.{number}")),
    });
    let needs_backup = written && saved_before.map(str::as_bytes) != Some(&old);
    let backup =
        needs_backup.then(|| names.find(|name| name.symlink_metadata().is_err())).flatten();
    if let Some(backup) = &backup {
        replace(backup, &old, Some(&model))?;
    }
    if written {
        replace(&file, text.as_bytes(), Some(&model)).inspect_err(|_| {
            let _ = backup.as_ref().map(fs::remove_file);
        })?;
    }
    Ok(Saved { file, written, changes: changes.unwrap_or_default(), backup })
}

/// The new file has the owner and the mode of `model`.
fn replace(path: &Path, bytes: &[u8], model: Option<&Metadata>) -> io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    let mut new = NamedTempFile::new_in(directory)?;
    new.write_all(bytes)?;
    if let Some(model) = model {
        new.as_file().set_permissions(model.permissions())?;
        // Only a privileged switch can give a file away.
        let _ = fchown(&new, Some(model.uid()), Some(model.gid()));
    }
    new.as_file().sync_all()?;
    new.persist(path)?;
    File::open(directory)?.sync_all()
}
