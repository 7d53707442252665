//! A distribution of flow sizes, as a CDF that is linear between its points.

use weir_config::yaml::{Error, Node, Origin, read_text};
use weir_pipeline::units::Bytes;
use weir_quantity::{FromText, Ratio};

#[derive(Debug, PartialEq)]
pub(crate) struct Sizes {
    /// Sizes, each with the share of flows that are no larger. The shares rise to 1.
    points: Vec<(f64, f64)>,
    /// The bytes that a size counts, unless the file is of a form that is kept in packets too.
    unit: Option<u64>,
}

impl Sizes {
    /// Reads a list of `[size, percent]`, or the file that `node` names.
    pub(crate) fn read(node: &Node) -> Result<Self, Error> {
        let Some(name) = node.as_str() else {
            let rows = node.read::<Vec<Vec<String>>>()?;
            let rows = rows.iter().map(|row| row.iter().map(String::as_str).collect());
            return Self::from_rows((1..).zip(rows))
                .map_err(|(row, message)| node.error(&[], format!("row {row}: {message}")));
        };
        let path = node.origin.resolve(name);
        let text = read_text(&path).map_err(|error| error.or_at(&node.origin))?;
        Self::from_text(&text)
            .map_err(|(line, message)| Error::new(format!("{}:{line}: {message}", path.display())))
    }

    /// Lines of a size and a percentage. Headings may stand above them, and `#` starts a comment.
    ///
    /// ns-2's files have a column between the two. Homa's start with their mean, and have only the
    /// sizes that they list.
    fn from_text(text: &str) -> Result<Self, (usize, String)> {
        let rows =
            (1..).zip(text.lines().map(weir_quantity::fields)).filter(|(_, row)| !row.is_empty());
        let is_heading = |(_, row): &(usize, Vec<&str>)| {
            row.iter()
                .any(|field| !field.starts_with(|c: char| c.is_ascii_digit() || ".-+".contains(c)))
        };
        let mut rows = rows.skip_while(is_heading).peekable();
        let has_mean = rows.next_if(|(_, row)| row.len() == 1).is_some();
        let has_three = rows.peek().is_some_and(|(_, row)| row.len() == 3);
        let mut sizes = Self::from_rows(rows.map(|(line, row)| match row[..] {
            [size, _, share] if has_three => (line, vec![size, share]),
            _ if has_three => (line, Vec::new()),
            _ => (line, row),
        }))?;
        if has_mean {
            let below = [0.0].into_iter().chain(sizes.points.iter().map(|point| point.1));
            let steps =
                sizes.points.iter().zip(below).flat_map(|(&top, below)| [(top.0, below), top]);
            sizes.points = steps.collect();
        }
        Ok(Self { unit: sizes.unit.filter(|_| !has_mean && !has_three), ..sizes })
    }

    pub(super) fn in_unit(self, unit: Option<Bytes>) -> Result<Self, &'static str> {
        let unit = unit.map(|unit| unit.0).or(self.unit).ok_or(
            "files of this form count packets in some simulators and bytes in others; give the \
             entry `unit: 1B`, or a packet's payload as in `unit: 1460B`",
        )?;
        Ok(Self { unit: Some(unit), ..self })
    }

    fn from_rows<'a>(
        rows: impl Iterator<Item = (usize, Vec<&'a str>)>,
    ) -> Result<Self, (usize, String)> {
        let (mut points, mut last_line) = (Vec::<(f64, f64)>::new(), 1);
        for (line, row) in rows {
            let [size, share] = row[..] else {
                return Err((
                    line,
                    "expected a size and the percentage of flows up to that size".into(),
                ));
            };
            let size = Bytes::from_text(size).map_err(|message| (line, message))?.0 as f64;
            let share = Ratio::from_text(share).map_err(|message| (line, message))?.0;
            if points.last().is_some_and(|last| size < last.0 || share < last.1) {
                return Err((
                    line,
                    "sizes and shares must not fall from one row to the next".into(),
                ));
            }
            points.push((size, share));
            last_line = line;
        }
        // Either scale is in use, and the last row tells which.
        let whole = points.last().filter(|last| last.0 > 0.0).map_or(0.0, |last| last.1);
        if ![1.0, 100.0].iter().any(|scale| (whole / scale - 1.0).abs() < 1e-3) {
            return Err((
                last_line,
                "the last row must have a size above 0 and reach 100 (or 1)".into(),
            ));
        }
        let points = points.into_iter().map(|(size, share)| (size, share / whole)).collect();
        Ok(Self { points, unit: Some(1) })
    }

    /// The list that reads as these sizes.
    pub(crate) fn rows(&self, origin: &Origin) -> Node {
        let row = |&(size, share): &(f64, f64)| {
            Node::list([size, share].map(|number| Node::scalar(number, origin)), origin)
        };
        Node::list(self.points.iter().map(row), origin)
    }

    pub(super) fn mean(&self) -> f64 {
        let between = self
            .points
            .windows(2)
            .map(|pair| (pair[0].0 + pair[1].0) / 2.0 * (pair[1].1 - pair[0].1));
        (self.points[0].0 * self.points[0].1 + between.sum::<f64>()).max(1.0)
            * self.unit.unwrap_or(1) as f64
    }

    pub(super) fn draw(&self, random: &mut fastrand::Rng) -> u64 {
        let share = random.f64();
        let above =
            self.points.partition_point(|point| point.1 <= share).min(self.points.len() - 1);
        let (low, high) = (self.points[above.saturating_sub(1)], self.points[above]);
        let along = if above == 0 { 0.0 } else { (share - low.1) / (high.1 - low.1) };
        ((low.0 + along * (high.0 - low.0)).round() as u64)
            .max(1)
            .saturating_mul(self.unit.unwrap_or(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_have_the_mean_of_the_trapezoids() {
        let sizes = Sizes::from_text("0 0\n1000 50\n9000 100").unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let drawn = (0..100_000).map(|_| sizes.draw(&mut random)).sum::<u64>() as f64 / 1e5;
        assert_eq!(sizes.mean(), 2750.0);
        assert!((drawn - 2750.0).abs() < 40.0, "{drawn}");
    }

    #[test]
    fn files_as_people_save_them_read_the_same() {
        let clean = Sizes::from_text("0 0\n1000 50\n9000 100\n");
        for text in [
            "bytes,percent\r\n0,0\r\n1000,50.0\r\n\r\n9000,100",
            "# sizes\n0\t0\n1KB\t0.5 # half\n9e3\t1",
            "0;0%\n1000;50%\n9000;100%",
        ] {
            assert_eq!(Sizes::from_text(text), clean, "{text}");
        }
        assert_eq!(Sizes::from_text("0 0\n\n1000 50\n900 100").unwrap_err().0, 4);
        assert_eq!(Sizes::from_text("0 0\n1000 50").unwrap_err().0, 2);
    }
}
