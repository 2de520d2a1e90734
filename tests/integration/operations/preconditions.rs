//! No client undoes a change that it has not seen.

use futures_util::future::join_all;

use super::*;

on_both_stores!(a_stale_tag_changes_nothing, of_racing_writers_one_wins);

async fn send_if(
    berth: &Berth,
    condition: (&str, &str),
    method: Method,
    route: &str,
    body: Value,
) -> Answer {
    let request = berth.admin_request(method, route).bearer_auth(ADMIN_TOKEN);
    Answer::of(request.header(condition.0, condition.1).json(&body)).await
}

async fn tag_of(berth: &Berth, route: &str) -> String {
    let answer = berth.admin(Method::GET, route, json!({})).await;
    assert!(answer.header("etag").starts_with('"'), "{route}");
    answer.header("etag").to_owned()
}

/// Each thing that can be replaced, with a body for it that differs by `number`. Parents come last.
fn replaceable(number: usize) -> [(String, Value); 6] {
    let text = number.to_string();
    [
        (
            "/v1/policy".into(),
            json!({"max_key_lifetime_seconds": 1000 + number}),
        ),
        (
            format!("/v1/blocked-digests/sha256:{}", "0".repeat(64)),
            json!({"reason": text}),
        ),
        (format!("{TENANT}/secrets/TOKEN"), json!({"value": text})),
        (format!("{PLUGIN}/settings"), json!({"config": {"a": text}})),
        (SERVER.into(), json!({"instructions": text})),
        (TENANT.into(), json!({"limits": {"weight": 1 + number}})),
    ]
}

async fn a_stale_tag_changes_nothing(setup: Setup) {
    let [berth, other_node] = two_nodes(setup).await;
    berth.host(&[]).await;
    for ((route, first), (_, second)) in replaceable(1).into_iter().zip(replaceable(2)) {
        berth.put(&route, first.clone()).await;
        let stale = tag_of(&other_node, &route).await;
        let either = format!("\"other\", {stale}");
        let replaced = send_if(&berth, ("if-match", &either), Method::PUT, &route, second).await;
        let current = replaced.header("etag").to_owned();
        replaced.ok();

        let late = send_if(
            &other_node,
            ("if-match", &stale),
            Method::PUT,
            &route,
            first.clone(),
        )
        .await;
        assert_has(&late.problem(412), "has changed");
        let creation = send_if(
            &berth,
            ("if-none-match", "*"),
            Method::PUT,
            &route,
            first.clone(),
        )
        .await;
        assert_has(&creation.problem(412), "exists");
        assert_eq!(tag_of(&other_node, &route).await, current, "{route}");
        if route == "/v1/policy" {
            continue;
        }

        let thing = route.trim_end_matches("/settings");
        send_if(
            &berth,
            ("if-match", &stale),
            Method::DELETE,
            thing,
            json!({}),
        )
        .await
        .problem(412);
        let tag = tag_of(&berth, thing).await;
        assert_eq!(berth.get(thing).await["etag"], tag);
        send_if(&berth, ("if-match", &tag), Method::DELETE, thing, json!({}))
            .await
            .ok();
        let revival = send_if(
            &other_node,
            ("if-match", &current),
            Method::PUT,
            &route,
            first.clone(),
        )
        .await;
        assert_has(&revival.problem(412), "no longer exists");
        send_if(&berth, ("if-none-match", "*"), Method::PUT, &route, first)
            .await
            .ok();
    }
}

async fn of_racing_writers_one_wins(setup: Setup) {
    let nodes = two_nodes(setup).await;
    nodes[0].host(&[]).await;
    let race = async |condition: (&str, &str), route: &str, body: &dyn Fn(usize) -> Value| {
        let writers = (1..=8).map(|number| {
            send_if(
                &nodes[number % 2],
                condition,
                Method::PUT,
                route,
                body(number),
            )
        });
        let answers = join_all(writers).await;
        let mut statuses: Vec<_> = answers.iter().map(|answer| answer.status).collect();
        statuses.retain(|status| *status != 412);
        assert!(matches!(statuses[..], [200 | 201]), "{route}: {statuses:?}");
    };
    for (index, (route, body)) in replaceable(0).into_iter().enumerate() {
        nodes[0].put(&route, body).await;
        let tag = tag_of(&nodes[0], &route).await;
        race(("if-match", &tag), &route, &|number| {
            replaceable(number)[index].1.clone()
        })
        .await;
    }
    race(("if-none-match", "*"), "/v1/tenants/new", &|_| json!({})).await;
}

#[tokio::test]
async fn a_release_acts_only_on_the_version_that_it_names() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    let upload = async |query: &str, condition: (&str, &str)| {
        let request = berth.admin_request(Method::PUT, &format!("{PLUGIN}{query}"));
        let request = request
            .bearer_auth(ADMIN_TOKEN)
            .header(condition.0, condition.1);
        Answer::of(request.body(bundled("demo"))).await
    };
    let act = async |action: &str, body: Value| {
        let method = if action == "stage" {
            Method::PUT
        } else {
            Method::POST
        };
        berth
            .admin(method, &format!("{PLUGIN}/{action}"), body)
            .await
    };
    let settings_tag = berth.configure("demo", json!({})).await["settings_etag"].take();
    let first = upload("", ("if-none-match", "*")).await.ok();
    upload("", ("if-none-match", "*")).await.problem(412);
    let first_tag = first["etag"].as_str().unwrap();
    upload("", ("if-match", first_tag)).await.ok();
    upload("", ("if-match", first_tag)).await.problem(412);
    let staged = upload("?stage=10", ("if-match", "*")).await.ok();
    assert_eq!(staged["settings_etag"], settings_tag);

    act("rollback", json!({"from": 2})).await.problem(409);
    act("rollback", json!({"withdraw": 3})).await.ok();
    assert_has(
        &act("rollback", json!({"withdraw": 3})).await.problem(409),
        "none is",
    );
    upload("?stage=10", ("if-match", "*")).await.ok();
    assert_has(
        &act("promote", json!({"version": 3})).await.problem(409),
        "version 4 is",
    );
    act("stage", json!({"percent": 50, "version": 3}))
        .await
        .problem(409);
    assert_eq!(berth.get(PLUGIN).await["version"], 2);
    assert_eq!(
        act("promote", json!({"version": 4})).await.ok()["version"],
        4
    );
    act("rollback", json!({"version": 1, "from": 2}))
        .await
        .problem(409);
    assert_eq!(
        act("rollback", json!({"version": 1, "from": 4})).await.ok()["version"],
        1
    );

    for route in [SERVER, TENANT] {
        let route = format!("{route}?if_empty=true");
        berth
            .admin(Method::DELETE, &route, json!({}))
            .await
            .problem(409);
    }
}
