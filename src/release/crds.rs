//! The CRDs in a recorded chart's `crds/`, which are no part of its manifest.

use base64::prelude::*;

use super::ReleaseVersion;
use crate::manifest::{self, Fields, Object};
use crate::report::Location;

/// A record has the files of the chart itself, and not those of its subcharts.
pub fn shipped_crds(version: &ReleaseVersion) -> impl Iterator<Item = Object> {
    let files = version.spec.source.chart.iter().flat_map(|chart| chart.items("files"));
    files.filter(|file| file.text("name").starts_with("crds/")).flat_map(|file| {
        let text = BASE64_STANDARD.decode(file.text("data")).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let read = text.ok().and_then(|text| manifest::read(&text, &Location::file(file.text("name"))).ok());
        read.into_iter().flat_map(|read| read.objects)
    })
}

pub fn ships_crd(version: &ReleaseVersion, crd: &Object) -> bool {
    shipped_crds(version).any(|shipped| shipped.id() == crd.id())
}
