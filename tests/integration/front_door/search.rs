//! A search tool and a call tool in place of a large catalog.

use super::*;
use crate::{input::confirmed, tasks::text_of};

async fn found(client: &Mcp, arguments: Value) -> Vec<String> {
    let result = client.call("search_tools", arguments).await.result();
    each(&result["structuredContent"]["tools"], "name")
}

#[tokio::test]
async fn search_ranks_only_what_the_rules_allow() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    let tool = |name: &str, description: &str| json!({"name": name, "description": description, "inputSchema": {"type": "object"}});
    let mut tools = vec![
        tool("invoices/createDraft", "Starts a bill for a customer."),
        tool("invoices/list", "Shows the bills of a customer."),
        tool("payroll/listSalaries", "Shows what each employee earns."),
    ];
    tools.extend((0..300).map(|number| tool(&format!("report_{number}"), "Shows a report.")));
    let manifest = json!({"tools": tools}).to_string();
    berth
        .configure("hostile", json!({"config": {"manifest": manifest}}))
        .await;
    let mut events = client.listen(json!({"toolsListChanged": true})).await;
    berth.put(SERVER, json!({"tool_search": true})).await;
    events.expect(TOOLS_CHANGED).await;
    assert_eq!(client.tools().await, ["search_tools", "call_tool"]);
    assert_eq!(client.session("2024-11-05").await.tools().await.len(), 2);

    for (query, best) in [
        ("creating draft invoice", "invoices/createDraft"),
        ("show bills", "invoices/list"),
        ("list the salary", "payroll/listSalaries"),
        ("report_271", "report_271"),
    ] {
        assert_eq!(found(&client, json!({"query": query})).await[0], best);
    }
    assert_eq!(found(&client, json!({"query": "report"})).await.len(), 5);
    assert_eq!(
        found(&client, json!({"query": "report", "limit": 999}))
            .await
            .len(),
        25
    );
    assert_eq!(found(&client, json!({"query": "zebra"})).await, [""; 0]);
    assert_has(
        &client.call("search_tools", json!({})).await.tool_error(),
        "query",
    );

    let rules = json!([{"tools": ["invoices/*"]}]);
    berth
        .put(SERVER, json!({"tool_search": true, "rules": rules}))
        .await;
    assert_eq!(
        found(&client, json!({"query": "list salaries"})).await,
        ["invoices/list"]
    );
    assert_eq!(
        found(&client, json!({"query": "report_271"})).await,
        [""; 0]
    );
    let call = async |name: &str| {
        let arguments = json!({"name": name, "arguments": {"a": 1}});
        client.call("call_tool", arguments).await
    };
    assert_eq!(call("invoices/list").await.text(), r#"{"a":1}"#);
    for name in ["payroll/listSalaries", "absent", "call_tool"] {
        assert_has(
            &call(name).await.tool_error(),
            &format!("unknown tool: {name}"),
        );
    }
    for arguments in [json!({}), json!({"name": "invoices/list", "arguments": []})] {
        assert_has(
            &client.call("call_tool", arguments).await.tool_error(),
            "invalid arguments",
        );
    }
    assert_eq!(client.call("invoices/list", json!({})).await.text(), "{}");
}

#[tokio::test]
async fn the_call_tool_reaches_mounted_tools_with_their_questions_and_tasks() {
    let berth = Setup::sqlite().start().await;
    let client = berth.mount_lab(&["demo"]).await.capable();
    berth
        .put(
            SERVER,
            json!({"tool_search": true, "mounts": [lab_mount()]}),
        )
        .await;
    assert_eq!(
        found(&client, json!({"query": "prime numbers"})).await[0],
        "lab_count_primes"
    );

    let invalid = client.call("call_tool", json!({"name": "lab_echo"})).await;
    assert_has(&invalid.tool_error(), "text");
    let arguments = json!({"name": "lab_note_delete", "arguments": {"name": "a"}});
    let asked = client.call("call_tool", arguments.clone()).await.result();
    let answer = json!({
        "name": "call_tool",
        "arguments": arguments,
        "requestState": asked["requestState"],
        "inputResponses": {"confirm": confirmed()},
    });
    assert_eq!(client.ask("tools/call", answer).await.text(), "deleted a");
    let older = client.session("2025-11-25").await;
    let echo = json!({"name": "lab_echo", "arguments": {"text": "hi"}});
    let as_task = json!({"name": "call_tool", "arguments": echo, "task": {}});
    let id = older.ask("tools/call", as_task).await.result()["task"]["taskId"].take();
    assert_eq!(
        older
            .ask("tasks/result", json!({"taskId": id}))
            .await
            .text(),
        "hi"
    );
    let countdown = json!({"name": "lab_countdown", "arguments": {"steps": 2, "interval_ms": 1}});
    let id = client.start_task("call_tool", countdown).await;
    assert_eq!(text_of(&client.settled(&id).await), "counted down from 2");
}
