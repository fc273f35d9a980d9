//! Text to [`Object`], and what can be known of objects without a cluster. Pure.

pub(crate) mod apply;
pub(crate) mod data;
pub(crate) mod defaults;
mod deprecated;
mod fields;
mod id;
pub mod keys;
pub(crate) mod managers;
mod mask;
pub mod needs;
mod object;
pub mod order;
mod read;
pub(crate) mod references;
mod scope;
mod selector;
mod text;
pub mod uses;
pub mod waits;
pub mod yaml;

pub use fields::Fields;
pub use id::{Identity, Kind, ObjectId};
pub(crate) use mask::is_secret_key;
pub use mask::{HIDDEN, Mask, is_password_key, without_objects};
pub use object::{Condition, Object};
pub use read::{Manifest, read, read_rendering};
pub use scope::{Scopes, place_all};
pub use selector::Selector;
pub use text::{MAX_FILE_BYTES, decode};

/// How much of a `generateName` is used, which leaves room for five more characters.
pub(crate) const MAX_NAME_PREFIX: usize = 58;

/// Reads the objects of an inline test manifest, placed in the namespace `ns`.
#[cfg(test)]
pub(crate) fn fixtures(text: &str) -> Vec<Object> {
    let mut objects = read(text, &crate::report::Location::file("test.yaml")).unwrap().objects;
    place_all(&mut objects, "ns");
    objects
}

/// The first object of [`fixtures`].
#[cfg(test)]
pub(crate) fn fixture(text: &str) -> Object {
    fixtures(text).remove(0)
}
