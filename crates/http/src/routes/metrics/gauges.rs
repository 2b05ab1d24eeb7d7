//! A set of gauges, and the two forms that it is served in.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use yurta_config::{AgentConfig, Telemetry};

pub(super) type Labels<'a> = [(&'static str, &'a str)];

/// The samples of each gauge, by its dotted name.
pub(super) struct Gauges {
    samples: BTreeMap<String, Vec<Sample>>,
    host: Option<String>,
    settings: Telemetry,
}

struct Sample {
    labels: BTreeMap<&'static str, String>,
    value: f64,
}

impl Gauges {
    pub(super) fn new(config: &AgentConfig) -> Self {
        Self { samples: BTreeMap::new(), host: config.metrics_host(), settings: config.telemetry.clone() }
    }

    /// Records `nomad.GROUP.NAME` for each of `values`, unless the configuration filters it out.
    pub(super) fn set(&mut self, group: &str, labels: &Labels<'_>, values: &[(&str, f64)]) {
        let host = self.host.as_deref().map(|host| ("host", host));
        for &(name, value) in values {
            let name = format!("nomad.{group}.{name}");
            if value.is_finite() && self.settings.publishes(&name) {
                let labels = labels.iter().chain(&host).map(|(name, text)| (*name, (*text).to_owned()));
                self.samples.entry(name).or_default().push(Sample { labels: labels.collect(), value });
            }
        }
    }

    /// Nomad's JSON. Its clients read the other lists too, so they are there, and empty.
    pub(super) fn summary(&self, now: jiff::Timestamp) -> Value {
        let gauges = self.samples.iter().flat_map(|(name, samples)| {
            samples.iter().map(move |it| json!({"Name": name, "Value": it.value, "Labels": it.labels}))
        });
        json!({
            "Timestamp": now.strftime("%Y-%m-%d %H:%M:%S +0000 UTC").to_string(),
            "Gauges": gauges.collect::<Vec<_>>(),
            "PrecisionGauges": [],
            "Points": [],
            "Counters": [],
            "Samples": [],
        })
    }

    /// The text that Prometheus scrapes.
    pub(super) fn exposition(&self) -> String {
        let mut text = String::new();
        for (name, samples) in &self.samples {
            let name = name.replace('.', "_");
            text += &format!("# HELP {name} {name}\n# TYPE {name} gauge\n");
            for Sample { labels, value } in samples {
                let pairs = labels.iter().map(|(label, text)| format!("{label}=\"{}\"", escape(text)));
                text += &match pairs.collect::<Vec<_>>().join(",").as_str() {
                    "" => format!("{name} {value}\n"),
                    pairs => format!("{name}{{{pairs}}} {value}\n"),
                };
            }
        }
        text
    }
}

fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

/// How many of `items` are `wanted`.
pub(super) fn count<T>(items: impl IntoIterator<Item = T>, wanted: impl FnMut(&T) -> bool) -> f64 {
    items.into_iter().filter(wanted).count() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exposition_groups_samples_and_escapes_labels() {
        let mut config = AgentConfig::dev();
        config.telemetry.disable_hostname = true;
        let mut gauges = Gauges::new(&config);
        gauges.set("a", &[("job", "x\"\\\n")], &[("b", 1.5), ("unmeasured", f64::NAN)]);
        gauges.set("a", &[], &[("b", 2.0)]);
        let expected = "# HELP nomad_a_b nomad_a_b\n# TYPE nomad_a_b gauge\n\
                        nomad_a_b{job=\"x\\\"\\\\\\n\"} 1.5\nnomad_a_b 2\n";
        assert_eq!(gauges.exposition(), expected);
    }
}
