//! Rows of text under headings, for a terminal or a page.

#[derive(Debug)]
pub struct Column {
    pub heading: String,
    /// It is aligned right.
    pub is_numeric: bool,
}

impl Column {
    pub fn text(heading: &str) -> Self {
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
