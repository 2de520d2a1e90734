//! The one table of methods and notifications by revision.

use super::Version::{self, V2024_11_05, V2025_11_25, V2026_07_28};

macro_rules! methods {
    ($($variant:ident $name:literal $first:ident..=$last:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method { $($variant,)* }

        impl Method {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn parse(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn exists_in(self, version: Version) -> bool {
                match self { $(Self::$variant => ($first..=$last).contains(&version),)* }
            }
        }
    };
}

methods! {
    CallTool "tools/call" V2024_11_05..=V2026_07_28,
    ListTools "tools/list" V2024_11_05..=V2026_07_28,
    ListPrompts "prompts/list" V2024_11_05..=V2026_07_28,
    GetPrompt "prompts/get" V2024_11_05..=V2026_07_28,
    ListResources "resources/list" V2024_11_05..=V2026_07_28,
    ListTemplates "resources/templates/list" V2024_11_05..=V2026_07_28,
    ReadResource "resources/read" V2024_11_05..=V2026_07_28,
    Complete "completion/complete" V2024_11_05..=V2026_07_28,
    Discover "server/discover" V2026_07_28..=V2026_07_28,
    Listen "subscriptions/listen" V2026_07_28..=V2026_07_28,
    ListSkills "skills/list" V2026_07_28..=V2026_07_28,
    GetSkill "skills/get" V2026_07_28..=V2026_07_28,
    ReadDirectory "resources/directory/read" V2026_07_28..=V2026_07_28,
    Initialize "initialize" V2024_11_05..=V2025_11_25,
    Ping "ping" V2024_11_05..=V2025_11_25,
    SetLevel "logging/setLevel" V2024_11_05..=V2025_11_25,
    Subscribe "resources/subscribe" V2024_11_05..=V2025_11_25,
    Unsubscribe "resources/unsubscribe" V2024_11_05..=V2025_11_25,
    GetTask "tasks/get" V2025_11_25..=V2026_07_28,
    CancelTask "tasks/cancel" V2025_11_25..=V2026_07_28,
    UpdateTask "tasks/update" V2026_07_28..=V2026_07_28,
    TaskResult "tasks/result" V2025_11_25..=V2025_11_25,
    ListTasks "tasks/list" V2025_11_25..=V2025_11_25,
    Cancelled "notifications/cancelled" V2024_11_05..=V2025_11_25,
    Progress "notifications/progress" V2024_11_05..=V2026_07_28,
    Log "notifications/message" V2024_11_05..=V2026_07_28,
    ToolsChanged "notifications/tools/list_changed" V2024_11_05..=V2026_07_28,
    PromptsChanged "notifications/prompts/list_changed" V2024_11_05..=V2026_07_28,
    ResourcesChanged "notifications/resources/list_changed" V2024_11_05..=V2026_07_28,
    ResourceUpdated "notifications/resources/updated" V2024_11_05..=V2026_07_28,
    Acknowledged "notifications/subscriptions/acknowledged" V2026_07_28..=V2026_07_28,
    TaskChanged "notifications/tasks" V2026_07_28..=V2026_07_28,
    TaskStatus "notifications/tasks/status" V2025_11_25..=V2025_11_25,
}

impl Method {
    /// Whether it runs a plugin.
    pub fn is_call(self) -> bool {
        matches!(
            self,
            Self::CallTool | Self::GetPrompt | Self::ReadResource | Self::Complete
        )
    }

    /// The request method of that name, if the revision has one.
    pub fn request(name: &str, version: Version) -> Option<Self> {
        Self::parse(name)
            .filter(|method| method.exists_in(version) && !name.starts_with("notifications/"))
    }
}
