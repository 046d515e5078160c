//! The options that the dialect gives by name, and our schema by number.

use litemill_ir::{Attr, AttrValue, Name};

/// Each option, what stands before a name unless that is plain text, and its names.
const OPTIONS: [(&str, &str, [&str; 2]); 2] = [
    ("weights_format", "", ["DEFAULT", "SHUFFLED4x16INT8"]),
    ("kernel_type", "#tfl<lstm_kernel_type_attr ", ["FULL", "BASIC"]),
];

fn spellings(key: &str) -> impl Iterator<Item = (Attr, Attr)> {
    let spelled = |opening: &str, name: &str| match opening {
        "" => Name::from(name).to_attr(),
        _ => Attr::Opaque(format!("{opening}{name}>").into()),
    };
    let names = OPTIONS.iter().filter(move |option| option.0 == key);
    names.flat_map(move |(_, opening, names)| (0..).map(Attr::Int).zip(names.map(|name| spelled(opening, name))))
}

/// The dialect's form of the option `key`.
pub(crate) fn spell(key: &str, attr: Attr) -> Attr {
    spellings(key).find(|(number, _)| *number == attr).map_or(attr, |(_, name)| name)
}

/// The inverse of [`spell`].
pub(super) fn read(key: &str, attr: &Attr) -> Attr {
    spellings(key).find(|(_, name)| name == attr).map_or_else(|| attr.clone(), |(number, _)| number)
}
