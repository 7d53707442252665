//! The course: a [`Lesson`] is a lab with a goal and a few controls, `grade` judges a student's
//! file by it, and `server` gives each browser tab a run of its own.

mod controls;
mod grade;
mod hand_in;
mod lesson;
mod runs;
mod server;

use std::path::{Path, PathBuf};

pub use grade::Grade;
pub use hand_in::{Graded, Grader};
#[cfg(test)]
pub(crate) use lesson::Judgement;
pub(crate) use lesson::SPEEDS_NS;
pub use lesson::{Check, Lesson};
pub use server::serve;
use weir_config::Failure;
use weir_config::yaml::{Node, unknown_name};
use weir_runner::plan::Request;

macro_rules! lessons {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../../configs/lessons/", $name, ".yaml")))),*]
    };
}

/// Each built-in lesson's name and text, in order.
const LESSONS: &[(&str, &str)] = lessons![
    "loss",
    "pfc",
    "headroom",
    "dynamic-thresholds",
    "head-of-line",
    "victim-flow",
    "parking-lot",
    "ecn-before-pfc",
    "dcqcn",
    "sharing",
    "pause-storm",
    "deadlock",
    "credits",
    "spraying",
    "scheduled",
    "output-fifo",
    "algorithms",
];

/// The name and text of the built-in lesson with this name or number.
pub fn built_in(word: &str) -> Result<(&'static str, &'static str), Failure> {
    let by_number = word.parse().ok().and_then(|number: usize| LESSONS.get(number.checked_sub(1)?));
    by_number.or(LESSONS.iter().find(|(name, _)| *name == word)).copied().ok_or_else(|| {
        Failure::Input(unknown_name("lesson", word, LESSONS.iter().map(|(name, _)| *name)))
    })
}

/// A built-in lesson, a file, or the YAML files of a folder in the order of their names.
pub fn load(word: &str) -> Result<Vec<Lesson>, Failure> {
    let from_file = |path: &Path| {
        Lesson::load(&Request { lab: path.display().to_string(), ..Request::default() })
    };
    let path = Path::new(word);
    if path.is_dir() {
        yaml_files(path)?.iter().map(|file| from_file(file)).collect()
    } else if Request::is_a_file(word) {
        Ok(vec![from_file(path)?])
    } else {
        Ok(vec![from_text(built_in(word)?)?])
    }
}

fn yaml_files(folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let name = folder.display();
    let entries = folder.read_dir().map_err(|cause| Failure::Input(format!("{name}: {cause}")))?;
    let mut files: Vec<_> =
        entries.flatten().map(|entry| entry.path()).filter(|path| is_yaml(path)).collect();
    files.sort();
    if files.is_empty() {
        Err(Failure::Input(format!("{name} has no .yaml file")))
    } else {
        Ok(files)
    }
}

/// Not an editor's or a Mac's hidden copy.
fn is_yaml(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    !name.starts_with('.') && (name.ends_with(".yaml") || name.ends_with(".yml"))
}

pub fn built_in_lessons() -> Result<Vec<Lesson>, Failure> {
    LESSONS.iter().copied().map(from_text).collect()
}

fn from_text((name, text): (&str, &str)) -> Result<Lesson, Failure> {
    Lesson::new(name, Node::from_text(name, text)?, &Request::default())
}

/// The built-in labs that run in virtual time, with every control.
pub fn built_in_labs() -> Result<Vec<Lesson>, Failure> {
    let mut labs = Vec::new();
    for (name, text) in weir_runner::BUILT_IN {
        let document = Node::from_text(name, text)?;
        let runs_programs = |(_, entry): (_, &Node)| entry.get("run").is_some();
        if !document.get("traffic").is_some_and(|all| all.entries().any(runs_programs)) {
            labs.push(Lesson::new(name, document, &Request::default())?);
        }
    }
    Ok(labs)
}
