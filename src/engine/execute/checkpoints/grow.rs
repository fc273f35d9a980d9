//! Grows PVCs in place.

use std::cell::RefCell;
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::MOVER;
use crate::cluster::Patch;
use crate::engine::context::StepContext;
use crate::engine::event::Done;
use crate::guard::Cleared;
use crate::manifest::{Fields, Object, ObjectId, Size};
use crate::report::{Failure, Result};

/// A resizer marks a PVC as soon as it sees the request.
const NOTICE: Duration = Duration::from_secs(10);

pub async fn request(run: &StepContext<'_>, pvcs: &[(Cleared, Size)]) -> Result<()> {
    for (cleared, size) in pvcs {
        let patch = Patch::Merge(json!({"spec": {"resources": {"requests": {"storage": size.to_string()}}}}));
        let patched = run.cluster.writer(cleared).patch(cleared.id(), patch, MOVER).await;
        patched.map_err(|error| error.during(format!("cannot grow {}", run.shown(cleared.id()))))?;
        run.did(cleared.id(), Done::Configured, Some(format!("to {size}")));
    }
    Ok(())
}

#[derive(Debug, PartialEq, Eq)]
enum Resize {
    Done,
    /// The volume has grown, and its file system follows when the kubelet next looks.
    LeftToNode,
    UnderWay,
    Unnoticed,
    Failed(String),
}

fn resize_of(pvc: &Object, size: Size) -> Resize {
    let error = ["ControllerResizeError", "NodeResizeError"].into_iter().find_map(|kind| pvc.holding(kind));
    let is_infeasible = pvc.text("status.allocatedResourceStatuses.storage").ends_with("Infeasible");
    match error {
        _ if Size::of(pvc.at("status.capacity.storage")) >= Some(size) => Resize::Done,
        _ if is_infeasible => Resize::Failed(error.map_or("its driver cannot do that".into(), |it| it.explanation())),
        _ if pvc.holding("FileSystemResizePending").is_some() => Resize::LeftToNode,
        None if pvc.holding("Resizing").is_none() => Resize::Unnoticed,
        _ => Resize::UnderWay,
    }
}

pub async fn wait(run: &StepContext<'_>, id: &ObjectId, size: Size) -> Result<()> {
    let (shown, started, last) = (run.shown(id), Instant::now(), RefCell::new(Resize::Unnoticed));
    let has_settled = async || {
        let live = run.cluster.get(id).await?.ok_or_else(|| Failure::failed(format!("{shown} has been deleted")))?;
        last.replace(resize_of(&live, size));
        Ok(match *last.borrow() {
            Resize::UnderWay => false,
            Resize::Unnoticed => started.elapsed() > NOTICE.min(run.timeout / 2),
            _ => true,
        })
    };
    run.poll(&format!("{shown} to grow to {size}"), run.timeout, has_settled).await?;
    match last.into_inner() {
        Resize::Failed(reason) => return Err(Failure::failed(format!("{shown} cannot grow to {size}: {reason}"))),
        Resize::LeftToNode => run.events.note(format!(
            "the volume of {shown} has grown to {size}; its node grows the file system while a pod has it"
        )),
        Resize::Unnoticed => {
            run.events.warn(format!("{shown} asks for {size}, but no resizer has taken that up, so it has not grown"))
        }
        Resize::Done | Resize::UnderWay => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resize_is_read_from_the_status() {
        let state = |status| resize_of(&json!({"status": status}).into(), Size(2 << 30));
        let holding = |kind| json!({"capacity": {"storage": "1Gi"}, "conditions": [{"type": kind, "status": "True"}]});
        assert_eq!(state(json!({"capacity": {"storage": "3Gi"}})), Resize::Done);
        assert_eq!(state(json!({"capacity": {"storage": "1Gi"}})), Resize::Unnoticed);
        assert_eq!(state(holding("Resizing")), Resize::UnderWay);
        assert_eq!(state(holding("FileSystemResizePending")), Resize::LeftToNode);
        assert!(matches!(
            state(json!({"allocatedResourceStatuses": {"storage": "ControllerResizeInfeasible"}})),
            Resize::Failed(_)
        ));
    }
}
