//! Changes to the blocked digests.

use super::{
    editor::{Editor, SharedPlan},
    error::{ChangeError, Result},
    resource::State,
};
use crate::{catalog::NotFound, store::Edit};

impl Editor {
    pub async fn block(&self, digest: &str, reason: &str) -> Result {
        let is_hex = |hex: &str| {
            hex.len() == 64
                && hex
                    .bytes()
                    .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        };
        if !digest.strip_prefix("sha256:").is_some_and(is_hex) || reason.contains(char::is_control)
        {
            return Err(ChangeError::Invalid(
                "a digest is sha256: and 64 lower-case hex digits, and a reason is one line".into(),
            ));
        }
        let plan = || {
            Ok(SharedPlan {
                what: "the block",
                edits: vec![Edit::Block {
                    digest: digest.to_owned(),
                    reason: reason.to_owned(),
                }],
                before: self.block_on(digest),
                after: Some(State::of_block(reason)),
            })
        };
        self.change_shared("digest.block", digest, plan).await
    }

    pub async fn unblock(&self, digest: &str) -> Result {
        let plan = || {
            let before = self.block_on(digest);
            if before.is_none() {
                self.precondition.check("the block", None)?;
                return Err(NotFound(format!("block on {digest}")).into());
            }
            Ok(SharedPlan {
                what: "the block",
                edits: vec![Edit::Unblock(digest.to_owned())],
                before,
                after: None,
            })
        };
        self.change_shared("digest.unblock", digest, plan).await
    }

    fn block_on(&self, digest: &str) -> Option<State> {
        let blocked = self.catalog.blocked_digests();
        blocked.get(digest).map(|reason| State::of_block(reason))
    }
}
