//! Gathers what the guards have to know of the releases of a stack: which stay, and what each takes from another.

use super::examined::{Examined, Outlook, with_crds};
use super::run::{Aim, Site};
use crate::guard::{Fate, Peer, Peers};
use crate::manifest::Kind;
use crate::plan::ReleaseId;
use crate::release::{History, Membership};
use crate::report::Result;
use crate::source::LoadedSource;
use crate::stack::{Contents, links};

/// A release that is no part of the run, and may need one that the run deletes.
pub struct Bystander {
    history: History,
    server: String,
    /// What the file says, for a release that it has.
    needs: Option<Vec<ReleaseId>>,
}

impl Bystander {
    pub async fn read(site: &Site, release: &ReleaseId, needs: Option<Vec<ReleaseId>>) -> Result<Self> {
        let history = History::load(&site.cluster, release).await?;
        Ok(Self { history, server: site.cluster.endpoint().server.clone(), needs })
    }
}

pub fn of(all: &[Examined], bystanders: &[Bystander]) -> Result<Peers> {
    let (mut peers, deletes) = (Peers::default(), all.iter().any(|one| one.part.aim().removes()));
    for one in all {
        let fate = match one.part.aim() {
            _ if deletes && matches!(one.outlook, Outlook::Skipped(_)) => {
                add_bystander(&mut peers, &one.history, one.part.server(), None)?;
                continue;
            }
            Aim::Delete => Fate::Deleted,
            Aim::Prune => Fate::Pruned,
            Aim::Converge | Aim::Run => Fate::Stays,
        };
        // The run is about to replace what the record of one that stays says.
        let recorded_needs = if fate == Fate::Stays { Vec::new() } else { recorded_needs(&one.history) };
        let (name, release) = (one.part.name.clone(), one.part.release.clone());
        peers.all.push(Peer { name, release, fate, needs: Vec::new(), recorded_needs });
        peers.contents.push(one.contents());
    }
    for Bystander { history, server, needs } in bystanders {
        add_bystander(&mut peers, history, server, needs.clone())?;
    }
    Contents::place_all(&mut peers.contents);
    if deletes || peers.contents.iter().flatten().flat_map(Contents::all).any(|it| it.kind() == Kind::Namespace) {
        peers.links = links(&peers.contents);
    }
    Ok(peers)
}

fn add_bystander(peers: &mut Peers, history: &History, server: &str, needs: Option<Vec<ReleaseId>>) -> Result<()> {
    let (mut fate, mut contents) = (Fate::Absent, None);
    if history.is_installed() {
        let bundle = with_crds(LoadedSource::stored(history.version(None)?)?).bundle;
        (fate, contents) = (Fate::Stays, Some(Contents::of(&bundle, server)));
    }
    let (release, recorded_needs) = (history.id.clone(), recorded_needs(history));
    let (name, needs) = (format!("{} in {}", release.name, release.namespace), needs.unwrap_or(recorded_needs.clone()));
    peers.all.push(Peer { name, release, fate, needs, recorded_needs });
    peers.contents.push(contents);
    Ok(())
}

fn recorded_needs(history: &History) -> Vec<ReleaseId> {
    Membership::of(history).into_iter().flat_map(|membership| membership.needs).collect()
}
