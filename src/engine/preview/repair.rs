//! The repairs of `doctor`, checked against how things stand now.

use super::delete::note_needs;
use super::previewer::Previewer;
use crate::cluster::ApiVerb;
use crate::engine::amend::amended;
use crate::engine::work::{Course, ObjectRepair, Work};
use crate::guard::{Cause, Change, DeleteMode, Operation, Ruling};
use crate::manifest::{Fields, Object, ObjectId};
use crate::plan::{Amendment, Repair};
use crate::report::{Failure, Result};

pub async fn resolve(cx: &mut Previewer<'_>, repair: &Repair) -> Result<Course> {
    let repair = match repair {
        Repair::Record(amendment) => return amend(cx, amendment),
        Repair::DropFinalizers { object, finalizers } => match still_there(cx, object).await? {
            Some(live) => drop_finalizers(cx, &live, finalizers).await?,
            None => return Ok(Course::Skip("it has gone by itself".into())),
        },
        Repair::Retain { pvc, pv } => {
            let change = pv_change(cx, pv, Operation::Protect, "will outlive", pvc).await?;
            cx.clear(change).await?.map(|pv| ObjectRepair::Retain { pv, pvc: pvc.clone() })
        }
        Repair::Rebind { pvc, pv } => {
            let change = pv_change(cx, pv, Operation::Rebind, "will be reserved for", pvc).await?;
            let (pv, mark) =
                (cx.clear(change).await?, Change { id: pvc.clone(), live: None, operation: Operation::Protect });
            pv.zip(cx.clear(mark).await?).map(|(pv, pvc)| ObjectRepair::Rebind { pv, pvc })
        }
    };
    Ok(Course::Run(repair.map(Work::Repair).into_iter().collect()))
}

/// The object as it is now. What was found about one does not hold for another of its name.
pub async fn still_there(cx: &mut Previewer<'_>, examined: &Object) -> Result<Option<Object>> {
    cx.read(std::slice::from_ref(examined)).await?;
    match cx.live(&examined.id()).cloned() {
        Some(live) if live.uid() != examined.uid() => refuse_changed(cx, &live),
        None if cx.snapshot.is_unreadable(&examined.id()) => cx.need(ApiVerb::Get, &examined.id()),
        live => return Ok(live),
    }
    Ok(None)
}

fn refuse_changed(cx: &mut Previewer<'_>, live: &Object) {
    let failure = Failure::refused(format!("{} has changed since it was examined", cx.shown(&live.id())));
    cx.report.refuse(failure.hint("run `doctor` again to see its current state"));
}

async fn pv_change(
    cx: &mut Previewer<'_>,
    pv: &Object,
    operation: Operation,
    what: &str,
    pvc: &ObjectId,
) -> Result<Change> {
    let Some(live) = still_there(cx, pv).await? else {
        return Err(Failure::refused(format!("the PV {} is gone", pv.name()))
            .hint("run `doctor` again to see the current state"));
    };
    if live.at("spec.claimRef") != pv.at("spec.claimRef") {
        refuse_changed(cx, &live);
    }
    cx.need(ApiVerb::Patch, &pv.id());
    cx.report.remark(format!("the PV {} {what} {}", pv.name(), cx.shown(pvc)));
    Ok(Change { id: pv.id(), live: Some(live), operation })
}

/// The object then goes, and with it whatever it owns, so this is judged as its deletion.
async fn drop_finalizers(cx: &mut Previewer<'_>, live: &Object, finalizers: &[String]) -> Result<Option<ObjectRepair>> {
    let (id, shown) = (live.id(), cx.shown(&live.id()));
    let change = cx.scene().deletion_of_live(live, Cause::Picked, DeleteMode::DroppingFinalizers(finalizers.to_vec()));
    let consequence =
        format!("removes {} from {shown}, so its controller's cleanup never runs", finalizers.join(" and "));
    cx.report.summary.consequences.push(consequence);
    cx.report.summary.to_type = Some(id.name.clone());
    Ok(match cx.judge(&[change]).await?.pop() {
        Some(Ruling::Cleared(cleared)) => {
            cx.list_removal(&cleared, None);
            cx.list_along(&cleared);
            note_needs(cx, &cleared);
            Some(ObjectRepair::DropFinalizers { cleared, finalizers: finalizers.to_vec() })
        }
        Some(Ruling::Kept(reason)) => {
            cx.report.keep(id, reason);
            let failure = Failure::refused(format!("{shown} is kept, so its finalizers stay"));
            cx.report.refuse(failure.hint("start its controller again, or remove what keeps it, as listed above"));
            None
        }
        _ => None,
    })
}

fn amend(cx: &mut Previewer<'_>, amendment: &Amendment) -> Result<Course> {
    let history = &cx.request.history;
    let (latest, amended) = (history.version(None)?, amended(history, amendment)?);
    if amended.is_empty() {
        return Ok(Course::Skip(format!("revision {} is {}", latest.revision(), latest.status.code)));
    }
    for version in &amended {
        let (revision, before) = (version.revision(), history.version(Some(version.revision()))?.status.code);
        cx.report.remark(match version.status.code {
            after if after == before => format!("the record of revision {revision} will be rewritten"),
            after => format!("revision {revision} will be marked {after}; it is {before}"),
        });
    }
    let consequences = &mut cx.report.summary.consequences;
    match amendment {
        Amendment::Complete | Amendment::TakeOver if latest.status.code.is_pending() && latest.status.run.is_none() => {
            consequences.push("takes over from `helm`: make sure that none is still running".into());
        }
        Amendment::MoveApis(moves) => {
            let gone = moves.iter().filter(|one| one.to.is_none());
            consequences.extend(gone.map(|one| format!("drops every {} from the record", one.kind)));
        }
        _ => {}
    }
    Ok(Work::Amend(amendment.clone()).into())
}
