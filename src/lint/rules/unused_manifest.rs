use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;

pub const RULE: LintRule =
    LintRule { id: "unused-manifest", summary: "No step uses a manifest in the folder of the plan", doc: DOC, check };

const DOC: Doc = Doc {
    details: "
The rule lists the manifests in a plan's folder that no step names in its `file`. This is a warning.",
    why: "
A manifest is applied only if a step names it. A new file that no step names is silently left out of every
run.",
    example: "
No step applies `settings.yaml`.

```yaml
# lifecycle.yaml
manifest_plan:
  init: [{action: apply, file: login}]
```

```yaml
# login.yaml
apiVersion: v1
kind: Secret
metadata: {name: login}
```

```yaml
# settings.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
```

Name the file in a step, or remove it.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    let unused = scene.plan.bundle.written.iter().filter(|_| scene.live.is_none()).flat_map(|written| &written.unused);
    let fix = "name it in the `file` of a step, or remove it";
    unused.map(|file| Fault::at(Some(file.clone()), format!("no step uses {file}"), fix)).collect()
}
