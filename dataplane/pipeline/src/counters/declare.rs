//! The macros that declare counters, and the lists that they make of them.

/// How a value behaves over time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterKind {
    /// Only ever grows.
    Total,
    /// The present state.
    Level,
    /// A watermark, or a value noted when it was set.
    Peak,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub name: &'static str,
    pub kind: CounterKind,
    pub help: &'static str,
    /// Its heading in the `weir show` table of its group, if it has a column of its own there.
    pub column: Option<&'static str>,
}

/// A group of counters that can be listed.
pub trait Counters {
    const FIELDS: &[Field];

    fn entries(&self) -> impl Iterator<Item = (&'static Field, u64)>;

    /// Takes `earlier` off each total.
    fn subtract(&mut self, earlier: &Self);
}

macro_rules! counters {
    ($(#[$meta:meta])* struct $name:ident { $(#[doc = $help:literal] $(#[column = $column:literal])? $field:ident: $kind:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
        #[serde(default)]
        pub struct $name { $(#[doc = $help] pub $field: u64,)* }

        impl Counters for $name {
            const FIELDS: &[Field] = &[
                $(Field {
                    name: stringify!($field),
                    kind: CounterKind::$kind,
                    help: $help.trim_ascii(),
                    column: [$($column)?].first().copied(),
                },)*
            ];

            fn entries(&self) -> impl Iterator<Item = (&'static Field, u64)> {
                Self::FIELDS.iter().zip([$(self.$field),*])
            }

            fn subtract(&mut self, earlier: &Self) {
                $(if CounterKind::$kind == CounterKind::Total {
                    self.$field = self.$field.saturating_sub(earlier.$field);
                })*
            }
        }
    };
}

pub(super) use counters;

/// A count that a whole network is summed up by.
#[derive(Clone, Copy, Debug, serde::Serialize, ts_rs::TS)]
pub struct Headline {
    pub name: &'static str,
    /// Over a column or beside a plot.
    pub label: &'static str,
    /// After its number, in a sentence.
    pub words: &'static str,
    /// Whether it is shown while it is zero.
    pub is_usual: bool,
}

macro_rules! headlines {
    ($(#[$meta:meta])* struct $name:ident { $(
        $(#[doc = $help:literal])*
        #[shown(label = $label:literal, words = $words:literal, is_usual = $is_usual:literal)]
        $field:ident: $($group:ident)::+,
    )* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, ts_rs::TS)]
        pub struct $name { $($(#[doc = $help])* pub $field: u64,)* }

        impl $name {
            pub const ALL: &[Headline] = &[$(
                Headline { name: stringify!($field), label: $label, words: $words, is_usual: $is_usual },
            )*];

            pub fn entries(&self) -> impl Iterator<Item = (&'static Headline, u64)> + use<> {
                Self::ALL.iter().zip([$(self.$field),*])
            }

            pub fn add_switch(&mut self, snapshot: &Snapshot) {
                for class in snapshot.classes() {
                    $(self.$field += headlines!(@read class $($group)+);)*
                }
            }

            pub fn since(self, earlier: Self) -> Self {
                Self { $($field: self.$field.saturating_sub(earlier.$field),)* }
            }
        }
    };
    (@read $class:ident hosts) => { 0 };
    (@read $class:ident $group:ident $counter:ident) => { $class.$group.$counter };
}
pub(super) use headlines;
