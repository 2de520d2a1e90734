//! A tenant's standing follows how its calls fare.

use super::*;

async fn standing(berth: &Berth) -> Value {
    berth.get(&format!("{TENANT}/resources")).await["standing"].take()
}

#[tokio::test]
async fn a_tenant_that_has_pressed_becomes_steady_again_by_calls_that_succeed() {
    let berth = Setup::sqlite().with("max_connections", 1).start().await;
    let client = berth.host(&["demo"]).await;
    assert_eq!(standing(&berth).await, "unproven");
    let is_steady_after_a_call = async || {
        assert_eq!(client.echo().await.text(), "hi");
        standing(&berth).await == "steady"
    };
    until("a steady standing", is_steady_after_a_call).await;

    until("a pressing standing", async || {
        let mut refused = Running::default();
        refused.add(8, || {
            let mut other = client.clone();
            other.http = http_client().build().unwrap();
            other.calling("echo", json!({"text": "hi"}))
        });
        refused.0.join_all().await;
        standing(&berth).await == "pressing"
    })
    .await;
    until("a steady standing again", is_steady_after_a_call).await;
}
