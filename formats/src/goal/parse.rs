//! The text of a GOAL schedule (Hoefler, Siebert and Lumsdaine, ICPP 2009).

use std::collections::HashMap;

use weir_quantity::parse_count;

#[derive(Clone, Copy)]
pub(super) enum Action {
    Send {
        bytes: u64,
        to: u64,
        tag: u64,
    },
    /// `None` takes any.
    Receive {
        from: Option<u64>,
        tag: Option<u64>,
    },
    Compute {
        nanos: u64,
        cpu: u64,
    },
}

pub(super) struct Operation {
    pub(super) line: usize,
    pub(super) rank: u64,
    pub(super) action: Action,
    /// The operations that must have ended, or with `true` only started, by their places.
    pub(super) requires: Vec<(usize, bool)>,
}

#[derive(Default)]
pub(super) struct Goal {
    pub(super) ranks: u64,
    pub(super) operations: Vec<Operation>,
    pub(super) names_nics: bool,
}

/// A line's number, and what is wrong with it.
pub(super) type Fault = (usize, String);

/// The rank that is being read.
struct Block<'a> {
    rank: u64,
    line: usize,
    labels: HashMap<&'a str, usize>,
    /// Each with its line. They may come before their labels.
    requirements: Vec<(usize, [&'a str; 2], bool)>,
}

/// The text with its comments blanked, and its lines where they were.
pub(super) fn without_comments(mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, rest)) = text.split_once('/') {
        let (comment, after) = match rest.chars().next() {
            Some('/') => rest.split_at(rest.find('\n').unwrap_or(rest.len())),
            Some('*') => rest[1..].split_once("*/").unwrap_or((rest, "")),
            _ => ("", rest),
        };
        plain.extend([before, if after.len() == rest.len() { "/" } else { " " }]);
        plain.extend(comment.matches('\n'));
        text = after;
    }
    plain + text
}

impl Goal {
    pub(super) fn parse(text: &str) -> Result<Self, Fault> {
        let (mut goal, mut block) = (Self::default(), None::<Block>);
        for (line, text) in (1..).zip(text.lines()) {
            let (label, text) = text
                .split_once(':')
                .map_or((None, text), |(label, rest)| (Some(label.trim()), rest));
            let words = Vec::from_iter(text.trim().trim_end_matches('{').split_whitespace());
            let fail = |cause: String| (line, cause);
            match (&words[..], &mut block) {
                ([], _) if label.is_none() => {}
                (["num_ranks", count], None) => goal.ranks = parse_count(count).map_err(fail)?,
                (["rank", rank], None) => {
                    let (rank, (labels, requirements)) =
                        (goal.rank(rank).map_err(fail)?, Default::default());
                    block = Some(Block { rank, line, labels, requirements });
                }
                (["}"], Some(_)) => block.take().map_or(Ok(()), |block| goal.close(block))?,
                (&[later, kind @ ("requires" | "irequires"), earlier], Some(block)) => {
                    block.requirements.push((line, [later, earlier], kind == "irequires"))
                }
                (words, Some(block)) => {
                    let action = goal.action(words).map_err(fail)?;
                    if let Some(label) = label
                        && block.labels.insert(label, goal.operations.len()).is_some()
                    {
                        return Err(fail(format!("this rank has another `{label}`")));
                    }
                    goal.operations.push(Operation {
                        line,
                        rank: block.rank,
                        action,
                        requires: Vec::new(),
                    });
                }
                (_, None) => {
                    return Err(fail(
                        "expected `num_ranks N` or `rank N {`, as in GOAL's text form".into(),
                    ));
                }
            }
        }
        block.map_or(Ok(goal), |block| Err((block.line, "this rank has no closing `}`".into())))
    }

    fn rank(&self, text: &str) -> Result<u64, String> {
        match parse_count(text)? {
            rank if rank < self.ranks => Ok(rank),
            rank => Err(format!("there is no rank {rank}: `num_ranks` is {}", self.ranks)),
        }
    }

    fn action(&mut self, words: &[&str]) -> Result<Action, String> {
        let options =
            match words {
                ["send", _, "to", _, rest @ ..]
                | ["recv", _, "from", _, rest @ ..]
                | ["calc", _, rest @ ..] => rest,
                _ => return Err(
                    "expected `send Nb to R`, `recv Nb from R`, `calc N`, `A requires B` or `}`"
                        .into(),
                ),
            };
        let (options, odd) = options.as_chunks::<2>();
        let unknown =
            options.iter().map(|[key, _]| key).find(|key| !["tag", "cpu", "nic"].contains(key));
        if let Some(word) = unknown.or(odd.first()) {
            return Err(format!("expected `tag`, `cpu` or `nic` with a number, not `{word}`"));
        }
        let option =
            |key| options.iter().find(|[own, _]| *own == key).map_or("0", |[_, value]| value);
        self.names_nics |= option("nic") != "0";
        let (amount, tag) = (parse_count(words[1].trim_end_matches('b'))?, option("tag"));
        let unless_any =
            |text: &str, value: Result<u64, String>| (text != "-1").then_some(value).transpose();
        Ok(match words[0] {
            "send" => {
                Action::Send { bytes: amount, to: self.rank(words[3])?, tag: parse_count(tag)? }
            }
            "recv" => Action::Receive {
                from: unless_any(words[3], self.rank(words[3]))?,
                tag: unless_any(tag, parse_count(tag))?,
            },
            _ => Action::Compute { nanos: amount, cpu: parse_count(option("cpu"))? },
        })
    }

    fn close(&mut self, block: Block) -> Result<(), Fault> {
        for (line, labels, needs_only_start) in block.requirements {
            let find = |label| {
                block.labels.get(label).ok_or_else(|| (line, format!("this rank has no `{label}`")))
            };
            let (&later, &earlier) = (find(labels[0])?, find(labels[1])?);
            self.operations[later].requires.push((earlier, needs_only_start));
        }
        Ok(())
    }
}
