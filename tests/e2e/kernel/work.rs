//! Real work on other people's projects raises no question and gives the same result.
//!
//! Those that download a project are ignored by default: `cargo test --test e2e work:: -- --include-ignored`.

use crate::support::Door::Kernel;
use crate::support::{Running, World};

/// Sets two equal projects up, does each step in one of them plainly and in the other in a session
/// of its own, so that later steps meet what earlier ones left as old files. Both must print the same.
fn same_inside_and_out(setup: &str, steps: &[&str]) {
    let worlds = [World::new(), World::new()].map(|mut world| {
        // What a toolchain and the package clients need to find their own files and servers.
        let passed_on = |name: &str| {
            ["PIP_", "npm_", "NPM_", "SSL_", "NODE_", "CURL_", "REQUESTS_"].iter().any(|start| name.starts_with(start))
                || name.to_lowercase().ends_with("_proxy")
        };
        std::env::vars().filter(|(name, _)| passed_on(name)).for_each(|(name, value)| world.set(&name, value));
        let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display().to_string();
        world.set("PATH", format!("{}:{toolchain}", world.env["PATH"].display()));
        ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].into_iter().for_each(|name| world.set(name, "2020-01-01T00:00:00Z"));
        world.sh(setup);
        world
    });
    for step in steps {
        let long = std::time::Duration::from_mins(10);
        let plain = Running::start(worlds[0].command("bash").args(["-ec", step]))
            .finish_within(long)
            .succeeded()
            .stdout
            .clone();
        let gated = Running::start(worlds[1].session(Kernel, "0s").args(["bash", "-ec", step])).finish_within(long);
        assert!(!gated.stderr.contains("askfirst: denied"), "{step}: {}", gated.stderr);
        assert_eq!(gated.passed().stdout, plain, "{step}");
        let asked: Vec<_> = worlds[1]
            .log()
            .into_iter()
            .filter(|record| record["event"] == "held" || record["event"] == "refused")
            .collect();
        assert!(asked.is_empty(), "{step}: {asked:?}");
    }
    let files = |world: &World| world.sh("git status --short; git log --format=%T");
    assert_eq!(files(&worlds[1]), files(&worlds[0]));
}

const COMMIT: &str = "git init -q && git add -A && git commit -qm start";

#[test]
fn git_history_work() {
    let setup = "git init -q; for n in $(seq 30); do mkdir -p d$((n % 3)); seq $n 60 > d$((n % 3))/f$n.json; done; git add -A; git commit -qm start
        git switch -qc topic; git rm -qr d1; echo topic >> d2/f2.json; git commit -qam topic; echo two > two.csv; git add .; git commit -qm two
        git switch -q main; echo main >> d2/f2.json; git commit -qam main; echo edit >> d0/f3.json; echo mine > untracked.json
        git clone -q --bare . ../remote.git; git remote add origin ../remote.git";
    same_inside_and_out(
        setup,
        &[
            "git stash -uq; git switch -q topic; git rebase -q main >/dev/null || git rebase --abort; git switch -q main; git stash pop -q; git status -s",
            "git merge -q --autostash topic >/dev/null || git merge --abort; git status -s",
            "git stash -q; git switch -q topic; git rebase -q main >/dev/null || { git checkout -q --theirs d2; git add d2; GIT_EDITOR=true git rebase --continue >/dev/null; }",
            "GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi main; git commit -q --amend -m better; git switch -q main; git merge -q topic; git stash pop -q",
            "git branch -qd topic; git fetch -q --prune; git gc -q; git repack -qAd; git worktree add -q ../other HEAD~; git worktree remove ../other; git fsck --no-dangling",
            "git clone -q . $TMPDIR/copy; rm -rf $TMPDIR/copy; git config --global core.pager cat; git revert --no-edit HEAD >/dev/null; git log --format=%s",
        ],
    );
}

#[test]
fn vim_saves_files_in_each_of_its_ways() {
    let save = |setting: &str, file: &str| {
        format!(
            "vim -u NONE -N -i ~/.viminfo -es -c 'set backupskip= writebackup swapfile {setting}' -c 'normal Aedited' -c w -c 'normal Aagain' -c wq {file}; cat {file}"
        )
    };
    let steps = [
        save("backupcopy=auto", "kept.py"),
        save("backupcopy=no", "kept.py"),
        save("backupcopy=yes", "notes.md"),
        save("backupcopy=no", "notes.md"),
        save("", "~/.vimrc"),
    ];
    let commit =
        "GIT_EDITOR=\"vim -u NONE -N -es -c 'set backupskip= writebackup' -c '1s/^/message/' -c wq\" git commit -qa";
    let steps: Vec<&str> = steps.iter().map(String::as_str).chain([commit]).collect();
    same_inside_and_out(&format!("echo a > kept.py; {COMMIT}; echo b > notes.md; echo c > ~/.vimrc"), &steps);
}

#[test]
fn a_parallel_build_and_its_clean() {
    let setup = format!("for n in $(seq 8); do echo \"int f$n(void) {{ return $n; }}\" > f$n.c; done; echo 'int f7(void); int main(void) {{ return f7() != 7; }}' > main.c
        printf 'CFLAGS=-MD\\nprog: main.o all.a\\n\\t$(CC) -o $@ $^\\nall.a: $(patsubst %%.c,%%.o,$(wildcard f*.c))\\n\\tar rcs $@ $^\\nclean:\\n\\trm -f *.o *.d all.a prog\\n' > Makefile; {COMMIT}");
    same_inside_and_out(&setup, &["make -sj8; ./prog", "touch *.c; make -sj8; ./prog", "make -s clean; ls"]);
}

#[test]
#[ignore = "downloads a crate"]
fn cargo_build_test_and_clean() {
    let setup = format!(
        "(cd $TMPDIR; cargo new -q get; cd get; cargo add -q semver@=1.0.23; cargo fetch -q); cp -r ~/.cargo/registry/src/*/semver-1.0.23/. .; echo /target > .gitignore; {COMMIT}"
    );
    same_inside_and_out(
        &setup,
        &[
            "cargo build -q 2>/dev/null; cargo test -q 2>&1 | grep -o 'ok. [0-9]* passed'",
            "echo >> src/lib.rs; cargo add -q itoa@1; cargo fmt; cargo update -q; cargo test -q 2>&1 | grep -o 'ok. [0-9]* passed'; cargo doc -q --no-deps 2>/dev/null",
            "cargo clean -q; ls",
        ],
    );
}

#[test]
#[ignore = "downloads packages"]
fn npm_ci_and_a_vite_build() {
    let setup = format!(
        "cd $TMPDIR; npx -y create-vite@6 app --template react-ts >/dev/null; cd - >/dev/null; cp -r $TMPDIR/app/. .; npm install --silent; {COMMIT}"
    );
    same_inside_and_out(
        &setup,
        &[
            "npm ci --silent; npm run --silent build >/dev/null; cat dist/assets/*.js | cksum",
            "sed -i s/Vite/Fast/ src/App.tsx; npm run --silent build >/dev/null; npm run --silent lint; cat dist/assets/*.js | cksum",
            "npm install --silent is-number; npm uninstall --silent is-number; rm -rf dist node_modules; ls",
        ],
    );
}

/// Unpacks a package's source distribution as the project.
fn source_of(package: &str) -> String {
    format!(
        "python3 -m venv $TMPDIR/tools; $TMPDIR/tools/bin/pip -q download --no-deps --no-binary {0} -d $TMPDIR {package}; tar xf $TMPDIR/*.tar.gz --strip-components 1",
        package.split('=').next().unwrap()
    )
}

#[test]
#[ignore = "downloads packages"]
fn a_venv_with_pip_pytest_and_a_pre_commit_hook() {
    let hooks = "repos: [{repo: local, hooks: [{id: trim, name: trim, entry: sed -i s/TYPO/fixed/, language: system, files: README}]}]";
    same_inside_and_out(
        &format!(
            "{}; echo '{hooks}' > .pre-commit-config.yaml; echo .venv > .gitignore; {COMMIT}",
            source_of("toolz==1.0.0")
        ),
        &[
            "python3 -m venv .venv; . .venv/bin/activate; pip -q install pytest pytest-cov pre-commit six; python -m pytest -q --cov=toolz toolz/tests/test_dicttoolz.py | grep -o '[0-9]* passed'",
            ". .venv/bin/activate; pip -q uninstall -y six; pip -q install -U pip; pip -q install -e .; python -m pytest -q --cov=toolz toolz/tests/test_dicttoolz.py | grep -o '[0-9]* passed'",
            ". .venv/bin/activate; pre-commit install >/dev/null; echo '# unstaged' >> setup.py; echo TYPO >> README.rst; git add README.rst",
            ". .venv/bin/activate; git commit -qm one >/dev/null 2>&1 || git add README.rst; git commit -qm one >/dev/null; tail -qn1 setup.py README.rst",
            "rm -rf .venv; find . -name __pycache__ -prune -exec rm -r {} +",
        ],
    );
}

#[test]
#[ignore = "downloads Django"]
fn djangos_own_tests() {
    let suite = "cd tests; PYTHONPATH=.. ../.venv/bin/python runtests.py --parallel 2 basic delete files file_storage file_uploads migrations staticfiles_tests backends 2>&1 | grep -oE '^(Ran [0-9]+|OK.*|FAILED.*)'";
    same_inside_and_out(
        &format!(
            "{}; echo .venv > .gitignore; {COMMIT}; python3 -m venv .venv; .venv/bin/pip -q install asgiref sqlparse tblib",
            source_of("django==5.1.4")
        ),
        &[suite],
    );
}

#[test]
#[ignore = "downloads a crate that carries a configure script"]
fn configure_and_make() {
    let setup = format!(
        "(cd $TMPDIR; cargo new -q get; cd get; cargo add -q libffi-sys@=2.3.0; cargo fetch -q); cp -a ~/.cargo/registry/src/*/libffi-sys-2.3.0/libffi/. .; {COMMIT}"
    );
    let configure = "sh ./configure --disable-docs --disable-builddir --prefix=$PWD/../installed >/dev/null";
    same_inside_and_out(
        &setup,
        &[
            &format!(
                "{configure}; make -sj4 >/dev/null; make -s install >/dev/null; ls ../installed/lib*/libffi.*| wc -l; make -s distclean >/dev/null"
            ),
            &format!("{configure}; make -sj4 >/dev/null; ls .libs"),
            &format!("{configure}; make -sj4 >/dev/null; make -s clean >/dev/null; ls"),
        ],
    );
}
