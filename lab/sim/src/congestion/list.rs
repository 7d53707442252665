//! The algorithms that a lab's file can name. Their keys, schema and sliders follow from this list.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_pipeline::units::Rate;

use super::{CongestionControl, Ratio, Text};
use crate::Error;

/// An algorithm's parameters as they are written, each of which may be left out.
pub trait Keys {
    /// With the defaults for a link of this speed.
    fn algorithm(&self, speed: Rate) -> CongestionControl;

    /// The first value that is out of range: its key, and what it may be.
    fn fault(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    fn tunables(&self, _speed: Rate) -> Vec<Tunable> {
        Vec::new()
    }
}

/// A key, whether its value is out of range, and what it may be.
type Limit = (&'static str, bool, &'static str);

pub(super) fn first_fault<const N: usize>(
    limits: [Limit; N],
) -> Option<(&'static str, &'static str)> {
    limits.into_iter().find(|limit| limit.1).map(|(key, _, range)| (key, range))
}

pub(super) fn share(key: &'static str, Text(Ratio(value)): Text<Ratio>) -> Limit {
    (key, !(0.0..=1.0).contains(&value), "it is from 0 to 1")
}

pub(super) fn above_zero<T: Default + PartialEq>(
    key: &'static str,
    value: Option<Text<T>>,
) -> Limit {
    (key, value == Some(Text::default()), "it must be above zero")
}

/// What [`Algorithm::check`](super::Algorithm::check) says of these parameters.
pub(super) fn check(name: &str, keys: &dyn Keys) -> Result<(), Error> {
    keys.fault().map_or(Ok(()), |(key, range)| Err(Error(format!("{name}'s `{key}`: {range}"))))
}

/// A parameter that has a slider.
pub struct Tunable {
    pub key: &'static str,
    pub label: &'static str,
    pub help: &'static str,
    /// The values that the slider offers, with spaces between them.
    pub stops: &'static str,
    pub value: String,
}

macro_rules! algorithms {
    ($($(#[$meta:meta])* $variant:ident => $name:ident::$keys:ident,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        #[schemars(rename = "CongestionControl", extend("x-aliases" = ["off"]))]
        pub enum AlgorithmName {
            #[default]
            #[serde(alias = "off")]
            None,
            $($variant,)*
        }

        #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
        #[serde(default)]
        pub struct AlgorithmKeys {
            $($(#[$meta])* pub $name: super::$name::$keys,)*
        }

        impl AlgorithmKeys {
            /// Each algorithm, the key that its parameters are under, and those.
            pub fn all(&self) -> Vec<(AlgorithmName, &'static str, &dyn Keys)> {
                vec![$((AlgorithmName::$variant, stringify!($name), &self.$name)),*]
            }
        }
    };
}

algorithms! {
    /// DCQCN's parameters.
    Dcqcn => dcqcn::DcqcnKeys,
    /// DCTCP's parameters.
    Dctcp => dctcp::Dctcp,
    /// TIMELY's parameters.
    Timely => timely::Timely,
    /// Swift's parameters.
    Swift => swift::Swift,
    /// HPCC's parameters.
    Hpcc => hpcc::Hpcc,
    /// The parameters of Ultra Ethernet's NSCC.
    Nscc => nscc::Nscc,
    // It has no parameters, and a host's `window` is another setting.
    #[serde(skip)]
    Window => window::WindowKeys,
}
