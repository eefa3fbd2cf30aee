//! The fields that stand for a part of a patch.

use super::diff;
use super::pod::Parts;
use super::source::Printed;
use crate::base::data::Data;
use crate::resolve::shorthands::{OF_POD, PROBE_COUNTS, PROBE_TIMES, PURPOSES};

/// `built` is what the block's other fields give.
pub fn describe(block: &mut Printed, Parts { spec, main }: Parts<'_>, built: Parts<'_>) {
    for (field, path) in OF_POD.into_iter().filter(|(_, path)| spec.at(path) != built.spec.at(path)) {
        block.set(field.0, spec.at(path).clone());
    }
    if !std::ptr::eq(built.main, built.spec.at("containers.0")) {
        return;
    }
    block.set("container_name", Some(main.get("name")).filter(|name| *name != built.main.get("name")).cloned());
    block.set("requests", diff::quantities(main.at("resources.requests"), built.main.at("resources.requests")));
    let is_new =
        |port: &&Data| built.main.get("ports").items().iter().all(|other| other.get("name") != port.get("name"));
    let named = |port: &Data| Some((port.get("name").scalar()?, port.get("containerPort").count()?.into()));
    block.set("named_ports", Data::Map(main.get("ports").items().iter().filter(is_new).filter_map(named).collect()));
    for purpose in PURPOSES {
        let key = format!("{purpose}Probe");
        if !main.get(&key).is_empty() && built.main.get(&key).is_empty() {
            block.blocks.push(probe(purpose, main.get(&key)));
        }
    }
}

fn probe(purpose: &str, probe: &Data) -> Printed {
    let mut block = Printed::new("probe", purpose);
    let of_http = probe.get("httpGet");
    block.set("path", of_http.get("path").clone());
    block.set("port", if of_http.is_empty() { probe.at("tcpSocket.port") } else { of_http.get("port") }.clone());
    block.set("command", probe.at("exec.command").clone());
    for (field, key) in PROBE_TIMES {
        block.set_seconds(field.0, probe.get(key));
    }
    for (field, key) in PROBE_COUNTS {
        block.set(field.0, probe.get(key).clone());
    }
    block
}
