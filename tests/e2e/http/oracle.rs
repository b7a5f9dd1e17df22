//! Random command lines: the requests that are predicted are those that the real client sends.

use std::ffi::OsString;

use askfirst::model::{Need, Target};
use fastrand::Rng;

use super::served;
use crate::files::tree::Oracle;

/// A line takes one choice from each group. `URL` is the server.
fn compare(program: &str, groups: &[&[&str]], rounds: u64) {
    let (world, server) = served();
    world.write("body.txt", "one two\r\nthree&four\n");
    world.write("body.json", r#"{"a":[1,2]}"#);
    world.write("put.conf", "request PUT\n--header \"X-From: a \\\"file\\\"\"\n");
    let (oracle, mut writes) = (Oracle::new(&world), 0);
    for seed in 0..rounds {
        let random = &mut Rng::with_seed(seed);
        let chosen: Vec<&str> = groups.iter().map(|group| *random.choice(*group).unwrap()).collect();
        let line = format!("{program} {}", chosen.join(" ")).replace("URL", &server.url);
        let words: Vec<OsString> = shell_words::split(&line).unwrap().into_iter().map(OsString::from).collect();
        let assessment = oracle.assess(&words, &world.project);
        let shown: Vec<String> = oracle.judge.dry_run(&assessment).lines.into_iter().map(|line| line.text).collect();
        assert_eq!(server.take(), [], "the dry-run of {line} sent something");

        let done = world.command(&words[0]).args(&words[1..]).output().unwrap();
        let received = server.take();
        if received.is_empty() && !done.status.success() {
            continue;
        }
        let predicted =
            assessment.effects().filter(|effect| effect.file().is_none()).map(|effect| match &effect.target {
                Target::Url { method, url, .. } => {
                    (method.clone(), url.replace(&server.url, ""), effect.need == Need::Pass)
                }
                other => panic!("{line} is not understood: {other:?} {shown:?}"),
            });
        let sent = received
            .iter()
            .map(|request| (request.method.to_uppercase(), request.path.replace("%2f", "%2F"), request.is_read()));
        assert_eq!(predicted.collect::<Vec<_>>(), sent.collect::<Vec<_>>(), "{line}");
        for request in received.iter().filter(|request| !request.is_read()) {
            writes += 1;
            let body = String::from_utf8_lossy(&request.body);
            let squeezed = |text: &str| text.replace(|it: char| it.is_whitespace(), "");
            let kind = request.header("content-type").unwrap_or_default();
            let is_shown = match serde_json::from_str::<serde_json::Value>(&body) {
                _ if kind.starts_with("multipart") => body.split("; name=\"").skip(1).all(|part| {
                    shown.iter().any(|line| line.starts_with(&format!("{}=", part.split('"').next().unwrap())))
                }),
                Ok(json) => (0..shown.len()).any(|start| {
                    let text = shown[start..].concat();
                    serde_json::Deserializer::from_str(&text)
                        .into_iter::<serde_json::Value>()
                        .next()
                        .is_some_and(|it| it.is_ok_and(|it| it == json))
                }),
                Err(_) => squeezed(&shown.concat()).contains(&squeezed(&body)),
            };
            assert!(is_shown, "{line} sent {body:?}, but showed {shown:#?}");
            let header = request.header("x-from").map(|value| format!("X-From: {value}"));
            assert!(header.is_none_or(|header| shown.contains(&header)), "{line} showed {shown:#?}");
        }
    }
    assert!(writes >= rounds / 4, "only {writes} writes");
}

#[test]
fn curl() {
    let groups: [&[&str]; 5] = [
        &["-s", "-sS --max-time 20", "-sH 'X-From: line'", "-s -K put.conf", "--sil"],
        &["", "", "", "-XPATCH", "-sX delete", "--request GET", "--get --no-get"],
        &[
            "",
            "-d a=1 -sd b=2",
            "-d @body.txt",
            "--data-binary @body.txt --data-raw @x",
            "--data-urlencode 'a=b c&d' --data-urlencode n@body.txt",
            "--json @body.json",
            "--json '{\"a\":' --json 1}",
            "-G -d q=1 --data-urlencode 'r=a/b'",
            "--url-query 'q=a b' -d x",
            "-F a=1 -F 'f=@body.txt;type=text/plain' --form-string g=@x",
            "-T body.txt",
            "-T '{body.txt,body.json}' URL/up/ --next",
            "-I",
        ],
        &["URL", "URL/a/", "--url URL/a?b=1#c", "URL/a/../b URL/c", "URL/{a,b}/[08-10:2]", "-g URL/[a]", "URL/[a-b]"],
        &["", "", "--next -s URL/next", "-: -sd late URL/next"],
    ];
    compare("curl", &groups, 150);
}

#[test]
fn wget() {
    let groups: [&[&str]; 3] = [
        &["-qO-", "-nv -O /dev/null --header='X-From: line'", "--quiet --output-doc=-"],
        &[
            "",
            "--post-data a=1",
            "--post-file=body.txt",
            "--method=delete",
            "--method PUT --body-file body.json",
            "-e post_data=b=2",
            "--execute 'method = PATCH' --body-data x",
        ],
        &["URL", "URL/a?b=1 URL/c", "URL/a/../b"],
    ];
    compare("wget", &groups, 40);
}

#[test]
fn httpie() {
    let groups: [&[&str]; 3] = [
        &["-I", "-I --form", "--ignore-stdin PUT", "-I delete"],
        &["URL/a", "URL/a?b=1"],
        &["", "q=='a b' X-From:line", "a=1 b:=[true] 'c[d][]=x'", "a=@body.txt", "a=b:c 'd\\=e=f'", "--raw text"],
    ];
    compare("http", &groups, 12);
}

#[test]
fn gh_api() {
    let groups: [&[&str]; 3] = [
        &["URL/a", "URL/a?b=1 -H 'X-From: line'"],
        &["", "", "-X PATCH", "--method=DELETE", "-X=PUT", "-XGET"],
        &["", "-f b=1 -F a=2", "-F a=true -F b=@body.txt", "--input body.json -f q=1", "-f a=@x"],
    ];
    compare("gh api", &groups, 25);
}
