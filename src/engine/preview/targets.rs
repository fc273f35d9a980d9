//! Which objects a step's targets will be when its turn comes.

use itertools::Itertools;

use super::previewer::Previewer;
use crate::cluster::ApiVerb;
use crate::engine::queries::find;
use crate::manifest::{Fields, Object, ObjectId};
use crate::plan::{Query, Targets};
use crate::report::{Failure, Result};

/// The targets' objects, read, and whatever their queries find now or among what earlier steps apply.
pub async fn select(cx: &mut Previewer<'_>, targets: &Targets) -> Result<Vec<Object>> {
    let mut objects = cx.facts.placed(&targets.objects);
    cx.read(&objects).await?;
    for query in &targets.queries {
        check_kind(cx, query)?;
        let found = find(cx.cluster, query).await?;
        found.iter().for_each(|live| cx.snapshot.remember(live));
        let resource = cx.facts.catalog.named(&query.resource.kind).ok();
        let is_selected = |object: &&Object| {
            resource
                .as_ref()
                .is_some_and(|resource| resource.kind == object.kind_name() && resource.group == object.group())
                && query.selects(object)
        };
        objects.extend(found.into_iter().chain(cx.projection.applied().values().filter(is_selected).cloned()));
    }
    Ok(objects.into_iter().unique_by(Object::id).collect())
}

/// The targets, placed, with the permissions to watch them noted.
pub fn watchable(cx: &mut Previewer<'_>, targets: &Targets) -> Result<Targets> {
    let objects = cx.facts.placed(&targets.objects);
    objects.iter().for_each(|object| cx.need(ApiVerb::List, &object.id()));
    for query in &targets.queries {
        check_kind(cx, query)?;
        if let Ok(resource) = cx.facts.catalog.named(&query.resource.kind) {
            cx.need(ApiVerb::List, &resource.id(query.namespace.as_deref(), ""));
        }
    }
    Ok(Targets { objects, queries: targets.queries.clone() })
}

/// Like [`watchable`], for targets that have to go. Only code of the user's could delete one that the run keeps.
pub fn expected_gone(cx: &mut Previewer<'_>, targets: &Targets) -> Result<Targets> {
    let targets = watchable(cx, targets)?;
    let is_target = |id: &ObjectId| {
        let finds = |query: &Query| {
            let is_of_kind =
                cx.facts.catalog.named(&query.resource.kind).is_ok_and(|it| it.kind == id.kind && it.group == id.group);
            is_of_kind && cx.snapshot.found(id).is_some_and(|live| query.selects(live))
        };
        targets.objects.iter().any(|object| object.id() == *id) || targets.queries.iter().any(finds)
    };
    let stays = |id: &ObjectId| !cx.projection.has_run_code && cx.live(id).is_some_and(|live| !live.is_terminating());
    let kept = cx.report.kept().find(|(id, _)| stays(id) && is_target(id));
    if let Some(message) =
        kept.map(|(id, why)| format!("a step waits for {} to go, which this run keeps ({why})", cx.shown(id)))
    {
        cx.report.refuse(Failure::refused(message).hint("remove what keeps it, or take it out of that step"));
    }
    Ok(targets)
}

/// A kind that is not served has no objects, unless its name is a slip for one that is.
fn check_kind(cx: &mut Previewer<'_>, query: &Query) -> Result<()> {
    let (catalog, name) = (cx.facts.catalog, query.resource.kind.to_lowercase());
    let defines = |crd: &Object| {
        let names = ["spec.names.plural", "spec.names.kind"].map(|path| crd.text(path).to_lowercase());
        let first = name.split('.').next().unwrap_or_default();
        names.iter().any(|known| known == first) || crd.texts("spec.names.shortNames").contains(&first)
    };
    let bundle = &cx.request.plan.bundle;
    if catalog.named(&name).is_ok()
        || bundle.all_objects().chain(&bundle.crds).chain(cx.request.others.definitions()).any(defines)
    {
        return Ok(());
    }
    if name == "all" {
        return Err(Failure::usage("`all` is a category, and `resources` takes kinds")
            .hint("list them: [deployments, services]"));
    }
    let may_be_in = |api: &&String| name.split_once('.').is_none_or(|(_, group)| api.split('/').next() == Some(group));
    if let Some(api) = catalog.dead.iter().find(may_be_in) {
        return Err(Failure::refused(format!(
            "cannot tell whether there are any `{name}`: the API {api} does not answer"
        ))
        .hint("repair that API, or name the kind with its own group, as in widgets.example.com"));
    }
    if let Some(served) = catalog.resembling(&name) {
        return Err(
            Failure::usage(format!("the server does not serve `{name}`")).hint(format!("did you mean `{served}`?"))
        );
    }
    cx.report.warn(format!("the server does not serve `{name}` now, so there are no such objects"));
    Ok(())
}
