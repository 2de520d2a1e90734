//! Changes to the catalog. Each is planned against a snapshot, and committed only if that snapshot
//! is still the current one.

mod actor;
mod blocks;
mod differences;
mod editor;
mod error;
mod granting;
mod inspection;
mod locks;
mod mounts;
mod plugins;
mod policy;
mod precondition;
mod readings;
mod refresher;
mod resource;
mod tenants;
mod trial;
mod uploads;

pub use actor::{Actor, Authority, MemberRequest};
pub use differences::Difference;
pub use editor::Editor;
pub use error::ChangeError;
pub use plugins::Rollback;
pub use policy::forbid;
pub use precondition::Precondition;
pub use refresher::Refresher;
pub use resource::{PluginPath, State};
pub use uploads::Upload;
