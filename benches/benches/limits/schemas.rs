//! The limits that schemas state, found by walking them.

use std::time::Duration;

use serde_json::{Value, json};
use toolyard::BoxError;

use crate::AT_ONCE;
use crate::scene::Scene;
use crate::world::World;

fn smallest(schema: &Value) -> Value {
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        Some("object") => required.map(|it| (it, smallest(&schema["properties"][it]))).collect(),
        Some("array") => list(schema, smallest(&schema["items"])),
        Some("integer" | "number") => json!(1),
        Some("boolean") => json!(false),
        _ => json!("x"),
    }
}

fn list(schema: &Value, item: Value) -> Value {
    (0..schema["minItems"].as_u64().unwrap_or(1)).map(|_| item.clone()).collect()
}

/// Each limit in a schema, with a value that is just past that one.
fn excesses(schema: &Value) -> Vec<(u64, Value)> {
    let limit = |key: &str| schema[key].as_u64();
    let mut all = Vec::from_iter(limit("maximum").map(|most| (most, json!(most + 1))));
    all.extend(
        limit("maxLength").map(|most| (most, (0..=most).map(|_| 'x').collect::<String>().into())),
    );
    all.extend(
        limit("maxItems")
            .map(|most| (most, (0..=most).map(|_| smallest(&schema["items"])).collect())),
    );
    let items = schema.get("items").into_iter().flat_map(excesses);
    all.extend(items.map(|(most, item)| (most, list(schema, item))));
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        for (most, value) in excesses(field) {
            let mut input = smallest(schema);
            input[name] = value;
            all.push((most, input));
        }
    }
    all
}

pub(crate) async fn check() -> Result<String, BoxError> {
    let mut scene = Scene::default().answer("resources/list", json!({"resources": []}));
    let world = World::new("ToolSearch", &mut scene).await?;
    let (mut count, mut slowest) = (0, Duration::ZERO);
    for tool in world.tools().await?.iter().filter(|tool| world.offers(tool.name())) {
        world.call("ToolSearch", json!({"query": format!("select:{}", tool.name())})).await;
        for (most, input) in excesses(&tool.input_schema()) {
            let seen = world.call(tool.name(), input).await;
            let names_it = [" than ", " maximum of "]
                .iter()
                .any(|it| seen.text.contains(&format!("{it}{most}")));
            if !seen.failed || !names_it || seen.took > AT_ONCE {
                return Err(
                    format!("{} past {most} took {:?} for {seen}", tool.name(), seen.took).into()
                );
            }
            (count, slowest) = (count + 1, slowest.max(seen.took));
        }
    }
    world.end().await;
    Ok(format!("{:>19} {slowest:>9.1?} refused", format!("{count} limits")))
}
