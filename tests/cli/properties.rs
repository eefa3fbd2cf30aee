//! Promises that hold for any input, tried on inputs from a fixed seed.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::support::{BASE, Sandbox, documents, files_under, repository};

pub fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 50, ..Config::default() }
}

/// A block's keyword and its fields.
pub fn workload() -> impl Strategy<Value = (&'static str, String)> {
    const HARDWARE: &[&str] = &[
        "accelerator = \"cpu\"",
        "accelerator = \"l4\", chips = 2, platform = \"gke\", spot = true",
        "accelerator = \"h100\", nodes = 2",
        "accelerator = \"v5e-16\"",
        "accelerator = \"gaudi2\", nodes = 2",
        "accelerator = \"910b3\", nodes = 2",
        "accelerator = \"a100-80gb\", share = \"1g.10gb\"",
        "accelerator = \"h100\", allocation = \"dra\"",
        "accelerator = \"l4\", allocation = \"hami\", share = 8Gi",
        "machine_type = \"p5.48xlarge\", nodes = 2",
        "machine_type = \"a3-megagpu-8g\", nodes = 2",
        "machine_type = \"a4x-highgpu-4g\", nodes = 2",
        "machine_type = \"Standard_ND96isr_H100_v5\", nodes = 2",
    ];
    const WAYS: &[(&str, &str)] = &[
        ("job", ""),
        ("job", "retries = 2, timeout = 1h"),
        ("job", "resume = true"),
        ("job", "schedule = \"0 2 * * *\", time_zone = \"UTC\""),
        ("job", "array = 9, array_limit = 2"),
        ("job", "kind = \"JobSet\", keep = 1d"),
        ("job", "kind = \"PyTorchJob\""),
        ("job", "kind = \"TrainJob\""),
        ("job", "kind = \"VolcanoJob\""),
        ("job", "kind = \"RayJob\""),
        ("job", "kind = \"MPIJob\""),
        ("service", "replicas = 2, health = \"/ready\", port = 9000"),
        ("service", "surge = true, drain = 1m, service_port = 80"),
        ("service", "autoscale { max = 3, metric = \"waiting\" }"),
    ];
    const MORE: &[&str] = &[
        "mount \"/a\" { pvc = \"data\" }, mount \"/b\" { pvc = \"data\", sub_path = \"b\" }",
        "mount \"/scratch\" { scratch = 1Gi }",
        "env = { A = \"$HOME\", B = secret(\"s\", \"k\") }",
        "files = { \"/etc/a\" = \"text\" }",
        "cpu = 2, memory = 8Gi, shm = 1Gi",
        "namespace = \"ml\", labels = { team = \"a\" }",
        "init \"fetch\" { command = \"fetch\" }",
        "sidecar \"logs\" { command = \"ship\", mount \"/logs\" { scratch = 1Gi } }",
        "automount_token = false, priority = \"high\"",
        "args = [\"two words\", \"$(A)\"]",
    ];
    (prop::sample::select(HARDWARE), prop::sample::select(WAYS), prop::sample::subsequence(MORE, 0..4))
        .prop_map(|(hardware, (keyword, way), more)| (keyword, format!("{hardware}\n{way}\n{}", more.join("\n"))))
}

/// Text made of what YAML, shells and templates treat specially.
fn awkward_text() -> impl Strategy<Value = String> {
    const PIECES: [&str; 40] = [
        "yes",
        "n",
        "null",
        "~",
        "0",
        "1",
        "e3",
        "0x1F",
        "_",
        ".",
        ":",
        ": ",
        " #",
        "-",
        "- ",
        "\n",
        "\n\n",
        "\r",
        "\t",
        " ",
        "'",
        "\"",
        "\\",
        "$",
        "$$",
        "(",
        "`id`",
        "{{ x }}",
        "---",
        "<<",
        "\n#SBATCH -x",
        "\u{85}",
        "\u{2028}",
        "\u{feff}",
        "训",
        "a",
        "Gi",
        "x",
        "=",
        "|",
    ];
    let piece = prop_oneof![9 => prop::sample::select(&PIECES[..]).prop_map(String::from), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..6).prop_map(|pieces| pieces.concat().replace('\0', ""))
}

fn literal(text: &str) -> String {
    format!("\"{}\"", text.chars().map(|c| format!("\\u{{{:x}}}", u32::from(c))).collect::<String>())
}

/// With `ACCELC_TEXTS` set, writes awkward texts to that file, for CI to send through a real API server.
#[test]
fn awkward_texts_are_varied() {
    let mut runner = proptest::test_runner::TestRunner::new(config(1));
    let texts: std::collections::BTreeSet<String> =
        (0..1_000).map(|_| awkward_text().new_tree(&mut runner).unwrap().current()).collect();
    assert!(texts.len() > 500);
    if let Some(path) = std::env::var_os("ACCELC_TEXTS") {
        std::fs::write(path, serde_json::to_string(&texts).unwrap()).unwrap();
    }
}

fn example() -> impl Strategy<Value = String> {
    let standing_alone =
        files_under(&repository("examples"), "accel").into_iter().map(|path| std::fs::read_to_string(path).unwrap());
    prop::sample::select(
        standing_alone
            .filter(|text| ["import \"", "= file(", "\"slurm\""].iter().all(|word| !text.contains(word)))
            .collect::<Vec<_>>(),
    )
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn any_text_reads_back_from_yaml(texts in prop::collection::vec(awkward_text(), 40), patched: bool) {
        let entries = |prefix: &str| texts.iter().enumerate().map(|(index, text)| format!("\"{prefix}{index}\" = \
            {}\n", literal(text))).collect::<String>();
        let patch = if patched { "patch = { object = { spec = { suspend = false } }, container = { tty = true \
            } }" } else { "" };
        let source = format!("{BASE}job \"a\" extends \"t\" {{ accelerator = \"cpu\"\nannotations = {{ {} }}\nenv = \
            {{ {} }}\nfiles = {{ {} }}\n{patch} }}", entries("k"), entries("k"), entries("/k"));
        let output = Sandbox::of(&source).run("build").ok();
        // serde-saphyr reads `yes` and `on` as YAML 1.1 does, and serde_yaml as 1.2.
        for objects in [documents(&output), serde_saphyr::from_multiple::<Value>(&output).unwrap()] {
            let variables = crate::support::env(&objects[1]["spec"]["template"]["spec"]["containers"][0]);
            for (index, text) in texts.iter().enumerate() {
                let key = format!("k{index}");
                prop_assert_eq!(&objects[0]["data"][&key], text);
                prop_assert_eq!(&objects[1]["metadata"]["annotations"][&key], text);
                prop_assert_eq!(&variables[&key].as_str().unwrap().replace("$$", "$"), text);
            }
        }
    }

    #[test]
    fn any_text_reads_back_from_bash(texts in prop::collection::vec(awkward_text(), 20)) {
        let (args, all) = (texts.iter().map(|text| literal(text)).collect::<Vec<_>>().join(", "), texts.concat());
        let (sandbox, run) = crate::slurm::submit("none", &format!(r#"script = 'printf "%s\0" "$@" "$ALL"', args = [{args}], env = {{ ALL = {} }}"#, literal(&all)), "");
        prop_assert_eq!(run.ok(), texts.iter().chain([&all]).map(|text| format!("{text}\0")).collect::<String>());
        prop_assert!(!sandbox.read("a.sbatch").lines().any(|line| line.starts_with("#SBATCH -x")));
    }

    #[test]
    fn any_legal_shape_multiplies_out(asked in prop::collection::vec((0..8usize, prop::option::of(1..65u64), prop::option::of(1..9u64), prop::option::of(1..17u64)), 60)) {
        let line = |(index, (chip, chips, nodes, each)): (usize, &(usize, _, _, _))| {
            let [chips, nodes, each] = [chips, nodes, each].map(|given: &Option<u64>| given.map_or("null".into(), |number| number.to_string()));
            let chip = ["v5e", "v5p", "v6e", "h100", "910", "910c", "gaudi2", "trainium"][*chip];
            format!("job \"j{index}\" extends \"t\" {{ accelerator = \"{chip}\", chips = {chips}, nodes = {nodes}, \
                chips_per_node = {each} }}\n")
        };
        let lines: Vec<String> = asked.iter().enumerate().map(line).collect();
        let refused = Sandbox::of(&(lines.concat() + BASE)).run("check --message-format json").diagnostics();
        let legal: Vec<usize> = (0..lines.len()).filter(|index| refused.iter().all(|error| error["line"] != index + 1)).collect();
        let plan = Sandbox::of(&(legal.iter().map(|index| lines[*index].as_str()).collect::<String>() + BASE)).run("plan --json").json();
        for (row, index) in plan["workloads"].as_array().unwrap().iter().zip(legal) {
            let [chips, nodes, each] = ["chips", "nodes", "chips_per_node"].map(|key| row[key].as_u64().unwrap());
            let (_, asked_chips, asked_nodes, asked_each) = asked[index];
            prop_assert_eq!([nodes * each, chips, nodes, each], [chips, asked_chips.unwrap_or(chips), asked_nodes.unwrap_or(nodes), asked_each.unwrap_or(each)]);
        }
    }

    #[test]
    fn formatting_keeps_comments_and_output_and_is_stable(source in example(), noise in prop::collection::vec(0..6usize, 64)) {
        let mut noise = noise.into_iter().cycle().enumerate();
        let mut in_string = false;
        let mangle = |line: &str| {
            let (index, choice) = noise.next().unwrap();
            let is_code = !in_string && !line.contains("\"\"\"") && !line.contains('#');
            in_string ^= line.contains("\"\"\"");
            match choice {
                0 if is_code => format!("\t {}  // note {index}\n", line.trim()),
                1 if is_code => format!("\n\n# note {index}\n{}\n", line.trim()),
                2 if is_code => line.replacen(" = ", "=\n", 1) + "\n",
                3 if is_code => line.replacen("{ ", "{\n", 1) + "\n",
                _ => format!("{line}\n"),
            }
        };
        let messy: String = source.lines().map(mangle).collect();
        let sandbox = Sandbox::of(&messy);
        let before = sandbox.run("build").ok();
        sandbox.run("fmt").ok();
        sandbox.run("fmt --check").ok();
        let comments = |text: &str| text.lines().filter_map(|line| Some(line[line.find("# ").or(line.find("// "))?..].to_owned())).collect::<Vec<_>>();
        prop_assert_eq!(comments(&sandbox.read("a.accel")), comments(&messy));
        prop_assert_eq!(sandbox.run("build").ok(), before);
    }

    #[test]
    fn importing_our_output_gives_the_same_objects(source in example(), text in awkward_text(), flags in prop::sample::select(&["", "--namespace ml", "--run r1"][..])) {
        let source = source.replace("\njob \"", &format!("\ntemplate \"noise\" {{ annotations = {{ note = {0} }}, \
            args = [{0}], env = {{ NOTE = {0} }} }}\njob \"", literal(&text))).replacen("\" {\n  \
                kind", "\" extends \"noise\" {\n  kind", 1);
        let sandbox = Sandbox::of(&source);
        let built = sandbox.run(&format!("build {flags} | tee built.yaml")).objects();
        prop_assume!(!built.is_empty());
        prop_assert_eq!(sandbox.shell("set -o pipefail; accelc import built.yaml --deny-warnings | accelc \
            build -").objects(), built);
    }
}

#[test]
fn every_example_survives_import() {
    let sandbox = Sandbox::new();
    sandbox.run("build \"$REPOSITORY/examples\" -o out").ok();
    for name in sandbox.list("out").into_iter().filter(|name| name.ends_with(".yaml")) {
        let again = sandbox
            .shell(&format!(
                "set -o pipefail; accelc check out/{name} --deny-warnings && accelc import out/{name} --deny-warnings \
                 | accelc build -"
            ))
            .objects();
        let before = documents(&sandbox.read(&format!("out/{name}")));
        assert!(again.len() == before.len() && before.iter().all(|object| again.contains(object)), "{name}");
    }
}

proptest! {
    #![proptest_config(config(25))]

    /// One workload may reuse the text of another's templates.
    #[test]
    fn a_workload_builds_the_same_beside_others(workloads in prop::collection::vec(workload(), 8)) {
        let (mut together, mut expected) = (String::from(BASE), String::new());
        for (index, (keyword, fields)) in workloads.iter().enumerate() {
            let block = format!("{keyword} \"w{index}\" extends \"t\" {{\n{fields}\n}}\n");
            let alone = Sandbox::of(&format!("{BASE}{block}")).run("build");
            if alone.status == Some(0) {
                together += &block;
                expected += &alone.ok();
            }
        }
        prop_assume!(!expected.is_empty());
        prop_assert_eq!(Sandbox::of(&together).run("build").ok(), expected);
    }
}
