//! `weir learn` and `weir lab open`

use std::path::Path;
use std::process::ExitCode;

use serde_json::json;
use weir_config::Failure;
use weir_config::yaml::printable;
use weir_http::{Guard, TcpEndpoint};
use weir_runner::Mode;
use weir_ui::course::{self, Grade, Graded, Grader, Lesson};

use super::{Outcome, files, lab};
use crate::arguments::learn::{Hosting, LabOpen, Learn};
use crate::{print, signals};

/// Apart, so that an open lab does not take the port at which a browser has kept the course.
const COURSE_PORT: u16 = 9470;
const LAB_PORT: u16 = 9480;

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
        return grade(&lessons, arguments);
    } else {
        let first = word.as_ref().and(only(&lessons).ok()).map(|lesson| lesson.id.clone());
        if word.as_deref().is_none_or(|word| !Path::new(word).exists()) {
            lessons = course::built_in_lessons()?;
            lessons.extend(course::built_in_labs()?);
        }
        serve(lessons, first, (&arguments.hosting, COURSE_PORT), *json)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn open(LabOpen { choice, hosting }: &LabOpen) -> Outcome {
    let lab = Lesson::load(&lab::request(choice, Mode::Virtual))?;
    let first = Some(lab.id.clone());
    serve(vec![lab], first, (hosting, LAB_PORT), false).map(|()| ExitCode::SUCCESS)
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
    (hosting, usual_port): (&Hosting, u16),
    json: bool,
) -> Result<(), Failure> {
    let (is_stopped, guard) = (signals::flag()?, Guard::without_token(&hosting.allow_host));
    let endpoint = match &hosting.listen {
        Some(address) => TcpEndpoint::open(address, guard)?,
        None => TcpEndpoint::open_near(usual_port, guard)?,
    };
    if hosting.listen.is_none() && endpoint.address.port() != usual_port {
        print::note(format_args!(
            "note: port {usual_port} is taken, and a browser shows the work that it kept there \
             only there"
        ));
    }
    let url = endpoint.url(first.as_deref());
    if json {
        print::line(json!({"url": url}));
    } else {
        print::line(format_args!("ready: open {url} in a browser; Ctrl-C stops it"));
    }
    course::serve(lessons, endpoint, &is_stopped)
}

fn list(lessons: &[Lesson], json: bool) {
    let numbered = (1..).zip(lessons);
    if json {
        let row = |(number, lesson): (u32, &Lesson)| {
            let Lesson { name, title, description, .. } = lesson;
            json!({"number": number, "name": name, "title": title, "description": description})
        };
        print::json(&numbered.map(row).collect::<Vec<_>>());
    } else {
        let rows = numbered.map(|(number, lesson)| {
            [number.to_string(), lesson.name.clone(), lesson.title.clone()]
        });
        print::line(print::table([">#", "Lesson", "Title"], rows));
    }
}

/// One unreadable file does not keep the others from their grades.
fn grade(lessons: &[Lesson], arguments: &Learn) -> Outcome {
    let [paths, skipped] = Grader::files(&arguments.grade)?;
    for path in skipped {
        print::note(format_args!(
            "note: {} is not graded, since it is not named as YAML",
            path.display()
        ));
    }
    for path in &paths {
        files::check_outputs(&[&arguments.csv], &path.to_string_lossy())?;
    }
    let (mut grader, mut graded, mut status) = (Grader::new(lessons), Vec::new(), 0);
    for path in &paths {
        let rows = grader.grade(path).unwrap_or_else(|failure| {
            print::note(format_args!("error: {failure}"));
            status = status.max(failure.exit_status());
            vec![Graded::unreadable(path, &failure)]
        });
        for remark in rows.first().into_iter().flat_map(|row| &row.remarks) {
            print::note(format_args!("note: {}: {}", path.display(), printable(remark)));
        }
        status = status.max(rows.iter().any(|row| !row.grade.passed).into());
        match &rows[..] {
            [Graded { error: Some(_), .. }] => {}
            _ if arguments.json => {}
            [row] => print::line(describe(path, &row.grade)),
            _ => print::line(summarise(path, &rows)),
        }
        graded.push(rows);
    }
    if arguments.json {
        print::json(&Vec::from_iter(graded.iter().flatten()));
    }
    if let Some(file) = &arguments.csv {
        files::write(file, grader.csv(&graded))?;
    }
    Ok(ExitCode::from(status))
}

fn summarise(file: &Path, rows: &[Graded]) -> String {
    let student = rows[0].student.as_deref().map(|name| format!(" ({})", printable(name)));
    let met = rows.iter().filter(|row| row.grade.passed).count();
    let mut text = format!(
        "{}{}: meets {met} of {} goals",
        file.display(),
        student.unwrap_or_default(),
        rows.len()
    );
    for row in rows.iter().filter(|row| row.outcome() != "solved") {
        text += &format!("\n  {:13}  {}", row.outcome(), row.lesson.as_deref().unwrap_or_default());
        for refusal in &row.grade.refusals {
            text += &format!(": {refusal}");
        }
    }
    text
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
