//! Walks a timeline, and notes each point at which it would stop.

use std::mem::discriminant;

use foldhash::HashMap;

use super::stall::{Stall, StallCause, StallVerdict};
use super::state::WalkState;
use super::timeline::{Moment, Present, Timeline, Transition};
use crate::lint::release::Inventory;
use crate::lint::requests;
use crate::manifest::waits::{Firmness, Via, WaitEdge};
use crate::manifest::{Kind, Object, ObjectId, needs};

/// The links of a chain that a finding spells out.
const MAX_LINKS: usize = 8;

/// With [`StallVerdict::Certain`] only what is sure to stop the phase is followed; otherwise all that may.
pub fn walk(
    timeline: &Timeline,
    present: &Present,
    release: &Inventory<'_>,
    phase: &str,
    verdict: StallVerdict,
) -> Vec<Stall> {
    let state = WalkState::new(release, timeline, present);
    let mut walk = TimelineWalk { release, state, phase, verdict, stalls: Vec::new() };
    for (index, moment) in timeline.0.iter().enumerate().filter(|(_, moment)| moment.change.creates()) {
        let made = walk.made_by(moment);
        moment.ids.iter().chain(made).for_each(|id| walk.state.expect(id, index));
    }
    for (index, moment) in timeline.0.iter().enumerate() {
        walk.state.now = index;
        match moment.change {
            Transition::Apply | Transition::Start => walk.start(moment),
            Transition::Provide => walk.state.create(moment.ids.iter().map(|id| (id, Vec::new())).collect()),
            Transition::Use => walk.need(None, moment.ids.iter().cloned(), moment),
            Transition::Await => walk.wait(moment),
            Transition::Delete => moment.ids.iter().for_each(|id| walk.state.delete(id, &moment.stage)),
            Transition::Unknown if walk.is_strict() => break,
            Transition::Unknown => {}
        }
    }
    walk.stalls
}

struct TimelineWalk<'a> {
    release: &'a Inventory<'a>,
    state: WalkState<'a>,
    phase: &'a str,
    verdict: StallVerdict,
    stalls: Vec<Stall>,
}

/// Where the chain of waits from some object ends.
#[derive(Clone, Copy)]
enum End<'a> {
    /// At an object that waits for something that is not there.
    Lacking(&'a ObjectId),
    Cycle,
}

impl<'a> TimelineWalk<'a> {
    fn is_strict(&self) -> bool {
        self.verdict == StallVerdict::Certain
    }

    /// What scripts create matters only at the first install, and is never sure.
    fn made_by(&self, moment: &'a Moment) -> Vec<&'a ObjectId> {
        let makers = moment.objects.iter().filter(|_| !self.is_strict() && self.phase == crate::plan::Phase::INIT);
        makers.flat_map(|maker| &self.release.graph.conduct_of(maker).makes).collect()
    }

    fn start(&mut self, moment: &'a Moment) {
        let weakest = if self.is_strict() { Firmness::Certain } else { Firmness::Likely };
        let mut started: Vec<_> = self.made_by(moment).into_iter().map(|id| (id, Vec::new())).collect();
        for (id, object) in moment.ids.iter().zip(&moment.objects) {
            // An apply that changes nothing replaces no pod, and never reruns a Job.
            let may_be_unchanged = moment.change == Transition::Apply && self.state.exists(id);
            if !(may_be_unchanged && (self.is_strict() || object.kind().runs_once())) {
                let waits = self.release.graph.conduct_of(object).waits.iter();
                started.push((id, waits.filter(|wait| wait.hold <= weakest).collect()));
            }
        }
        self.state.create(started);
        for object in &moment.objects {
            self.need(Some(object), self.release.prerequisites(object), moment);
        }
    }

    /// Notes a stall if any of `needed` is not there.
    fn need(&mut self, waiter: Option<&Object>, needed: impl IntoIterator<Item = ObjectId>, moment: &Moment) {
        let lacking = needed.into_iter().filter_map(|id| Some((self.state.absence(&id)?, id)));
        // A step may well name an object that something else looks after.
        let lacking = lacking.filter(|(cause, _)| waiter.is_some() || *cause != StallCause::Absent);
        self.stalls.extend(self.stall(waiter, lacking.collect(), moment));
    }

    fn stall(&self, waiter: Option<&Object>, lacking: Vec<(StallCause, ObjectId)>, moment: &Moment) -> Option<Stall> {
        let mut lacking = lacking.into_iter();
        let (cause, blocker) = lacking.next()?;
        let alike = lacking.filter(|(other, id)| discriminant(other) == discriminant(&cause) && *id != blocker);
        Some(Stall {
            waiter: waiter.cloned(),
            stage: moment.stage.clone(),
            through: Vec::new(),
            also: alike.map(|(_, id)| id).collect(),
            blocker,
            cause,
            is_wait: false,
            verdict: self.verdict,
            phase: self.phase.to_owned(),
            fix: String::new(),
        })
    }

    fn wait(&mut self, moment: &'a Moment) {
        let (mut ends, mut finished) = (HashMap::default(), Vec::new());
        for (id, object) in moment.ids.iter().zip(&moment.objects) {
            // A wait for a Service does not wait for its pods.
            let is_skipped = || object.kind() == Kind::Service || object.skips_wait() && !object.kind().runs_once();
            if !self.state.holding(id).is_empty() && !is_skipped() {
                self.stalls.extend(self.explain(id, object, moment, &mut ends));
                finished.extend((moment.ids.len() == 1 && object.kind().runs_once()).then(|| (id, Vec::new())));
            } else if object.kind().runs_once() && self.state.exists(id) {
                self.need(Some(object), self.awaited_grants(object), moment);
            }
        }
        // Go on as if the hook had run, so that one fault is not reported again for each that follows.
        self.state.create(finished);
    }

    fn explain(
        &self,
        id: &'a ObjectId,
        object: &Object,
        moment: &Moment,
        ends: &mut HashMap<&'a ObjectId, End<'a>>,
    ) -> Option<Stall> {
        let links = std::iter::successors(self.next_link(id), |link| self.next_link(link));
        let mut through: Vec<&ObjectId> = Vec::new();
        for link in links.take(MAX_LINKS) {
            let closes = link == id || through.contains(&link);
            through.push(link);
            if closes {
                break;
            }
        }
        let (lacking, is_wait) = match self.end_of(id, ends) {
            End::Cycle => (vec![(StallCause::Cycle, through.pop()?.clone())], true),
            End::Lacking(last) => {
                let lacks: Vec<_> = self.lacks(last).collect();
                let is_wait = lacks.first()?.0.via != Via::Reference;
                let alike = lacks.into_iter().filter(|(wait, ..)| (wait.via != Via::Reference) == is_wait);
                (alike.map(|(_, cause, id)| (cause, id.clone())).collect(), is_wait)
            }
        };
        let through = through.into_iter().cloned().collect();
        Some(self.traced_to_maker(Stall { through, is_wait, ..self.stall(Some(object), lacking, moment)? }))
    }

    /// What a script creates cannot be moved, so the blame goes on to the object that runs the script.
    fn traced_to_maker(&self, mut stall: Stall) -> Stall {
        let maker_of = |id: &ObjectId| {
            self.release.graph.waits_of(id).first().filter(|wait| wait.via == Via::Maker)?.targets.first().cloned()
        };
        if let Some(maker) = maker_of(&stall.blocker) {
            stall.through.push(std::mem::replace(&mut stall.blocker, maker));
            stall.also = stall.also.iter().filter_map(maker_of).collect();
            stall.is_wait = true;
        }
        stall
    }

    /// The waits of an object whose targets are not there at all.
    fn lacks(&self, id: &ObjectId) -> impl Iterator<Item = (&'a WaitEdge, StallCause, &'a ObjectId)> {
        self.state.holding(id).iter().filter_map(|wait: &&'a WaitEdge| {
            let absences = wait.targets.iter().filter_map(|target| Some((*wait, self.state.absence(target)?, target)));
            absences.min_by_key(|(_, cause, _)| !matches!(cause, StallCause::Late(_)))
        })
    }

    /// The object that holds this one up by not being ready, unless something is missing outright.
    fn next_link(&self, id: &ObjectId) -> Option<&'a ObjectId> {
        let wait: &'a WaitEdge = self.state.holding(id).first().filter(|_| self.lacks(id).next().is_none())?;
        wait.targets.first()
    }

    /// `ends` remembers the answers, so that objects with a common chain share one walk along it.
    fn end_of(&self, start: &'a ObjectId, ends: &mut HashMap<&'a ObjectId, End<'a>>) -> End<'a> {
        let (mut path, mut current) = (Vec::new(), start);
        let end = loop {
            if let Some(known) = ends.get(current) {
                break *known;
            }
            // Meeting this object again on the same path then reads as a cycle.
            ends.insert(current, End::Cycle);
            path.push(current);
            match self.next_link(current) {
                Some(next) => current = next,
                None => break End::Lacking(current),
            }
        };
        ends.extend(path.into_iter().map(|id| (id, end)));
        end
    }

    /// The bindings and roles without which the Job's ServiceAccount may not do what the Job does.
    fn awaited_grants(&self, job: &Object) -> Vec<ObjectId> {
        let service_account = needs::service_account_of(job);
        let is_there = |id| self.state.absence(id).is_none();
        let (active, inactive): (Vec<_>, Vec<_>) = self
            .release
            .rbac
            .grants(&service_account)
            .partition(|grant| is_there(&grant.binding) && is_there(&grant.role));
        // A ServiceAccount from elsewhere may have RBAC permissions from elsewhere.
        if inactive.is_empty() || self.is_strict() && self.release.index.get(&service_account).is_none() {
            return Vec::new();
        }
        let requests = requests::of(job, self.release);
        let refused = requests.iter().filter(|request| !active.iter().any(|grant| grant.allows(request)));
        let refused: Vec<_> = refused.filter(|request| request.is_essential || !self.is_strict()).collect();
        // With no kubectl to go by, a ServiceAccount that is left with no RBAC permissions at all is the only sign.
        let is_bare =
            !self.is_strict() && requests.is_empty() && active.is_empty() && service_account.name != "default";
        let needed =
            inactive.into_iter().filter(|grant| is_bare || refused.iter().any(|request| grant.allows(request)));
        needed.flat_map(|grant| [grant.role.clone(), grant.binding.clone()]).collect()
    }
}
