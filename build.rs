//! Cargo cannot see the folders that `include_dir!` embeds.

fn main() {
    for folder in [
        "src/admin/console",
        "plugins/templates",
        "plugins/wit",
        "plugins/servers",
        "plugins/sdk/python",
        "plugins/sdk/typescript",
    ] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
