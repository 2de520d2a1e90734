//! Users' own credentials for a tool that they reach through another tenant's server.

use super::*;
use crate::tasks::text_of;

#[tokio::test]
async fn a_mounted_tool_acts_upstream_as_its_real_user() {
    let (company, berth) = hosting(Setup::sqlite()).await;
    let shared = json!({"auth": "key_or_oauth", "shares": [{"with": "front"}]});
    berth.put(SERVER, shared).await;
    let with_key = berth.host_for("front", &[]).await;
    let front = json!({"auth": "key_or_oauth", "mounts": [{"server": "acme/tools"}]});
    berth.put("/v1/tenants/front/servers/tools", front).await;
    assert_has(&company.fetch(&with_key).await.tool_error(), "OAuth token");

    let audience = format!("{PUBLIC_URL}/mcp/front/tools");
    for subject in ["ann", "bob"] {
        let user = with_key.token(&company.issuer.token(&audience, json!({"sub": subject})));
        let link = link_in(&company.fetch(&user).await.tool_error());
        browser(subject, &berth).connect(&link).await;
        assert_eq!(user_in(&company.fetch(&user).await.text()), subject);
        let later = json!({"url": company.api(), "rounds": 1, "interval_ms": 1});
        let id = user.start_task("fetch_later", later).await;
        assert_has(
            text_of(&user.settled(&id).await),
            &format!("200 {subject}/"),
        );
    }
    for (tenant, count) in [("acme", 2), ("front", 0)] {
        let connections = berth
            .get(&format!("/v1/tenants/{tenant}/connections"))
            .await;
        assert_eq!(each(&connections["items"], "id").len(), count);
    }
}
