//! Congestion parameters, and the changes that a plan makes.

use super::LazyObject;
use crate::change::{ChangedValue, Plan};
use crate::data::Text;
use crate::model::tunables::Tunable;
use crate::model::{Model, parameters};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
struct CongestionJson<D> {
    devices: Vec<D>,
    parameters: Value,
}

#[derive(Serialize)]
struct DeviceJson<'a, V> {
    name: &'a str,
    parent: &'a str,
    aliases: &'a [Text],
    values: V,
}

#[derive(Serialize)]
struct ParameterJson<'a> {
    name: &'a str,
    meaning: &'static str,
    unit: &'static str,
    bits: u32,
    min: u32,
    max: u32,
    mlxconfig: Option<&'static str>,
}

#[derive(Serialize)]
struct ChangeJson<'a> {
    device: &'a str,
    name: &'a str,
    before: u32,
    after: u32,
}

/// Each device's values, and what each parameter means.
pub fn congestion(model: &Model) -> Value {
    let names = &model.tunables.names;
    let devices = model.tunables.devices.iter();
    json!(CongestionJson {
        devices: devices.map(|each| device(each, names)).collect(),
        parameters: parameters(names),
    })
}

/// Its values are in the order of `names`. One that is not a number is null.
fn device(device: &Tunable, names: &[String]) -> impl Serialize {
    let values = move || {
        let held = names
            .iter()
            .filter(|name| device.values.contains_key(*name));
        held.map(|name| (name, device.value(name)))
    };
    DeviceJson {
        name: &device.label,
        parent: &device.parent,
        aliases: &device.aliases,
        values: LazyObject(values),
    }
}

/// Those of the parameters that are known here.
pub fn parameters(names: &[String]) -> Value {
    let known: Vec<_> = names.iter().filter_map(|name| parameter(name)).collect();
    json!(known)
}

fn parameter(name: &str) -> Option<ParameterJson<'_>> {
    let parameter = parameters::named(name)?;
    Some(ParameterJson {
        name,
        meaning: parameter.meaning,
        unit: parameter.unit,
        bits: parameter.bits,
        min: *parameter.range.start(),
        max: *parameter.range.end(),
        mlxconfig: parameter.mlxconfig,
    })
}

/// Each value that the plan changes.
pub fn plan(plan: &Plan) -> Value {
    let changes = plan
        .changes()
        .map(|ChangedValue { device, cell }| ChangeJson {
            device,
            name: &cell.name,
            before: cell.before,
            after: cell.after,
        });
    json!(changes.collect::<Vec<_>>())
}
