use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::{Fields, has_ciphertext};
use crate::plan::Effect;
use crate::report::Failure;

pub const GUARD: Guard = Guard {
    name: "ciphertext",
    summary: "An object that still holds SOPS ciphertext is not written",
    doc: DOC,
    if_unknown: "",
    flags: &[],
    check: Check::Start(check),
};

const DOC: Doc = Doc {
    details: "
The guard searches every object and hook that the phase sends, also inside base64. A `SopsSecret` is exempt, since
its operator decrypts it.",
    why: "
Helm and kustomize read files without decrypting them. The application would take `ENC[...]` for its password.",
    example: "
The first command is refused. The second gives the chart the file's text in the clear.

```text
$ kubectl lifecycle run update -f ./app --set-file config=config.sops.yaml
$ sops --decrypt config.sops.yaml | kubectl lifecycle run update -f ./app --set-file config=-
```",
};

fn check(scene: &Scene<'_>) -> Vec<Verdict> {
    let mut sent = Vec::new();
    for effect in scene.facts.phase.possible_effects() {
        match effect {
            Effect::Apply(objects) | Effect::InstallCrds(objects) => sent.extend(objects.iter().cloned()),
            Effect::RunHooks(hooks) => {
                sent.extend(hooks.in_run_order(&scene.facts.plan.bundle).into_iter().map(|hook| hook.object));
            }
            _ => {}
        }
    }
    let sealed = sent.iter().filter(|object| object.kind_name() != "SopsSecret" && has_ciphertext(object.json()));
    let refusal = |object| {
        Failure::usage(format!("{} holds text that is still encrypted with SOPS", scene.facts.described(object)))
            .hint("only a whole file that is given to --values or -f, or that a plan names, is decrypted")
    };
    sealed.map(refusal).map(Verdict::Refuse).collect()
}
