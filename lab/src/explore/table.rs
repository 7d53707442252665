//! Rows of text under headings, for a terminal or a page.

use quick_xml::escape::escape;

#[derive(Debug)]
pub struct Column {
    pub heading: String,
    /// It is aligned right.
    pub is_numeric: bool,
}

impl Column {
    pub(crate) fn text(heading: &str) -> Self {
        Self { heading: heading.into(), is_numeric: false }
    }

    pub(crate) fn numeric(heading: &str) -> Self {
        Self { heading: heading.into(), is_numeric: true }
    }
}

#[derive(Debug)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn html(&self) -> String {
        let cell = |tag: &str, column: &Column, text: &str| {
            let class = if column.is_numeric { " class=\"number\"" } else { "" };
            format!("<{tag}{class}>{}</{tag}>", escape(text))
        };
        let head: String = self.columns.iter().map(|it| cell("th", it, &it.heading)).collect();
        let row = |row: &Vec<String>| {
            let cells = self.columns.iter().zip(row).map(|(column, text)| cell("td", column, text));
            format!("<tr>{}</tr>\n", cells.collect::<String>())
        };
        let body: String = self.rows.iter().map(row).collect();
        format!("<table>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}</tbody>\n</table>\n")
    }
}
