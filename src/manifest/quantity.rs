//! Kubernetes' quantities, such as `500m` and `8Gi`.

use serde_json::Value;

/// `None` for anything that is not one.
pub fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let power = |letter: &str| {
        ["K", "M", "G", "T", "P", "E"].into_iter().zip(1..).find(|(one, _)| one.eq_ignore_ascii_case(letter))
    };
    let factor = match (unit, unit.strip_suffix('i')) {
        ("", _) => 1.0,
        ("m", _) => 1e-3,
        (_, Some(letter)) => 1024_f64.powi(power(letter)?.1),
        (letter, None) => 1000_f64.powi(power(letter)?.1),
    };
    Some(number.parse::<f64>().ok()? * factor)
}

/// A size in bytes. It is written as a quantity, in the largest binary unit that gives a whole number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl Size {
    pub fn of(value: &Value) -> Option<Self> {
        quantity(value).map(|bytes| Self(bytes.ceil() as u64))
    }
}

impl std::iter::Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        Self(sizes.fold(0, |total, size| total.saturating_add(size.0)))
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let binary = [("Ti", 1 << 40), ("Gi", 1 << 30), ("Mi", 1 << 20)];
        let units = binary.into_iter().chain([("G", 1_000_000_000), ("M", 1_000_000), ("Ki", 1 << 10)]);
        let (unit, bytes) = { units }.find(|(_, bytes)| self.0 > 0 && self.0.is_multiple_of(*bytes)).unwrap_or(("", 1));
        write!(f, "{}{unit}", self.0 / bytes)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_size_is_written_as_people_write_it() {
        for (given, written) in [("8Mi", "8Mi"), ("1024Mi", "1Gi"), ("1.5Gi", "1536Mi"), ("5G", "5G"), ("7", "7")] {
            assert_eq!(Size::of(&given.into()).unwrap().to_string(), written);
        }
        assert_eq!(Size::of(&"large".into()), None);
    }

    proptest! {
        #[test]
        fn a_written_size_reads_back(number in 0_u64..4096, shift in 0_u32..40) {
            let size = Size(number << shift);
            prop_assert_eq!(Size::of(&size.to_string().into()), Some(size));
        }
    }
}
