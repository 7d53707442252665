//! `weir learn` and `weir lab open`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;
use serde_json::json;
use weir_control::Failure;
use weir_control::http::{Door, Guard};
use weir_control::yaml::Node;
use weir_lab::Mode;
use weir_lab::course::{self, Grade, Lesson};

use super::{Outcome, lab};
use crate::arguments::learn::{Hosting, LabOpen, Learn};
use crate::{print, signals};

pub(super) fn run(arguments: &Learn) -> Outcome {
    let Learn { lesson: word, json, .. } = arguments;
    if let (true, Some(word)) = (arguments.show, word) {
        let text = course::built_in(word).map_err(|unknown| match Path::new(word).exists() {
            true => {
                Failure::Input(format!("--show prints a built-in lesson, and `{word}` is a path"))
            }
            false => unknown,
        });
        print::line(text?.1.trim_end());
        return Ok(ExitCode::SUCCESS);
    }
    let mut lessons = word.as_deref().map_or_else(course::built_in_lessons, course::load)?;
    if arguments.list {
        list(&lessons, *json);
    } else if arguments.solution {
        print::line(only(&lessons)?.solution_yaml()?.trim_end());
    } else if !arguments.grade.is_empty() {
        return grade(only(&lessons)?, &arguments.grade, *json);
    } else {
        let first = word.as_ref().and(only(&lessons).ok()).map(|lesson| lesson.id.clone());
        if word.as_deref().is_none_or(|word| !Path::new(word).exists()) {
            lessons = course::built_in_lessons()?;
            lessons.extend(course::built_in_labs()?);
        }
        serve(lessons, first, &arguments.hosting, *json)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn open(LabOpen { choice, hosting }: &LabOpen) -> Outcome {
    let lab = Lesson::load(&lab::request(choice, Mode::Virtual))?;
    let first = Some(lab.id.clone());
    serve(vec![lab], first, hosting, false).map(|()| ExitCode::SUCCESS)
}

fn only(lessons: &[Lesson]) -> Result<&Lesson, Failure> {
    let [lesson] = lessons else {
        return Err(Failure::Input("name one lesson, not a folder".into()));
    };
    Ok(lesson)
}

fn serve(
    lessons: Vec<Lesson>,
    first: Option<String>,
    hosting: &Hosting,
    json: bool,
) -> Result<(), Failure> {
    let (is_stopped, guard) = (signals::flag()?, Guard::without_token(&hosting.allow_host));
    let door = Door::open(hosting.listen.as_deref().unwrap_or("0"), guard)?;
    let url = door.url(first.as_deref());
    if json {
        print::line(json!({"url": url}));
    } else {
        print::line(format_args!("ready: open {url} in a browser; Ctrl-C stops it"));
    }
    course::serve(lessons, door, &is_stopped)
}

fn list(lessons: &[Lesson], json: bool) {
    let numbered = (1..).zip(lessons);
    if json {
        let row = |(number, it): (u32, &Lesson)| json!({"number": number, "name": it.name, "title": it.title, "description": it.description});
        print::json(&numbered.map(row).collect::<Vec<_>>());
    } else {
        let rows =
            numbered.map(|(number, it)| [number.to_string(), it.name.clone(), it.title.clone()]);
        print::line(print::table([">#", "Lesson", "Title"], rows));
    }
}

#[derive(Serialize)]
struct Graded {
    file: String,
    /// Why it could not be read.
    error: Option<String>,
    #[serde(flatten)]
    grade: Grade,
}

/// One unreadable file does not keep the others from their grades.
fn grade(lesson: &Lesson, files: &[PathBuf], json: bool) -> Outcome {
    let (mut rows, mut status) = (Vec::new(), 0);
    for file in files {
        let graded = Node::from_file(file).map_err(Failure::from).and_then(|it| lesson.grade(it));
        let (grade, error) = match graded {
            Ok(grade) => (grade, None),
            Err(failure) => (Grade::default(), Some(failure)),
        };
        status = status.max(error.as_ref().map_or(u8::from(!grade.passed), Failure::exit_status));
        match &error {
            Some(failure) => print::note(format_args!("error: {failure}")),
            None if !json => print::line(describe(file, &grade)),
            None => {}
        }
        let (file, error) = (file.display().to_string(), error.map(|it| it.to_string()));
        rows.push(Graded { file, error, grade });
    }
    if json {
        print::json(&rows);
    }
    Ok(ExitCode::from(status))
}

fn describe(file: &Path, grade: &Grade) -> String {
    let verdict = if grade.passed { "meets the goal" } else { "does not meet the goal" };
    let set = grade.set.iter().map(|assignment| format!("  sets     {assignment}"));
    let refusals = grade.refusals.iter().map(|refusal| format!("  refused  {refusal}"));
    let checks = grade.checks.iter().map(|course::Check { goal, verdict }| {
        let word = if verdict.passed { "met    " } else { "NOT MET" };
        format!("  {word}  {goal}: {} (needs {})", verdict.actual, verdict.expected)
    });
    let lines = [format!("{}: {verdict}", file.display())].into_iter().chain(set).chain(refusals);
    lines.chain(checks).collect::<Vec<_>>().join("\n")
}
