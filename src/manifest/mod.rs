//! Text to [`Object`], and what can be known of objects without a cluster. Pure.

pub mod apply;
pub mod data;
pub mod defaults;
mod fields;
mod id;
pub mod keys;
pub mod managers;
pub mod needs;
mod object;
pub mod order;
pub mod pvc;
mod quantity;
mod read;
pub mod references;
mod resources;
mod scope;
mod secrets;
mod selector;
mod skipped;
pub mod stopped;
mod text;
pub mod uses;
pub mod waits;
pub mod yaml;

pub use fields::Fields;
pub use id::{Kind, ObjectId};
pub use object::Object;
pub use quantity::{Size, quantity};
pub use read::{Manifest, read, read_rendering};
pub use resources::{ApiResource, Resources};
pub use scope::{Scopes, place_all};
pub use secrets::{
    CIPHERTEXT, HIDDEN, SecretField, Secrets, has_ciphertext, is_password_key, is_secret_key, prose, stand_in,
    without_marks, without_objects,
};
pub use selector::Selector;
pub use skipped::SkippedFile;
pub use text::{MAX_FILE_BYTES, check_size, decode};

/// How much of a `generateName` is used, which leaves room for five more characters.
pub const MAX_NAME_PREFIX: usize = 58;

/// Reads the objects of an inline test manifest, placed in the namespace `ns`.
#[cfg(test)]
pub fn fixtures(text: &str) -> Vec<Object> {
    let mut objects = read(text, &crate::report::Location::file("test.yaml")).unwrap().objects;
    place_all(&mut objects, "ns");
    objects
}

/// The first object of [`fixtures`].
#[cfg(test)]
pub fn fixture(text: &str) -> Object {
    fixtures(text).remove(0)
}
