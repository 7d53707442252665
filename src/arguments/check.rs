//! The arguments of `weir check` and `weir schema`.

use clap::{Args, ValueEnum};

#[derive(Args)]
pub(crate) struct Check {
    /// A switch's or a lab's YAML file, or the name of a built-in lab or profile
    #[arg(value_name = "FILE | NAME")]
    pub(crate) what: String,
    /// Override a setting, as in classes.roce.limit.alpha=1/4
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) set: Vec<String>,
    /// Print the derived values and the warnings as JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Exit 1 if there is a warning
    #[arg(long)]
    pub(crate) strict: bool,
}

#[derive(Args)]
pub(crate) struct Schema {
    /// The kind of file
    #[arg(value_enum, default_value = "switch")]
    pub(crate) kind: FileKind,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum FileKind {
    Switch,
    Lab,
}
