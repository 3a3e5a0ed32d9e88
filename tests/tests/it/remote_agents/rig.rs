use super::*;

#[tokio::test]
async fn rigs_tools_work_there_under_the_projects_rules_and_show_a_file_each_time() {
    let scene = Scene::new().await;
    scene.far("a.txt", "FAR");
    scene.far(".env", "HIDDEN");
    scene.far(".claude/settings.json", r#"{"permissions": {"deny": ["Read(.env)"]}}"#);
    scene.decoy("a.txt", "NEAR");
    let session = scene.session(&script([])).await;
    let tools = toolyard_rig::dynamic_tools(&session);
    let read = tools.iter().find(|tool| tool.name() == "Read").unwrap();

    for _ in 0..2 {
        has(read.execute(json!({"file_path": "a.txt"})).await.unwrap().render(), "FAR");
    }
    has(read.execute(json!({"file_path": ".env"})).await.unwrap_err().to_string(), "Read(.env)");
}
