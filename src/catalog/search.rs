//! Ranks a caller's tools by how well they fit a query, with BM25.

use std::sync::LazyLock;

use bm25::{Embedder, EmbedderBuilder, Embedding, Scorer};
use heck::ToSnakeCase;
use serde_json::Value;

use super::{index::ServerIndex, toolset::Toolset};
use crate::{
    manifest::Definition,
    protocol::{ListKind, json::clip},
};

/// The usual number of words in a tool's text. It is fixed so that servers' scores can be compared.
const USUAL_WORDS: f32 = 40.0;
/// The start of a description says what a tool is for, and the rest how to use it.
const DESCRIPTION_BYTES: usize = 400;
const MAX_TEXT_BYTES: usize = 2000;
const TOOLS_PER_TURN: usize = 16;

static EMBEDDER: LazyLock<Embedder> =
    LazyLock::new(|| EmbedderBuilder::with_avgdl(USUAL_WORDS).build());

/// The words of a name such as `repos/listForOrg`.
fn words_of(name: &str) -> String {
    name.to_snake_case().replace('_', " ")
}

fn text_of(tool: &Definition) -> String {
    let text = |key| tool.get(key).and_then(Value::as_str).unwrap_or_default();
    let name = words_of(text("name"));
    let title = clip(text("title"), DESCRIPTION_BYTES);
    let description = clip(text("description"), DESCRIPTION_BYTES).replace('_', " ");
    // The name counts twice, since it has no word to spare.
    let mut all = format!("{name} {name} {title} {description}");
    let properties = tool["inputSchema"]["properties"].as_object();
    for parameter in properties.iter().flat_map(|properties| properties.keys()) {
        if all.len() + parameter.len() > MAX_TEXT_BYTES {
            break;
        }
        all.push(' ');
        all += &words_of(parameter);
    }
    all
}

impl ServerIndex {
    /// One for each of its tools, made on first use.
    async fn embeddings(&self) -> &[Embedding] {
        let build = async || {
            let mut embeddings = Vec::new();
            for tools in self.items(ListKind::Tools).chunks(TOOLS_PER_TURN) {
                embeddings.extend(tools.iter().map(|(_, tool)| EMBEDDER.embed(&text_of(tool))));
                tokio::task::yield_now().await;
            }
            embeddings
        };
        self.embeddings.get_or_init(build).await
    }
}

impl Toolset {
    /// The best first. Call it on a compute thread.
    ///
    /// Only this caller's tools are scored, so that those it may not see have no effect on the order.
    pub async fn search(&self, query: &str, limit: usize) -> Vec<Definition> {
        let mut embeddings = Vec::new();
        for index in &self.indexes {
            embeddings.push(index.embeddings().await);
        }
        // A word such as `GitHub` may stand whole in a description, and in parts in a name.
        let mut wanted = EMBEDDER.embed(&format!("{query} {}", words_of(query)));
        wanted.0.sort_by_key(|word| word.index);
        wanted.0.dedup_by_key(|word| word.index);
        let is_wanted = |index| {
            wanted
                .binary_search_by_key(&index, |word| word.index)
                .is_ok()
        };
        let mut scorer = Scorer::<usize>::new();
        for (number, tool) in self.tools.iter().enumerate() {
            let words = embeddings[tool.index][tool.position].iter();
            let words = words.filter(|word| is_wanted(word.index)).cloned();
            scorer.upsert(&number, Embedding(words.collect()));
        }
        let mut found = scorer.matches(&wanted);
        // Equal scores would come in another order on each node.
        found.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.id.cmp(&b.id)));
        let named = self.tools.iter().position(|tool| tool.name == query.trim());
        let ranked = found
            .iter()
            .map(|one| one.id)
            .filter(|id| Some(*id) != named);
        let best = named.into_iter().chain(ranked).take(limit);
        best.map(|number| self.definition(&self.tools[number]))
            .collect()
    }
}
