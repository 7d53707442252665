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

use super::{Grade, Lesson, yaml_files};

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
}

pub struct Grader<'a> {
    lessons: &'a [Lesson],
    /// Many students arrive at the same settings.
    known: HashMap<(usize, Vec<String>), Grade>,
}

impl<'a> Grader<'a> {
    pub fn new(lessons: &'a [Lesson]) -> Self {
        Self { lessons, known: HashMap::new() }
    }

    /// The files among `paths`, and the YAML files of the folders.
    pub fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
        let each =
            paths.iter().map(|it| if it.is_dir() { yaml_files(it) } else { Ok(vec![it.clone()]) });
        Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// A row for each lesson that is being graded.
    pub fn grade(&mut self, path: &Path) -> Result<Vec<Graded>, Failure> {
        let (document, file) = (Node::from_file(path)?, path.display().to_string());
        if document.get("lessons").is_none() {
            let [lesson] = self.lessons else {
                return Err(Failure::Input(format!(
                    "{file} has no `lessons`, so it is not a whole course's file; name the lesson that it answers"
                )));
            };
            let (grade, lesson) = (lesson.grade(document)?, Some(lesson.name.clone()));
            return Ok(vec![Graded { file, grade, lesson, attempted: true, ..Graded::default() }]);
        }
        let HandIn { version, student, lessons: works } = document.read()?;
        check_version(version, &document)?;
        let names = || self.lessons.iter().map(|lesson| lesson.name.as_str());
        if let Some(name) = works.keys().find(|name| names().all(|it| it != *name))
            && self.lessons.len() > 1
        {
            return Err(document
                .error(&["lessons", name], unknown_name("lesson", name, names()))
                .into());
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
            write([start, outcomes, vec![first.error.as_deref().unwrap_or("")]].concat())?;
        }
        String::from_utf8(writer.into_inner().map_err(|it| it.into_error())?)
            .map_err(io::Error::other)
    }
}

impl Graded {
    pub fn outcome(&self) -> &'static str {
        match (self.grade.passed, self.used_solution) {
            _ if self.error.is_some() => "",
            _ if !self.attempted => "not tried",
            (true, Some(true)) => "with solution",
            (true, _) => "solved",
            _ if self.grade.refusals.is_empty() => "not solved",
            _ => "refused",
        }
    }
}
