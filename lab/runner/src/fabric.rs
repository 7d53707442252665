//! The fabrics, each of which is no more than a set of defaults for a lab.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_config::yaml::{Error, Node, printable};
use weir_pipeline::settings::{ClassSettings, Multipath, Settings};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fabric {
    #[default]
    Roce,
    Credit,
    Spray,
    Scheduled,
}

macro_rules! fabric {
    ($name:literal) => {
        ($name, include_str!(concat!("../../../configs/fabrics/", $name, ".yaml")))
    };
}

impl Fabric {
    pub const ALL: [Self; 4] = [Self::Roce, Self::Credit, Self::Spray, Self::Scheduled];

    /// The one that a lab's document names.
    fn of(document: &Node) -> Result<Self, Error> {
        let named = document.get("fabric").map(Node::read::<Option<Self>>).transpose();
        Ok(named.map_err(|error| error.within("fabric"))?.flatten().unwrap_or_default())
    }

    fn file(self) -> (&'static str, &'static str) {
        match self {
            Self::Roce => fabric!("roce"),
            Self::Credit => fabric!("credit"),
            Self::Spray => fabric!("spray"),
            Self::Scheduled => fabric!("scheduled"),
        }
    }

    pub fn name(self) -> &'static str {
        self.file().0
    }

    pub fn summary(self) -> &'static str {
        match self {
            Self::Roce => "RoCEv2 with PFC, and one path for each QP by its hash",
            Self::Credit => {
                "link credits in place of pauses, and the least loaded path for each QP"
            }
            Self::Spray => {
                "no pauses, a path for each frame, trimming and selective retransmission"
            }
            Self::Scheduled => "frames wait for their egress port's grant, and cross as cells",
        }
    }

    /// Every fabric sets the same keys.
    fn defaults(self) -> Result<Node, Error> {
        Node::from_text(&format!("fabric {}", self.name()), self.file().1)
    }

    /// Lays `KEY=VALUE` settings over a lab's document. If they pick another fabric, what the
    /// document has for a fabric's keys was written for its own, and gives way.
    pub fn overridden<'a>(
        document: Node,
        assignments: impl IntoIterator<Item = &'a String>,
    ) -> Result<Node, Error> {
        let mut document = document.respelled();
        let changes = assignments.into_iter().map(|assignment| Node::from_assignment(assignment));
        let changes = changes.collect::<Result<Vec<_>, _>>()?;
        if let Some(change) = changes.iter().rfind(|change| change.get("fabric").is_some())
            && let fabric = Self::of(change)?
            && Self::of(&document).ok() != Some(fabric)
        {
            for (section, defaults) in fabric.defaults()?.entries() {
                let Some(own) = document.get_mut(section) else { continue };
                for (key, _) in defaults.entries() {
                    own.take(key);
                }
            }
        }
        for change in changes {
            document.merge(change);
        }
        Ok(document)
    }

    /// Says so if the document's own profile has left every switch without its fabric's mechanism.
    pub(crate) fn undone<'a>(
        document: &Node,
        mut switches: impl Iterator<Item = &'a Settings>,
    ) -> Option<String> {
        let fabric = Self::of(document).ok()?;
        let (name, profile) = (fabric.name(), document.get("switch")?.get("profile")?.as_str()?);
        (profile != name && !switches.any(|switch| fabric.is_at_work_in(switch))).then(|| {
            format!(
                "the profile `{}` takes the place of the fabric's own, so no switch is a `{name}` \
                 one; leave the profile out, or name a file that starts with `profile: {name}`",
                printable(profile)
            )
        })
    }

    fn is_at_work_in(self, switch: &Settings) -> bool {
        let any_class = |test: fn(&ClassSettings) -> bool| {
            switch.ports.iter().any(|port| !port.classes.select(test).is_empty())
        };
        match self {
            Self::Roce => true,
            Self::Credit => any_class(|class| class.has_credit),
            Self::Spray => any_class(|class| class.trims || class.multipath != Multipath::Hash),
            Self::Scheduled => switch.scheduled.is_some(),
        }
    }

    /// Gives a lab's document its fabric's value for each key that it leaves out.
    pub(crate) fn fill_in(mut document: Node) -> Result<Node, Error> {
        let fabric = Self::of(&document)?;
        if fabric == Self::default() {
            return Ok(document);
        }
        for (section, defaults) in fabric.defaults()?.entries() {
            let mut filled = defaults.clone();
            if let Some(own) = document.take(section) {
                filled.origin = own.origin.clone();
                filled.merge(own);
            }
            document.merge(filled.under(section));
        }
        Ok(document)
    }
}
