//! The values that sbatch and srun refuse on any site.

use crate::catalog::slurm_units;

const MAIL_TYPES: &str = "NONE BEGIN END FAIL REQUEUE ALL INVALID_DEPEND STAGE_OUT TIME_LIMIT TIME_LIMIT_90 \
                          TIME_LIMIT_80 TIME_LIMIT_50 ARRAY_TASKS";

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_count(text: &str) -> bool {
    is_number(text.trim_start_matches('+').trim_end_matches(['k', 'K', 'm', 'M']))
}

/// `1-9:2`, or a list of such.
fn is_ranges(text: &str) -> bool {
    text.split(',').all(|range| range.split(['-', ':']).all(is_count))
}

fn is_device_count(text: &str) -> bool {
    text.split(',').all(|item| item.rsplit(':').next().is_some_and(is_count))
}

/// What to write instead, if this value is refused.
pub fn fault(option: &str, value: &str) -> Option<&'static str> {
    let is_one_of = |words: &str| words.split_whitespace().any(|word| word.eq_ignore_ascii_case(value));
    let (is_taken, wanted) = match option {
        "nodes" => (
            is_ranges(value) || (value.ends_with('-') && is_count(value.trim_end_matches('-'))),
            "a number of nodes, or a range such as 2-4",
        ),
        "ntasks" | "ntasks-per-node" | "cpus-per-task" | "ntasks-per-gpu" | "cpus-per-gpu" => {
            (is_count(value) && value.bytes().any(|digit| digit != b'0'), "a whole number above 0")
        }
        "ntasks-per-core" | "ntasks-per-socket" | "mincpus" => (is_count(value), "a whole number"),
        "gpus" | "gpus-per-node" | "gpus-per-task" | "gpus-per-socket" => (
            is_device_count(value) || !value.contains(['$', '.', ' ', '=']),
            "a number, or a type and a number as in a100:4",
        ),
        "gres" => (!value.contains(['$', ' ']) && !value.is_empty(), "a name and a count, as in gpu:4 or gpu:a100:4"),
        "time" | "time-min" => (
            slurm_units::seconds(value).is_some() || is_one_of("-1 INFINITE UNLIMITED"),
            "minutes, hours:minutes:seconds, or days-hours:minutes:seconds",
        ),
        "mem" | "mem-per-cpu" | "mem-per-gpu" | "tmp" => {
            (slurm_units::bytes(value).is_some(), "a whole number with K, M, G or T, as in 200G")
        }
        "array" => (
            is_ranges(value.trim_matches(['[', ']']).split('%').next().unwrap_or_default()),
            "indexes such as 0-15, 1,3,5 or 0-15%4",
        ),
        "mail-type" => (
            value.split(',').any(|kind| MAIL_TYPES.split_whitespace().any(|known| known.eq_ignore_ascii_case(kind))),
            "BEGIN, END, FAIL, REQUEUE, TIME_LIMIT or ALL",
        ),
        "exclusive" => {
            (is_one_of("exclusive oversubscribe user mcs topo"), "it without a value, or with user, mcs or topo")
        }
        "open-mode" => (value.starts_with(['a', 'A', 't', 'T']), "append or truncate"),
        _ => return None,
    };
    (!is_taken).then_some(wanted)
}
