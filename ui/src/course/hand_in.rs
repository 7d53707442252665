//! Grades what students hand in: the whole course as one file, or one lesson's lab.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use weir_config::Failure;
use weir_config::switch::check_version;
use weir_config::yaml::{Node, unknown_name};
use weir_runner::results::csv_cell;

use super::{Grade, Lesson};

/// What the page's "Hand in" saves.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HandIn {
    version: Option<u32>,
    student: Option<String>,
    lessons: IndexMap<String, Work>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Work {
    set: Vec<String>,
    hints: u32,
    used_solution: bool,
}

/// One file's answer to one lesson.
#[derive(Debug, Default, Serialize)]
pub struct Graded {
    pub file: String,
    /// Why the file could not be read.
    pub error: Option<String>,
    #[serde(flatten)]
    pub grade: Grade,
    pub lesson: Option<String>,
    /// Only a whole course's file has these three.
    pub student: Option<String>,
    pub hints: Option<u32>,
    pub used_solution: Option<bool>,
    /// False for a lesson that the student never changed.
    pub attempted: bool,
    /// The file does not have the lesson at all, as one from "Hand in" would.
    pub missing: bool,
    /// What is odd about the file, though it could be graded.
    pub remarks: Vec<String>,
}

pub struct Grader<'a> {
    lessons: &'a [Lesson],
    /// Many students arrive at the same settings.
    known: HashMap<(usize, Vec<String>), Grade>,
    /// The first file of each student.
    students: HashMap<String, String>,
}

impl<'a> Grader<'a> {
    pub fn new(lessons: &'a [Lesson]) -> Self {
        Self { lessons, known: HashMap::new(), students: HashMap::new() }
    }

    /// The files among `paths` and in their folders, and then those in the folders that are no
    /// answers.
    pub fn files(paths: &[PathBuf]) -> Result<[Vec<PathBuf>; 2], Failure> {
        let [mut answers, mut skipped] = [Vec::new(), Vec::new()];
        for path in paths {
            if !path.is_dir() {
                answers.push(path.clone());
                continue;
            }
            let (own, others): (Vec<_>, Vec<_>) =
                files_under(path)?.into_iter().partition(|file| may_be_yaml(file));
            if own.is_empty() {
                return Err(Failure::Input(format!("{} has no .yaml file", path.display())));
            }
            answers.extend(own);
            skipped.extend(others);
        }
        Ok([answers, skipped])
    }

    /// A row for each lesson that is being graded.
    pub fn grade(&mut self, path: &Path) -> Result<Vec<Graded>, Failure> {
        let (document, file) = (Node::from_file(path)?, path.display().to_string());
        if document.get("lessons").is_none() {
            let [lesson] = self.lessons else {
                return Err(Failure::Input(format!(
                    "{file} has no `lessons`, so it is not a whole course's file; name the lesson \
                     that it answers"
                )));
            };
            let (grade, lesson) = (lesson.grade(document)?, Some(lesson.name.clone()));
            return Ok(vec![Graded { file, grade, lesson, attempted: true, ..Graded::default() }]);
        }
        let HandIn { version, student, lessons: works } = document.read()?;
        check_version(version, &document)?;
        let names = || self.lessons.iter().map(|lesson| lesson.name.as_str());
        let unknown = works
            .keys()
            .filter(|name| self.lessons.len() > 1 && names().all(|known| known != *name));
        let mut remarks: Vec<_> =
            unknown.map(|name| unknown_name("lesson", name, names())).collect();
        if let Some(student) = &student {
            let first = self.students.entry(student.trim().to_lowercase()).or_insert(file.clone());
            if *first != file {
                remarks.push(format!("{first} names the same student"));
            }
        }
        let mut rows = Vec::new();
        for (index, lesson) in self.lessons.iter().enumerate() {
            let work = works.get(&lesson.name);
            let set = work.map(|work| work.set.clone()).unwrap_or_default();
            let attempted = !set.is_empty();
            let grade = match self.known.get(&(index, set.clone())) {
                _ if !attempted => Grade::default(),
                Some(grade) => grade.clone(),
                None => lesson.grade_changes(set.clone())?,
            };
            self.known.insert((index, set), grade.clone());
            rows.push(Graded {
                file: file.clone(),
                error: None,
                grade,
                lesson: Some(lesson.name.clone()),
                student: student.clone(),
                hints: Some(work.map_or(0, |work| work.hints)),
                used_solution: Some(work.is_some_and(|work| work.used_solution)),
                attempted,
                missing: work.is_none(),
                remarks: remarks.clone(),
            });
        }
        Ok(rows)
    }

    /// A row for each file, and a column for each lesson.
    pub fn csv(&self, files: &[Vec<Graded>]) -> io::Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let mut write = |cells: Vec<&str>| {
            writer.write_record(cells.into_iter().map(|text| csv_cell(&text.into())))
        };
        let names = self.lessons.iter().map(|lesson| lesson.name.as_str());
        write(
            ["file", "student", "solved", "with_solution"]
                .into_iter()
                .chain(names)
                .chain(["error"])
                .collect(),
        )?;
        for rows in files {
            let Some(first) = rows.first() else { continue };
            let mut outcomes: Vec<_> = rows.iter().map(Graded::outcome).collect();
            outcomes.resize(self.lessons.len(), "");
            let [solved, helped] = ["solved", "with solution"].map(|word| {
                outcomes.iter().filter(|&&outcome| outcome == word).count().to_string()
            });
            let start =
                vec![&*first.file, first.student.as_deref().unwrap_or(""), &solved, &helped];
            let refusals = rows.iter().flat_map(|row| &row.grade.refusals);
            let faults = first.error.iter().chain(&first.remarks).chain(refusals);
            let faults: Vec<_> = faults.filter_map(|text| text.lines().next()).collect();
            write([start, outcomes, vec![&faults.join("; ")]].concat())?;
        }
        String::from_utf8(writer.into_inner().map_err(|error| error.into_error())?)
            .map_err(io::Error::other)
    }
}

impl Graded {
    /// The row of a file that cannot be graded, with its student's name if that can be read.
    pub fn unreadable(path: &Path, failure: &Failure) -> Self {
        let student = Node::from_file(path).ok().and_then(|file| file.get("student")?.read().ok());
        let (file, error) = (path.display().to_string(), Some(failure.to_string()));
        Self { file, error, student, ..Self::default() }
    }

    pub fn outcome(&self) -> &'static str {
        match (self.grade.passed, self.used_solution) {
            _ if self.error.is_some() => "",
            _ if self.missing => "missing",
            _ if !self.attempted => "not tried",
            (true, Some(true)) => "with solution",
            (true, _) => "solved",
            _ if self.grade.refusals.is_empty() => "not solved",
            _ => "refused",
        }
    }
}

/// Course sites export a folder for each student. Hidden files are an editor's or a Mac's copies.
fn files_under(folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let unreadable = |cause| Failure::Input(format!("{}: {cause}", folder.display()));
    let mut files = Vec::new();
    for entry in folder.read_dir().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        if entry.file_name().to_string_lossy().starts_with('.') {
            continue;
        }
        match entry.file_type().map_err(unreadable)?.is_dir() {
            true => files.extend(files_under(&entry.path())?),
            false => files.push(entry.path()),
        }
    }
    files.sort();
    Ok(files)
}

/// Notepad adds `.txt`, and an upload may lose the extension.
fn may_be_yaml(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    matches!(&*extension, "yaml" | "yml" | "txt" | "")
}
