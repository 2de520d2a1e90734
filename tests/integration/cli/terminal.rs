//! What the commands ask a person at a terminal.

use std::{
    fs::File,
    io::{Read, Write},
    os::fd::FromRawFd,
    process::Stdio,
    ptr::null_mut,
};

use super::{names_in, write_file};
use crate::support::*;

/// The person's end of a new pseudo-terminal, and the program's.
fn open_terminal() -> (File, File) {
    let mut person = -1;
    let mut program = -1;
    // SAFETY: it only writes the two descriptors, which then belong to nothing else.
    unsafe {
        let status = libc::openpty(
            &mut person,
            &mut program,
            null_mut(),
            null_mut(),
            null_mut(),
        );
        assert_eq!(status, 0);
        (File::from_raw_fd(person), File::from_raw_fd(program))
    }
}

/// Its `stderr` is what the terminal showed.
async fn typing(berth: &Berth, arguments: &[&str], keys: &str) -> Ran {
    let (mut person, program) = open_terminal();
    person.write_all(keys.as_bytes()).unwrap();
    let mut command = berth.setup.command(arguments);
    command.stdin(program.try_clone().unwrap());
    command.stderr(program.try_clone().unwrap());
    let child = command.stdout(Stdio::piped()).spawn().unwrap();
    let ending = tokio::time::timeout(TIMEOUT, child.wait_with_output());
    let output = ending.await.expect("it ends").unwrap();
    // Another test's child may have inherited the terminal, so its end cannot be waited for.
    (&program).write_all(b"\0").unwrap();
    let bytes = std::io::BufReader::new(person).bytes().map(Result::unwrap);
    let shown = bytes.take_while(|byte| *byte != 0).collect();
    Ran {
        succeeded: output.status.success(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(shown).unwrap(),
    }
}

#[tokio::test]
async fn push_asks_before_it_creates_a_tenant() {
    let berth = Setup::sqlite().start().await;
    let file = write_file(&berth, "p.wasm", tiny_component("t", 1));
    let end_of_input = "\x04";
    for keys in ["n\n", "\n", end_of_input] {
        let shown = typing(&berth, &["push", "acne/tools", &file], keys).await;
        assert_has(&shown.failed(), "There is no tenant acne. Create it? [y/N]");
    }
    let agreed = typing(&berth, &["push", "acme/tools", &file], "Y\n").await;
    agreed.ok();
    for arguments in [
        &["push", "acme/second", &file][..],
        &["push", "beta/tools", &file, "--yes"],
    ] {
        let ran = typing(&berth, arguments, "n\n").await;
        assert!(!ran.stderr.contains("[y/N]"));
        ran.ok();
    }
    assert_eq!(names_in(&berth, "/v1/tenants").await, ["acme", "beta"]);
}

#[tokio::test]
async fn delete_asks_first_but_only_on_a_terminal() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    berth.configure("p", json!({})).await;
    for (path, route, kind) in [
        ("acme/tools/p", &*format!("{SERVER}/plugins/p"), "plugin"),
        ("acme/tools", SERVER, "server"),
        ("acme", TENANT, "tenant"),
    ] {
        let shown = typing(&berth, &["delete", path], "no\n").await.failed();
        assert_has(&shown, &format!("Delete the {kind} {path}, with its"));
        berth.get(route).await;
        let deleted = typing(&berth, &["delete", path], "yes\n").await.ok();
        assert_eq!(deleted, format!("deleted {path}\n"));
    }
    let missing = typing(&berth, &["delete", "acme"], "y\n").await.failed();
    assert!(missing.contains("404") && !missing.contains("[y/N]"));

    berth.put(TENANT, json!({})).await;
    typing(&berth, &["delete", "acme", "-y"], "n\n").await.ok();
    berth.put(TENANT, json!({})).await;
    assert_eq!(berth.cli(&["delete", "acme"]).await.stderr, "");
    assert!(names_in(&berth, "/v1/tenants").await.is_empty());
}
