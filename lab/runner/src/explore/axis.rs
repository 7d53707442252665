//! One setting and the values that it takes: `KEY=a,b,c` or `KEY=LOW..HIGH`.

use indexmap::IndexSet;
use serde::Serialize;
use weir_config::Failure;
use weir_config::yaml::{Node, Value, inline, split_path};

use super::range;

const FORM: &str = "write KEY=a,b,c or KEY=LOW..HIGH, as in link.speed=25G,100G";

/// For each axis, the place of one of its values.
pub(super) type Point = Vec<usize>;

#[derive(Clone, Debug, Serialize)]
pub struct Axis {
    pub key: String,
    /// As `KEY=VALUE` takes them. There is at least one.
    pub values: Vec<String>,
    /// The end of the key: enough to tell it from the others.
    #[serde(skip)]
    pub label: String,
    /// Values that are next to each other are alike.
    #[serde(skip)]
    pub(super) is_ordered: bool,
}

impl Axis {
    pub(super) fn parse_all(texts: &[String], usual_steps: usize) -> Result<Vec<Self>, Failure> {
        let mut axes = Vec::<Self>::new();
        for text in texts {
            let refuse = |cause: &str| {
                Failure::Input(format!("--vary {}: {cause}", text.replace(char::is_control, " ")))
            };
            let axis = Self::parse(text, usual_steps).map_err(|cause| refuse(&cause))?;
            if axes.iter().any(|other| other.path() == axis.path()) {
                return Err(refuse("this key is varied twice; put its values in one list"));
            }
            axes.push(axis);
        }
        let paths: Vec<_> = axes.iter().map(Self::path).collect();
        for (axis, path) in axes.iter_mut().zip(&paths) {
            let mut endings = (0..path.len().saturating_sub(1)).rev().map(|start| &path[start..]);
            let is_unique =
                |end: &&[_]| paths.iter().filter(|other| other.ends_with(end)).count() == 1;
            axis.label = endings.find(is_unique).unwrap_or(path).join(".");
        }
        Ok(axes)
    }

    fn parse(text: &str, usual_steps: usize) -> Result<Self, String> {
        let (key, list) = text.split_once('=').ok_or(FORM)?;
        let key = key.trim();
        if key.contains(char::is_control) || split_path(key).iter().any(String::is_empty) {
            return Err(FORM.into());
        }
        if key == "seed" {
            return Err("use --seeds to run several seeds".into());
        }
        // As a YAML list, so that the commas inside a map or a list are its own.
        let list = Node::from_text("", &format!("[{list}]")).ok();
        let list = list.filter(|list| matches!(list.value, Value::List(_)));
        let list = list.ok_or("the values are not YAML with commas between them")?;
        let (mut values, mut is_ordered) = (IndexSet::new(), false);
        for item in list.items() {
            match item.as_str().filter(|text| range::is_range(text)) {
                Some(text) => {
                    values.extend(range::expand(text, usual_steps)?);
                    is_ordered = true;
                }
                None => _ = values.insert(inline(&item.to_json())),
            }
        }
        if values.is_empty() {
            return Err(FORM.into());
        }
        let values = values.into_iter().collect();
        Ok(Self { key: key.into(), values, label: String::new(), is_ordered })
    }

    pub(super) fn path(&self) -> Vec<String> {
        split_path(&self.key)
    }

    pub(super) fn assignment(&self, place: usize) -> String {
        format!("{}={}", self.key, self.values[place])
    }

    /// The place of the value that is most like this one.
    pub(super) fn nearest(&self, value: &str) -> Option<usize> {
        let distances = self.values.iter().enumerate().filter_map(|(place, each)| {
            Some((place, if each == value { 0.0 } else { range::distance(each, value)? }))
        });
        distances.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(place, _)| place)
    }
}

pub(super) fn assignments(axes: &[Axis], point: &[usize]) -> Vec<String> {
    axes.iter().zip(point).map(|(axis, &place)| axis.assignment(place)).collect()
}

pub(super) fn grid_size(axes: &[Axis]) -> usize {
    axes.iter().fold(1, |size, axis| size.saturating_mul(axis.values.len()))
}

/// Every point, with the last axis changing fastest.
pub(super) fn grid(axes: &[Axis]) -> impl Iterator<Item = Point> {
    (0..grid_size(axes)).map(move |mut rest| {
        let mut point = vec![0; axes.len()];
        for (place, axis) in point.iter_mut().zip(axes).rev() {
            (*place, rest) = (rest % axis.values.len(), rest / axis.values.len());
        }
        point
    })
}
