//! The plan file's JSON Schema, made from the types that read it.

use indexmap::IndexMap;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::format::PlanFormat;
use super::steps::{STEPS, StepKind};

/// In draft 7, which every editor reads. An action that is not built in may have any `params`.
pub fn schema() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let mut alike = IndexMap::<_, Vec<&str>>::new();
    for kind in STEPS {
        alike.entry(((kind.params)(&mut generator).to_value(), kind.requires)).or_default().extend(kind.names);
    }
    let rules = alike.into_iter().map(|((params, required), actions)| {
        let then = match required {
            Some("params") => json!({"required": ["params"], "properties": {"params": params}}),
            _ => json!({
                "required": Vec::from_iter(required),
                "properties": {"params": {"if": {"type": "object"}, "then": params}},
            }),
        };
        json!({"if": {"required": ["action"], "properties": {"action": {"enum": actions}}}, "then": then})
    });

    let mut schema = generator.into_root_schema_for::<PlanFormat>().to_value();
    schema["title"] = "kubectl lifecycle plan".into();
    let step = &mut schema["definitions"]["Step"];
    step["allOf"] = rules.collect();
    // Editors offer these, and still accept any other name.
    step["properties"]["action"]["examples"] = StepKind::all_names().collect();
    schema
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::Fields;

    #[test]
    fn each_built_in_action_has_one_closed_set_of_params_and_others_have_none() {
        let schema = schema();
        let params_of = |action| {
            let rules = schema.items("definitions.Step.allOf").iter();
            let rules = rules.filter(|rule| rule.texts("if.properties.action.enum").contains(&action));
            let params = rules.map(|rule| rule.at("then.properties.params"));
            let references = params.map(|params| params.get("then").unwrap_or(params).text("$ref"));
            references.map(|reference| schema.pointer(&reference[1..]).unwrap()).collect::<Vec<_>>()
        };
        for action in StepKind::all_names() {
            let [params] = params_of(action)[..] else { panic!("{action} needs exactly one rule") };
            assert_eq!(params["additionalProperties"], false, "{action}");
        }
        assert_eq!(params_of("scale")[0].texts("required"), ["replicas"]);
        assert!(params_of("wait-ready")[0].at("properties.for").is_object());
        assert!(params_of("take-backup").is_empty());
        assert!(schema.at("definitions.Step.properties.action.enum").is_null());
    }
}
