//! The files that commands write.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use weir_config::Failure;

/// Long work must not end in finding that its results have nowhere to go.
pub(super) fn check_writable(file: &Path) -> Result<(), Failure> {
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty());
    let opened = match fs::metadata(file) {
        // Opening a pipe would end its reader.
        Ok(kind) if !kind.is_file() && !kind.is_dir() => Ok(()),
        Ok(_) => fs::File::options().append(true).open(file).map(drop),
        Err(_) if folder.is_some_and(|folder| !folder.is_dir()) => Err(io::Error::other(format!(
            "there is no folder {}",
            folder.unwrap_or(file).display()
        ))),
        Err(_) => fs::File::create_new(file).and_then(|_| fs::remove_file(file)),
    };
    opened.map_err(|cause| Failure::Input(format!("cannot write {}: {cause}", file.display())))
}

/// Each can be written, and overwrites neither the lab nor another.
pub(super) fn check_outputs(outputs: &[&Option<PathBuf>], lab: &str) -> Result<(), Failure> {
    let mut taken = HashSet::new();
    for file in outputs.iter().copied().flatten() {
        check_writable(file)?;
        check_apart(file, lab)?;
        // A pipe or a device takes any number.
        let is_plain = file.is_file() || !file.exists();
        if is_plain && !taken.insert(std::path::absolute(file).ok()) {
            return Err(Failure::Input(format!("{} is named for two outputs", file.display())));
        }
    }
    Ok(())
}

fn check_apart(output: &Path, lab: &str) -> Result<(), Failure> {
    match (fs::canonicalize(output), fs::canonicalize(lab)) {
        (Ok(a), Ok(b)) if a == b => {
            Err(Failure::Input(format!("{} is the lab's own file", output.display())))
        }
        _ => Ok(()),
    }
}

pub(super) fn check_folder(folder: &Path) -> Result<(), Failure> {
    match folder.ancestors().find(|path| path.exists()).filter(|path| !path.is_dir()) {
        Some(file) => {
            Err(Failure::Input(format!("--csv names a folder, and {} is a file", file.display())))
        }
        None => Ok(()),
    }
}

pub(super) fn write(file: &Path, contents: io::Result<impl AsRef<[u8]>>) -> Result<(), Failure> {
    contents.and_then(|contents| fs::write(file, contents)).map_err(|cause| unwritten(file, &cause))
}

pub(super) fn unwritten(path: &Path, cause: &io::Error) -> Failure {
    Failure::Run(format!("{}: {cause}", path.display()))
}
