//! Rules, delegation, and streams whose credential ends.

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::support::*;

#[tokio::test]
async fn one_rule_set_decides_what_is_listed_and_what_is_used() {
    let berth = Setup::sqlite().start().await;
    let nobody = berth.host(&["demo"]).await;
    let rules = json!([
        {"tools": ["whoami"]},
        {"keys": ["ci"], "tools": ["echo"]},
        {"groups": ["writers"], "tools": ["note_*"], "prompts": ["*"], "resources": ["note://*"]},
        {"scopes": ["public"], "resources": ["note://public", "skill://*"]},
    ]);
    berth.put(SERVER, json!({"rules": rules})).await;
    let [ci, writer, reader] = [
        berth.new_key(json!({"name": "ci"})).await.0,
        berth.new_key(json!({"groups": ["writers"]})).await.0,
        berth.new_key(json!({"scopes": ["public"]})).await.0,
    ];
    assert_eq!(
        [nobody.tools().await, ci.tools().await, writer.tools().await].map(|tools| tools.join(" ")),
        ["whoami", "echo whoami", "whoami note_set note_delete"]
    );
    assert_eq!(ci.echo().await.text(), "hi");
    assert_eq!(nobody.echo().await.error(200, -32602), "unknown tool: echo");
    assert_eq!(
        berth
            .metric("berth_requests_total", &["echo", "denied"])
            .await,
        1.0
    );

    for name in ["public", "private"] {
        writer
            .call("note_set", json!({"name": name, "text": ""}))
            .await
            .text();
    }
    reader
        .ask("resources/read", json!({"uri": "note://public"}))
        .await
        .result();
    let skill = json!({"uri": "skill://note-taking/SKILL.md"});
    reader.ask("skills/get", skill.clone()).await.result();
    for (client, method, params) in [
        (&reader, "resources/read", json!({"uri": "note://private"})),
        (
            &reader,
            "prompts/get",
            json!({"name": "summarize_note", "arguments": {"name": "private"}}),
        ),
        (
            &reader,
            "completion/complete",
            json!({"ref": {"type": "ref/resource", "uri": "note://{name}"}, "argument": {"name": "name", "value": ""}}),
        ),
        (&writer, "skills/get", skill.clone()),
        (&writer, "resources/read", skill),
        (
            &writer,
            "resources/directory/read",
            json!({"uri": "skill://note-taking"}),
        ),
    ] {
        client.ask(method, params).await.error(200, -32602);
    }
    for (method, member) in [
        ("prompts/list", "prompts"),
        ("resources/list", "resources"),
        ("resources/templates/list", "resourceTemplates"),
        ("skills/list", "skills"),
    ] {
        assert_eq!(
            nobody.ask(method, json!({})).await.result()[member],
            json!([])
        );
    }
    let mut events = reader
        .listen(json!({"resourceSubscriptions": ["note://private", "note://public"]}))
        .await;
    berth.notify("note://private").await;
    berth.notify("note://public").await;
    assert_eq!(events.updated().await, "note://public");
    reader
        .session("2025-11-25")
        .await
        .ask("resources/subscribe", json!({"uri": "note://private"}))
        .await
        .error(200, -32002);
}

#[tokio::test]
async fn streams_end_when_their_credential_does() {
    let berth = Setup::sqlite().with_movable_clock().start().await;
    let lasting = berth.host(&["demo"]).await;
    let (revoked, route) = berth.new_key(json!({})).await;
    let progress = json!({"name": "countdown", "arguments": {"steps": 1, "interval_ms": 25_000}, "_meta": {"progressToken": 1}});
    let mut call = Events::open(revoked.asking("tools/call", progress)).await;
    call.expect("notifications/progress").await;
    let mut listen = revoked.listen(json!({})).await;
    let mut of_session = Events::open(revoked.session("2025-11-25").await.bare(Method::GET)).await;
    let mut expiring = berth
        .new_key(json!({"expires_in_seconds": 600}))
        .await
        .0
        .listen(json!({}))
        .await;
    let mut unaffected = lasting.listen(json!({})).await;
    berth.delete(&route).await;
    berth.advance_clock(Duration::from_mins(10)).await;
    for events in [&mut call, &mut listen, &mut expiring] {
        assert_eq!(events.next().await["error"]["code"], -31401);
    }
    assert_eq!(of_session.try_next().await, None);
    berth.delete(SERVER).await;
    assert_eq!(unaffected.next().await["error"]["code"], -31404);
}

#[tokio::test]
async fn a_tenant_admin_manages_its_own_tenant_and_learns_of_no_other() {
    let berth = Setup::sqlite().start().await;
    berth.host_for("other", &["demo"]).await.echo().await.text();
    berth.host(&[]).await;
    let key = berth
        .post(&format!("{TENANT}/keys"), json!({"role": "admin"}))
        .await["key"]
        .as_str()
        .unwrap()
        .to_owned();
    let ask = async |method, route: &str, body: Vec<u8>| {
        Answer::of(
            berth
                .admin_request(method, route)
                .bearer_auth(&key)
                .body(body),
        )
        .await
    };
    ask(Method::PUT, &format!("{TENANT}/servers/own"), Vec::new())
        .await
        .ok();
    ask(
        Method::PUT,
        &format!("{TENANT}/servers/own/plugins/p"),
        tiny_component("t", 1),
    )
    .await
    .ok();
    assert_eq!(
        each(
            &ask(Method::GET, "/v1/tenants", Vec::new()).await.ok()["items"],
            "name"
        ),
        ["acme"]
    );
    assert_eq!(
        ask(Method::GET, "/v1/status", Vec::new()).await.ok()["requests"]["ok"],
        0
    );
    let existing = ask(Method::GET, "/v1/tenants/other", Vec::new()).await;
    let absent = ask(Method::GET, "/v1/tenants/absent", Vec::new()).await;
    assert_eq!(existing.problem(403), absent.problem(403));
    for (method, route) in [
        (Method::PUT, TENANT),
        (Method::DELETE, TENANT),
        (Method::GET, "/v1/audit"),
        (Method::GET, "/v1/blocked-digests"),
    ] {
        ask(method, route, Vec::new()).await.problem(403);
    }
}

#[tokio::test]
async fn a_request_whose_body_comes_late_is_judged_when_it_arrives() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    let key = berth
        .post(&format!("{TENANT}/keys"), json!({"role": "admin"}))
        .await;
    // The daemon asks for the body only once it has accepted the head.
    let begin = async |token: &str| {
        let mut socket = BufReader::new(
            TcpStream::connect(berth.admin_url.trim_start_matches("http://"))
                .await
                .unwrap(),
        );
        let head = format!(
            "POST {TENANT}/keys HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
        );
        socket.write_all(head.as_bytes()).await.unwrap();
        socket
            .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
            .await
            .unwrap();
        socket
    };
    let finish = async |mut socket: BufReader<TcpStream>| {
        socket.write_all(b"{}").await.unwrap();
        socket.lines().next_line().await.unwrap().unwrap()
    };
    let by_key = begin(key["key"].as_str().unwrap()).await;
    berth
        .delete(&format!("{TENANT}/keys/{}", key["id"].as_str().unwrap()))
        .await;
    assert_has(&finish(by_key).await, "403");
    let by_operator = begin(ADMIN_TOKEN).await;
    berth.delete(TENANT).await;
    berth.put(TENANT, json!({})).await;
    assert_has(&finish(by_operator).await, "409");
}
