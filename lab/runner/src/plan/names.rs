//! Finds nodes and links by what people call them, and suggests a name for one that is misspelt.

use weir_config::yaml::unknown_name;
use weir_sim::topology::{Role, Topology, Vertex};

pub(crate) trait Names {
    /// The node called `name`. `kind` is `node`, `switch` or `host`, and limits which may be meant.
    fn find(&self, name: &str, kind: &str) -> Result<usize, String>;
    /// The links between two nodes: at least one. `s2#2` for either name means only the second.
    fn links_between(&self, a: &str, b: &str) -> Result<Vec<usize>, String>;
    /// The hosts that `words` name: each is a name, a range such as `h1..h8`, or `all`.
    fn select_hosts(&self, words: &[String]) -> Result<Vec<usize>, String>;
    /// The same, but a name or a range may also be of switches.
    fn select_nodes(&self, words: &[String]) -> Result<Vec<usize>, String>;
}

impl Names for Topology {
    fn find(&self, name: &str, kind: &str) -> Result<usize, String> {
        let is_kind = |vertex: &Vertex| match kind {
            "switch" => vertex.role == Role::Switch,
            "host" => vertex.role == Role::Host,
            _ => true,
        };
        let found = self.nodes.get_index_of(name).filter(|&node| is_kind(&self.nodes[node]));
        let names =
            self.nodes.iter().filter(|(_, vertex)| is_kind(vertex)).map(|(name, _)| name.as_str());
        found.ok_or_else(|| unknown_name(kind, name, names))
    }

    fn links_between(&self, a: &str, b: &str) -> Result<Vec<usize>, String> {
        let [(a_name, a_number), (b_name, b_number)] = [a, b].map(|end| {
            end.split_once('#').map_or((end, None), |(name, number)| (name, Some(number)))
        });
        let (near, far) = (self.find(a_name, "node")?, self.find(b_name, "node")?);
        let is_meant = |number: &usize| {
            a_number.or(b_number).is_none_or(|wanted| wanted == number.to_string())
        };
        let cables = self.nodes[near].cables.iter().filter(|&&cable| self.end(cable).node == far);
        let links: Vec<_> = (1..)
            .zip(cables)
            .filter(|(number, _)| is_meant(number))
            .map(|(_, cable)| cable.link())
            .collect();
        if links.is_empty() {
            Err(format!("there is no link between `{a}` and `{b}`"))
        } else {
            Ok(links)
        }
    }

    fn select_hosts(&self, words: &[String]) -> Result<Vec<usize>, String> {
        select(self, words, |_| "host")
    }

    fn select_nodes(&self, words: &[String]) -> Result<Vec<usize>, String> {
        select(
            self,
            words,
            |name| if self.find(name, "switch").is_ok() { "switch" } else { "host" },
        )
    }
}

/// `kind_of` says what a name, or the first of a range, must be.
fn select(
    topology: &Topology,
    words: &[String],
    kind_of: impl Fn(&str) -> &'static str,
) -> Result<Vec<usize>, String> {
    let mut nodes = indexmap::IndexSet::new();
    for word in words.iter().flat_map(|word| word.split(',')).map(str::trim) {
        let range = word.split_once("..").or_else(|| word.split_once('-'));
        match range.filter(|(first, _)| {
            !topology.nodes.contains_key(word) && topology.nodes.contains_key(first.trim())
        }) {
            _ if word == "all" => nodes.extend(topology.hosts()),
            Some((first, last)) => {
                let kind = kind_of(first.trim());
                let range =
                    topology.find(first.trim(), kind)?..=topology.find(last.trim(), kind)?;
                if range.is_empty() {
                    return Err(format!("the range `{word}` runs backwards"));
                }
                nodes.extend(range);
            }
            None => _ = nodes.insert(topology.find(word, kind_of(word))?),
        }
    }
    Ok(nodes.into_iter().collect())
}
