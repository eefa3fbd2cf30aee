//! The programs in tests/diagnostics say what each line must get: `#: CODE words`, where the words are in the message
//! or the help. No other line may get anything.

use crate::support::{BASE, Sandbox, files_under, repository};

#[test]
fn each_marked_line_gets_its_diagnostic() {
    let mut faults = Vec::new();
    for path in ["accel", "yaml"].into_iter().flat_map(|ending| files_under(&repository("tests/diagnostics"), ending)) {
        let source = std::fs::read_to_string(&path).unwrap();
        let name = format!("a.{}", path.extension().unwrap().display());
        let found =
            Sandbox::new().with(&name, &source).run(&format!("check {name} --message-format json")).diagnostics();
        for (line, text) in (1..).zip(source.lines()) {
            let here: Vec<String> = found
                .iter()
                .filter(|found| found["line"] == line)
                .map(|found| format!("{} {} {}", found["code"], found["message"], found["help"]))
                .collect();
            let wanted = text.split_once("#: ").map(|(_, words)| words.split(' ').collect::<Vec<_>>());
            let holds = wanted
                .map_or(here.is_empty(), |words| here.len() == 1 && words.iter().all(|word| here[0].contains(word)));
            faults.extend((!holds).then(|| format!("{}:{line}: got {here:?}", path.file_name().unwrap().display())));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_four_formats() {
    let site = "template \"big\" {\n  memory = 256Gi\n}\n";
    let jobs = format!(
        "import \"site.accel\"\n{BASE}for i in range(3) {{\n  job \"训练-\\(i)\" extends \"t\", \"big\" {{ accelerator = \
         \"v5e-4\" }}\n}}\n"
    );
    let sandbox = Sandbox::of(&jobs).with("site.accel", site);
    let all = ["human", "short", "github", "json"]
        .map(|format| sandbox.run(&format!("check a.accel --message-format {format}")).fails(&[]));
    insta::assert_snapshot!(all.join("\n"));
}

#[test]
fn colour_is_for_terminals_unless_it_is_forced() {
    let sandbox = Sandbox::of("job \"a\" {}");
    let has_colour =
        |variables: &str| sandbox.shell(&format!("{variables} accelc check")).fails(&["accelerator"]).contains('\x1b');
    assert_eq!(
        [has_colour(""), has_colour("NO_COLOR= CLICOLOR_FORCE=1"), has_colour("NO_COLOR=1 CLICOLOR_FORCE=1")],
        [false, true, false]
    );
}

#[test]
fn warnings_are_fatal_only_when_denied() {
    let sandbox =
        Sandbox::of(&format!("{BASE}job \"a\" extends \"t\" {{ accelerator = \"h100\", privileged = true }}"));
    assert!(sandbox.run("build").ok().contains("privileged: true"));
    sandbox.run("build --deny-warnings").fails(&["W002"]);
}

#[test]
fn a_flood_is_cut_short_with_a_count() {
    let source: String = (0..1_500).map(|index| format!("let a{index} = nope\n")).collect();
    Sandbox::of(&source).run("check").fails(&["1400 more not shown", "1500 errors"]);
    assert_eq!(Sandbox::of(&source).run("check --message-format json").diagnostics().len(), 1_001);
}

#[test]
fn a_finding_in_a_loop_points_at_the_value_of_its_own_turn() {
    let cluster = "cluster \"lab\" {\n  pool \"a\" { accelerator = \"tpu-v5e\", topology = 2x2, memory = 180Gi }\n}\n";
    for (site, wrong) in [("", 0), ("", 5), ("", 17), ("", 39), (cluster, 5), (cluster, 17)] {
        let sizes: String = (0..40).map(|turn| if turn == wrong { "  64Ti,\n" } else { "  64Gi,\n" }).collect();
        let source = format!(
            "let sizes = [\n{sizes}]\n{BASE}{site}for i in range(40) {{\n  job \"j-\\(i)\" extends \"t\" {{\n    \
             accelerator = \"v5e-4\"\n    memory = sizes[i]\n  }}\n}}\n"
        );
        let found = Sandbox::of(&source).run("check a.accel --message-format json").diagnostics();
        assert_eq!(found.len(), 1, "{found:?}");
        let related = found[0]["related"].as_array().unwrap();
        let origin = related.iter().find(|label| label["message"] == "the value comes from here");
        assert_eq!(origin.map(|label| &label["line"]), Some(&(wrong + 2).into()), "{found:?}");
    }
}
