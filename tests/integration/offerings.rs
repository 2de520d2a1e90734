//! Resources, prompts, completion, skills, apps and pages.

use crate::support::*;

#[tokio::test]
async fn resources_prompts_and_completion_reach_their_plugin() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo", "conformance"]).await;
    client
        .call("note_set", json!({"name": "a b", "text": "milk"}))
        .await
        .text();
    let read = client
        .ask("resources/read", json!({"uri": "note://a%20b"}))
        .await
        .result();
    assert_eq!(
        (&read["contents"][0]["text"], &read["ttlMs"]),
        (&json!("milk"), &json!(0))
    );
    assert!(
        client
            .ask("resources/read", json!({"uri": "test://static-binary"}))
            .await
            .result()["contents"][0]["blob"]
            .is_string()
    );
    for uri in ["note://missing", "other://x"] {
        let answer = client.ask("resources/read", json!({"uri": uri})).await;
        answer.error(200, -32602);
        assert_eq!(answer.body["error"]["data"]["uri"], uri);
    }
    let prompt = client
        .ask(
            "prompts/get",
            json!({"name": "summarize_note", "arguments": {"name": "a b"}}),
        )
        .await
        .result();
    assert_eq!(prompt["messages"][1]["content"]["resource"]["text"], "milk");
    assert_has(
        &client
            .ask("prompts/get", json!({"name": "summarize_note"}))
            .await
            .error(200, -32602),
        "name is missing",
    );
    for reference in [
        json!({"type": "ref/prompt", "name": "summarize_note"}),
        json!({"type": "ref/resource", "uri": "note://{name}"}),
    ] {
        let completed = client
            .ask(
                "completion/complete",
                json!({"ref": reference, "argument": {"name": "name", "value": "a"}}),
            )
            .await
            .result();
        assert_eq!(completed["completion"]["values"], json!(["a b"]));
    }
}

#[tokio::test]
async fn lists_come_in_pages_of_a_thousand() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    let names: Vec<_> = (0..1500).map(|index| format!("t{index}")).collect();
    let tools: Vec<_> = names
        .iter()
        .map(|name| json!({"name": name, "inputSchema": {"type": "object"}}))
        .collect();
    berth
        .configure(
            "hostile",
            json!({"config": {"manifest": json!({"tools": tools}).to_string()}}),
        )
        .await;
    let first = client.ask("tools/list", json!({})).await.result();
    let second = client
        .ask("tools/list", json!({"cursor": first["nextCursor"]}))
        .await
        .result();
    assert_eq!(
        (
            each(&first["tools"], "name"),
            each(&second["tools"], "name")
        ),
        (names[..1000].to_vec(), names[1000..].to_vec())
    );
    assert_eq!(second.get("nextCursor"), None);
    client
        .ask("tools/list", json!({"cursor": "made up"}))
        .await
        .error(200, -32602);
}

#[tokio::test]
async fn skills_are_served_with_the_hosts_digests() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    let extensions = async || {
        client.ask("server/discover", json!({})).await.result()["capabilities"]["extensions"]
            .clone()
    };
    assert_eq!(
        extensions().await,
        json!({"io.modelcontextprotocol/tasks": {}})
    );
    let text =
        "\u{feff}---\r\nname: review\r\ndescription: Reviews code.\r\nlevel: 2\r\n---\r\nRead it.";
    let skill = json!({"path": "team/review", "files": {"SKILL.md": {"text": text}, "assets/logo.png": {"blob": "AAEC", "mimeType": "image/png"}}});
    berth
        .configure(
            "hostile",
            json!({"config": {"manifest": json!({"skills": [skill]}).to_string()}}),
        )
        .await;
    assert_eq!(
        extensions().await["io.modelcontextprotocol/skills"],
        json!({"directoryRead": true})
    );

    let main = "skill://team/review/SKILL.md";
    let logo = "skill://team/review/assets/logo.png";
    let entry = json!({"uri": main, "frontmatter": {"name": "review", "description": "Reviews code.", "level": 2}, "resources": [
        {"uri": main, "digest": berth::internals::digest(text.as_bytes()), "size": text.len()},
        {"uri": logo, "digest": "sha256:ae4b3280e56e2faf83f414a6e3dabe9d5fbe18976544c05fed121accb85b53fc", "size": 3},
    ]});
    assert_eq!(
        client.ask("skills/list", json!({})).await.result()["skills"],
        json!([entry])
    );
    assert_eq!(
        client
            .ask("skills/get", json!({"uri": main}))
            .await
            .result()["skill"],
        entry
    );
    assert_eq!(
        client
            .ask("resources/read", json!({"uri": main}))
            .await
            .result()["contents"],
        json!([{"uri": main, "mimeType": "text/markdown", "text": text}])
    );
    let folder = client
        .ask(
            "resources/directory/read",
            json!({"uri": "skill://team/review"}),
        )
        .await
        .result();
    assert_eq!(
        each(&folder["resources"], "mimeType"),
        ["text/markdown", "inode/directory"]
    );
    for (method, uri) in [
        ("skills/get", logo),
        ("resources/directory/read", main),
        ("resources/directory/read", "skill://team/review/"),
    ] {
        client
            .ask(method, json!({"uri": uri}))
            .await
            .error(200, -32602);
    }
}

#[tokio::test]
async fn an_app_passes_through_and_is_advertised() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["conformance"]).await;
    assert!(client.ask("server/discover", json!({})).await.result()["capabilities"]["extensions"]["io.modelcontextprotocol/ui"].is_object());
    let tools = client.ask("tools/list", json!({})).await.result();
    let app = tools["tools"]
        .as_array()
        .unwrap()
        .iter()
        .find(|tool| tool["name"] == "test_app")
        .unwrap();
    let read = client
        .ask(
            "resources/read",
            json!({"uri": app["_meta"]["ui"]["resourceUri"]}),
        )
        .await
        .result();
    assert_eq!(read["contents"][0]["mimeType"], "text/html;profile=mcp-app");
}

#[tokio::test]
async fn a_changed_catalog_is_listed_before_the_call_that_changed_it_is_answered() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["conformance"]).await;
    let before = client.ask("tools/list", json!({})).await.raw;
    let mut events = client.listen(json!({"toolsListChanged": true})).await;
    client
        .call("test_trigger_tool_change", json!({}))
        .await
        .text();
    assert_ne!(client.ask("tools/list", json!({})).await.raw, before);
    events.expect("notifications/tools/list_changed").await;
}
