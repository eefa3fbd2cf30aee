//! What can be wrong with a pod or an object, a file for each rule. No rule can tell which language it came from. An
//! error means that it cannot run, and whatever a rule cannot prove is a warning.

pub mod cache_transfer;
mod chip_count;
mod claim_twice;
mod container_name;
mod context_length;
mod deadline;
mod device_group;
mod engine_flag;
mod engine_image;
mod engine_variable;
mod fabric_script;
mod few_cores;
mod first_node_only;
mod fit;
mod framework;
mod gang;
mod hami_request;
mod host_network_dns;
mod hosts_in_one_element;
mod huge_pages;
mod ignored_directive;
mod image_file;
mod infiniband_off;
mod invalid_name;
mod invalid_quantity;
mod invalid_value;
mod killed_while_loading;
mod known_flags;
mod launcher_flag;
mod launcher_peers;
mod load_goals;
mod machine_size;
mod memory_unit;
mod missing_part;
mod missing_share;
mod missing_volume;
mod misspelt_resource;
mod model_demands;
mod model_label;
mod mount_collision;
mod nested_srun;
mod no_gpus;
mod no_launcher;
mod nodes;
mod not_followed;
mod objects;
mod one_node_disk;
mod one_of;
mod one_word_command;
mod operator_default;
mod operator_refusal;
mod operator_variable;
mod other_hardware;
mod owned_label;
mod owned_variable;
mod parallelism;
mod partition_limits;
mod partly_judged;
mod peer_name;
mod peer_service;
mod pending;
mod placement_policy;
mod pod_security;
pub mod policy;
mod policy_chips;
mod policy_label;
mod policy_registry;
mod pool_label;
mod pool_room;
mod pool_size;
mod pool_taint;
mod precision;
mod privileged;
mod probe_path;
mod queue_coverage;
mod queue_name;
mod queue_platform;
mod queue_quota;
mod queue_setup;
mod ray_cores;
mod refused_object;
mod renamed_object;
mod request_and_limit;
mod retyped_text;
mod rule;
mod run;
mod service_link;
mod serving_memory;
mod shared_chip;
mod shared_memory;
mod shell_variable;
mod slice;
mod slow_network;
mod slurm_option;
mod spare_chips_for_rollout;
mod step_size;
mod task_gpus;
mod tpu_hosts;
mod tpu_selector;
mod tpu_topology;
mod training_memory;
mod two_vendors;
mod undefined_variable;
mod unknown_field;
mod unknown_kind;
mod unknown_model;
mod unselected_chip;
mod vendor_label;
mod volume_size;
mod weights;
mod weights_alone;
mod wrong_port;

pub use objects::{Near, Neighbour, Objects};
pub use rule::{Check, Findings, Object, Rule, Surroundings};
pub use run::{beyond_lint, check_object, check_pods, check_script};
pub use training_memory::ways_to_save;

/// Where a workload fits no pool, the first error is the reason that is given.
pub static ALL: &[&Rule] = &[
    &retyped_text::RULE,
    &peer_service::RULE,
    &peer_name::RULE,
    &container_name::RULE,
    &misspelt_resource::RULE,
    &two_vendors::RULE,
    &owned_variable::RULE,
    &operator_variable::RULE,
    &request_and_limit::RULE,
    &huge_pages::RULE,
    &mount_collision::RULE,
    &tpu_selector::RULE,
    &tpu_topology::RULE,
    &tpu_hosts::RULE,
    &placement_policy::RULE,
    &chip_count::RULE,
    &model_label::RULE,
    &missing_share::RULE,
    &shared_memory::RULE,
    &privileged::RULE,
    &framework::RULE,
    &undefined_variable::RULE,
    &precision::RULE,
    &parallelism::RULE,
    &context_length::RULE,
    &model_demands::RULE,
    &unknown_model::RULE,
    &serving_memory::RULE,
    &training_memory::RULE,
    &other_hardware::RULE,
    &owned_label::RULE,
    &one_of::RULE,
    &missing_volume::RULE,
    &claim_twice::RULE,
    &one_node_disk::RULE,
    &volume_size::RULE,
    &renamed_object::RULE,
    &image_file::RULE,
    &shell_variable::RULE,
    &queue_setup::RULE,
    &slow_network::RULE,
    &fabric_script::RULE,
    &pod_security::RULE,
    &hami_request::RULE,
    &shared_chip::RULE,
    &unselected_chip::RULE,
    &deadline::RULE,
    &engine_flag::RULE,
    &cache_transfer::RULE,
    &load_goals::RULE,
    &weights::RULE,
    &gang::RULE,
    &unknown_kind::RULE,
    &unknown_field::RULE,
    &missing_part::RULE,
    &refused_object::RULE,
    &invalid_name::RULE,
    &invalid_value::RULE,
    &invalid_quantity::RULE,
    &operator_default::RULE,
    &operator_refusal::RULE,
    &vendor_label::RULE,
    &engine_variable::RULE,
    &engine_image::RULE,
    &killed_while_loading::RULE,
    &wrong_port::RULE,
    &probe_path::RULE,
    &service_link::RULE,
    &host_network_dns::RULE,
    &spare_chips_for_rollout::RULE,
    &launcher_flag::RULE,
    &launcher_peers::RULE,
    &no_launcher::RULE,
    &nested_srun::RULE,
    &one_word_command::RULE,
    &device_group::RULE,
    &queue_coverage::RULE,
    &pending::RULE,
    &policy_registry::RULE,
    &policy_label::RULE,
    &policy_chips::RULE,
    &queue_platform::RULE,
    &machine_size::RULE,
    &pool_label::RULE,
    &pool_size::RULE,
    &pool_room::RULE,
    &pool_taint::RULE,
    &queue_name::RULE,
    &queue_quota::RULE,
    &ignored_directive::RULE,
    &slurm_option::RULE,
    &hosts_in_one_element::RULE,
    &first_node_only::RULE,
    &step_size::RULE,
    &task_gpus::RULE,
    &no_gpus::RULE,
    &few_cores::RULE,
    &ray_cores::RULE,
    &memory_unit::RULE,
    &infiniband_off::RULE,
    &partition_limits::RULE,
    &not_followed::RULE,
    &partly_judged::RULE,
];

/// The rules about pods that need only a command and its chips, which is all that a batch script tells.
static OF_COMMANDS: &[&Rule] = &[
    &launcher_flag::RULE,
    &launcher_peers::RULE,
    &nested_srun::RULE,
    &engine_flag::RULE,
    &precision::RULE,
    &parallelism::RULE,
    &context_length::RULE,
    &model_demands::RULE,
    &unknown_model::RULE,
    &serving_memory::RULE,
];
