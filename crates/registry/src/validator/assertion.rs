//! The rules that look only at the value itself.

use serde_json::{Number, Value};
use toolyard_core::support::clip_bytes;

use super::content::Content;
use super::{Kind, Pattern, order};
use crate::schema::Types;

pub(super) enum Assertion {
    Never,
    /// Draft 4 does not count `1.0` as an integer, and the later ones do.
    Type {
        types: Types,
        takes_whole_floats: bool,
    },
    Constant(Value),
    /// In the order of [`order::of_values`].
    Enum(Vec<Value>),
    Minimum(Number),
    Maximum(Number),
    ExclusiveMinimum(Number),
    ExclusiveMaximum(Number),
    MultipleOf(Number),
    AtLeast(u64, Counted),
    AtMost(u64, Counted),
    UniqueItems,
    Pattern(Pattern),
    Format(&'static str, fn(&str) -> bool),
    Content(Content),
}

#[derive(Clone, Copy)]
pub(super) enum Counted {
    Characters,
    Items,
    Fields,
}

impl Assertion {
    /// `None` if a pattern took too many steps. A rule for another type of value holds.
    pub(super) fn holds(&self, value: &Value) -> Option<bool> {
        Some(match (self, value) {
            (Self::Never, _) => false,
            (Self::Type { types, takes_whole_floats }, Value::Number(number)) => {
                // An integer too large for 64 bits has become a float, however it was written.
                let is_integer = !number.is_f64()
                    || (order::is_whole(number) && (*takes_whole_floats || order::is_huge(number)));
                types.has(if is_integer { Types::INTEGER } else { Types::FRACTION })
            }
            (Self::Type { types, .. }, _) => types.has(Types::of_value(value)),
            (Self::Constant(only), _) => order::of_values(only, value).is_eq(),
            (Self::Enum(choices), _) => {
                choices.binary_search_by(|choice| order::of_values(choice, value)).is_ok()
            }
            (Self::Minimum(limit), Value::Number(n)) => order::of_numbers(n, limit).is_ge(),
            (Self::Maximum(limit), Value::Number(n)) => order::of_numbers(n, limit).is_le(),
            (Self::ExclusiveMinimum(limit), Value::Number(n)) => {
                order::of_numbers(n, limit).is_gt()
            }
            (Self::ExclusiveMaximum(limit), Value::Number(n)) => {
                order::of_numbers(n, limit).is_lt()
            }
            (Self::MultipleOf(divisor), Value::Number(n)) => order::is_multiple(n, divisor),
            (Self::AtLeast(limit, what), _) => what.count(value).is_none_or(|n| n >= *limit),
            (Self::AtMost(limit, what), _) => what.count(value).is_none_or(|n| n <= *limit),
            (Self::UniqueItems, Value::Array(items)) => are_unique(items),
            (Self::Pattern(pattern), Value::String(text)) => (pattern.matches)(text)?,
            (Self::Format(_, fits), Value::String(text)) => fits(text),
            (Self::Content(content), Value::String(text)) => content.holds(text),
            _ => true,
        })
    }

    /// What to say of a value for which it does not hold.
    pub(super) fn fault(&self) -> Kind {
        Kind::Other(match self {
            Self::Type { types, .. } => {
                let names = types.names().join("\" or \"");
                return Kind::Mismatch(format!("is not of type \"{names}\""));
            }
            Self::Enum(choices) => {
                let first: Vec<_> = choices.iter().take(10).map(excerpt).collect();
                let more = if choices.len() > first.len() { ", …" } else { "" };
                return Kind::Mismatch(format!("is not one of {}{more}", first.join(", ")));
            }
            Self::Constant(only) => return Kind::NotConstant(format!("is not {}", excerpt(only))),
            Self::Never => "is not allowed".into(),
            Self::Minimum(limit) => format!("is less than the minimum of {limit}"),
            Self::Maximum(limit) => format!("is greater than the maximum of {limit}"),
            Self::ExclusiveMinimum(limit) => format!("must be greater than {limit}"),
            Self::ExclusiveMaximum(limit) => format!("must be less than {limit}"),
            Self::MultipleOf(divisor) => format!("is not a multiple of {divisor}"),
            Self::AtLeast(limit, what @ Counted::Characters) => {
                format!("is shorter than {}", what.amount(*limit))
            }
            Self::AtMost(limit, what @ Counted::Characters) => {
                format!("is longer than {}", what.amount(*limit))
            }
            Self::AtLeast(limit, what) => format!("has less than {}", what.amount(*limit)),
            Self::AtMost(limit, what) => format!("has more than {}", what.amount(*limit)),
            Self::UniqueItems => "has the same item twice".into(),
            Self::Pattern(pattern) => format!("does not match \"{}\"", pattern.source),
            Self::Format(name, _) => format!("is not a \"{name}\""),
            Self::Content(content) => content.rule(),
        })
    }
}

impl Counted {
    fn count(self, value: &Value) -> Option<u64> {
        match (self, value) {
            (Self::Characters, Value::String(text)) => Some(text.chars().count() as u64),
            (Self::Items, Value::Array(items)) => Some(items.len() as u64),
            (Self::Fields, Value::Object(fields)) => Some(fields.len() as u64),
            _ => None,
        }
    }

    /// Such as "3 items".
    pub(super) fn amount(self, count: u64) -> String {
        let noun = match self {
            Self::Characters => "character",
            Self::Items => "item",
            Self::Fields => "field",
        };
        format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
    }
}

/// The start of a value's text, for a message.
pub(super) fn excerpt(value: &Value) -> String {
    clip_bytes(&value.to_string(), 200)
}

fn are_unique(items: &[Value]) -> bool {
    let mut sorted: Vec<_> = items.iter().collect();
    sorted.sort_unstable_by(|left, right| order::of_values(left, right));
    sorted.windows(2).all(|pair| order::of_values(pair[0], pair[1]).is_ne())
}
